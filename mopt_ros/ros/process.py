"""A node's process: start-up, spinning, and shutdown on a signal."""

from __future__ import annotations

import re
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import LoggingSeverity, get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from mopt_ros.errors import InputError, MoptError
from mopt_ros.ros import NAMESPACE, REFUSED

_LAST_SPINS = 100
_MAX_DOMAIN_ID = 232
_C_SOURCE_LINE = re.compile(r"\s*, at \S+:\d+")


def run_node(
    name: str, serve: Callable[[Any], AbstractContextManager[object]], node_class: Any = Node
) -> int:
    """Spins a node inside `serve(node)` until SIGINT or SIGTERM, and returns the exit status.

    Any failure to start is one line and the status REFUSED. rclpy's own signal handlers are not
    used: they end the context at once, which would leave waiting prompts unanswered.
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
        _init_ros()
        node = node_class(name, namespace=NAMESPACE)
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
    except Exception as error:
        # For bad arguments and folders, rclpy raises many classes with no common base.
        if spinning and not isinstance(error, MoptError):
            raise
        print(f"{name}: {_one_line(error)}", file=sys.stderr)
        return REFUSED
    finally:
        rclpy.try_shutdown()
    return 0


def _init_ros() -> None:
    # rcl would log an error of its own beside the exception that it raises.
    rcl_log = get_logger("rcl")
    rcl_log.set_level(LoggingSeverity.FATAL)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    if rcl_log.get_effective_level() == LoggingSeverity.FATAL:  # else --log-level has set it
        rcl_log.set_level(LoggingSeverity.UNSET)
    # Its port would not fit 16 bits, and Fast DDS would end the process as if it had crashed.
    if (domain := rclpy.get_default_context().get_domain_id()) > _MAX_DOMAIN_ID:
        raise InputError(f"ROS_DOMAIN_ID must be at most {_MAX_DOMAIN_ID}, not {domain}")


def _one_line(error: Exception) -> str:
    text = str(error)
    if not isinstance(error, MoptError):
        text = f"cannot start: {type(error).__name__}: {_C_SOURCE_LINE.sub('', text)}"
    return " ".join(text.split())


def _spin_once(executor: SingleThreadedExecutor, node: Node, timeout_s: float = 0.2) -> None:
    """Runs at most one callback. The wait is short, as Python handles signals only after it."""
    try:
        executor.spin_once(timeout_sec=timeout_s)
    except MoptError:
        raise
    except Exception as error:  # rclpy itself raises for a lifecycle request that is out of turn
        node.get_logger().error(f"A callback failed: {error!r}")
