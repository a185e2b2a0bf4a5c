"""Simulators for a workstation, with their nodes and the demo. The agent never imports them."""

from mopt_ros.core.cores import use_one_blas_thread

use_one_blas_thread()
