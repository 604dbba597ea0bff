"""Learning-rate schedules, and the defaults of `td` that depend on the corpus size."""

import math
from dataclasses import dataclass

from ..settings import TrainSettings

# With the hyperparameters of the paper's Table 1, training on WikiText-103 takes about PAPER_STEP_COUNT steps.
PAPER_STEP_COUNT = 80_000
# Unless `train.td_steps` or `train.td_epochs` is set, `td` plans DEFAULT_EPOCH_COUNT epochs or MIN_STEP_COUNT steps,
# whichever is more.
DEFAULT_EPOCH_COUNT = 10
MIN_STEP_COUNT = 3000


def compute_learning_rate(
    step: int, *, step_count: int, warmup_steps: int, peak_rate: float, min_rate: float = 0.0
) -> float:
    """Return the learning rate of a schedule with a linear warm-up and a cosine decay.

    Args:
        step: The index of the step, from 0.
        step_count: The total number of steps.
        warmup_steps: The number of warm-up steps.
        peak_rate: The learning rate at the end of the warm-up.
        min_rate: The learning rate at the last step.
    """
    if step < warmup_steps:
        return peak_rate * (step + 1) / warmup_steps
    decay_steps = max(step_count - warmup_steps - 1, 1)
    cosine = math.cos(math.pi * (step - warmup_steps) / decay_steps)
    return min_rate + (peak_rate - min_rate) * (1 + cosine) / 2


@dataclass(frozen=True, kw_only=True)
class TdSchedule:
    """The schedule of a `td` training, with all `auto` settings resolved.

    Attributes:
        step_count: The planned number of steps.
        warmup_steps: The number of warm-up steps.
        peak_learning_rate: The learning rate at the end of the warm-up.
        min_learning_rate: The learning rate at the last planned step.
        ema_decay: The decay of the moving average that forms the target network.
        allows_early_stopping: Whether training may end before `step_count`, once the loss has converged.
    """

    step_count: int
    warmup_steps: int
    peak_learning_rate: float
    min_learning_rate: float
    ema_decay: float
    allows_early_stopping: bool

    def get_learning_rate(self, step: int) -> float:
        """Return the learning rate of a step.

        Args:
            step: The index of the step, from 0.
        """
        return compute_learning_rate(
            step,
            step_count=self.step_count,
            warmup_steps=self.warmup_steps,
            peak_rate=self.peak_learning_rate,
            min_rate=self.min_learning_rate,
        )


def build_td_schedule(settings: TrainSettings, steps_per_epoch: int) -> TdSchedule:
    """Resolve the `auto` settings of `td` for a corpus.

    For a corpus of the paper's size, the values match the paper's Table 1. For a smaller corpus they are scaled,
    because ten epochs would otherwise end during the warm-up, while the target network is still close to its random
    initialisation.

    Args:
        settings: The training settings.
        steps_per_epoch: The number of batches in one pass over the training split.

    Returns:
        The schedule, which allows early stopping unless `train.td_steps` or `train.td_epochs` is set.
    """
    if settings.td_steps:
        step_count = settings.td_steps
    elif settings.td_epochs:
        step_count = settings.td_epochs * steps_per_epoch
    else:
        step_count = max(DEFAULT_EPOCH_COUNT * steps_per_epoch, MIN_STEP_COUNT)
    compression_ratio = max(PAPER_STEP_COUNT / step_count, 1)
    default_warmup_steps = min(1000, step_count // 30)
    default_learning_rate = min(1e-4 * compression_ratio**0.75, 2e-3)
    default_ema_decay = max(1 - 1e-3 * compression_ratio, 0.5)
    return TdSchedule(
        step_count=step_count,
        warmup_steps=default_warmup_steps if settings.td_warmup_steps is None else settings.td_warmup_steps,
        peak_learning_rate=settings.td_learning_rate or default_learning_rate,
        min_learning_rate=settings.td_min_learning_rate,
        ema_decay=default_ema_decay if settings.td_ema_decay is None else settings.td_ema_decay,
        allows_early_stopping=not (settings.td_steps or settings.td_epochs),
    )
