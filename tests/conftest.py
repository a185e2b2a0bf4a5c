import os
import tempfile
import uuid

import pytest
from flown_town import FlownTown

from mopt_ros.engines import find_bundle
from mopt_ros.ros.local_graph import keep_to_localhost

# Before any test imports transformers or starts a node: nothing leaves this machine.
os.environ["HF_HUB_OFFLINE"] = "1"
keep_to_localhost()
# Messages check their fields' types, as they always do on Humble.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
# Nor do the agents that tests start write among the user's flight logs.
_STATE = tempfile.TemporaryDirectory()
os.environ["XDG_STATE_HOME"] = _STATE.name


@pytest.fixture(scope="session")
def bundle():
    """The bundle of the shipped weights, which `make setup` has exported."""
    return find_bundle()


@pytest.fixture
def namespace():
    """A ROS namespace that no other test, and no agent of the user's, shares."""
    return f"/test_{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def flown(tmp_path_factory):
    """A town that training never saw, with its map on disk."""
    return FlownTown(5, tmp_path_factory.mktemp("town") / "map.tif")
