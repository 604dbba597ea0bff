"""Reading intact, damaged and replaced runs through `Run`."""

import json
import pickle
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
import xarray as xr

from srlex.pipeline.inspection import verify_run
from srlex.store import open_run, sr_zarr
from srlex.store.directory import Directory
from srlex.store.errors import DamagedError, InputError, ReplacedError, StageNotBuiltError, UnknownWordError
from srlex.store.manifests import compute_digest
from srlex.train import TrainSettings, row_writer, train


def test_matrix_accessors_match_xarray_open_zarr(writable_run, monkeypatch):
    # Reduce the chunk size, so that the matrices of the toy corpus span several chunks in both dimensions.
    monkeypatch.setattr(sr_zarr, "CHUNK_ROWS", 16)
    monkeypatch.setattr(sr_zarr, "CHUNK_COLUMNS", 30)
    monkeypatch.setattr(row_writer, "CHUNK_ROWS", 16)
    monkeypatch.setattr(row_writer, "MIN_TASK_ROWS", 48)
    train(writable_run, TrainSettings(learner="exact"))
    run = pickle.loads(pickle.dumps(open_run(writable_run)))
    expected = xr.open_zarr(writable_run / "sr.zarr")["sr"].load()
    assert expected.dims == ("gamma", "word", "successor")
    assert expected.dtype == np.float32
    expected_row_sums = np.broadcast_to([[1.25], [2], [5]], expected.shape[:2])
    np.testing.assert_allclose(expected.sum("successor"), expected_row_sums, rtol=1e-5)

    words = ["nan", "the", "null", "007", "the"]
    expected_matrix = expected.sel(gamma=0.5)
    np.testing.assert_array_equal(run.row("The", 0.5), expected_matrix.sel(word="the"))
    np.testing.assert_array_equal(run.rows(words, 0.5), expected_matrix.sel(word=words))
    np.testing.assert_array_equal(run.column('"', 0.5), expected_matrix.sel(successor='"'))
    np.testing.assert_array_equal(run.columns(words, 0.5), expected_matrix.sel(successor=words))
    np.testing.assert_array_equal(run.to_dask(), expected)
    np.testing.assert_array_equal(run.to_xarray().sel(gamma=0.5, word="null"), expected_matrix.sel(word="null"))
    chunks = list(run.chunks(rows=40))
    assert sum(len(chunk.words) for chunk in chunks) == 3 * len(run.words)
    for chunk in chunks:
        np.testing.assert_array_equal(chunk.values, expected.sel(gamma=chunk.gamma, word=chunk.words))


def test_pickled_zarr_array_reads_chunks_without_computing_crc(trained_run, monkeypatch):
    """The manifest's checksum covers each chunk, so verifying its CRC-32C as well would be redundant."""
    run = open_run(trained_run)
    zarr_array = pickle.loads(pickle.dumps(run.to_zarr()))
    monkeypatch.setattr(google_crc32c, "value", lambda data: pytest.fail("Reading computed a CRC-32C."))
    np.testing.assert_array_equal(zarr_array[0], run.rows(run.words))


def test_row_suggests_close_spellings_for_unknown_word(trained_run):
    with pytest.raises(UnknownWordError, match=r"occurs 0 times.*Close spellings: every"):
        open_run(trained_run).row("evry")


def test_row_lists_available_gammas_for_unknown_gamma(trained_run):
    with pytest.raises(InputError, match=r"gamma=0\.3 is invalid.*0\.2, 0\.5, 0\.8"):
        open_run(trained_run).row("the", 0.3)


def test_open_run_rejects_missing_directory_without_creating_it(tmp_path):
    with pytest.raises(StageNotBuiltError, match=r"Call srlex\.ingest\.ingest") as error_info:
        open_run(tmp_path / "typo")
    assert "srlex ingest" in error_info.value.format_for_shell()
    assert not (tmp_path / "typo").exists()


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:256])


@pytest.mark.parametrize("corrupt_file", [flip_bit, Path.unlink, truncate_file])
@pytest.mark.parametrize(
    ("path", "read_data"),
    [
        ("sr.zarr/sr/c/0/0/0", lambda run: run.row("the")),
        ("sr.zarr/sr/c/2/0/0", lambda run: run.to_xarray().values),
        ("sr.zarr/sr/c/1/0/0", lambda run: list(run.chunks())),
        ("sr.zarr/pr/c/0/0/0", lambda run: run.to_zarr(predecessors=True)[0]),
        ("sr.zarr/log_normaliser/c/0/0", lambda run: run.read_log_normalizers()),
        ("corpus/train-000000.tar", lambda run: run.corpus.read_tokens()),
        ("model/vocabulary.parquet", lambda run: run.words),
    ],
)
def test_read_and_verify_run_detect_corrupt_file(writable_run, corrupt_file, path, read_data):
    run_directory = Directory.from_location(writable_run)
    assert verify_run(run_directory).error_messages == []
    corrupt_file(writable_run / path)
    with pytest.raises(DamagedError, match=path):
        read_data(open_run(writable_run))
    [error_message] = verify_run(run_directory).error_messages
    assert path in error_message


def test_row_raises_replaced_error_after_retraining(writable_run):
    run = open_run(writable_run)
    run.row("the")
    train(writable_run, TrainSettings(learner="exact", td_lambda=0))
    with pytest.raises(ReplacedError, match="Reopen"):
        run.row("the")


@pytest.mark.parametrize(
    ("changes", "update_checksum", "expected_error", "expected_message"),
    [
        ({"format_version": 2}, False, InputError, "format version 2.*Upgrade"),
        ({"seconds": 1e9}, False, DamagedError, "damaged"),
        ({"files": {"corpus/../../mine.txt": "0"}}, True, DamagedError, "outside the run"),
    ],
)
def test_open_run_rejects_invalid_manifest(writable_run, changes, update_checksum, expected_error, expected_message):
    path = writable_run / "manifests/ingest.json"
    record = json.loads(path.read_text()) | changes
    if update_checksum:
        del record["checksum"]
        record["checksum"] = compute_digest(record)
    path.write_text(json.dumps(record))
    with pytest.raises(expected_error, match=expected_message):
        open_run(writable_run)
