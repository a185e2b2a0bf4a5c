"""The agent's and the console's ROS 2 nodes. `docs/ros.md` lists their topics."""

import os

# Our matrices are small. BLAS's own threads only spin, and take a core from the camera's frames.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
