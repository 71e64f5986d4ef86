"""A stand-in for a GPU: the CUDA driver over host memory, and engines that OpenVINO computes.

It keeps the documented rules that our calls must obey. Work on a stream happens only when the
stream is waited for; a context belongs to a thread; a shape's first launch cannot be recorded; a
recorded graph keeps its addresses, and breaks if its execution context changes.
"""

import ctypes
import math
import threading
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import openvino as ov
from cuda.bindings import driver as real

from vrd_depth_ros.backends.tensorrt.build import Library

OK = real.CUresult.CUDA_SUCCESS


class FakeDriver:
    CUresult = real.CUresult
    CUdevice_attribute = real.CUdevice_attribute
    CUstream_flags = real.CUstream_flags
    CUstreamCaptureMode = real.CUstreamCaptureMode

    def __init__(self):
        self.name = b"Stand-in GPU"
        self.device_memory, self.host_memory, self.graphs = {}, {}, {}
        self.retained = self.streams = self.allocations = self.replays = 0
        self.uploads, self.downloads = [], []
        self.recording = None
        self._queue, self._threads, self._handles = [], set(), count(1)

    def enqueue(self, work):
        self._entered()
        (self._queue if self.recording is None else self.recording).append(work)

    def on_device(self, address, nbytes):
        return _within(self.device_memory, address, nbytes)

    def cuInit(self, Flags):
        return (OK,)

    def cuDeviceGet(self, ordinal):
        return OK, 0

    def cuDeviceGetName(self, length, dev):
        return OK, (self.name + b"\0").ljust(length)

    def cuDeviceGetAttribute(self, attrib, dev):
        return OK, 8

    def cuDevicePrimaryCtxRetain(self, dev):
        self.retained += 1
        return OK, "context"

    def cuDevicePrimaryCtxRelease(self, dev):
        self.retained -= 1
        return (OK,)

    def cuCtxSetCurrent(self, ctx):
        self._threads.add(threading.get_ident())
        return (OK,)

    def cuStreamCreate(self, Flags):
        self.streams += 1
        return OK, 7

    def cuStreamDestroy(self, hStream):
        self.streams -= 1
        return (OK,)

    def cuMemAlloc(self, bytesize):
        return OK, self._allocate(self.device_memory, bytesize)

    def cuMemHostAlloc(self, bytesize, Flags):
        return OK, self._allocate(self.host_memory, bytesize)

    def cuMemFree(self, dptr):
        self.cuStreamSynchronize(7)
        del self.device_memory[dptr]
        return (OK,)

    def cuMemFreeHost(self, p):
        del self.host_memory[p]
        return (OK,)

    def cuMemGetInfo(self):
        return OK, 2**33 - sum(block.nbytes for block in self.device_memory.values()), 2**33

    def cuMemsetD8Async(self, dstDevice, uc, N, hStream):
        assert self.on_device(dstDevice, N)
        self.enqueue(lambda: ctypes.memset(dstDevice, uc, N))
        return (OK,)

    def cuMemcpyAsync(self, dst, src, ByteCount, hStream):
        for address, log in ((src, self.uploads), (dst, self.downloads)):
            if not self.on_device(address, ByteCount):
                assert _within(self.host_memory, address, ByteCount), "not pinned, or too long"
                log.append(ByteCount)
        self.enqueue(lambda: ctypes.memmove(dst, src, ByteCount))
        return (OK,)

    def cuStreamBeginCapture(self, hStream, mode):
        assert self.recording is None
        self.recording = []
        return (OK,)

    def cuStreamEndCapture(self, hStream):
        handle = next(self._handles)
        self.graphs[handle], self.recording = self.recording, None
        return OK, handle

    def cuGraphInstantiate(self, hGraph, flags):
        handle = next(self._handles)
        self.graphs[handle] = self.graphs[hGraph]
        return OK, handle

    def cuGraphDestroy(self, hGraph):
        del self.graphs[hGraph]
        return (OK,)

    def cuGraphExecDestroy(self, hGraphExec):
        del self.graphs[hGraphExec]
        return (OK,)

    def cuGraphLaunch(self, hGraphExec, hStream):
        self.replays += 1
        for work in self.graphs[hGraphExec]:
            self.enqueue(work)
        return (OK,)

    def cuStreamSynchronize(self, hStream):
        self._entered()
        assert self.recording is None
        while self._queue:
            self._queue.pop(0)()
        return (OK,)

    def _entered(self):
        assert threading.get_ident() in self._threads, "this thread has no CUDA context"

    def _allocate(self, blocks, nbytes):
        self._entered()
        assert self.recording is None and nbytes > 0
        self.allocations += 1
        block = np.full(nbytes, 0xFF, np.uint8)
        blocks[block.ctypes.data] = block
        return block.ctypes.data


