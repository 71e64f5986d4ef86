"""Which backend serves a bundle on this machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from pathlib import Path

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.runner import NetworkRunner
from vrd_depth_ros.backends.runtime import CompilingRuntime
from vrd_depth_ros.backends.text import ExportedEmbedder
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.runner import SLOTS

EXTRAS = {"tensorrt": "tensorrt", "openvino": "openvino", "torch": "export"}
"""The backends, and the pip extra that each needs."""

_GPU_FILES = ("/dev/nvidiactl", "/dev/nvgpu", "/dev/nvhost-gpu", "/usr/lib/wsl/lib/libcuda.so.1")
_NVIDIA = "0x10de"
_LOG = logging.getLogger(__name__)


def gpu_present() -> bool:
    """Return whether this machine has an NVIDIA GPU, whether or not its software works."""
    return any(Path(name).exists() for name in _GPU_FILES) or any(
        vendor.read_text().strip() == _NVIDIA
        for vendor in Path("/sys/bus/pci/devices").glob("*/vendor")
    )


def open_runner(
    bundle: Bundle,
    backend: str = "auto",
    precision: str = "auto",
    threads: int = 0,
    slots: int = SLOTS,
) -> NetworkRunner:
    """Open the named backend or fail; for `auto`, open the fastest that works."""
    if backend in EXTRAS:
        return _open(bundle, backend, precision, threads, slots)
    if backend != "auto":
        raise BackendError(f"Unknown backend {backend!r}. Use one of: auto, {', '.join(EXTRAS)}.")
    on_gpu = ["tensorrt", "torch"] if gpu_present() else []
    failures = []
    for position, name in enumerate([*on_gpu, "openvino", "torch"]):
        needs_gpu = position < len(on_gpu)
        try:
            runner = _open(bundle, name, precision, threads, slots, needs_gpu)
        except BackendError as error:
            failures.append(f"{name}{' on the GPU' if needs_gpu else ''}: {error}")
            continue
        runner.reason = "the fastest that works" if on_gpu else "no NVIDIA GPU was found"
        if failures:
            idle = " on the CPU, although there is a GPU" if on_gpu and not needs_gpu else ""
            runner.warn(f"Running {name}{idle}, because of {' And '.join(failures)}")
        _LOG.info("Backend: %s", runner.description)
        return runner
    raise BackendError("No backend works here.\n" + "\n".join(failures))


def survey() -> dict[str, str]:
    """Return, for each backend, why it cannot be used here and the fix, or "" if it can."""
    problems = dict.fromkeys(EXTRAS, "")
    for name in EXTRAS:
        try:
            with _importing(name):
                module = import_module(f"vrd_depth_ros.backends.{name}.runtime")
                if name == "tensorrt":
                    module.open_library()
                    module.Device().close()
        except BackendError as error:
            problems[name] = str(error)
    return problems


def _open(
    bundle: Bundle, name: str, precision: str, threads: int, slots: int, needs_gpu: bool = False
) -> NetworkRunner:
    with _importing(name), ExitStack() as on_failure:
        if name == "torch":
            from vrd_depth_ros.backends.torch.runtime import TorchRuntime

            modules = TorchRuntime(bundle, threads, needs_gpu)
            return NetworkRunner(modules, modules.embedder(), precision, slots)
        graphs = Graphs(bundle)
        runtime = on_failure.enter_context(closing(_compiling_runtime(name, graphs, threads)))
        runtime.build("text", "fp32")  # Now, so that a new label never waits for a build.
        runner = NetworkRunner(runtime, ExportedEmbedder(graphs, runtime), precision, slots)
        on_failure.pop_all()
    return runner


def _compiling_runtime(name: str, graphs: Graphs, threads: int) -> CompilingRuntime:
    if name == "openvino":
        from vrd_depth_ros.backends.openvino.runtime import OpenVinoRuntime

        return OpenVinoRuntime(graphs, threads)
    from vrd_depth_ros.backends.tensorrt.runtime import TensorRtRuntime

    return TensorRtRuntime(graphs)


@contextmanager
def _importing(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise BackendError(
            f"The {name} backend is not installed ({error}). Install this package's "
            f"`{EXTRAS[name]}` extra."
        ) from error
