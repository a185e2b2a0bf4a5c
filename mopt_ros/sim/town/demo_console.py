"""`make console`: the generated town's camera, the agent and the console, until Ctrl-C."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import time
from contextlib import ExitStack, suppress

from mopt_ros.ros.local_graph import node_process
from mopt_ros.sim.local_dds import use_local_shared_memory


def main() -> int:
    """Exit with 1 if a node stops by itself."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    nodes = {
        "console": ("simulated:=true", f"host:='{options.host}'", f"port:={options.port}"),
        "agent": ("simulated:=true",),
        "town_camera": (),
    }
    use_local_shared_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A namespace of its own leaves an agent that is already running undisturbed.
    namespace = f"/mopt_console_{os.getpid()}"
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        running = [
            stack.enter_context(node_process(program, namespace, *parameters))
            for program, parameters in nodes.items()
        ]
        while all(process.poll() is None for process in running):
            time.sleep(0.2)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
