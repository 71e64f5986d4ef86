"""A loaded model between the node's topics: all that exists only while it is configured."""

from contextlib import ExitStack
from functools import partial

from rclpy.node import Node

from vrd_depth_ros.api import open_pipeline
from vrd_depth_ros.nodes.inputs import Inputs
from vrd_depth_ros.nodes.publishers import LANES, Publishers
from vrd_depth_ros.nodes.query_service import QueryService
from vrd_depth_ros.nodes.worker import IDLE_SECONDS, Worker
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import HealthReport
from vrd_depth_ros.stream.results import GraphResult
from vrd_depth_ros.stream.schedule import LiveSchedule
from vrd_depth_ros.stream.stream import Stream


class FrameServer:
    """Loads the model and advertises the outputs; between `start` and `stop` it serves."""

    def __init__(self, node: Node, settings: Settings, queries: QueryService) -> None:
        self._node = node
        self._queries = queries
        self._inputs: Inputs | None = None
        self._while_serving = ExitStack()
        with ExitStack() as undo:
            pipeline = self.pipeline = open_pipeline(settings)
            undo.callback(pipeline.close)
            image_topic = node.resolve_topic_name("image")
            self._stream = Stream(pipeline, LiveSchedule, image_topic=image_topic)
            self._outputs = Publishers(node, lambda: pipeline.settings, self._stream.health)
            undo.callback(self._outputs.destroy)
            self._while_open = undo.pop_all()
        self.facts = {
            "backend": pipeline.runner.description,
            "model": f"{settings.model or 'default'} (preset {pipeline.manifest.preset})",
        }

    def start(self) -> None:
        """Subscribe, and start the threads that run the networks and build the outputs."""
        with ExitStack() as undo:
            for forget in (self._stream.reset, self._queries.forget, self._outputs.clear):
                undo.callback(forget)
            health = self._stream.health
            for lane in LANES:
                undo.callback(Worker(lane, partial(self._outputs.serve, lane), health).stop)
            undo.callback(Worker("inference", self._infer, health).stop)
            self._inputs = Inputs(self._node, self._stream, self._outputs.wanted)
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
        health = self._stream.health
        self._inputs.check()
        self._stream.check()
        for index, warning in enumerate(self.pipeline.runner.warnings):
            health.warn(f"backend_{index}", warning)
        for problem in health.take_log():
            self._node.get_logger().warning(problem.message)
        return health.report()

    def _infer(self) -> None:
        if result := self._stream.step(IDLE_SECONDS):
            if isinstance(result, GraphResult):
                self._queries.remember(result.graph, result.age_ns)
            self._outputs.publish(result)