def _within(blocks, address, nbytes):
    return any(a <= address and address + nbytes <= a + b.nbytes for a, b in blocks.items())


class FakeLibrary:
    """Stands where `Library` does. Its "engine" names a graph and a release."""

    def __init__(self, driver, real_library):
        self.driver, self.logger, self.failure = driver, None, real_library.failure
        self.description, self.is_rtx = "TensorRT 10.3.0", False
        self.can_record = True
        self.built = []
        self.spoil = lambda path, name, values: values
        trt = real_library.trt
        self.trt = SimpleNamespace(
            TensorIOMode=trt.TensorIOMode,
            ExecutionContextAllocationStrategy=trt.ExecutionContextAllocationStrategy,
            CudaGraphStrategy=trt.CudaGraphStrategy,
            nptype=trt.nptype,
            Runtime=lambda logger: self,
        )
        self.types = {"uint8": trt.uint8, "int32": trt.int32, "float32": trt.float32}

    create = Library.create

    def build(self, graph, network):
        self.built.append(network)
        return f"{self.description}\n{graph}".encode()

    def deserialize_cuda_engine(self, plan):
        release, _, path = plan.decode().partition("\n")
        return FakeEngine(self, Path(path)) if release == self.description else None


_COMPILED = {}


class FakeEngine:
    device_memory_size_v2 = 1000

    def __init__(self, library, path):
        if path not in _COMPILED:
            graph = onnx.load(path).graph
            tensors = {
                v.name: (v.type.tensor_type, v in graph.input)
                for v in (*graph.input, *graph.output)
            }
            described = {
                name: (
                    tuple(size.dim_value or -1 for size in kind.shape.dim),
                    onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type),
                    is_input,
                )
                for name, (kind, is_input) in tensors.items()
            }
            config = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
            _COMPILED[path] = described, ov.Core().compile_model(path, "CPU", config)
        self.library, self.path = library, path
        self.tensors, self.model = _COMPILED[path]
        self.num_io_tensors = len(self.tensors)

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_mode(self, name):
        modes = self.library.trt.TensorIOMode
        return modes.INPUT if self.tensors[name][2] else modes.OUTPUT

    def get_tensor_shape(self, name):
        if self.tensors[name][2]:
            return self.tensors[name][0]
        sizes = self.model.output(name).partial_shape
        return tuple(size.get_length() if size.is_static else -1 for size in sizes)

    def get_tensor_dtype(self, name):
        return self.library.types[self.tensors[name][1].name]

    def create_runtime_config(self):
        return SimpleNamespace(set_execution_context_allocation_strategy=lambda strategy: None)

    def create_execution_context(self, strategy):
        return FakeContext(self)


class FakeContext:
    def __init__(self, engine):
        self._engine, self._driver = engine, engine.library.driver
        self._addresses, self._shapes = {}, {}
        self._scratch = self._launched = False

    def set_device_memory(self, memory, size):
        self._scratch = self._driver.on_device(memory, size) and size >= 1000

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def set_input_shape(self, name, shape):
        self._launched &= self._shapes.get(name) == shape
        self._shapes[name] = shape
        return True

    def get_tensor_shape(self, name):
        free = [
            size
            for given, shape in self._shapes.items()
            for size, declared in zip(shape, self._engine.tensors[given][0], strict=True)
            if declared < 0
        ]
        return tuple(free[0] if n < 0 else n for n in self._engine.get_tensor_shape(name))

    def execute_async_v3(self, stream_handle):
        assert self._scratch and set(self._addresses) == set(self._engine.tensors)
        library = self._engine.library
        if self._driver.recording is not None and not (self._launched and library.can_record):
            return False
        self._launched = True
        shapes, recorded = dict(self._shapes), self._driver.recording is not None

        def compute():
            assert not recorded or shapes == self._shapes, "the graph's context has changed"
            results = self._engine.model({n: self._view(n, shape) for n, shape in shapes.items()})
            for name in self._engine.tensors.keys() - shapes:
                values = library.spoil(self._engine.path, name, results[name])
                self._view(name, values.shape)[...] = values

        self._driver.enqueue(compute)
        return True

    def _view(self, name, shape):
        dtype = self._engine.tensors[name][1]
        address, nbytes = self._addresses[name], math.prod(shape) * dtype.itemsize
        assert self._driver.on_device(address, nbytes), f"{name} overruns its buffer"
        return np.frombuffer((ctypes.c_uint8 * nbytes).from_address(address), dtype).reshape(shape)
