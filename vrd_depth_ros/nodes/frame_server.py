"""A loaded model between the node's topics: all that exists only while it is configured."""

from contextlib import ExitStack

from rclpy.node import Node

from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.nodes.inputs import Inputs
from vrd_depth_ros.nodes.publishers import Publishers
from vrd_depth_ros.nodes.query_service import QueryService
from vrd_depth_ros.nodes.worker import Worker
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import HealthReport
from vrd_depth_ros.stream.results import DepthResult, GraphResult
from vrd_depth_ros.stream.stream import Stream


class FrameServer:
    """Loads the model and advertises the outputs; between `start` and `stop` it serves."""

    def __init__(self, node: Node, settings: Settings, queries: QueryService) -> None:
        self._node = node
        self._queries = queries
        self._inputs: Inputs | None = None
        self._while_serving = ExitStack()
        with ExitStack() as undo:
            pipeline = open_pipeline(settings)
            undo.callback(pipeline.close)
            self.stream = Stream(pipeline, settings, image_topic=node.resolve_topic_name("image"))
            self._outputs = Publishers(node)
            undo.callback(self._outputs.destroy)
            self._while_open = undo.pop_all()
        self._runner = pipeline.runner
        self.facts = {
            "backend": pipeline.runner.description,
            "model": f"{settings.model or 'default'} (preset {pipeline.manifest.preset})",
        }

    def start(self) -> None:
        """Subscribe, and start the thread that runs the networks."""
        with ExitStack() as undo:
            for forget in (self.stream.reset, self._queries.forget, self._outputs.clear_markers):
                undo.callback(forget)
            undo.callback(Worker(self.stream, self._deliver).stop)
            self._inputs = Inputs(self._node, self.stream, self._outputs.depth_wanted)
            undo.callback(self._inputs.destroy)
            self._while_serving = undo.pop_all()

    def stop(self) -> None:
        """Unsubscribe, finish the frame in hand, and forget the scene."""
        self._inputs = None
        self._while_serving.close()

    def close(self) -> None:
        """Stop, withdraw the outputs and free the model."""
        self.stop()
        self._while_open.close()

    def check(self) -> HealthReport | None:
        """Look for problems, log the new ones, and return the state; None unless it serves."""
        if self._inputs is None:
            return None
        health = self.stream.health
        self._inputs.check()
        self.stream.check()
        for index, warning in enumerate(self._runner.warnings):
            health.warn(f"backend_{index}", warning)
        for problem in health.take_log():
            self._node.get_logger().warning(problem.message)
        return health.report()

    def _deliver(self, result: DepthResult | GraphResult) -> None:
        if isinstance(result, GraphResult):
            self._queries.remember(result.graph)
        self._outputs.publish(result, self.stream.settings)
