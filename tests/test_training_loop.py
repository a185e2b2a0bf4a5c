"""The shared training loop on a toy task. As a program, this file is that task's training run."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from mopt_ros.errors import InputError
from mopt_training.cache import cached, fingerprint
from mopt_training.config import Schedule, read_config
from mopt_training.loop import Task, train
from mopt_training.processes import process_group, rank

SCHEDULE = Schedule(steps=40, batch_size=4, learning_rate=0.05, checkpoint_every=10)
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
ON_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def toy_task(seed=0, before_step=lambda: None):
    def draw(rng, held_out):
        x = rng.standard_normal(3, np.float32)
        return {"x": x, "y": x[:1] - 2 * x[1:2]}

    def score(network, batch):
        if network.training:
            before_step()
        return {"loss": (network(batch["x"]).float() - batch["y"]).square().mean()}

    torch.manual_seed(seed)
    return Task("toy", nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 1)), draw, score)


def run_as_program(run_dir, fatal_step):
    steps = []

    def before_step():
        steps.append(None)
        if len(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    with process_group():
        task = toy_task(rank(), before_step)
        maker = cached(run_dir, "maker", 0, rank)
        loss = train(task, SCHEDULE, 0, run_dir)["loss"]
        (run_dir / f"rank{rank()}.txt").write_text(f"{fingerprint(task.network)} {maker} {loss}")


def curve(run_dir, tag):
    return EventAccumulator(str(run_dir / "curves/toy")).Reload().Scalars(tag)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    task, run_dir = toy_task(), tmp_path_factory.mktemp("unbroken")
    train(task, SCHEDULE, 0, run_dir)
    return fingerprint(task.network), run_dir


@pytest.mark.skipif(torch.cuda.is_available(), reason="the killed half runs on the CPU")
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path, unbroken):
    killed = subprocess.run(
        [sys.executable, __file__, tmp_path, "27"], env=ENVIRONMENT, check=False
    )
    assert killed.returncode == -signal.SIGKILL
    time.sleep(1)  # TensorBoard orders a run's files by the second in which they began.
    steps = []
    task = toy_task(seed=5, before_step=lambda: steps.append(None))
    train(task, SCHEDULE, 0, tmp_path)
    assert len(steps) == 20
    assert fingerprint(task.network) == unbroken[0]
    assert [point.step for point in curve(tmp_path, "train/loss")] == list(range(1, 41))


def test_curves_show_training_and_validation(unbroken):
    training, validation = (curve(unbroken[1], f"{side}/loss") for side in ("train", "validation"))
    assert len(training) == 40
    assert [point.step for point in validation] == [10, 20, 30, 40]
    assert validation[-1].value < 0.1 * training[0].value


@pytest.mark.parametrize(
    ("changes", "seed", "settings", "named"),
    [
        ({"learning_rate": 0.1}, 0, {}, "learning_rate"),
        ({"steps": 50, "batch_size": 2}, 0, {}, "steps, batch_size"),
        ({}, 1, {}, "seed"),
        ({}, 0, {"width": 8}, "width"),
    ],
)
def test_a_checkpoint_of_other_settings_is_refused(unbroken, changes, seed, settings, named):
    task, schedule = replace(toy_task(), settings=settings), SCHEDULE.model_copy(update=changes)
    with pytest.raises(InputError, match=f"another {named}: use a new run_dir"):
        train(task, schedule, seed, unbroken[1])


@pytest.mark.parametrize("kept", [0, 1, 2000])
def test_a_damaged_checkpoint_is_named(tmp_path, unbroken, kept):
    (tmp_path / "toy.checkpoint").write_bytes((unbroken[1] / "toy.checkpoint").read_bytes()[:kept])
    with pytest.raises(InputError, match=r"toy\.checkpoint is damaged"):
        train(toy_task(), SCHEDULE, 0, tmp_path)


def test_two_ranks_end_with_equal_weights(tmp_path, unbroken):
    if subprocess.run([*ON_LOOPBACK, "true"], check=False).returncode:
        pytest.skip("needs `ip`, and the right to make a network namespace")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    subprocess.run(
        [*ON_LOOPBACK, *torchrun, "--master-addr=127.0.0.1", __file__, tmp_path, "0"],
        env=ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=600,
    )
    first, second = ((tmp_path / f"rank{number}.txt").read_text().split() for number in (0, 1))
    assert first == second
    weights, maker_of_the_cache, loss = first
    assert weights != unbroken[0], "the second rank's batches must count"
    assert maker_of_the_cache == "0"
    assert float(loss) < 0.2


def test_paths_start_at_the_config_file(tmp_path):
    path = tmp_path / "run.toml"
    path.write_text('\ufeffimagery = ["../photos", "/maps"]\r\nrun_dir = "out"\r\n', "utf-8")
    config = read_config(path)
    assert config.imagery == (tmp_path.parent / "photos", Path("/maps"))
    assert config.run_dir == tmp_path / "out"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('imagery = ["a"]', "run_dir: Field required"),
        ('imagery = []\nrun_dir = "r"', "imagery: Tuple should have at least 1 item"),
        ('imagery = ["a"]\nrun_dir = "r"\nsede = 1', "sede: Extra inputs are not permitted"),
        ("[mopt]\nsteps = 0", "mopt.steps: Input should be greater than 0"),
        ("[mopt]\nlearning_rate = inf", "mopt.learning_rate: Input should be a finite number"),
        ("seed = 1\nrun_dir = ", "cannot read .* line 2"),
    ],
)
def test_a_bad_config_names_its_fault_in_one_line(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        read_config(tmp_path / "run.toml")
    assert "\n" not in str(error.value)


if __name__ == "__main__":
    run_as_program(Path(sys.argv[1]), int(sys.argv[2]))


def test_a_schedule_keeps_its_networks_defaults_for_the_keys_that_it_leaves_out(tmp_path):
    (tmp_path / "my.toml").write_text('imagery = ["a"]\nrun_dir = "b"\n[ranker]\nsteps = 7')
    expected = Schedule(steps=7, batch_size=32, learning_rate=3e-3, weight_decay=0.1)
    assert read_config(tmp_path / "my.toml").ranker == expected
