"""Running as one of several processes under `torchrun`. Without it, there is one replica and nothing is sent."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from eqyolo.errors import EqyoloError

PATIENCE = timedelta(hours=12)  # how long a replica waits while another validates or finishes its share


@dataclass(frozen=True)
class Replicas:
    """This process's place among `count`: `rank` over all machines, and `local_rank` on its own."""

    rank: int = 0
    count: int = 1
    local_rank: int = 0

    @property
    def leads(self) -> bool:
        """Whether this is the replica that writes files and reports."""
        return self.rank == 0

    def device(self, chosen: torch.device) -> torch.device:
        """Return this replica's own GPU in place of a bare `cuda`."""
        if chosen.type != "cuda" or chosen.index is not None or self.count == 1:
            return chosen
        if self.local_rank >= (devices := torch.cuda.device_count()):
            raise EqyoloError(f"There are more processes than the {devices} CUDA devices. Lower --nproc-per-node.")
        torch.cuda.set_device(self.local_rank)  # or every replica would also take memory on the first GPU
        return torch.device("cuda", self.local_rank)

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by its mean over the replicas, in one message."""
        if self.count == 1:
            return
        tensors = list(tensors)
        joined = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(joined)
        for tensor, total in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(total.view(tensor.shape) / self.count)

    def gather(self, value: Any) -> list[Any]:
        """Wait for every replica, and return all their values, the leader's first."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values


@contextmanager
def join_replicas() -> Iterator[Replicas]:
    """Yield this process's place under `torchrun`. A process group that this opens is closed at the end."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Replicas()
        return
    own_group = not distributed.is_initialized()
    if own_group:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE)
    try:
        yield Replicas(distributed.get_rank(), distributed.get_world_size(), int(os.environ.get("LOCAL_RANK", "0")))
        distributed.barrier()  # lets gloo's threads free the last tensors; doing so as Python exits would abort it
    finally:
        if own_group:
            distributed.destroy_process_group()
