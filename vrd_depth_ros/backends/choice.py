"""Which backend serves a bundle on this machine."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.graphs import Graphs
from vrd_depth_ros.backends.runner import NetworkRunner
from vrd_depth_ros.backends.runtime import CompilingRuntime
from vrd_depth_ros.backends.text import ExportedEmbedder
from vrd_depth_ros.core.extras import importing
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.model.runner import SLOTS

EXTRAS = {"tensorrt": "tensorrt", "openvino": "openvino", "torch": "export"}
"""The backends, and the pip extra that each needs."""

_FASTEST_FIRST = (("tensorrt", True), ("torch", True), ("openvino", False), ("torch", False))
"""Each way to run: the backend, and whether on the GPU."""
_GPU_FILES = ("/dev/nvidiactl", "/dev/nvgpu", "/dev/nvhost-gpu", "/usr/lib/wsl/lib/libcuda.so.1")
_NVIDIA = "0x10de"
T = TypeVar("T")
_LOG = logging.getLogger(__name__)


def gpu_present() -> bool:
    """Return whether this machine has an NVIDIA GPU, whether or not its software works."""
    return any(Path(name).exists() for name in _GPU_FILES) or any(
        vendor.read_text().strip() == _NVIDIA
        for vendor in Path("/sys/bus/pci/devices").glob("*/vendor")
    )


def means_openvino(backend: str) -> bool:
    """Return whether a value of `backend` tries OpenVINO first on this machine."""
    is_first = backend == "auto" and not gpu_present() and find_spec("openvino") is not None
    return backend == "openvino" or is_first


def open_runner(
    bundle: Bundle,
    backend: str = "auto",
    precision: str = "auto",
    threads: int = 0,
    slots: int = SLOTS,
) -> NetworkRunner:
    """Open the named backend or fail; for `auto`, open the fastest that works."""
    runner, reason, warning = first_that_works(
        backend, lambda name, on_gpu: _open(bundle, name, precision, threads, slots, on_gpu)
    )
    runner.reason = reason
    if warning:
        runner.warn(warning)
    _LOG.info("Backend: %s", runner.description)
    return runner


def first_that_works(backend: str, attempt: Callable[[str, bool], T]) -> tuple[T, str, str]:
    """Call `attempt(backend, on_gpu)` for each way that `backend` allows, fastest first.

    Return the first result, the reason for it, and a warning if a faster way failed.
    """
    if backend not in ("auto", *EXTRAS):
        raise BackendError(f"Unknown backend {backend!r}. Use one of: auto, {', '.join(EXTRAS)}.")
    has_gpu = gpu_present()
    failures: list[str] = []
    for name, on_gpu in _FASTEST_FIRST:
        if backend != name and (backend != "auto" or (on_gpu and not has_gpu)):
            continue
        try:
            opened = attempt(name, on_gpu)
        except BackendError as error:
            if backend == name and (name, on_gpu) != ("torch", True):
                raise
            failures.append(f"{name}{' on the GPU' if on_gpu else ''}: {error}")
            continue
        reason, warning = "asked for by name", ""
        if backend == "auto":
            reason = "the fastest that works" if has_gpu else "no NVIDIA GPU was found"
        if failures and (has_gpu or backend == "auto"):
            idle = " on the CPU, although there is a GPU" if has_gpu and not on_gpu else ""
            warning = f"Running {name}{idle}, because of {' And '.join(failures)}"
        return opened, reason, warning
    raise BackendError("No backend works here.\n" + "\n".join(failures))


def open_runtime(name: str, graphs: Graphs, threads: int) -> CompilingRuntime:
    """Start `tensorrt` or `openvino`."""
    module = import_backend(name)
    runtime: CompilingRuntime = (
        module.TensorRtRuntime(graphs)
        if name == "tensorrt"
        else module.OpenVinoRuntime(graphs, threads)
    )
    return runtime


def survey() -> dict[str, str]:
    """Return, for each backend, why it cannot be used here and the fix, or "" if it can."""
    problems = dict.fromkeys(EXTRAS, "")
    for name in EXTRAS:
        try:
            module = import_backend(name)
            if name == "tensorrt":
                library = module.open_library()
                with closing(module.Device()):
                    library.create("Runtime")
        except BackendError as error:
            problems[name] = str(error)
    return problems


def _open(
    bundle: Bundle, name: str, precision: str, threads: int, slots: int, on_gpu: bool
) -> NetworkRunner:
    with ExitStack() as on_failure:
        if name == "torch":
            runtime = on_failure.enter_context(
                closing(import_backend(name).TorchRuntime(bundle, threads, on_gpu))
            )
            embedder = runtime.embedder()
        else:
            graphs = Graphs(bundle)
            runtime = open_runtime(name, graphs, threads)
            on_failure.callback(runtime.close)
            runtime.build("text", "fp32")  # Now, so that a new label never waits for a build.
            embedder = ExportedEmbedder(graphs, runtime)
        runner = NetworkRunner(runtime, embedder, precision, slots)
        on_failure.pop_all()
    return runner


def import_backend(name: str) -> ModuleType:
    """Return a backend's `runtime` module, or say which extra it needs."""
    with importing(f"The {name} backend", EXTRAS[name], BackendError):
        return import_module(f"vrd_depth_ros.backends.{name}.runtime")
