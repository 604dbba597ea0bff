"""The change in each word's successors between two runs, with its significance."""

from functools import partial

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control

from ..store.corpus import Corpus
from ..store.errors import InputError, Remedy
from ..store.progress import Reporter
from ..store.run import Chunk, Run
from ..store.serialization import Array
from ..store.token_blocks import iter_token_blocks
from ..store.word_types import EOS
from .chunk_map import map_chunks
from .corpus_blocks import BlockSuccessorCounter, compute_block_starts
from .permutation_test import compute_hellinger_distance, run_word_tests
from .ranking import select_top_columns

# Each of the CONTEXT_WORD_COUNT most frequent shared words is counted in its own successor bin. With more bins,
# sampling noise would dominate the Hellinger distance of a rare word.
CONTEXT_WORD_COUNT = 300
# The maximum number of successors in each cell of the columns `gained` and `lost`.
LISTED_SUCCESSOR_COUNT = 3


def compute_word_changes(
    run_a: Run,
    run_b: Run,
    shared_words: pl.DataFrame,
    *,
    gamma: float,
    min_count: int,
    max_permutations: int | None,
    seed: int,
    reporter: Reporter,
) -> pl.DataFrame:
    """Return the table `Comparison.changes`, whose columns `compare` documents.

    Args:
        run_a: The first trained run.
        run_b: The second trained run.
        shared_words: The words of both vocabularies: `word`, its ids `id_a` and `id_b`, and its relative frequencies
            `frequency_a` and `frequency_b`.
        gamma: A discount factor of both runs.
        min_count: The minimum token count of a tested word in each training text.
        max_permutations: The permutation limit for each word, or None for an adaptive limit.
        seed: The random seed of the permutations.
        reporter: Receives notes and progress updates.
    """
    total_frequency = pl.col("frequency_a") + pl.col("frequency_b")
    context_words = shared_words.sort(-total_frequency, "word").head(CONTEXT_WORD_COUNT)
    bins_a = _assign_successor_bins(run_a, context_words["id_a"].to_numpy())
    bins_b = _assign_successor_bins(run_b, context_words["id_b"].to_numpy())
    block_starts_a, block_starts_b = compute_block_starts([run_a.corpus, run_b.corpus], reporter)
    counter_a = BlockSuccessorCounter(run_a, bins_a, gamma, block_starts_a)
    counter_b = BlockSuccessorCounter(run_b, bins_b, gamma, block_starts_b)

    word_counts = shared_words.with_columns(
        count_a=counter_a.token_counts[shared_words["id_a"]], count_b=counter_b.token_counts[shared_words["id_b"]]
    )
    tested_words = _filter_by_count(word_counts, min_count)
    word_id_pairs = tested_words.select("id_a", "id_b").rows()
    results = run_word_tests(
        counter_a, counter_b, word_id_pairs, max_permutations=max_permutations, seed=seed, reporter=reporter
    )
    observed_distances = np.array([result.observed_distance for result in results])
    expected_distances = np.array([result.expected_distance for result in results])
    p_values = np.array([result.p_value for result in results])

    rows_a = _read_binned_rows(run_a, bins_a, gamma, reporter)[tested_words["id_a"]]
    rows_b = _read_binned_rows(run_b, bins_b, gamma, reporter)[tested_words["id_b"]]
    stored_distances = compute_hellinger_distance(rows_a, rows_b).astype(np.float64)
    # For different texts, use `observed_distances`: training smooths the SR rows, especially those of rare words, so
    # `stored_distances` would be too low to compare with `expected_distances`. For identical texts, use
    # `stored_distances`, because only the learned rows can differ.
    changes = stored_distances if _has_same_text(run_a.corpus, run_b.corpus) else observed_distances
    # Exclude the last bin from the columns `gained` and `lost`, because it combines all words outside `context_words`
    # and has no name.
    increases = (np.sqrt(rows_b) - np.sqrt(rows_a))[:, :-1]
    bin_names = [EOS, *context_words["word"]]
    table = tested_words.select("word", "count_a", "count_b").with_columns(
        change=changes,
        sampling=expected_distances,
        excess=changes - expected_distances,
        stored=stored_distances,
        p=p_values,
        q=false_discovery_control(p_values),
        gained=_format_top_increases(increases, bin_names),
        lost=_format_top_increases(-increases, bin_names),
    )
    return table.sort("excess", descending=True, maintain_order=True)


def _filter_by_count(word_counts: pl.DataFrame, min_count: int) -> pl.DataFrame:
    """Return the rows whose `count_a` and `count_b` both reach `min_count`. Raise `InputError` if there are none."""
    lower_counts = word_counts.select(pl.min_horizontal("count_a", "count_b")).to_series()
    frequent_words = word_counts.filter(lower_counts >= min_count)
    if frequent_words.is_empty():
        raise InputError(
            f"No word occurs at least {min_count} times in both corpora. The highest count that a word reaches in both "
            f"corpora is {lower_counts.max()!s}.",
            remedy=Remedy(
                python=f"Pass a lower min_count than {min_count}.", shell=f"Pass a lower --min-count than {min_count}."
            ),
        )
    return frequent_words


def _assign_successor_bins(run: Run, context_ids: Array) -> Array:
    """Return each word's bin: 0 for `<eos>`, one bin for each of `context_ids`, and a last bin for all other words."""
    bin_by_word_id = np.full(len(run.words), len(context_ids) + 1)
    bin_by_word_id[[run.get_word_id(EOS), *context_ids]] = np.arange(len(context_ids) + 1)
    return bin_by_word_id


def _read_binned_rows(run: Run, bin_by_word_id: Array, gamma: float, reporter: Reporter) -> Array:
    """Return the SR matrix with its columns summed by bin, shape (vocabulary, bins)."""
    sum_columns = partial(_sum_columns_by_bin, bin_by_word_id)
    return np.concatenate(map_chunks(run, sum_columns, gamma=gamma, reporter=reporter))


def _sum_columns_by_bin(bin_by_word_id: Array, chunk: Chunk) -> Array:
    last_bin = bin_by_word_id.max()
    context_ids = np.argsort(bin_by_word_id, kind="stable")[:last_bin]
    last_bin_mask = (bin_by_word_id == last_bin).astype(np.float32)
    return np.column_stack([chunk.values[:, context_ids], chunk.values @ last_bin_mask])


def _has_same_text(corpus_a: Corpus, corpus_b: Corpus) -> bool:
    """Return whether the corpora have equal word and bigram counts, regardless of validation split and file order."""
    if not corpus_a.read_vocabulary("word", "count").equals(corpus_b.read_vocabulary("word", "count")):
        return False
    return _hash_bigrams(corpus_a) == _hash_bigrams(corpus_b)


def _hash_bigrams(corpus: Corpus) -> int:
    """Return the sum of the hashes of all bigrams modulo 2⁶⁴, which is independent of their order."""
    hash_sum = 0
    for block in iter_token_blocks(corpus):
        word_ids = block.word_ids[: block.core_slice.stop].astype(np.int64)
        bigram_keys = word_ids[:-1] << 32 | word_ids[1:]
        hash_sum += int(pl.Series(bigram_keys).hash().to_numpy().sum())
    return hash_sum % 2**64


def _format_top_increases(increases: Array, bin_names: list[str]) -> pl.Series:
    """Return, for each row of `increases`, the space-separated names of its largest positive entries."""
    cells = []
    for row, top_bins in zip(increases, select_top_columns(increases, LISTED_SUCCESSOR_COUNT), strict=True):
        cells.append(" ".join(bin_names[bin_index] for bin_index in top_bins if row[bin_index] > 0))
    return pl.Series(cells)
