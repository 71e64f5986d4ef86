"""The vrd_depth node: its parts, and which of them exist in each lifecycle state."""

import gc
import traceback
from collections.abc import Callable
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.nodes.diagnostics import Diagnostics
from vrd_depth_ros.nodes.frame_server import FrameServer
from vrd_depth_ros.nodes.parameters import declare_settings, require_live, watch_settings
from vrd_depth_ros.nodes.query_service import QueryService
from vrd_depth_ros.nodes.running import forward_log, steady_timer
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.settings.files import NODE_NAME

_REPORT_SECONDS = 1.0


class DepthNode(LifecycleNode):
    """Configuring loads the model and advertises the outputs; activating subscribes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(NODE_NAME, **options)
        forward_log(self)
        self._unconfigured = declare_settings(self)
        self._server: FrameServer | None = None
        self._failure = ""
        self._queries = QueryService(self, self.settings)
        self._diagnostics = Diagnostics(self)
        watch_settings(self, self.settings, self._apply)
        self._report_timer = steady_timer(self, _REPORT_SECONDS, self._report)
        self._survive_invalid_transitions()

    def settings(self) -> Settings:
        """Return the settings in force. The pipeline owns them while there is one."""
        return self._server.pipeline.settings if self._server else self._unconfigured

    def autostart(self) -> None:
        """Configure and activate, unless `autostart` is off; raise if either fails."""
        if self.settings().autostart:
            for trigger in (self.trigger_configure, self.trigger_activate):
                if trigger() != TransitionCallbackReturn.SUCCESS:
                    raise VrdDepthError("The node cannot start, for the reason above.")

    def on_configure(self, state: Any) -> Any:
        return self._attempt(self._load)

    def on_activate(self, state: Any) -> Any:
        return self._attempt(self._serve)

    def on_deactivate(self, state: Any) -> Any:
        return self._attempt(self._pause)

    def on_cleanup(self, state: Any) -> Any:
        return self._attempt(self._unload)

    def on_shutdown(self, state: Any) -> Any:
        self.destroy_timer(self._report_timer)
        return self._attempt(self._unload)

    def destroy_node(self) -> None:
        self._unload()
        super().destroy_node()

    def _attempt(self, action: Callable[[], None]) -> Any:
        try:
            action()
        except Exception as error:  # rclpy would swallow it without a word.
            expected = isinstance(error, VrdDepthError)
            self._failure = str(error) if expected else traceback.format_exc()
            self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        self._failure = ""
        return TransitionCallbackReturn.SUCCESS

    def _load(self) -> None:
        self._server = FrameServer(self, self.settings(), self._queries)
        self._diagnostics.facts = self._server.facts
        self.get_logger().info(f"Model: {self._server.facts['model']}")
        # A full collection would otherwise walk every imported object, and hold up a frame.
        gc.collect()
        gc.freeze()

    def _serve(self) -> None:
        if self._server:
            self._server.start()
            image, detections = map(self.resolve_topic_name, ("image", "detections"))
            self.get_logger().info(f"Active: listening to {image} and {detections}.")

    def _pause(self) -> None:
        if self._server:
            self._server.stop()

    def _unload(self) -> None:
        if self._server:
            self._unconfigured = self.settings()
            self._server.close()
            self._server, self._diagnostics.facts = None, {}
            gc.unfreeze()
            gc.collect()

    def _apply(self, settings: Settings) -> None:
        if self._server:
            require_live(self.settings(), settings)
            self._server.pipeline.settings = settings
        else:
            self._unconfigured = settings

    def _report(self) -> None:
        if self._server and (health := self._server.check()):
            self._diagnostics.report(health)
            return
        step = "activate" if self._server else "configure"
        advice = f"Not active. Run `ros2 lifecycle set {self.get_fully_qualified_name()} {step}`."
        self._diagnostics.report_idle(self._failure or advice, failed=bool(self._failure))

    def _survive_invalid_transitions(self) -> None:
        """Refuse a request such as activate while active, on which rclpy ends the process."""
        service = next(each for each in self.services if each.srv_type is ChangeState)
        change_state = service.callback

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError:
                self.get_logger().warning("That transition is not possible in the present state.")
                return response

        service.callback = guarded
