"""Runs a world headless and in steps, through the `gz` command alone."""

from __future__ import annotations

import base64
import json
import os
import shutil
import signal
import subprocess
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from mopt_ros.core.arrays import Array
from mopt_ros.core.polling import wait_until
from mopt_ros.errors import MoptError
from mopt_ros.sim.gazebo.drone import START_S
from mopt_ros.sim.gazebo.world import NAME, SDF_FILE

Message = dict[str, Any]
"""A Gazebo message in protobuf's JSON: keys in camel case, and none for a value of zero."""

_TIMEOUT_S = 300.0
# Ten times real time. Without a limit, a paused server would take a whole core.
_STEPS_A_SECOND = 500
_IDLE_TICKS = 200


def time_of(stamp: Message) -> float:
    """A gz.msgs.Time in seconds."""
    return int(stamp.get("sec", 0)) + int(stamp.get("nsec", 0)) / 10**9


def stamp_of(message: Message) -> float:
    """The simulated time in a message's header."""
    return time_of(message["header"]["stamp"])


def pixels(image: Message) -> Array:
    """A gz.msgs.Image of bytes, as (height, width, channels)."""
    data = np.frombuffer(base64.b64decode(image["data"]), np.uint8)
    return data.reshape(image["height"], image["width"], -1)


class Server:
    """A headless Gazebo server, controlled through the `gz` command.

    `prefix` is a conda environment with Gazebo; without it, PATH has `gz`.
    """

    def __init__(self, folder: Path, prefix: Path | None, paused: bool, stack: ExitStack) -> None:
        self._stack = stack
        self._log = folder / "gazebo.log"
        self._log_file = stack.enter_context(self._log.open("w"))
        # A partition of its own keeps it apart from any other Gazebo on this machine.
        self._env = {**os.environ, "GZ_IP": "127.0.0.1", "GZ_PARTITION": uuid.uuid4().hex}
        self._env.pop("GZ_RELAY", None)
        if prefix:
            prefix = prefix.resolve()
            self._env["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
            self._env["OGRE2_RESOURCE_PATH"] = str(prefix / "lib" / "OGRE-Next")
            # What ROS sets would put its own libraries, or its own Gazebo, before these.
            for name in ("LD_LIBRARY_PATH", "GZ_CONFIG_PATH"):
                self._env.pop(name, None)
        if not shutil.which("gz", path=self._env["PATH"]):
            raise MoptError("Gazebo is not installed: run 'make sim-setup'")
        options = ("-s", "--headless-rendering", "-z", str(_STEPS_A_SECOND), *["-r"] * (not paused))
        self._server = self._start("sim", *options, str(folder.resolve() / SDF_FILE))

    def listen(self, topic: str, receive: Callable[[Message], object]) -> None:
        """Calls `receive` with each message, on a thread of its own."""
        echo = self._start("topic", "-e", "--json-output", "-t", topic, stdout=subprocess.PIPE)

        def relay(lines: IO[bytes]) -> None:
            with lines:
                for line in lines:
                    if line.startswith(b"{") and line.endswith(b"}\n"):
                        receive(json.loads(line))

        thread = threading.Thread(target=relay, args=(echo.stdout,), daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(_end, echo)

    def run_to(self, time_s: float) -> None:
        """Lets the world run until a later simulated time. It returns at once."""
        seconds, rest = divmod(round(time_s * 1000) * 10**6, 10**9)
        request = f"run_to_sim_time {{sec: {seconds} nsec: {rest}}}"
        reply = self._run_gz(
            "service", "-s", f"/world/{NAME}/control", "--req", request,
            "--reqtype", "gz.msgs.WorldControl", "--reptype", "gz.msgs.Boolean",
            "--timeout", str(round(_TIMEOUT_S * 1000)),
        )  # fmt: skip
        if "data: true" not in reply:
            raise MoptError(f"Gazebo does not run on: see {self._log}")

    def start_flight(self) -> None:
        """Waits for the drone's camera, which must have a listener, and runs to the start.

        Gazebo would run on while its renderer loads, and those frames would be lost. The pause at
        the start makes the drone leave in the same step on every machine.
        """

        def has_subscribers() -> bool:
            ends = self._run_gz("topic", "--info", "-t", "/drone/camera/image")
            return "Publishers [" in ends and "Subscribers [" in ends

        times_s: list[float] = []
        self.listen("/clock", lambda clock: times_s.append(time_of(clock["sim"])))
        self.wait("the camera", has_subscribers)
        # Gazebo 8.10 deadlocks if it leaves a pause while a render from that pause is still queued.
        # Its clock repeats freely only once none is.
        ticks = len(times_s) + _IDLE_TICKS
        self.wait("the renderer", lambda: len(times_s) >= ticks)
        self.run_to(START_S)
        self.wait("the start", lambda: times_s[-1] >= START_S)

    def wait(
        self,
        what: str,
        condition: Callable[[], object],
        others: Mapping[str, subprocess.Popen[bytes]] | None = None,
    ) -> None:
        """Polls `condition` while Gazebo and the named `others` are running."""
        processes = {f"Gazebo (see {self._log})": self._server, **(others or {})}
        wait_until(f"{what} (see {self._log})", condition, _TIMEOUT_S, processes=processes)

    def _run_gz(self, *arguments: str) -> str:
        return subprocess.run(
            ["gz", *arguments], env=self._env, stdout=subprocess.PIPE, stderr=self._log_file,
            text=True, check=False,
        ).stdout  # fmt: skip

    def _start(self, *arguments: str, stdout: int | None = None) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            ["gz", *arguments],
            env=self._env,
            stdout=stdout or self._log_file,
            stderr=self._log_file,
            start_new_session=True,
        )
        self._stack.callback(_end, process)
        return process


@contextmanager
def running(folder: Path, prefix: Path | None = None, *, paused: bool = True) -> Iterator[Server]:
    """Runs the world in `folder` until the block ends."""
    with ExitStack() as stack:
        yield Server(folder, prefix, paused, stack)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Kills a process group: `gz` is a script with children, and none has anything to save."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
