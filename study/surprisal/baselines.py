"""Unigram and bigram surprisal, estimated from the run's corpus."""

from collections.abc import Iterator
from functools import partial
from itertools import batched

import numpy as np
import polars as pl
from scipy import sparse

from ...runner.tasks import prefetch_items
from ...store.run import Run
from ...store.serialization import Array
from ..vocabulary import build_word_id_map
from .array_cache import NamedArrays, get_or_compute_arrays

# Absolute discounting subtracts ABSOLUTE_DISCOUNT from each nonzero bigram count, and redistributes the subtracted mass
# in proportion to the unigram probabilities.
ABSOLUTE_DISCOUNT = 0.75
# Bigrams are counted by sorting those of BATCH_SHARD_COUNT shards at a time, which is about 17 million tokens.
BATCH_SHARD_COUNT = 32
# Increment COUNTING_REVISION whenever the result of `_count_bigrams` changes, so that cached counts are recomputed.
COUNTING_REVISION = 1


def compute_baseline_surprisals(run: Run, corpus_counts: Array, previous_ids: Array, word_ids: Array) -> pl.DataFrame:
    """Return the columns `unigram_surprisal` and `bigram_surprisal`, in bits, with one row per token.

    The bigram model has the same vocabulary as the SR. The probability of `<unk>` is divided among the
    out-of-vocabulary words in proportion to their counts.

    Args:
        run: A trained run.
        corpus_counts: The corpus count of each token's word type, at least 1, shape (tokens,).
        previous_ids: The word id of the token before each token, shape (tokens,).
        word_ids: The word id of each token, shape (tokens,).
    """
    vocabulary_size = len(run.words)
    type_counts = run.corpus.read_vocabulary("count")["count"].to_numpy()
    unigram_counts = np.maximum(np.bincount(build_word_id_map(run), type_counts, vocabulary_size), 1)
    total_count = unigram_counts.sum()

    arrays = get_or_compute_arrays(run, "bigrams", COUNTING_REVISION, partial(_count_bigrams, run))
    shape = (vocabulary_size, vocabulary_size)
    bigram_counts = sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
    context_counts = arrays["row_sums"][previous_ids]
    distinct_successor_counts = np.diff(bigram_counts.indptr)[previous_ids]
    discounted_counts = np.maximum(bigram_counts[previous_ids, word_ids] - ABSOLUTE_DISCOUNT, 0)
    # A context that never occurs in the training text backs off to the unigram distribution with weight 1.
    backoff_weights = np.where(context_counts, ABSOLUTE_DISCOUNT * distinct_successor_counts, 1)
    backoff_counts = backoff_weights * unigram_counts[word_ids] / total_count
    bigram_probabilities = (discounted_counts + backoff_counts) / np.maximum(context_counts, 1)
    return pl.DataFrame(
        {
            "unigram_surprisal": -np.log2(corpus_counts / total_count),
            "bigram_surprisal": -np.log2(bigram_probabilities * corpus_counts / unigram_counts[word_ids]),
        }
    )


def _count_bigrams(run: Run) -> NamedArrays:
    """Count the bigrams of the training text. Return the arrays of a CSR matrix, and its `row_sums`."""
    vocabulary_size = len(run.words)
    shape = (vocabulary_size, vocabulary_size)
    counts = sparse.csr_array(shape, dtype=np.uint32)
    for keys in prefetch_items(_iter_bigram_keys(run)):
        distinct_keys, key_counts = np.unique(keys, return_counts=True)
        rows, columns = np.array(np.divmod(distinct_keys, vocabulary_size), np.int32)
        counts += sparse.csr_array((key_counts.astype(np.uint32), (rows, columns)), shape)
    return {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr, "row_sums": counts.sum(axis=1)}


def _iter_bigram_keys(run: Run) -> Iterator[Array]:
    """Yield the flat index of each bigram in the count matrix, for one batch of shards at a time."""
    vocabulary_size = len(run.words)
    key_dtype = np.uint32 if vocabulary_size < 1 << 16 else np.uint64
    word_id_map = build_word_id_map(run).astype(key_dtype)
    previous_token = np.zeros(0, key_dtype)
    for shards in batched(map(word_id_map.take, run.corpus.iter_shards()), BATCH_SHARD_COUNT, strict=False):
        token_ids: Array = np.concatenate([previous_token, *shards])
        yield token_ids[:-1] * vocabulary_size + token_ids[1:]
        previous_token = token_ids[-1:]
