"""Selecting the device and the floating-point type with which a network is trained."""

import os
from dataclasses import dataclass

import torch

from ...runner.tasks import get_cpu_count
from ...store.directory import format_size
from ...store.errors import ResourceError
from ...store.progress import NULL_REPORTER, Reporter
from ..memory import estimate_network_memory
from ..settings import TrainSettings


@dataclass(frozen=True)
class Hardware:
    """The hardware configuration of a training. `str` describes it for notes and for the stage's summary.

    Attributes:
        device: The CPU, or this rank's GPU.
        dtype: The floating-point type of the forward pass: float32 or bfloat16.
    """

    device: torch.device
    dtype: torch.dtype

    def __str__(self) -> str:
        if self.device.type == "cuda":
            device_name = torch.cuda.get_device_name(self.device)
        else:
            device_name = f"{torch.get_num_threads()} CPU threads"
        return f"{device_name}, {str(self.dtype).removeprefix('torch.')}"


def has_gpu() -> bool:
    """Return whether torch detects a CUDA device. `diagnose_gpu` tests whether that device is usable."""
    return torch.cuda.is_available()


def select_hardware(settings: TrainSettings, vocabulary_size: int = 0, reporter: Reporter = NULL_REPORTER) -> Hardware:
    """Select the device and the floating-point type, and set the number of torch's CPU threads.

    Args:
        settings: The training settings, of which `device` and `precision` constrain the selection.
        vocabulary_size: The number of words, which determines the GPU memory that is required.
        reporter: The receiver of a note if the GPU is unusable and the CPU is selected.

    Returns:
        The GPU if it is permitted and usable, and otherwise the CPU.

    Raises:
        ResourceError: If `train.device` is "cuda" and there is no usable GPU.
    """
    # Divide all CPU cores among the local ranks. This overrides Dask's limit of one torch thread per worker, which is
    # unnecessary because no other task runs during training.
    local_rank_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    torch.set_num_threads(max(get_cpu_count() // local_rank_count, 1))
    device = torch.device("cpu")
    has_native_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    if settings.device == "cuda" and not has_gpu():
        raise ResourceError("train.device=cuda, but torch finds no GPU on this machine. Use train.device=auto.")
    if settings.device != "cpu" and has_gpu():
        gpu_problem = diagnose_gpu(vocabulary_size, settings)
        if gpu_problem is None:
            device = _get_local_gpu()
            has_native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        elif settings.device == "cuda":
            raise ResourceError(f"train.device=cuda, but the GPU cannot be used: {gpu_problem}. Use train.device=cpu.")
        else:
            reporter.note(f"Training falls back to the CPU, because the GPU cannot be used: {gpu_problem}.")
    uses_bfloat16 = settings.precision == "bfloat16" or (settings.precision == "auto" and has_native_bfloat16)
    return Hardware(device, torch.bfloat16 if uses_bfloat16 else torch.float32)


def _get_local_gpu() -> torch.device:
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def diagnose_gpu(vocabulary_size: int, settings: TrainSettings) -> str | None:
    """Return the reason why this rank's GPU cannot train the network, as a clause, or None if it can.

    Args:
        vocabulary_size: The number of words.
        settings: The training settings, which determine the size of the network.
    """
    try:
        free_bytes = _probe_gpu(_get_local_gpu())
    except (RuntimeError, AssertionError) as error:
        first_line = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot run on it ({first_line})"
    required_bytes = estimate_network_memory(vocabulary_size, settings)
    if required_bytes > free_bytes:
        return (
            f"train.learner={settings.learner} needs about {format_size(required_bytes)} of GPU memory for "
            f"{vocabulary_size:,} words, but {format_size(free_bytes)} is free"
        )
    return None


def _probe_gpu(gpu: torch.device) -> int:
    """Run a kernel on `gpu`, and return its free memory in bytes, including torch's reserved memory.

    torch also lists a GPU for whose architecture it has no kernels, and fails only when the first kernel is launched.
    """
    torch.cuda.set_device(gpu)
    ones = torch.ones(2, 2, device=gpu)
    (ones @ ones).sum().item()
    return torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu)
