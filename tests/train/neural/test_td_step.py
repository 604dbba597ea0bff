"""`TdLearner`, compared with a dense reference implementation. These tests use a GPU if there is one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.dense_td import DenseTdLearner
from srlex.train import TrainSettings
from srlex.train.neural.hardware import select_hardware
from srlex.train.neural.loader import build_window_batch
from srlex.train.neural.network import SuccessorNetwork
from srlex.train.neural.td_step import TdLearner
from srlex.train.vocabulary import EOS_ID

TD_SETTINGS = TrainSettings(learner="td", hidden=32, trunk_blocks=1, head_blocks=1, precision="float32")
VOCABULARY_SIZE = 60


def create_learners(settings):
    """Return a `TdLearner` and its dense reference, both with a target network that differs from the online one."""
    hardware = select_hardware(settings)
    learner = TdLearner(VOCABULARY_SIZE, settings, hardware)
    reference = DenseTdLearner(VOCABULARY_SIZE, settings, hardware.device)
    target_weights = SuccessorNetwork(VOCABULARY_SIZE, replace(settings, seed=1)).state_dict()
    learner.target_network.load_state_dict(target_weights)
    reference.target_network.load_state_dict(target_weights)
    return learner, reference


def generate_windows():
    """Return five windows of 50 word ids, with `<eos>` at the start, in the middle and near the end of some."""
    windows = np.random.default_rng(0).zipf(1.4, (5, 50)) % VOCABULARY_SIZE
    windows[[0, 0, 1, 2, 3], [0, 20, 49, 1, 48]] = EOS_ID
    return windows


def flatten_tensors(tensors):
    return torch.cat([tensor.detach().flatten().cpu() for tensor in tensors])


def get_nonzero_entries(row):
    return {int(column): float(row[column]) for column in row.nonzero()}


@pytest.mark.parametrize(
    ("overrides", "td_lambda", "tolerance"),
    [
        ({}, 0.9, 1e-4),
        ({"td_target": "one_step"}, 0, 1e-4),
        ({"td_target": "n_step", "td_n": 50}, 1, 1e-4),
        ({"precision": "bfloat16"}, 0.9, 3e-2),
    ],
)
def test_td_loss_and_gradient_match_dense_reference(overrides, td_lambda, tolerance):
    learner, reference = create_learners(replace(TD_SETTINGS, td_lambda=td_lambda, td_clip=1e9, **overrides))
    windows = generate_windows()
    expected_losses = reference.compute_losses(torch.from_numpy(windows).to(learner.hardware.device))
    source_count = windows[:, 1:].size
    (expected_losses.sum() / source_count).backward()
    expected_gradient = flatten_tensors(parameter.grad for parameter in reference.network.parameters())

    batch = build_window_batch(windows, pad_to=16)
    kl_divergences = learner.compute_losses(batch)[:, 1]
    torch.testing.assert_close(kl_divergences, expected_losses.detach().cpu(), rtol=tolerance, atol=0)
    learner.run_step(batch, learning_rate=0, ema_decay=1)
    assert (learner.gradient.cpu() - expected_gradient).norm() < tolerance * expected_gradient.norm()


def test_n_step_target_matches_paper_equation_4():
    learner, _ = create_learners(replace(TD_SETTINGS, td_target="n_step", td_n=2, gammas=(0.5,), device="cpu"))
    batch = build_window_batch(np.array([[1, 2, 3, 4, 5]]))
    # The row of `estimates` for word w is the one-hot vector of word w + 9, so that the bootstrap terms and the
    # observed terms occupy different columns of `targets`.
    estimates = torch.eye(VOCABULARY_SIZE)[10:15]
    targets = torch.zeros(4, VOCABULARY_SIZE)
    row_indices = torch.arange(4)[None]
    learner.targets.subtract_targets(targets, batch, 0, estimates=estimates, row_indices=row_indices, scale=-1.0)
    assert get_nonzero_entries(targets[0]) == {2: 0.5, 3: 0.25, 12: 0.25}
    assert get_nonzero_entries(targets[3]) == {5: 0.5, 14: 0.5}


def test_td_parameter_updates_match_dense_reference():
    learner, reference = create_learners(replace(TD_SETTINGS, td_clip=0.1))
    initial_parameters = flatten_tensors(learner.online_parameters)
    for shift in range(3):
        windows = (generate_windows() + shift) % VOCABULARY_SIZE
        learner.run_step(build_window_batch(windows, pad_to=64), learning_rate=1e-3, ema_decay=0.9)
        reference.run_step(torch.from_numpy(windows).to(learner.hardware.device), learning_rate=1e-3, ema_decay=0.9)
    parameters = flatten_tensors(learner.online_parameters)
    expected_parameters = flatten_tensors(reference.network.parameters())
    assert (parameters - expected_parameters).norm() < 0.01 * (parameters - initial_parameters).norm()
    expected_target_parameters = flatten_tensors(reference.target_network.parameters())
    torch.testing.assert_close(
        flatten_tensors(learner.target_parameters), expected_target_parameters, atol=1e-4, rtol=0
    )
