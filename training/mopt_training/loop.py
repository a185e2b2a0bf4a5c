"""The training loop that all networks share.

A batch depends only on the seed, the step and the rank, so a run that is killed and started again
continues exactly as it would have. Under torchrun, the ranks average their gradients.
"""

from __future__ import annotations

import io
import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.utils.data import default_collate
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from mopt_ros.core.arrays import Array
from mopt_ros.core.atomic import replacing
from mopt_ros.errors import InputError
from mopt_training.config import Schedule
from mopt_training.processes import device, mixed_precision, rank

CHECKPOINT_VERSION = 1
_VALIDATION_BATCHES = 16

Sample = Mapping[str, Array]
Batch = Mapping[str, Tensor]


@dataclass(frozen=True)
class Task:
    """A network, its data and its loss."""

    name: str
    network: nn.Module
    draw: Callable[[np.random.Generator, bool], Sample]
    """One sample; from the held-out places when the flag is set."""
    score: Callable[[nn.Module, Batch], dict[str, Tensor]]
    """Scalars of one batch: `loss`, which is minimised, and any figures to plot."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Plain values besides the seed and the schedule that a checkpoint must have been made with."""


def train(task: Task, schedule: Schedule, seed: int, run_dir: Path) -> dict[str, float]:
    """Train `task.network` in place, from its checkpoint if any; return its validation figures."""
    network = task.network.to(device())
    optimiser = _optimiser(network, schedule)
    path = run_dir / f"{task.name}.checkpoint"
    settings = {"seed": seed, **schedule.model_dump(exclude={"checkpoint_every"}), **task.settings}
    start = _resume(path, settings, network, optimiser)
    runner = nn.parallel.DistributedDataParallel(network) if dist.is_initialized() else network
    curves = None if rank() else SummaryWriter(run_dir / "curves" / task.name, purge_step=start + 1)
    steps = range(start + 1, schedule.steps + 1)
    progress = tqdm(
        steps, task.name, schedule.steps, initial=start, disable=rank() > 0, mininterval=2
    )
    for step in progress:
        network.train()
        rng = np.random.default_rng([seed, step, rank()])
        batch = collate([task.draw(rng, False) for _ in range(schedule.batch_size)])
        for group in optimiser.param_groups:
            group["lr"] = schedule.learning_rate * _rate(step, schedule.steps)
        with mixed_precision():
            figures = task.score(runner, batch)
        optimiser.zero_grad()
        figures["loss"].backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        optimiser.step()
        if curves is None:
            continue
        for name, value in figures.items():
            curves.add_scalar(f"train/{name}", value.item(), step)
        if step % schedule.checkpoint_every == 0 or step == schedule.steps:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            header = {"version": CHECKPOINT_VERSION, "step": step, "settings": settings}
            # Through memory, since torch reports a full disk as an internal RuntimeError.
            torch.save(header | state, checkpoint := io.BytesIO())
            with replacing(path) as partial:
                partial.write_bytes(checkpoint.getbuffer())
            checked = validate(task, schedule.batch_size)
            progress.set_postfix(checked)
            for name, figure in checked.items():
                curves.add_scalar(f"validation/{name}", figure, step)
            curves.flush()
    if curves is not None:
        curves.close()
    return validate(task, schedule.batch_size)


@torch.no_grad()
def validate(task: Task, batch_size: int) -> dict[str, float]:
    """The task's figures on held-out samples, which are the same at every call."""
    task.network.eval()
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(_VALIDATION_BATCHES):
        batch = collate([task.draw(rng, True) for _ in range(batch_size)])
        with mixed_precision():
            rows.append(task.score(task.network, batch))
    return {name: float(np.nanmean([row[name].item() for row in rows])) for name in rows[0]}


def collate(samples: Sequence[Sample]) -> Batch:
    """Samples stacked into tensors on this process's device."""
    return {name: value.to(device()) for name, value in default_collate(list(samples)).items()}


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in learned if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in learned if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


def _rate(step: int, steps: int) -> float:
    """A linear warm-up over the first 3%, then half a cosine."""
    return min(1.0, step / (0.03 * steps)) * (0.51 + 0.49 * math.cos(math.pi * step / steps))


def _resume(
    path: Path, settings: Mapping[str, object], network: nn.Module, optimiser: torch.optim.Optimizer
) -> int:
    if not path.exists():
        return 0
    try:
        state = torch.load(path, map_location=device(), weights_only=True)
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged: delete it to start again") from error
    if state["version"] != CHECKPOINT_VERSION:
        raise InputError(
            f"{path} has format {state['version']}; this version reads {CHECKPOINT_VERSION}"
        )
    changed = [name for name in settings if state["settings"].get(name) != settings[name]]
    if changed:
        raise InputError(
            f"{path} is from a run with another {', '.join(changed)}: "
            "use a new run_dir, or delete it"
        )
    network.load_state_dict(state["network"])
    optimiser.load_state_dict(state["optimiser"])
    return int(state["step"])
