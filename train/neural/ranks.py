"""Data-parallel `td` under torchrun: rank 0 runs the command, and broadcasts each training job to the other ranks."""

import contextlib
import os
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

type TrainingJob = Callable[[], object]

# _COLLECTIVE_TIMEOUT is long, because all ranks except rank 0 block in `broadcast_job` while rank 0 runs the other
# stages, such as ingest and analyze.
_COLLECTIVE_TIMEOUT = timedelta(days=1)


def get_rank() -> int | None:
    """Return this process's rank, or None if torchrun did not start it."""
    if {"RANK", "WORLD_SIZE", "MASTER_PORT"} <= os.environ.keys():
        return int(os.environ["RANK"])
    return None


def broadcast_job(job: TrainingJob | None) -> TrainingJob | None:
    """Return rank 0's argument on every rank. Without a process group, the argument is returned unchanged.

    Args:
        job: On rank 0, a picklable job, or None to make the other ranks exit. The other ranks pass None.
    """
    from torch import distributed

    message: list[Any] = [job]
    if distributed.is_initialized():
        distributed.broadcast_object_list(message, 0)
    received_job: TrainingJob | None = message[0]
    return received_job


@contextlib.contextmanager
def join_process_group() -> Iterator[None]:
    """Join torchrun's process group for the duration of a `with` block, which every rank must enter.

    Rank 0 enters the block immediately. The other ranks run the jobs that it broadcasts, and enter the block only after
    rank 0 has left it, so they must do nothing there.
    """
    import torch
    from torch import distributed

    # If MASTER_ADDR is a loopback address, all ranks are on this machine, so bind their sockets to the interface "lo".
    if os.environ["MASTER_ADDR"] in ("127.0.0.1", "localhost") and os.path.exists("/sys/class/net/lo"):
        for backend in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{backend}_SOCKET_IFNAME", "lo")
    backends = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backends, timeout=_COLLECTIVE_TIMEOUT)
    if get_rank():
        _run_broadcast_jobs()
    yield
    if get_rank() == 0:
        broadcast_job(None)
    distributed.destroy_process_group()


def _run_broadcast_jobs() -> None:
    """Run each job that rank 0 broadcasts, until it broadcasts None."""
    while job := broadcast_job(None):
        job()
