"""The `fitted` learner: the paper's network, trained against the exact table on batches of word types."""

from collections.abc import Sequence
from functools import partial
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from ...store.directory import Directory
from ...store.progress import Reporter
from ..settings import TrainSettings
from ..task_results import LossPoint
from .checkpoints import Checkpoint
from .hardware import Hardware
from .network import SuccessorNetwork
from .schedule import compute_learning_rate
from .spectral import initialize_from_tables, read_table_rows
from .target_table import TargetTable

# A word is sampled with a probability proportional to count ** SAMPLING_EXPONENT. Its loss is then reweighted, so that
# every corpus token has the same expected weight.
SAMPLING_EXPONENT = 0.5
# The learning rate of each submodule of the network, as a multiple of `train.fitted_learning_rate`.
LEARNING_RATE_MULTIPLIERS = {"embedding": 6.0, "trunk": 0.015, "heads": 0.125, "outputs": 1.0}
ADAM_BETAS = (0.8, 0.95)
# The loss is recorded about CURVE_POINT_COUNT times during training.
CURVE_POINT_COUNT = 15

# `_compute_cross_entropy` processes _LOSS_BLOCK_ROWS rows at a time, so that its temporary tensors fit in the CPU
# cache.
_LOSS_BLOCK_ROWS = 32


class _LoopState(TypedDict):
    """The checkpointed state: the number of completed steps, and the loss curves so far."""

    step: int
    curves: list[LossPoint]


def get_default_step_count(position_counts: Tensor) -> int:
    """Return the number of steps for `train.fitted_steps=auto`.

    With a larger corpus, the network can take more steps before it overfits the sampling noise of the table.

    Args:
        position_counts: Each word's number of training positions, with shape (vocabulary,).
    """
    token_count = int(position_counts.sum())
    return max(round(60 * (token_count / 2e6) ** 0.25), 50)


def compute_inclusion_probabilities(weights: Tensor, batch_size: int) -> Tensor:
    """Return each word's probability of being in a batch: proportional to its weight, but at most 1.

    Args:
        weights: Positive sampling weights, with shape (vocabulary,).
        batch_size: The expected number of words in a batch, which is the sum of the result.
    """
    probabilities = weights * batch_size / weights.sum()
    while (probabilities > 1).any():
        is_uncapped = probabilities < 1
        remaining_size = batch_size - (~is_uncapped).sum()
        probabilities = torch.where(is_uncapped, weights * remaining_size / weights[is_uncapped].sum(), 1.0)
    return probabilities


def _compute_cross_entropy(targets: Tensor, probabilities: Tensor) -> Tensor:
    """Return the cross-entropy of each row, with shape (words,), from two tensors of shape (words, vocabulary)."""
    blocks = zip(targets.split(_LOSS_BLOCK_ROWS), probabilities.split(_LOSS_BLOCK_ROWS), strict=True)
    log_likelihoods = [
        probability_block.float().clamp(min=1e-30).log_().mul_(target_block).sum(dim=1)
        for target_block, probability_block in blocks
    ]
    return -torch.cat(log_likelihoods)


def train_fitted_network(
    tables: Sequence[TargetTable],
    position_counts: Tensor,
    settings: TrainSettings,
    hardware: Hardware,
    *,
    scratch_directory: Directory,
    matrix_name: str,
    reporter: Reporter,
) -> tuple[SuccessorNetwork, list[LossPoint]]:
    """Train the network against the exact tables, from the last checkpoint if there is one.

    Args:
        tables: The target table of each discount factor.
        position_counts: Each word's number of training positions, with shape (vocabulary,).
        settings: The training settings.
        hardware: The device and the floating-point type.
        scratch_directory: The directory of the checkpoint.
        matrix_name: "sr" or "pr", which names the checkpoint.
        reporter: The receiver of notes and progress updates.

    Returns:
        The trained network, and its loss curves on the training batches.
    """
    vocabulary_size = len(position_counts)
    network = SuccessorNetwork(vocabulary_size, settings).to(hardware.device)
    parameter_groups = [
        {"params": submodule.parameters(), "lr_multiplier": LEARNING_RATE_MULTIPLIERS[name]}
        for name, submodule in network.named_children()
    ]
    optimizer = torch.optim.AdamW(parameter_groups, betas=ADAM_BETAS, weight_decay=0, fused=True)
    checkpoint = Checkpoint(
        scratch_directory, matrix_name, [network], optimizer, interval_seconds=settings.checkpoint_seconds
    )
    restored_state: _LoopState | None = checkpoint.restore_state()
    state = restored_state or _LoopState(step=0, curves=[])
    if restored_state is None:
        initialize_from_tables(network, tables, position_counts.to(hardware.device), dtype=hardware.dtype)
    else:
        reporter.note(f"train.learner=fitted resumes from its checkpoint at step {state['step']:,}.")

    step_count = settings.fitted_steps or get_default_step_count(position_counts)
    curve_interval = max(step_count // CURVE_POINT_COUNT, 1)
    batch_size = min(settings.fitted_batch, vocabulary_size)
    clipped_counts = position_counts.cpu().double().clamp(min=1)
    inclusion_probabilities = compute_inclusion_probabilities(clipped_counts**SAMPLING_EXPONENT, batch_size)
    loss_weights = (clipped_counts / clipped_counts.sum() / inclusion_probabilities).float().to(hardware.device)

    def compute_logit_gradient(word_ids: Tensor, step: int, head: int, logits: Tensor) -> Tensor:
        """Return the gradient of the weighted cross-entropy, and record the loss every `curve_interval` steps."""
        probabilities = logits.softmax(dim=1)
        targets = read_table_rows(tables[head], word_ids)
        if step % curve_interval == 0 or step == step_count - 1:
            cross_entropy = _compute_cross_entropy(targets, probabilities) @ loss_weights[word_ids]
            target_entropy = _compute_cross_entropy(targets, targets) @ loss_weights[word_ids]
            state["curves"].append(
                LossPoint(
                    step=step,
                    epoch=step * batch_size / vocabulary_size,
                    split="train",
                    gamma=settings.gammas[head],
                    kl=float(cross_entropy - target_entropy),
                    cross_entropy=float(cross_entropy),
                )
            )
        return probabilities.sub_(targets).mul_(loss_weights[word_ids, None].to(probabilities.dtype))

    # Batches are drawn by systematic sampling: a word is in the batch whenever floor(phase + step × inclusion
    # probability) increases. Each word therefore recurs at regular intervals, and no batch contains a word twice.
    phases = torch.from_numpy(np.random.default_rng(settings.seed).random(vocabulary_size))
    for step in range(state["step"], step_count):
        previous_draw_counts = (phases + step * inclusion_probabilities).floor()
        draw_counts = (phases + (step + 1) * inclusion_probabilities).floor()
        word_ids = (draw_counts > previous_draw_counts).nonzero()[:, 0].to(hardware.device)
        optimizer.zero_grad()
        network.accumulate_gradients(word_ids, partial(compute_logit_gradient, word_ids, step), dtype=hardware.dtype)
        learning_rate = compute_learning_rate(
            step, step_count=step_count, warmup_steps=step_count // 20, peak_rate=settings.fitted_learning_rate
        )
        for group in optimizer.param_groups:
            group["lr"] = learning_rate * group["lr_multiplier"]
        optimizer.step()
        state["step"] = step + 1
        checkpoint.save_if_due(state)
        reporter.progress("Training", step + 1, step_count)
    return network, state["curves"]
