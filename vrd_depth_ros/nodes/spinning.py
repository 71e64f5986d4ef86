"""A spin for nodes that hear hundreds of messages a second."""

from contextlib import ExitStack
from typing import Any

from rclpy.executors import Executor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node


def serve_messages(node: Node, executor: Executor) -> None:
    """Deliver messages until a timer, a service or a client is due, and let the executor serve it.

    rclpy's executor builds two wait sets in Python for each message, which takes a millisecond:
    more than all that a skipped frame or a transform costs us. This keeps one, as
    `rclpy.wait_for_message` makes it. Only timers and services may create or destroy the node's
    entities. The node must have a timer, at whose pace the executor also sees events and tasks.
    A callback may shut the context down, which ends this at once.
    """
    _deliver_until_other_work(node)
    if node.context.ok():
        executor.spin_once(timeout_sec=0)


def _deliver_until_other_work(node: Node) -> None:
    subscriptions = list(node.subscriptions)
    others: dict[str, list[Any]] = {
        "timer": list(node.timers),
        "client": list(node.clients),
        "service": list(node.services),
    }
    with ExitStack() as in_use:
        counts = (len(subscriptions), 0, *map(len, others.values()), 0)
        waits = rclpy_implementation.WaitSet(*counts, node.context.handle)
        in_use.callback(waits.destroy_when_not_in_use)
        members = [
            (getattr(waits, f"add_{kind}"), each.handle)
            for kind, entities in {"subscription": subscriptions, **others}.items()
            for each in entities
        ]
        while True:
            waits.clear_entities()
            for add, handle in members:
                add(handle)
            waits.wait(-1)
            ready = waits.get_ready_entities("subscription")
            for each in subscriptions:
                if each.handle.pointer in ready and (
                    taken := each.handle.take_message(each.msg_type, each.raw)
                ):
                    each.callback(taken[0])
                    if not node.context.ok():
                        return
            if any(map(waits.get_ready_entities, others)):
                return
