"""Reading a text sample for each document group of a curve."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from ...store.progress import Reporter
from ...store.serialization import Array
from ...store.token_blocks import TokenBlock
from ...store.word_types import is_sentence_terminator
from ...tagging.document_groups import DocumentGrouper, count_group_ids
from ...tagging.sentences import split_long_sentences


class TokenCounts(NamedTuple):
    """Token counts over the documents that belong to a group.

    Attributes:
        by_group: The number of tokens of each group, by group id.
        by_corpus_id: The number of tokens of each word type in all groups together, shape (corpus types + 1,).
    """

    by_group: list[int]
    by_corpus_id: Array


def count_grouped_tokens(grouper: DocumentGrouper, reporter: Reporter) -> TokenCounts:
    """Count the tokens by group and by word type, in one pass over the corpus.

    Args:
        grouper: Assigns documents to groups. Its `group_ids` are complete after this call.
        reporter: Receives progress updates, and notes about excluded documents.
    """
    group_sizes = Counter[int]()
    word_counts = np.zeros(grouper.corpus.summary["types"] + 1, np.int64)
    for block, positions, group_ids in grouper.iter_grouped_tokens("Grouping documents", reporter):
        group_sizes.update(count_group_ids(group_ids))
        word_counts += np.bincount(block.word_ids[positions], minlength=len(word_counts))
    grouper.report_exclusions(reporter)
    return TokenCounts([group_sizes[group_id] for group_id in range(len(grouper.group_ids))], word_counts)


def read_first_tokens(grouper: DocumentGrouper, sample_sizes: Array, reporter: Reporter) -> dict[int, pl.DataFrame]:
    """Read the first tokens of each group, in corpus order.

    Args:
        grouper: Assigns documents to groups.
        sample_sizes: The number of tokens to read, by group id. Groups with 0 are omitted from the result.
        reporter: Receives progress updates.

    Returns:
        A table with the columns that `InMemoryCorpusView` requires, by group id.
    """
    remaining_counts = sample_sizes.copy()
    vocabulary = grouper.corpus.read_vocabulary("word")["word"].rechunk()
    tables_by_group: dict[int, list[pl.DataFrame]] = {}
    for block, positions, group_ids in grouper.iter_grouped_tokens("", reporter):
        incomplete_group_ids = np.unique(group_ids[remaining_counts[group_ids] > 0])
        for group_id in incomplete_group_ids.tolist():
            group_positions = positions[group_ids == group_id][: remaining_counts[group_id]]
            remaining_counts[group_id] -= len(group_positions)
            tables_by_group.setdefault(group_id, []).append(_build_token_table(block, group_positions, vocabulary))
        if not remaining_counts.any():
            break
    return {group_id: pl.concat(tables) for group_id, tables in tables_by_group.items()}


def sample_sentences(
    grouper: DocumentGrouper, sample_sizes: Array, seed: int, reporter: Reporter
) -> dict[int, pl.DataFrame]:
    """Sample sentences from each group uniformly, without replacement, in one pass over the corpus.

    The sentences of a sample are in random order, so any prefix of it is a random sample too. Each sentence ends a
    sequence. One of more than `MAX_SENTENCE_TOKENS` tokens is treated as several.

    Args:
        grouper: Assigns documents to groups. It must have bands.
        sample_sizes: The number of tokens to sample, by group id. Groups with 0 are omitted from the result.
        seed: Seeds the sort keys of each block's sentences, together with the block's index.
        reporter: Receives progress updates.

    Returns:
        A table by group id, with the columns that `InMemoryCorpusView` requires and `band_value`, which is the value
        of the band key for each token's document.
    """
    vocabulary = grouper.corpus.read_vocabulary("word")["word"].rechunk()
    is_terminator = is_sentence_terminator(vocabulary)
    samples: dict[int, pl.DataFrame] = {}
    # Each group's sample consists of its sentences with the lowest random keys. Once a sample is full, `key_thresholds`
    # holds its highest key, and only a sentence with a lower key can enter it.
    key_thresholds = np.where(sample_sizes > 0, 1.0, 0.0)
    for block, positions, group_ids in grouper.iter_grouped_tokens("", reporter):
        follows_terminator = is_terminator[block.word_ids[positions - 1]] & ~is_terminator[block.word_ids[positions]]
        follows_gap = np.diff(positions, prepend=-2) != 1
        starts_sentence = split_long_sentences(follows_terminator | follows_gap)
        sentence_keys = np.random.default_rng([seed, block.block_index]).random(int(starts_sentence.sum()))
        token_keys = sentence_keys[np.cumsum(starts_sentence) - 1]
        is_candidate = token_keys < key_thresholds[group_ids]
        candidate_positions = positions[is_candidate]
        candidates = _build_token_table(block, candidate_positions, vocabulary).with_columns(
            ends_sequence=np.roll(starts_sentence, -1)[is_candidate],
            key=token_keys[is_candidate],
            group_id=group_ids[is_candidate],
            band_value=grouper.get_band_values(block, candidate_positions),
        )
        for (group_id,), new_tokens in candidates.partition_by("group_id", as_dict=True).items():
            tokens = pl.concat([samples[group_id], new_tokens]) if group_id in samples else new_tokens
            sample = tokens.sort("key", maintain_order=True).head(sample_sizes[group_id])
            samples[group_id] = sample
            if len(sample) == sample_sizes[group_id]:
                key_thresholds[group_id] = sample["key"][-1]
    return samples


def _build_token_table(block: TokenBlock, positions: Array, vocabulary: pl.Series) -> pl.DataFrame:
    """Return the columns that `InMemoryCorpusView` requires. `vocabulary` has the word of each corpus id."""
    return pl.DataFrame(
        {
            "word": vocabulary.gather(block.word_ids[positions]),
            "form": block.get_surface_forms(positions, vocabulary),
            "ends_sequence": block.word_ids[positions + 1] == block.eos_id,
        }
    )
