"""Nothing reports usage, and a missing network is said at once."""

import os
import socket
import subprocess
import sys

import pytest
from tiny_bundle import write_tiny_bundle

from mopt_ros.cli import main


def run_with_defaults(script, home, *arguments):
    """With no opt-out inherited, and no network in case the test fails."""
    if subprocess.run(["unshare", "-rn", "true"], check=False).returncode:
        pytest.skip("cannot make a private network namespace")
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    env |= {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))}
    command = ["unshare", "-rn", sys.executable, "-c", script, *arguments]
    subprocess.run(command, env=env, check=True)


def test_running_a_graph_stores_no_device_id_and_no_usage_events(tmp_path):
    bundle = write_tiny_bundle(tmp_path / "bundle")
    script = """if True:
        import pathlib, sys
        from mopt_ros.engines import Engines, find_bundle
        Engines(find_bundle(pathlib.Path(sys.argv[1])), "onnxruntime").load_all()
    """
    (home := tmp_path / "home").mkdir()
    run_with_defaults(script, home, bundle.directory)
    assert not list(home.iterdir())


def test_the_training_package_opts_out_before_its_libraries_load(tmp_path):
    pytest.importorskip("huggingface_hub")
    script = """if True:
        import mopt_training, os
        from huggingface_hub import constants
        assert constants.HF_HUB_DISABLE_TELEMETRY and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    """
    run_with_defaults(script, tmp_path)


_PAPER = 'run_dir = "run"\n[training]\nformat = "table"\npath = "a.csv"\nschedule = { steps = 1 }'


@pytest.mark.parametrize(
    ("arguments", "config"),
    [
        (["train", "my.toml"], 'imagery = ["photos"]\nrun_dir = "run"'),
        (["train", "my.toml", "--only", "descriptor"], 'imagery = ["photos"]\nrun_dir = "run"'),
        (["paper", "train", "my.toml"], _PAPER),
        (["export", "-o", "bundle"], ""),
    ],
)
def test_encoders_that_cannot_be_downloaded_are_named_after_one_try(
    tmp_path, monkeypatch, capsys, arguments, config
):
    hub, tries = pytest.importorskip("huggingface_hub.constants"), []

    def no_network(*_, **__):
        tries.append(1)
        raise socket.gaierror(-3, "Temporary failure in name resolution")

    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.toml").write_text(config)
    monkeypatch.setattr(hub, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket, "getaddrinfo", no_network)
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot download" in line
    assert len(tries) == 1
