"""Which device and which of torchrun's processes this is."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist


def device() -> torch.device:
    """This process's GPU if there is one, or else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    return torch.device("cpu")


def rank() -> int:
    """This process's number among all of torchrun's; 0 when it runs alone."""
    return dist.get_rank() if dist.is_initialized() else 0


def mixed_precision() -> torch.autocast:
    """bfloat16 where the hardware has it, which more than doubles the speed on CPUs too."""
    if torch.cuda.is_available():
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())


@contextmanager
def process_group() -> Iterator[None]:
    """Joins the other processes when started by torchrun."""
    if not dist.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(device())
    # The others wait while the first one labels and caches, which takes hours on a large folder.
    dist.init_process_group(timeout=timedelta(days=1))
    try:
        yield
    finally:
        dist.destroy_process_group()


@contextmanager
def first_rank_first() -> Iterator[None]:
    """Lets rank 0 fill a cache before the others read it."""
    if rank():
        dist.barrier()
    yield
    if dist.is_initialized() and not rank():
        dist.barrier()
