"""`mopt doctor`, and what can be checked of deploy/ without a Jetson."""

import re
import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest
from tiny_bundle import write_tiny_bundle

from mopt_ros.cli import doctor, main
from mopt_ros.engines.onnx_backend import OnnxSession
from mopt_ros.nodes.launch_plan import plan_launch

ROOT = Path(__file__).parents[1]


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(doctor, "_TEGRA_RELEASE", tmp_path / "nv_tegra_release")
    return write_tiny_bundle(tmp_path / "small")


@pytest.fixture
def examine(small, capsys):
    """The doctor's report, after holding its exit status against it."""

    def examine(*arguments):
        status = main(["doctor", *(arguments or ("--bundle", str(small.directory)))])
        printed = capsys.readouterr().out
        assert status == ("WRONG" in printed)
        return re.sub(" +", " ", printed)

    return examine


def test_a_sound_installation_passes(examine):
    report = examine()
    assert "ok back end onnxruntime" in report
    assert "ok tiny agrees with PyTorch" in report
    assert report.endswith("Nothing is wrong.\n")


def test_a_missing_bundle_is_named_and_not_exported(examine, tmp_path):
    assert f"no bundle at {tmp_path}/cache/mopt_ros/bundles/" in examine("--backend", "auto")
    assert not (tmp_path / "cache").exists()


def test_damage_is_found_even_in_a_file_that_this_back_end_does_not_read(examine, small):
    path = small.file("tiny.weights")
    path.write_bytes(bytes(path.stat().st_size))
    assert f"WRONG models {path} is damaged" in examine()


def test_a_cpu_that_computes_wrongly_is_found(examine, monkeypatch):
    run = OnnxSession.run
    monkeypatch.setattr(
        OnnxSession, "run", lambda *given: {name: -one for name, one in run(*given).items()}
    )
    assert "WRONG tiny gives wrong results" in examine()


def test_a_tokenizer_that_the_library_cannot_use_is_found(examine, tmp_path):
    write_tiny_bundle(tmp_path / "small", files={"tokenizer.json": "{}"})
    assert "WRONG tokenizers text prompts will fail" in examine()


def test_a_jetson_without_tensorrt_is_wrong(examine, tmp_path):
    (tmp_path / "nv_tegra_release").write_text("# R36 (release), REVISION: 4.3, GCID: 1\n")
    report = examine()
    assert "Jetson Linux 36.4.3" in report
    assert re.search("WRONG TensorRT .*--system-site-packages", report)
    assert "ok tiny" in report


def test_a_cache_that_cannot_be_written_is_wrong(examine, tmp_path):
    (tmp_path / "cache").touch()
    assert "WRONG cache cannot write" in examine()


def test_the_doctor_runs_with_no_library_at_all():
    script = "import sys; from mopt_ros.cli import main; sys.exit(main(['doctor']))"
    result = subprocess.run(
        [sys.executable, "-S", "-E", "-c", script],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (1, "")
    for name in doctor.LIBRARIES.values():
        assert f"install {name} with" in result.stdout
    assert "no rclpy" in result.stdout


def test_the_doctor_and_the_installer_know_every_dependency():
    def names(lines):
        return {re.match(r"[\w-]+", line)[0] for line in lines if not re.search("[;#]", line)}

    wanted = names(requires("mopt_ros"))
    assert names((ROOT / "deploy/requirements.txt").read_text().splitlines()) == wanted
    assert {*doctor.LIBRARIES.values(), "onnxruntime"} == wanted


def test_the_service_gives_the_launch_arguments_that_it_takes():
    unit = (ROOT / "deploy/mopt@.service").read_text()
    settings = dict(
        re.findall(r"^(\w+)=(.*)", (ROOT / "deploy/mopt.env").read_text(), re.MULTILINE)
    )
    command = re.sub(r"\$\{?(\w+)\}?", lambda name: settings[name[1]], unit)
    agent = plan_launch(dict(re.findall(r"(\w+):=(\S+)", command))).programs["agent"]
    assert agent == {"map": settings["MOPT_MAP"], "source": "mavros"}


def test_the_runner_sets_the_paths_and_keeps_arguments_whole(tmp_path):
    for name in "install/setup.bash", "venv/bin/activate":
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f'export SOURCED="$SOURCED {name}"')
    command = [shutil.copy(ROOT / "deploy/run", tmp_path), "sh", "-c", 'echo "$0:$SOURCED"', "a  b"]
    printed = subprocess.check_output(command, text=True)
    assert printed == "a  b: install/setup.bash venv/bin/activate\n"
