"""A loaded TensorRT engine, with its buffers and CUDA graphs."""

import logging
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.runtime import RECORDED_SHAPES
from vrd_depth_ros.backends.tensorrt.build import Library, sized
from vrd_depth_ros.backends.tensorrt.cuda import Device, DeviceArray
from vrd_depth_ros.core.arrays import Floats

Shapes = dict[str, tuple[int, ...]]
_LOG = logging.getLogger(__name__)


class Binding:
    """One input or output: memory for its largest shape on the GPU, and a pinned twin."""

    def __init__(
        self, device: Device, shape: tuple[int, ...], dtype: Any, owner: ExitStack
    ) -> None:
        self.shape = shape
        self.memory = device.zeros(shape, np.dtype(dtype).itemsize, owner)
        self._host: NDArray[Any] = device.pinned(self.memory.nbytes, owner).view(dtype)
        self.host_address = int(self._host.ctypes.data)

    def host(self, shape: tuple[int, ...]) -> NDArray[Any]:
        """Return the start of the pinned memory, in some shape."""
        return self._host[: math.prod(shape)].reshape(shape)


class Engine:
    """Runs an engine with no allocation and one wait a call.

    A CUDA graph holds on to the state of the context that it was recorded from, so each recorded
    shape has its own context. They run one at a time, and share their scratch memory.
    """

    def __init__(self, library: Library, device: Device, engine: Any, longest: int) -> None:
        self._library = library
        self._device = device
        self._engine = engine
        self._inputs: dict[str, Binding] = {}
        self._outputs: dict[str, Binding] = {}
        self._contexts: list[Any] = []
        self._recorded: dict[tuple[tuple[int, ...], ...], tuple[Callable[[], None], Shapes]] = {}
        self._may_record = not library.is_rtx
        self._owned = ExitStack()
        try:
            for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
                is_input = engine.get_tensor_mode(name) == library.trt.TensorIOMode.INPUT
                shape = sized(tuple(engine.get_tensor_shape(name)), longest)
                dtype = library.trt.nptype(engine.get_tensor_dtype(name))
                bindings = self._inputs if is_input else self._outputs
                bindings[name] = Binding(device, shape, dtype, self._owned)
            self._scratch = device.zeros((engine.device_memory_size_v2,), 1, self._owned)
            self._general = self._new_context()
        except BackendError:
            self.close()
            raise

    def run(self, inputs: Mapping[str, Any], into: Mapping[str, DeviceArray]) -> dict[str, Floats]:
        """Upload, launch, download and wait."""
        device = self._device
        device.enter()
        for name, binding in self._inputs.items():
            value = inputs[name]
            if (
                len(value.shape) != len(binding.shape)
                or np.greater(value.shape, binding.shape).any()
            ):
                raise BackendError(f"`{name}` is {value.shape}; the engine takes {binding.shape}.")
            if isinstance(value, DeviceArray):
                device.copy(binding.memory.address, value.address, value.nbytes)
            else:
                staged = binding.host(value.shape)
                np.copyto(staged, value)
                device.copy(binding.memory.address, binding.host_address, staged.nbytes)
        launch, shapes = self._launcher({name: inputs[name].shape for name in self._inputs})
        launch()
        results = {}
        for name, binding in self._outputs.items():
            if name in into:
                device.copy(into[name].address, binding.memory.address, into[name].nbytes)
            else:
                results[name] = binding.host(shapes[name])
                device.copy(binding.host_address, binding.memory.address, results[name].nbytes)
        device.wait()
        return {name: values.copy() for name, values in results.items()}

    def close(self) -> None:
        """Free the graphs and buffers, then the contexts, then the engine."""
        self._device.enter()
        self._recorded.clear()
        self._inputs.clear()
        self._outputs.clear()
        self._owned.close()
        self._general = None
        self._contexts.clear()
        self._engine = None

    def _new_context(self) -> Any:
        trt = self._library.trt
        strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        if self._library.is_rtx:
            # It swaps kernels as it meets new shapes, so only it knows when to record a graph.
            config = self._engine.create_runtime_config()
            config.set_execution_context_allocation_strategy(strategy)
            config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
            context = self._engine.create_execution_context(config)
            self._contexts.append(config)
        else:
            context = self._engine.create_execution_context(strategy)
        if context is None:
            raise self._library.failure("create an execution context")
        self._contexts.append(context)
        context.set_device_memory(self._scratch.address, self._scratch.nbytes)
        for name, binding in {**self._inputs, **self._outputs}.items():
            if not context.set_tensor_address(name, binding.memory.address):
                raise self._library.failure(f"bind `{name}`")
        return context

    def _launcher(self, given: Shapes) -> tuple[Callable[[], None], Shapes]:
        """Return what queues the network for these input shapes, and the outputs' shapes."""
        key = tuple(given.values())
        if key in self._recorded:
            return self._recorded[key]
        record = self._may_record and len(self._recorded) < RECORDED_SHAPES
        context = self._new_context() if record else self._general
        for name, shape in given.items():
            if not context.set_input_shape(name, shape):
                raise self._library.failure(f"take `{name}` of shape {shape}")
        shapes = {name: tuple(context.get_tensor_shape(name)) for name in self._outputs}

        def enqueue() -> None:
            if not context.execute_async_v3(self._device.stream):
                raise self._library.failure("run an engine")

        if record:
            enqueue()  # The first launch of a shape does work that cannot be recorded.
            self._device.wait()
            try:
                self._recorded[key] = self._device.record(enqueue, self._owned), shapes
                return self._recorded[key]
            except BackendError as error:
                _LOG.warning("An engine runs without CUDA graphs, which is slower: %s", error)
                self._may_record = False
                return self._launcher(given)
        return enqueue, shapes
