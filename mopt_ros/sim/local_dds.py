"""The DDS set-up for simulations that run from a checkout and send frames on one machine."""

import os
from pathlib import Path

from mopt_ros.ros.local_graph import keep_to_localhost

CONFIG_DIR = Path(__file__).parents[2] / "config"


def use_local_shared_memory() -> None:
    """Confines this process and its children to large shared memory. Call before `rclpy.init`.

    Fast DDS's default segment of 512 kB is too small for a raw frame. It is unsafe for JPEGs too:
    once a subscriber has stalled for a few seconds, small messages still arrive, but frames can
    stop for over a minute.
    """
    keep_to_localhost()
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(CONFIG_DIR / "fastdds_local.xml")
