"""The peer and the machine's arithmetic ceiling, in the runtime that serves the bundle."""

from contextlib import closing

from vrd_depth_ros.backends.runner import NetworkRunner
from vrd_depth_ros.backends.runtime import Network, Runtime
from vrd_depth_ros.backends.yardsticks import PRODUCT_FLOPS, yardstick_input
from vrd_depth_ros.tools.benchmark.measuring import repeat

CEILING_RUNS = 10


def time_peer(runtime: Runtime, frames: int) -> dict[str, list[float]]:
    """Return the milliseconds of the peer's forward pass, in each floating-point precision."""
    floats = [precision for precision in runtime.precisions if precision != "int8"]
    return {precision: _time(runtime, "peer", precision, frames) for precision in floats}


def time_image_network(runner: NetworkRunner, frames: int) -> list[float]:
    """Return the milliseconds of our own image network, timed the same way."""
    image = runner.runtime.reference.image[0]
    return repeat(lambda: runner.encode(image, 0), frames)


def ceilings(runtime: Runtime) -> dict[str, float]:
    """Return the GFLOP/s of the best run of large matrix products, in each precision."""
    return {
        precision: PRODUCT_FLOPS / min(_time(runtime, "products", precision, CEILING_RUNS)) / 1e6
        for precision in runtime.precisions
    }


def _time(runtime: Runtime, network: Network, precision: str, runs: int) -> list[float]:
    inputs = yardstick_input(network)
    with closing(runtime.load(network, precision)) as executable:
        return repeat(lambda: executable.run(inputs, {}), runs)
