"""The ROS 2 nodes: the only code that imports rclpy. `docs/ros.md` lists their topics."""

import os

# Our matrices are small. BLAS's own threads only spin, and take a core from the camera's frames.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
