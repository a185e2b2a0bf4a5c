import subprocess
import sys

import pytest

from mopt_ros.core.polling import wait_until
from mopt_ros.errors import MoptError


def test_the_first_true_value_is_returned_and_idle_runs_between_polls():
    pauses = []
    assert wait_until("three", lambda: len(pauses) // 3 * "done", 60, idle=pauses.append) == "done"
    assert len(pauses) == 3


def test_a_timeout_names_what_was_awaited():
    with pytest.raises(MoptError, match=r"after 0\.05 s waiting for the answer"):
        wait_until("the answer", list, 0.05)


def test_a_process_that_exits_ends_the_wait():
    with (
        subprocess.Popen([sys.executable, "-c", ""]) as child,
        pytest.raises(MoptError, match="the camera has stopped"),
    ):
        wait_until("a frame", list, 60, processes={"the camera": child})
