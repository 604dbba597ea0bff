"""The `td` learner: the paper's training loop, with loss curves, checkpoints and early stopping."""

import contextlib
import time
from dataclasses import replace
from datetime import timedelta
from typing import TypedDict

import torch
from torch import distributed

from ...runner.tasks import get_cpu_count
from ...store.directory import Directory
from ...store.errors import InputError
from ...store.progress import Reporter
from ..settings import TrainSettings
from ..task_results import LossPoint
from ..vocabulary import MappedCorpus
from .checkpoints import Checkpoint
from .hardware import Hardware
from .loader import BatchDataset, WindowBatch, WindowReader, build_window_batch, load_batches
from .network import SuccessorNetwork
from .schedule import TdSchedule, build_td_schedule
from .td_step import TdLearner

# The loss is evaluated about CURVE_POINT_COUNT times during the planned steps.
CURVE_POINT_COUNT = 30
# With early stopping, training has converged when the last EARLY_STOPPING_EVALUATION_COUNT evaluations improve on the
# best earlier loss by less than MIN_IMPROVEMENT_NATS. The learning rate then decays to 0 over COOLDOWN_INTERVALS
# evaluation intervals.
EARLY_STOPPING_EVALUATION_COUNT = 3
MIN_IMPROVEMENT_NATS = 3e-3
COOLDOWN_INTERVALS = 2

# On a GPU, the number of distinct words in a batch is padded to a multiple of _GPU_WORD_PADDING. Each batch shape needs
# its own CUDA graph, so the padding limits the number of graphs.
_GPU_WORD_PADDING = 128
_MAX_LOADER_WORKERS = 4


class _LoopState(TypedDict):
    """The checkpointed state: the number of completed steps, the step at which to end, and the loss curves so far."""

    step: int
    end: int
    curves: list[LossPoint]


