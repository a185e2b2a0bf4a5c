"""The life of a node's process: start, spin, and a quiet end."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from mopt_ros.errors import MoptError
from mopt_ros.ros import NAMESPACE, REFUSED

_LAST_SPINS = 100


def run_node(
    name: str, serve: Callable[[Any], AbstractContextManager[object]], kind: Any = Node
) -> int:
    """Spin a node of that kind inside `serve(node)` until SIGINT or SIGTERM; the exit status.

    rclpy's own handlers end the context at once, which would leave waiting prompts unanswered.
    """
    spinning = stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        first, stopping = not stopping, True  # a terminal and `ros2 launch` each send a signal
        if first and not spinning:
            raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = kind(name, namespace=NAMESPACE)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        with serve(node):
            spinning = True
            while not stopping:
                _spin_once(executor, node)
        for _ in range(_LAST_SPINS):  # These send the replies that closing has made.
            _spin_once(executor, node, 0)
    except KeyboardInterrupt:
        pass
    except MoptError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return REFUSED
    finally:
        rclpy.try_shutdown()
    return 0


def _spin_once(executor: SingleThreadedExecutor, node: Node, timeout_s: float = 0.2) -> None:
    """Python handles signals only between waits, so they are short."""
    try:
        executor.spin_once(timeout_sec=timeout_s)
    except MoptError:
        raise
    except Exception as error:  # rclpy itself raises for a lifecycle request that is out of turn
        node.get_logger().error(f"A callback failed: {error!r}")
