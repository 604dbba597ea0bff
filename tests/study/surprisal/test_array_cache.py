"""The cache of the lag weights and the bigram counts."""

import errno
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from srlex.ingest import ingest
from srlex.store import open_run
from srlex.store.directory import Directory
from srlex.study.surprisal.array_cache import CACHE_DIRECTORY, get_or_compute_arrays
from srlex.train import train


@pytest.fixture
def run_path(create_run):
    return Path(create_run("a b c a c b\n" * 20).directory.location)


@pytest.fixture
def get_value(run_path):
    """A function that returns a cached value. The first computation gives 1, the second 2, and so on."""
    counter = itertools.count(1)

    def get_cached_value(name="values", revision=1, run=None):
        run = run or open_run(run_path)
        arrays = get_or_compute_arrays(run, name, revision, lambda: {"value": np.array([next(counter)])})
        return arrays["value"].item()

    return get_cached_value


def test_arrays_are_computed_once_for_each_name_and_revision(get_value):
    assert get_value() == 1
    assert get_value(name="other") == 2
    assert get_value() == 1
    assert get_value(revision=2) == 3


def test_new_model_replaces_cache_file(run_path, get_value):
    get_value()
    train(run_path, {"gammas": (0.3,)})
    assert get_value() == 2
    assert [path.name for path in (run_path / CACHE_DIRECTORY).iterdir()] == ["values"]


def test_new_corpus_invalidates_cache_file(run_path, get_value, tmp_path):
    get_value()
    corpus_path = tmp_path / "corpus.txt"
    corpus_path.write_text("c b a a c b\n" * 20)
    ingest(run_path, corpus_path)
    train(run_path, {"learner": "exact", "min_count": 2})
    assert get_value() == 2


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"\1"])
def test_damaged_cache_file_is_replaced(run_path, get_value, damage):
    get_value()
    cache_path = run_path / CACHE_DIRECTORY / "values"
    cache_path.write_bytes(damage(cache_path.read_bytes()))
    assert get_value() == 2
    assert get_value() == 2


def test_read_only_run_caches_arrays_in_memory(run_path, get_value, monkeypatch):
    def reject_write(self, name):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Directory, "open_atomic", reject_write)
    run = open_run(run_path)
    assert get_value(run=run) == 1
    assert get_value(run=run) == 1
    assert get_value() == 2


def test_concurrent_calls_return_complete_arrays(run_path):
    expected_values = np.arange(100_000)

    def get_values(revision):
        arrays = get_or_compute_arrays(
            open_run(run_path), "values", revision, lambda: {"values": expected_values + revision}
        )
        return arrays["values"] - revision

    with ThreadPoolExecutor(4) as executor:
        for values in executor.map(get_values, [1, 2] * 10):
            np.testing.assert_array_equal(values, expected_values)


def test_clean_deletes_cache_files(run_path, get_value, run_cli):
    get_value()
    run_cli("verify", "--run", run_path)
    run_cli("clean", "--run", run_path)
    assert not (run_path / CACHE_DIRECTORY).exists()
