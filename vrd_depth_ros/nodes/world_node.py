"""The executable `vrd_world_node`: one world from the views of a robot's camera nodes."""

import time
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_srvs.srv import Trigger

from vrd_depth_ros.core.errors import InputError, VrdDepthError
from vrd_depth_ros.messages.definitions import make_to_send, serialise
from vrd_depth_ros.messages.sensor_outputs import header_message
from vrd_depth_ros.messages.transforms import add_transforms
from vrd_depth_ros.messages.view import view_from_message
from vrd_depth_ros.messages.world import WORLD_GRAPH, world_message
from vrd_depth_ros.messages.world_markers import world_markers
from vrd_depth_ros.nodes.diagnostics import Diagnostics, health_values
from vrd_depth_ros.nodes.fixed_parameter import fixed_parameter
from vrd_depth_ros.nodes.ros_types import message_class
from vrd_depth_ros.nodes.running import forward_log, run_node, steady_timer
from vrd_depth_ros.nodes.serialised import subscribe_to_tf
from vrd_depth_ros.nodes.worker import surviving
from vrd_depth_ros.nodes.world_cameras import CameraSubscriptions
from vrd_depth_ros.nodes.world_services import WorldServices
from vrd_depth_ros.settings import PARAMETERS, Settings
from vrd_depth_ros.settings.files import WORLD_NODE_NAME
from vrd_depth_ros.settings.parameter import Parameter
from vrd_depth_ros.stream.health import Health
from vrd_depth_ros.world.feed import NO_TF, WorldFeed
from vrd_depth_ros.world.files import WorldFile
from vrd_depth_ros.world.world import World

FRAMES = tuple(PARAMETERS[name] for name in ("world_frame", "odom_frame", "ground_frame"))
FILE = Parameter("world_file", "", "The file that the world is loaded from and saved in.")
SAVE_PERIOD = Parameter(
    "save_period", 30.0, "Seconds between saves; 0 saves only on request and at the end.", (0, 1e6)
)
PUBLISH_RATE = Parameter("publish_rate", 2.0, "Graphs and markers a second, at most.", (0.01, 100))
CAMERAS = Parameter("cameras", (), "The camera nodes to listen to; empty for all of this robot's.")
OUTPUTS = {"graph": WORLD_GRAPH, "markers": "visualization_msgs/msg/MarkerArray"}
_PATIENCE, _SILENCE = 3.0, 30.0
"""Seconds without any input, and without another view, after which that is a problem."""
_PUBLISHING_SHARE = 0.2
_NOT_SAVED = "world_not_saved"


