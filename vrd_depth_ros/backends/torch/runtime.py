"""PyTorch: the reference on the CPU, and FP16 with CUDA graphs on a GPU without TensorRT."""

import copy
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export.modules import Modules
from vrd_depth_ros.backends.reference import Reference
from vrd_depth_ros.backends.runtime import RECORDED_SHAPES, Network
from vrd_depth_ros.backends.text import LabelEmbedder
from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.model.bundle import Bundle
from vrd_depth_ros.networks.int8 import MergedLinear
from vrd_depth_ros.networks.signatures import SIGNATURES
from vrd_depth_ros.networks.text import load_text_encoder

_PRODUCTS = (nn.Linear, nn.Conv2d, nn.ConvTranspose2d, MergedLinear)
_LOG = logging.getLogger(__name__)


class Recording(NamedTuple):
    """A CUDA graph, and the tensors that it reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: list[Tensor]


class TorchExecutable:
    """A module; on a GPU each input shape is recorded once as a CUDA graph, and then replayed."""

    def __init__(self, module: nn.Module, network: Network, device: str, half: bool) -> None:
        self._module = module
        self._signature = SIGNATURES[network]
        self._device = device
        self._half = half
        self._may_record = device == "cuda"
        self._recordings: dict[tuple[torch.Size, ...], Recording] = {}
        # One pool is safe because outputs are copied out before the next replay.
        self._pool = torch.cuda.graph_pool_handle() if self._may_record else None

    @torch.no_grad()
    def run(self, inputs: Mapping[str, Any], into: Mapping[str, Tensor]) -> dict[str, Floats]:
        """Run once, and wait for the results."""
        try:
            given = [torch.as_tensor(inputs[name]) for name in self._signature.inputs]
            outputs = dict(zip(self._signature.outputs, self._launch(given), strict=True))
            for name, buffer in into.items():
                buffer.copy_(outputs.pop(name))
            return {name: values.cpu().numpy() for name, values in outputs.items()}
        except RuntimeError as error:
            raise BackendError(f"PyTorch failed to run a network: {error}") from error

    def close(self) -> None:
        """Drop the graphs and the weights."""
        self._recordings.clear()
        self._module = nn.Identity()

    def _forward(self, given: list[Tensor]) -> list[Tensor]:
        with torch.autocast("cuda", torch.float16, enabled=self._half, cache_enabled=False):
            outputs = self._module(*given)
        several = outputs if isinstance(outputs, tuple) else (outputs,)
        return [output.float().contiguous() for output in several]

    def _launch(self, given: list[Tensor]) -> list[Tensor]:
        key = tuple(tensor.shape for tensor in given)
        room = self._may_record and len(self._recordings) < RECORDED_SHAPES
        if key not in self._recordings and room:
            self._record(key, given)
        if (recording := self._recordings.get(key)) is None:
            return self._forward([tensor.to(self._device) for tensor in given])
        for target, source in zip(recording.inputs, given, strict=True):
            target.copy_(source, non_blocking=True)
        recording.graph.replay()
        return recording.outputs

    def _record(self, key: tuple[torch.Size, ...], given: list[Tensor]) -> None:
        inputs = [tensor.to(self._device, copy=True) for tensor in given]
        self._forward(inputs)  # Libraries choose kernels and allocate on a shape's first run.
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context puts the thread back on its stream if the capture breaks off.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"),
            ):
                outputs = self._forward(inputs)
        except RuntimeError as error:
            _LOG.warning("A network runs without CUDA graphs, which is slower: %s", error)
            self._may_record = False
        else:
            self._recordings[key] = Recording(graph, inputs, outputs)


@contextmanager
def _using_gpu() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise BackendError(
            f"PyTorch {torch.__version__} cannot use the GPU ({cause}). Check in `nvidia-smi` that "
            "it has free memory, and install a build for that GPU and that driver's CUDA version."
        ) from error


@_using_gpu()
def probe_gpu() -> str:
    """Run one kernel, and return the GPU's name: PyTorch also lists GPUs that it cannot use."""
    if not torch.cuda.is_available():
        raise RuntimeError("it finds none")
    torch.ones(1, device="cuda").item()
    return torch.cuda.get_device_name()


class TorchRuntime:
    """Runs the modules themselves, on the GPU or on the CPU."""

    name = "torch"
    fixed_counts = ()
    pair_layers = None

    def __init__(self, bundle: Bundle, threads: int, on_gpu: bool = False) -> None:
        self.description = f"PyTorch {torch.__version__} on {probe_gpu() if on_gpu else 'the CPU'}"
        if threads:
            torch.set_num_threads(threads)
        self._bundle = bundle
        self._modules = Modules(bundle)
        self._device = "cuda" if on_gpu else "cpu"
        self.precisions = ("fp16", "fp32") if on_gpu else ("fp32",)

    @property
    def reference(self) -> Reference:
        """The modules' own results on the CPU."""
        return self._modules.reference

    def embedder(self) -> LabelEmbedder:
        """Return the text encoder, which stays on the CPU."""
        encoder = load_text_encoder(self._bundle.manifest.pretrained["text"])
        return LabelEmbedder(lambda label: encoder.embed([label])[0])

    def load(self, network: Network, precision: str) -> TorchExecutable:
        """Put a network on the device."""
        module = self._modules.module(network)
        if self._device == "cuda":
            module = copy.deepcopy(module)
            if precision == "fp16":
                # Autocast would otherwise convert these weights again on every frame.
                for layer in module.modules():
                    if isinstance(layer, _PRODUCTS):
                        layer.half()
            with _using_gpu():
                module.cuda()
        return TorchExecutable(module, network, self._device, precision == "fp16")

    @_using_gpu()
    def allocate(self, shape: tuple[int, ...]) -> Tensor:
        """Return zeros on the device."""
        return torch.zeros(shape, device=self._device)

    @_using_gpu()
    def read(self, buffer: Tensor) -> Floats:
        """Return a buffer's values on the host."""
        return buffer.cpu().numpy()

    def close(self) -> None:
        """Drop the modules, and hand PyTorch's spare GPU memory back."""
        self._modules = Modules(self._bundle)
        torch.cuda.empty_cache()
