"""Complete trainings with the `fitted` and `td` learners. These tests use a GPU if there is one."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from srlex.store import open_run
from srlex.store.progress import Reporter
from srlex.train import TrainSettings, train
from srlex.train.neural.network import SuccessorNetwork
from srlex.train.neural.schedule import build_td_schedule

FITTED_SETTINGS = TrainSettings(learner="fitted", hidden=32, trunk_blocks=1, head_blocks=1, precision="float32")
TD_SETTINGS = replace(FITTED_SETTINGS, learner="td", td_window=40, td_batch=16, loader_workers=0)


def compute_table_distance(run_path, reference_path):
    """Return the L1 distance between two runs' normalised rows, averaged over tokens and maximised over γ."""
    run = open_run(run_path)
    differences = run.to_dask() - open_run(reference_path).to_dask()
    row_distances = np.abs(differences).sum(axis=2).compute() * (1 - np.array(run.gammas))[:, None]
    return np.average(row_distances, axis=1, weights=run.vocabulary["count"]).max()


def test_fitted_converges_to_exact_table_and_stores_recoverable_logits(writable_run, trained_run):
    distance_by_steps = {}
    for step_count in (5, 500):
        train(writable_run, replace(FITTED_SETTINGS, fitted_steps=step_count, fitted_learning_rate=5e-3))
        distance_by_steps[step_count] = compute_table_distance(writable_run, trained_run)
    assert distance_by_steps[500] < 0.05
    assert distance_by_steps[500] < distance_by_steps[5] / 2

    run = open_run(writable_run)
    network = SuccessorNetwork(len(run.words), FITTED_SETTINGS)
    network.load_state_dict(safetensors.torch.load(run.read_file("model/sr.safetensors")))
    word_id = run.get_word_id("the")
    trunk_output = network.compute_trunk_output(torch.tensor([word_id]))
    expected_logits = network.compute_logits(trunk_output, 1)[0].detach()
    recovered_logits = np.log(run.row("the", 0.5) / 2) + run.read_log_normalizers(0.5)[word_id]
    np.testing.assert_allclose(recovered_logits, expected_logits, atol=1e-3)


def test_td_converges_to_exact_table_and_stops_early(writable_run, trained_run):
    train(writable_run, TD_SETTINGS)
    assert compute_table_distance(writable_run, trained_run) < 0.12
    losses = open_run(writable_run).table("model/losses.parquet")
    assert set(losses["split"]) == {"train", "validation"}
    assert losses["step"].max() < build_td_schedule(TD_SETTINGS, 100).step_count


class SimulatedInterrupt(Exception):
    """The exception with which `InterruptingReporter` aborts a training."""


class InterruptingReporter(Reporter):
    """A reporter that records the training steps, and raises `SimulatedInterrupt` after `interrupt_step`."""

    def __init__(self, interrupt_step):
        self.interrupt_step = interrupt_step
        self.reported_steps = []

    def progress(self, label, completed_count, total_count):
        if label == "Training":
            self.reported_steps.append(completed_count)
            if completed_count == self.interrupt_step:
                raise SimulatedInterrupt


@pytest.mark.parametrize(
    "settings",
    [replace(TD_SETTINGS, td_batch=150, td_epochs=3), replace(FITTED_SETTINGS, fitted_steps=20, fitted_batch=30)],
    ids=["td", "fitted"],
)
def test_resumed_training_matches_uninterrupted_training(writable_run, tmp_path, settings):
    settings = replace(settings, checkpoint_seconds=0, device="cpu")
    expected_manifest = train(shutil.copytree(writable_run, tmp_path / "uninterrupted"), settings)
    for interrupt_step in (3, 11):
        with pytest.raises(SimulatedInterrupt):
            train(writable_run, settings, reporter=InterruptingReporter(interrupt_step))
    reporter = InterruptingReporter(None)
    assert train(writable_run, settings, reporter=reporter).files == expected_manifest.files
    assert reporter.reported_steps[0] == 12


def test_td_schedule_matches_paper_table_1_for_wikitext_103_token_count():
    schedule = build_td_schedule(TrainSettings(td_epochs=10), 8100)
    assert schedule.step_count == 81_000
    assert schedule.warmup_steps == 1000
    assert schedule.ema_decay == 0.999
    learning_rates = [schedule.get_learning_rate(step) for step in (499, 999, 41_000, 80_999)]
    assert learning_rates == pytest.approx([5e-5, 1e-4, 5.05e-5, 1e-6], rel=1e-3)