class WorldNode(Node):
    """Fuses, answers, publishes and saves, all on the executor's thread."""

    def __init__(self, **options: Any) -> None:
        super().__init__(WORLD_NODE_NAME, **options)
        forward_log(self)
        settings = Settings().updated({each.name: fixed_parameter(self, each) for each in FRAMES})
        path, period, rate, cameras = (
            fixed_parameter(self, each) for each in (FILE, SAVE_PERIOD, PUBLISH_RATE, CAMERAS)
        )
        self._health, self._diagnostics = Health(), Diagnostics(self)
        self._file = WorldFile(Path(path)) if path else None
        self._unsaved, self._save_failure = False, ""
        self._feed = WorldFeed(self._load(), settings, self._health.drop, self._health.warn)
        self._answers = WorldServices(self, self._feed, self._trouble)
        self._outputs = {
            name: self.create_publisher(message_class(kind), f"~/{name}", 2)
            for name, kind in OUTPUTS.items()
        }
        self._started = self._next_output = time.monotonic()
        subscribe_to_tf(self, self._health, self._on_tf)
        self._cameras = CameraSubscriptions(self, cameras, self._on_view)
        self.create_service(Trigger, "~/save", self._on_save)
        self.create_service(Trigger, "~/clear", self._on_clear)
        steady_timer(self, 0.05, self._advance)
        steady_timer(self, 0.5, self._cameras.search)
        steady_timer(self, 1.0, self._report)
        steady_timer(self, 1 / rate, self._publish)
        if period:
            steady_timer(self, period, self._save_changes)
        self.get_logger().info(f"Active: the world has {len(self._feed.world)} objects.")

    def destroy_node(self) -> None:
        self._advance(flush=True)
        self._save_changes()
        if self._unsaved and self._save_failure:
            self.get_logger().error(self._save_failure)
        super().destroy_node()

    def _load(self) -> World:
        try:
            saved = self._file.read() if self._file else None
        except InputError as error:
            self._save_failure = f"{error} Until then it is left as it is, and nothing is saved."
            self.get_logger().error(self._save_failure)
            saved = None
        if saved is None:
            return World("")
        if saved[0].objects and saved[0].frame_id == self.get_parameter("odom_frame").value:
            self.get_logger().warning(
                "The saved world is in the odometry's frame, so it is right only if the odometry "
                "has not started again since. If it has, call ~/clear."
            )
        return World.of(*saved)

    def _on_tf(self, name: str, message: Any) -> None:
        self._health.count("tf")
        add_transforms(self._feed.transforms, message, static=name == "tf_static")

    def _on_view(self, message: Any) -> None:
        self._health.count("view")
        try:
            self._feed.add(view_from_message(message), time.monotonic_ns())
        except InputError as error:
            self._health.drop("bad_view", str(error))
        self._advance()

    def _advance(self, flush: bool = False) -> None:
        started, fused = time.monotonic_ns(), []
        with surviving(self._health):
            fused = self._feed.advance(None if flush else started)
        for view, _ in fused:
            self._unsaved = True
            self._answers.saw(view.stamp_ns)
            self._health.count("fused")
            self._health.time("update", (time.monotonic_ns() - started) // len(fused))

    def _publish(self) -> None:
        wanted = [name for name, each in self._outputs.items() if each.get_subscription_count()]
        started, world = time.monotonic(), self._feed.world
        if not (wanted and world.frame_id) or started < self._next_output:
            return
        graph, now_ns = world.graph(), max(self._answers.now_ns(), 0)
        for name in wanted:
            if name == "graph":
                header = header_message(make_to_send, now_ns, graph.frame_id)
                message = world_message(make_to_send, header, graph)
            else:
                message = world_markers(make_to_send, graph, now_ns, self._feed.viewpoint())
            self._outputs[name].publish(serialise(message))
        # A large world is published less often, so that it holds up no view and no answer for long.
        self._next_output = started + (time.monotonic() - started) / _PUBLISHING_SHARE

    def _save_changes(self) -> None:
        if self._file and self._unsaved:
            self._save(self._file)

    def _save(self, file: WorldFile) -> None:
        try:
            file.write(self._feed.world.to_json())
            self._unsaved, self._save_failure = False, ""
            self._health.resolve(_NOT_SAVED)
        except VrdDepthError as error:
            self._save_failure = str(error)

    def _on_save(self, _: Any, response: Any) -> Any:
        if self._file is None:
            response.message = f"No file is named. Start the node with -p {FILE.name}:=PATH."
            return response
        self._save(self._file)
        done = f"Saved {len(self._feed.world)} objects in {self._file.path}."
        response.success, response.message = not self._save_failure, self._save_failure or done
        return response

    def _on_clear(self, _: Any, response: Any) -> Any:
        response.success, response.message = True, f"Forgot {len(self._feed.world)} objects."
        self._feed.clear()
        self._unsaved = True
        return response

    def _trouble(self) -> str:
        self._check(patience=0)
        problems = self._health.report().problems
        return " ".join(each.message for each in problems if each.key != _NOT_SAVED)

    def _check(self, patience: float = _PATIENCE) -> None:
        health, waited = self._health, time.monotonic() - self._started >= patience
        silence = health.silence("view")
        if waited and (silence is None or silence > _SILENCE):
            health.warn(
                "world_without_views",
                f"No views come on {', '.join(sorted(self._cameras.topics))}. Start a camera node "
                "and its detector, whose own diagnostics say what they lack, or name the nodes in "
                "`cameras`.",
            )
        else:
            health.resolve("world_without_views")
        if waited and health.silence("tf") is None:
            health.warn(
                f"{NO_TF}_topic",
                f"No tf comes on {self.resolve_topic_name('/tf')} or its static topic, so nothing "
                "can be placed in the world. Publish the robot's odometry and the camera's "
                "mounting. For a fixed camera, one static transform from odom is enough.",
            )
        else:
            health.resolve(f"{NO_TF}_topic")
        if self._save_failure:
            health.warn(_NOT_SAVED, self._save_failure)

    def _report(self) -> None:
        self._check()
        for problem in self._health.take_log():
            self.get_logger().warning(problem.message)
        report, world = self._health.report(), self._feed.world
        facts = {"frame": world.frame_id, "objects": str(len(world))}
        summary = f"{len(world)} objects in {world.frame_id or 'no frame yet'}."
        level = DiagnosticStatus.WARN if report.problems else DiagnosticStatus.OK
        if self._save_failure or (report.problems and not report.rates.get("fused")):
            level = DiagnosticStatus.ERROR
        problems = " | ".join(each.message for each in report.problems)
        self._diagnostics.publish(level, problems or summary, facts | health_values(report))


def main() -> None:
    """Run the node until Ctrl-C."""
    run_node(WorldNode)


if __name__ == "__main__":
    main()