def train_td_network(
    mapped_corpus: MappedCorpus,
    settings: TrainSettings,
    hardware: Hardware,
    *,
    scratch_directory: Directory,
    matrix_name: str,
    reporter: Reporter,
) -> tuple[SuccessorNetwork, list[LossPoint]]:
    """Train the network with temporal-difference targets, from the last checkpoint if there is one.

    Under torchrun, every rank must call this function.

    Args:
        mapped_corpus: The corpus.
        settings: The training settings.
        hardware: This rank's device and floating-point type.
        scratch_directory: The directory of the checkpoint.
        matrix_name: "sr" or "pr", which names the checkpoint.
        reporter: The receiver of notes and progress updates.

    Returns:
        The trained network, and its loss curves on fixed samples of both splits.

    Raises:
        InputError: If the loss becomes infinite or NaN.
    """
    is_gpu = hardware.device.type == "cuda"
    windows = WindowReader(mapped_corpus=mapped_corpus, window_length=settings.td_window)
    batches = BatchDataset(
        windows=windows,
        batch_size=settings.td_batch,
        steps=range(0),
        seed=settings.seed,
        rank=distributed.get_rank() if distributed.is_initialized() else 0,
        rank_count=distributed.get_world_size() if distributed.is_initialized() else 1,
        pad_to=_GPU_WORD_PADDING if is_gpu else 1,
    )
    schedule = build_td_schedule(settings, batches.steps_per_epoch)
    learner = TdLearner(mapped_corpus.vocabulary_size, settings, hardware)
    checkpoint = Checkpoint(
        scratch_directory,
        matrix_name,
        [learner.network, learner.target_network],
        learner.optimizer,
        interval_seconds=settings.checkpoint_seconds,
    )
    state: _LoopState = checkpoint.restore_state() or _LoopState(step=0, end=schedule.step_count, curves=[])
    first_step = state["step"]
    evaluation_batches = _sample_evaluation_batches(windows, window_count=1024 if is_gpu else 64)
    if first_step:
        reporter.note(f"train.learner=td resumes from its checkpoint at step {first_step:,}.")
    else:
        state["curves"] += _evaluate_losses(learner, evaluation_batches, 0, batches.steps_per_epoch)

    evaluation_interval = max(schedule.step_count // CURVE_POINT_COUNT, 1)
    cooldown_steps = COOLDOWN_INTERVALS * evaluation_interval
    # The time per step is measured over `timing_steps` steps, after skipping the first `timing_steps` steps, which
    # include one-time start-up costs.
    timing_steps = 100 if is_gpu else 3
    timing_start = 0.0
    remaining_batches = replace(batches, steps=range(first_step, state["end"]))
    worker_count = _select_loader_worker_count(settings, batches.rank_count, is_gpu=is_gpu)
    for batch in load_batches(remaining_batches, worker_count=worker_count, pin_memory=is_gpu):
        learning_rate = schedule.get_learning_rate(state["step"])
        if state["end"] < schedule.step_count:
            learning_rate *= min((state["end"] - state["step"]) / cooldown_steps, 1)
        learner.run_step(batch, learning_rate=learning_rate, ema_decay=schedule.ema_decay)
        state["step"] += 1
        step = state["step"]
        if step == first_step + timing_steps:
            timing_start = time.monotonic()
        elif step == first_step + 2 * timing_steps:
            step_seconds = (time.monotonic() - timing_start) / timing_steps
            reporter.note(_format_time_estimate(step_seconds, state, schedule, hardware))
        if step % evaluation_interval == 0 or step == state["end"]:
            state["curves"] += _evaluate_losses(learner, evaluation_batches, step, batches.steps_per_epoch)
            can_stop_early = schedule.allows_early_stopping and step + cooldown_steps < state["end"]
            if can_stop_early and _has_converged(state["curves"], hardware):
                state["end"] = step + cooldown_steps
                reporter.note(f"train.learner=td has converged, and stops at step {state['end']:,}.")
        if batches.rank == 0:
            checkpoint.save_if_due(state)
        reporter.progress("Training", step, state["end"])
        if step == state["end"]:
            break
    return learner.network, state["curves"]


def _select_loader_worker_count(settings: TrainSettings, rank_count: int, *, is_gpu: bool) -> int:
    if settings.loader_workers is not None:
        return settings.loader_workers
    # Use no loader processes when training on a CPU, because they would compete with the network for cores.
    return min(_MAX_LOADER_WORKERS, get_cpu_count() // rank_count) if is_gpu else 0


def _format_time_estimate(step_seconds: float, state: _LoopState, schedule: TdSchedule, hardware: Hardware) -> str:
    remaining_time = timedelta(seconds=round(step_seconds * (state["end"] - state["step"])))
    qualifier = "at most" if schedule.allows_early_stopping else "about"
    return (
        f"train.learner=td on {hardware}: {state['end']:,} steps at {step_seconds * 1000:,.0f} ms per step, "
        f"{qualifier} {remaining_time} remaining."
    )


def _sample_evaluation_batches(windows: WindowReader, *, window_count: int) -> dict[str, list[WindowBatch]]:
    """Return a fixed sample of `window_count` windows for each non-empty split, by the name of the split."""
    # Divide the sample into eight batches to limit memory usage, because `TdLearner.compute_losses` allocates a
    # vocabulary-sized target vector for every position.
    batch_size = max(window_count // 8, 1)
    batches_by_split: dict[str, list[WindowBatch]] = {}
    for reader in (windows, replace(windows, split="validation")):
        if len(reader):
            sample = reader.sample_windows(window_count)
            batch_starts = range(0, len(sample), batch_size)
            batches_by_split[reader.split] = [
                build_window_batch(sample[start : start + batch_size]) for start in batch_starts
            ]
    return batches_by_split


def _evaluate_losses(
    learner: TdLearner, batches_by_split: dict[str, list[WindowBatch]], step: int, steps_per_epoch: int
) -> list[LossPoint]:
    """Return the mean losses after `step` steps, for each split and discount factor."""
    settings = learner.settings
    epoch = step / steps_per_epoch
    points = []
    for split, batches in batches_by_split.items():
        # Disable `torch.compile` during evaluation, because compiling for so few batches takes more time than it saves.
        with torch.compiler.set_stance("force_eager") if settings.td_compile else contextlib.nullcontext():
            loss_sums = torch.stack([learner.compute_losses(batch) for batch in batches]).sum(dim=0)
        if not loss_sums.isfinite().all():
            peak_learning_rate = build_td_schedule(settings, steps_per_epoch).peak_learning_rate
            raise InputError(
                f"Training diverged: the loss at step {step:,} is not finite. "
                f"Lower train.td_learning_rate={peak_learning_rate:.3g}."
            )
        source_count = sum(float(batch.source_count) for batch in batches)
        mean_losses = (loss_sums / source_count).tolist()
        for gamma, (cross_entropy, kl) in zip(settings.gammas, mean_losses, strict=True):
            points.append(
                LossPoint(step=step, epoch=epoch, split=split, gamma=gamma, kl=kl, cross_entropy=cross_entropy)
            )
    return points


def _has_converged(loss_points: list[LossPoint], hardware: Hardware) -> bool:
    """Return whether the cross-entropy has stopped improving, on the validation split if there is one."""
    monitored_split = loss_points[-1]["split"]
    losses_by_step: dict[int, list[float]] = {}
    for point in loss_points:
        if point["split"] == monitored_split:
            losses_by_step.setdefault(point["step"], []).append(point["cross_entropy"])
    mean_losses = [sum(losses) / len(losses) for losses in losses_by_step.values()]
    is_converged = False
    if len(mean_losses) > EARLY_STOPPING_EVALUATION_COUNT + 1:
        improvement = min(mean_losses[:-EARLY_STOPPING_EVALUATION_COUNT]) - min(
            mean_losses[-EARLY_STOPPING_EVALUATION_COUNT:]
        )
        is_converged = improvement < MIN_IMPROVEMENT_NATS
    convergence_flag = torch.tensor(int(is_converged), device=hardware.device)
    if distributed.is_initialized():
        # Broadcast the `convergence_flag` of rank 0, because all ranks must stop at the same step and rounding errors
        # could make their flags differ.
        distributed.broadcast(convergence_flag, 0)
    return bool(convergence_flag)
