"""The order in which the data loader of `td` yields windows."""

from dataclasses import replace

import pytest
import torch

from srlex.store import open_run
from srlex.store.progress import NULL_REPORTER
from srlex.train import TrainSettings
from srlex.train.neural import loader
from srlex.train.neural.loader import PADDING_INDEX, BatchDataset, WindowReader, load_batches
from srlex.train.vocabulary import select_vocabulary

WINDOW_LENGTH = 80
BATCH_SIZE = 50


def decode_windows(batches):
    """Return the windows of all `batches`, each as a list of word ids."""
    windows = []
    for batch in batches:
        is_padding = batch.word_indices == PADDING_INDEX
        windows += torch.where(is_padding, PADDING_INDEX, batch.word_ids[batch.word_indices]).tolist()
    return windows


def split_into_windows(tokens):
    """Return the windows of `tokens` in text order, with one token of overlap and with the last window padded."""
    padded_tokens = tokens + [PADDING_INDEX] * WINDOW_LENGTH
    return [padded_tokens[start : start + WINDOW_LENGTH] for start in range(0, len(tokens) - 1, WINDOW_LENGTH - 1)]


@pytest.fixture
def dataset(trained_run):
    _, mapped_corpus = select_vocabulary(open_run(trained_run).corpus, TrainSettings(), [], NULL_REPORTER)
    windows = WindowReader(mapped_corpus=mapped_corpus, window_length=WINDOW_LENGTH)
    return BatchDataset(windows=windows, batch_size=BATCH_SIZE, steps=range(0), seed=3)


def test_batch_dataset_yields_each_window_once_per_epoch_in_seeded_order(dataset, monkeypatch):
    monkeypatch.setattr(loader, "WINDOWS_PER_BLOCK", 37)
    monkeypatch.setattr(loader, "BLOCKS_PER_POOL", 4)
    tokens = dataset.windows.mapped_corpus.read_tokens("train", 0, 10**9).tolist()
    expected_windows = sorted(split_into_windows(tokens))
    epoch_steps = dataset.steps_per_epoch

    first_epoch = decode_windows(replace(dataset, steps=range(epoch_steps)))
    second_epoch = decode_windows(replace(dataset, steps=range(epoch_steps, 2 * epoch_steps)))
    assert sorted(first_epoch) == expected_windows
    assert sorted(second_epoch) == expected_windows
    assert first_epoch != second_epoch

    resumed_windows = decode_windows(replace(dataset, steps=range(5, 2 * epoch_steps)))
    assert resumed_windows == (first_epoch + second_epoch)[5 * BATCH_SIZE :]
    assert decode_windows(replace(dataset, steps=range(epoch_steps), seed=4)) != first_epoch

    windows_of_all_ranks = []
    for rank in range(3):
        windows_of_all_ranks += decode_windows(replace(dataset, steps=range(epoch_steps), rank=rank, rank_count=3))
    assert sorted(windows_of_all_ranks) == expected_windows


def test_load_batches_preserves_order_with_worker_processes(dataset):
    dataset = replace(dataset, steps=range(2, 30))
    assert decode_windows(load_batches(dataset, worker_count=2, pin_memory=False)) == decode_windows(dataset)
