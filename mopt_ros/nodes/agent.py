"""The agent: a lifecycle node that configures and activates itself."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import cv2
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Header

import mopt_ros.srv as srv
from mopt_ros.core.cores import core_count
from mopt_ros.locate.fix import Fix
from mopt_ros.locate.locator import Locator
from mopt_ros.nodes.settings import NO_MAP, PARAMETERS, Settings
from mopt_ros.nodes.subscriptions import INACTIVE, Subscriptions
from mopt_ros.ros.messages import fix_message
from mopt_ros.ros.process import run_node
from mopt_ros.ros.town_map import town_map
from mopt_ros.track import State, Update

# Python's own 5 ms would let a map match hold up each of a tracked frame's many short steps.
_SWITCH_INTERVAL_S = 0.0005


class AgentNode(LifecycleNode):  # type: ignore[misc]
    """The lifecycle node. Configuring loads the models. While inactive, it refuses prompts."""

    def __init__(self, name: str, namespace: str) -> None:
        super().__init__(name, namespace=namespace)
        self.failure: Exception | None = None
        self.is_started = False
        """Whether the first configuration has succeeded. A failure before that ends the process."""
        self._settings = _declare_settings(self)
        self._resources = ExitStack()
        self._topics: Subscriptions | None = None
        # It outlives the subscriptions, so that no request is left without its reply.
        self.create_service(
            srv.Locate, "locate", self._locate, callback_group=ReentrantCallbackGroup()
        )

    def on_configure(self, _: Any) -> Any:
        """Opens the map and loads the models."""
        try:
            with ExitStack() as stack:
                locator = _open_locator(self._settings, stack)
                locator.warm_up()
                # Only now: `ros2 topic pub` waits for a subscriber, so no prompt is lost.
                subscriptions = Subscriptions(self, self._settings, locator)
                self._topics = stack.enter_context(closing(subscriptions))
                self._resources = stack.pop_all()
        except Exception as error:  # rclpy would swallow it without a word
            self.failure = error
            if self.is_started:
                self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: Any) -> Any:
        """Starts to take frames and prompts."""
        assert self._topics
        self._topics.is_active = True
        path = self._settings.map or "the generated town"
        self.get_logger().info(f"Ready for prompts on {'no map' if path == NO_MAP else path}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: Any) -> Any:
        """Stops taking frames and prompts. Objects are lost until the agent is active again."""
        assert self._topics
        self._topics.is_active = False
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _: Any) -> Any:
        """Answers the waiting prompts, and frees the models and the topics."""
        self._resources.close()
        self._topics = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    async def _locate(self, request: Any, response: Any) -> Any:
        answered, executor = Future(), self.executor

        def reply(fix: Any) -> None:
            answered.set_result(fix)
            executor.wake()

        if self._topics:
            self._topics.submit(request.prompt, reply)
        else:
            refusal = Update(request.prompt.id, State.FIRST, Fix.refused(INACTIVE))
            reply(fix_message(refusal, Header(), simulated=False))
        response.fix = await answered
        return response


def _declare_settings(node: Node) -> Settings:
    """Declares the parameters. Settings validates them, with clearer errors than rclpy's."""
    values = {
        name: node.declare_parameter(
            name, parameter.default, ParameterDescriptor(dynamic_typing=True)
        ).value
        for name, parameter in PARAMETERS.items()
    }
    settings = Settings.parse(values)
    for name, parameter in PARAMETERS.items():
        descriptor = ParameterDescriptor(description=parameter.description, read_only=True)
        if parameter.range and isinstance(parameter.default, int):
            low, high = map(int, parameter.range)
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        elif parameter.range:
            bounds = FloatingPointRange(from_value=parameter.range[0], to_value=parameter.range[1])
            descriptor.floating_point_range = [bounds]
        node.undeclare_parameter(name)
        node.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
    return settings


def _open_locator(settings: Settings, stack: ExitStack) -> Locator:
    return Locator.open(
        None if settings.map == NO_MAP else settings.map or stack.enter_context(town_map()),
        settings.dem or None,
        # A shell leaves the `~` in `bundle:=~/bundle` as it is.
        bundle=Path(settings.bundle).expanduser() if settings.bundle else None,
        backend=settings.backend,
        map_accuracy_m=settings.map_accuracy_m,
        dem_datum=settings.dem_datum,
        map_crs=settings.map_crs,
        map_bands=settings.map_bands,
        threads=max(core_count() - 1, 1),  # One core is for the camera's frames.
    )


@contextmanager
def _serve(node: AgentNode) -> Iterator[None]:
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    cv2.setNumThreads(1)
    try:
        node.trigger_configure()
        if node.failure:
            raise node.failure
        gc.freeze()  # Else each full collection stops all threads to walk through the libraries.
        node.is_started = True
        node.trigger_activate()
        yield
    finally:
        node.on_cleanup(None)


def main() -> int:
    """Run the agent until it is interrupted."""
    return run_node("agent", _serve, AgentNode)


if __name__ == "__main__":
    sys.exit(main())
