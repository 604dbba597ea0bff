"""The top neighbours, successors and associates of each vocabulary word, ranked as in the `srlex.study` functions."""

from functools import partial
from typing import TypedDict

import numpy as np

from ...runner.resources import map_threads
from ...store.manifests import Manifest
from ...store.progress import Reporter
from ...store.run import VECTORS_PATH_TEMPLATE, Run
from ...store.serialization import Array
from ...store.sr_zarr import CHUNK_ROWS
from ..embeddings import find_nearest_words
from ..ranking import compute_pmi, select_top_by_pmi, select_top_columns
from ..vocabulary import get_unigram_probabilities
from .payloads import Payloads, encode_json_payload

# Each list has `MAX_LIST_LENGTH` entries. The lists are shortened if their total number of entries would exceed
# `MAX_TOTAL_ENTRY_COUNT`, which corresponds to about 8 MB.
MAX_LIST_LENGTH = 10
MAX_TOTAL_ENTRY_COUNT = 2_000_000
# The number of decimal places for each list's values: cosine similarity for neighbours, occupancy for successors, and
# PMI for associates.
LIST_DECIMAL_COUNTS = {"neighbours": 2, "successors": 3, "associates": 1}


class RankedListBlock(TypedDict):
    """One kind of list for up to `CHUNK_ROWS` consecutive words. Both arrays have the shape (words, list length).

    Attributes:
        ids: The word id of each entry, or 0 where its value is 0.
        values: Each entry's value as a fixed-point int32. The page omits the entries whose value is 0.
    """

    ids: Array
    values: Array


def encode_ranked_lists(run: Run, analyze_manifest: Manifest, reporter: Reporter) -> Payloads:
    """Compute the ranked lists of every word at every gamma.

    Args:
        run: An analysed run.
        analyze_manifest: The manifest of its analyze stage. Neighbours are computed only if it lists the word vectors.
        reporter: Receives progress updates.

    Returns:
        The payloads `lists-GAMMA_INDEX-BLOCK_INDEX`. Each maps keys of `LIST_DECIMAL_COUNTS` to a `RankedListBlock`.
    """
    list_count = len(LIST_DECIMAL_COUNTS) * len(run.gammas) * len(run.words)
    list_length = int(np.clip(MAX_TOTAL_ENTRY_COUNT // list_count, 1, MAX_LIST_LENGTH))
    encode_block = partial(_encode_block, run, analyze_manifest, get_unigram_probabilities(run), list_length)
    chunk_starts = run.list_chunk_starts(None, CHUNK_ROWS)
    return dict(map_threads(encode_block, chunk_starts, max_threads=8, label="Ranking word lists", reporter=reporter))


def _encode_block(
    run: Run, analyze_manifest: Manifest, unigram_probabilities: Array, list_length: int, chunk_start: tuple[float, int]
) -> tuple[str, str]:
    """Return the name and payload for the SR rows at `chunk_start`, which is a gamma and the first word id."""
    gamma, start_id = chunk_start
    gamma_index = run.get_gamma_index(gamma)
    sr_rows = run.read_chunk(gamma, start_id, rows=CHUNK_ROWS).values
    word_ids = start_id + np.arange(len(sr_rows))

    successor_ids = select_top_columns(sr_rows, list_length)
    successor_occupancies = np.take_along_axis(sr_rows, successor_ids, axis=1)
    associate_ids = select_top_by_pmi(sr_rows, successor_ids, run.word_counts[word_ids], unigram_probabilities)
    associate_occupancies = np.take_along_axis(sr_rows, associate_ids, axis=1)
    associate_pmi = compute_pmi(associate_occupancies, unigram_probabilities[associate_ids], gamma)
    ranked_lists = {"successors": (successor_ids, successor_occupancies), "associates": (associate_ids, associate_pmi)}
    if VECTORS_PATH_TEMPLATE.format(gamma_index) in analyze_manifest.files:
        ranked_lists["neighbours"] = find_nearest_words(run, word_ids, gamma, list_length)

    blocks = {
        name: _quantize_list(entry_ids, values, LIST_DECIMAL_COUNTS[name])
        for name, (entry_ids, values) in ranked_lists.items()
    }
    return f"lists-{gamma_index}-{start_id // CHUNK_ROWS}", encode_json_payload(blocks)


def _quantize_list(entry_ids: Array, values: Array, decimal_count: int) -> RankedListBlock:
    """Convert `values` to fixed point and clip them at 0, because a word with negative PMI is not an associate."""
    fixed_point_values = np.maximum(np.round(values * 10**decimal_count), 0).astype(np.int32)
    masked_ids = np.where(fixed_point_values > 0, entry_ids, 0)
    # Make both arrays C-contiguous, because orjson cannot serialise other memory layouts.
    return RankedListBlock(ids=np.ascontiguousarray(masked_ids), values=np.ascontiguousarray(fixed_point_values))
