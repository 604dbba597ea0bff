"""`study.map_chunks`."""

import os
import tracemalloc

import pytest

from srlex import study


@pytest.mark.parametrize("use_workers", [False, True])
def test_map_chunks_visits_every_row_once_in_order(multi_chunk_run, client, use_workers):
    def find_top_successors(chunk):
        top_successors = [chunk.successors[index] for index in chunk.values.argmax(axis=1)]
        rows = [(chunk.gamma, word, successor) for word, successor in zip(chunk.words, top_successors, strict=True)]
        return os.getpid(), rows

    words = multi_chunk_run.words
    expected_rows = []
    for gamma, matrix in zip(multi_chunk_run.gammas, multi_chunk_run.to_zarr()[:], strict=True):
        expected_rows += [(gamma, word, words[row.argmax()]) for word, row in zip(words, matrix, strict=True)]

    results = study.map_chunks(multi_chunk_run, find_top_successors, rows=70, client=client if use_workers else None)
    assert [row for _, rows in results for row in rows] == expected_rows
    process_ids = {process_id for process_id, _ in results}
    if use_workers:
        assert os.getpid() not in process_ids
    else:
        assert process_ids == {os.getpid()}


def test_map_chunks_peak_memory_is_below_half_of_matrix_size(multi_chunk_run):
    tracemalloc.start()
    study.map_chunks(multi_chunk_run, lambda chunk: chunk.values.sum(), rows=50)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < multi_chunk_run.to_zarr().nbytes / 2
