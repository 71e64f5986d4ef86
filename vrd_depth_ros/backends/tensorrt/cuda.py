"""The few CUDA driver calls that TensorRT needs, through NVIDIA's cuda-python."""

import ctypes
import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from vrd_depth_ros.backends.errors import BackendError


def call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """Return a driver call's result, or raise its status."""
    try:
        status, *results = function(*arguments)
    except RuntimeError as error:
        raise BackendError(
            "The NVIDIA driver's library was not found. Install the driver; in a container, pass "
            "the GPU in."
        ) from error
    if status != driver.CUresult.CUDA_SUCCESS:
        raise BackendError(f"{function.__name__} failed with {status.name}; see `nvidia-smi`.")
    return results[0] if len(results) == 1 else results


@dataclass(frozen=True)
class DeviceArray:
    """Memory on the GPU."""

    address: int
    shape: tuple[int, ...]
    nbytes: int


class Device:
    """The first visible GPU, with one stream. Memory is freed when its `owner` closes."""

    def __init__(self) -> None:
        call(driver.cuInit, 0)
        self._handle = call(driver.cuDeviceGet, 0)
        self.name = call(driver.cuDeviceGetName, 256, self._handle).split(b"\0")[0].decode()
        attributes = driver.CUdevice_attribute
        self.capability = tuple(
            call(driver.cuDeviceGetAttribute, attribute, self._handle)
            for attribute in (
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        self._context = call(driver.cuDevicePrimaryCtxRetain, self._handle)
        self.enter()
        flags = int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        self.stream = int(call(driver.cuStreamCreate, flags))

    def enter(self) -> None:
        """Make this GPU the calling thread's: the node loads on one thread and runs on another."""
        call(driver.cuCtxSetCurrent, self._context)

    def zeros(self, shape: tuple[int, ...], itemsize: int, owner: ExitStack) -> DeviceArray:
        """Allocate on the GPU."""
        nbytes = max(math.prod(shape) * itemsize, 1)
        address = int(call(driver.cuMemAlloc, nbytes))
        owner.callback(driver.cuMemFree, address)
        call(driver.cuMemsetD8Async, address, 0, nbytes, self.stream)
        return DeviceArray(address, shape, nbytes)

    def pinned(self, nbytes: int, owner: ExitStack) -> NDArray[np.uint8]:
        """Allocate page-locked host memory, which the GPU copies without staging."""
        address = int(call(driver.cuMemHostAlloc, nbytes, 0))
        owner.callback(driver.cuMemFreeHost, address)
        return np.asarray((ctypes.c_uint8 * nbytes).from_address(address), np.uint8)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Queue a copy; with unified addressing the driver knows which side is where."""
        call(driver.cuMemcpyAsync, target, source, nbytes, self.stream)

    def record(self, work: Callable[[], None], owner: ExitStack) -> Callable[[], None]:
        """Record what `work` queues as a CUDA graph, and return a function that replays it."""
        # Thread-local: a detector in the same process may use the GPU meanwhile.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(driver.cuStreamBeginCapture, self.stream, mode)
        try:
            work()
        finally:
            graph = call(driver.cuStreamEndCapture, self.stream)
            owner.callback(driver.cuGraphDestroy, graph)
        launchable = call(driver.cuGraphInstantiate, graph, 0)
        owner.callback(driver.cuGraphExecDestroy, launchable)
        return lambda: call(driver.cuGraphLaunch, launchable, self.stream)

    def wait(self) -> None:
        """Block until the stream is empty."""
        call(driver.cuStreamSynchronize, self.stream)

    def used_bytes(self) -> int:
        """Return the memory that all processes hold on the GPU."""
        free, total = call(driver.cuMemGetInfo)
        return int(total - free)

    def close(self) -> None:
        """Give the GPU back."""
        driver.cuStreamDestroy(self.stream)
        driver.cuDevicePrimaryCtxRelease(self._handle)
