"""The node's status on /diagnostics."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from vrd_depth_ros.nodes.worker import FAILURE
from vrd_depth_ros.stream.health import HealthReport

_COUNTED = ("image", "detections", "depth", "graph")


def health_values(health: HealthReport) -> dict[str, str]:
    """Return the rates, latencies, drops and problems as a status lists them."""
    values = {f"{name} rate (Hz)": f"{rate:.1f}" for name, rate in health.rates.items()}
    values |= {f"{name} total": str(health.counts.get(name, 0)) for name in health.rates}
    for name, latency in health.latencies.items():
        for percentile, milliseconds in asdict(latency).items():
            values[f"{name} latency {percentile} (ms)"] = f"{milliseconds:.1f}"
    values |= {f"dropped: {cause}": str(count) for cause, count in health.drops.items()}
    return values | {f"problem: {each.key}": each.message for each in health.problems}


class Diagnostics:
    """Publishes one status, named after the node, whose message is what to fix."""

    def __init__(self, node: Node) -> None:
        self.facts: dict[str, str] = {}
        """What does not change from frame to frame: the backend and the model."""
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def report_idle(self, reason: str, failed: bool) -> None:
        """Say why the node is not serving."""
        self.publish(DiagnosticStatus.ERROR if failed else DiagnosticStatus.WARN, reason, {})

    def report(self, health: HealthReport) -> None:
        """Give the rates, latencies, drops and problems of a node that is serving."""
        rates = dict.fromkeys(_COUNTED, 0.0) | health.rates
        # A missing image explains most other problems, so it is named first.
        problems = sorted(health.problems, key=lambda each: not each.key.startswith("image"))
        values = health_values(replace(health, rates=rates, problems=tuple(problems)))
        if not problems:
            summary = f"Depth at {rates['depth']:.1f} Hz, graphs at {rates['graph']:.1f} Hz."
            self.publish(DiagnosticStatus.OK, summary, values)
            return
        idle = not (rates["depth"] or rates["graph"])
        broken = idle or any(each.key == FAILURE for each in problems)
        level = DiagnosticStatus.ERROR if broken else DiagnosticStatus.WARN
        self.publish(level, " | ".join(each.message for each in problems), values)

    def publish(self, level: Any, message: str, values: Mapping[str, str]) -> None:
        """Send the status."""
        status = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: status",
            message=message,
            hardware_id=self.facts.get("backend", "none"),
            values=[
                KeyValue(key=key, value=value)
                for key, value in (*self.facts.items(), *values.items())
            ],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
