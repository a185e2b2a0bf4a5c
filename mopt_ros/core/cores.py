"""How many processor cores the work may be spread over."""

import os


def core_count() -> int:
    """The CPUs that this process may use, or `OMP_NUM_THREADS` if that is fewer."""
    allowed = len(os.sched_getaffinity(0))
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(asked) or allowed, allowed) if asked.isdecimal() else allowed


def use_one_blas_thread() -> None:
    """Limits OpenBLAS, here and in child processes. Call it before NumPy is imported.

    Our matrices are small, so its own threads only spin, and take a core from the camera's frames.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
