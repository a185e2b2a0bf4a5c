"""The agent's and the console's ROS 2 nodes. `docs/ros.md` lists their topics."""

from mopt_ros.core.cores import use_one_blas_thread

use_one_blas_thread()
