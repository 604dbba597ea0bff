"""Selecting the validation split: the text is divided into blocks, and a seeded hash decides which are held out.

A validation block is a sequence with its `<eos>`, or `block_length` consecutive tokens of a longer sequence.
"""

from typing import NamedTuple

import numpy as np
import xxhash

from ..store.serialization import Array

# No text is held out if the validation split would have fewer than MIN_VALIDATION_TOKENS tokens, because sampling noise
# would dominate the validation loss.
MIN_VALIDATION_TOKENS = 1000
# A word is frequent if its count is at least MIN_FREQUENT_COUNT and its id is below MAX_FREQUENT_RANK. The two limits
# are the defaults of `train.min_count` and `train.vocabulary_size`.
MIN_FREQUENT_COUNT = 10
MAX_FREQUENT_RANK = 20_000

_TARGET_BLOCK_COUNT = 32
_MIN_BLOCK_LENGTH = 64
_MAX_BLOCK_LENGTH = 1 << 15


class SplitAssignment(NamedTuple):
    """The split of each position in a range of whole validation blocks.

    Attributes:
        positions: Consecutive indices into the word ids that `assign_splits` received, of shape (positions,).
        is_validation: Whether each position is held out, of shape (positions,).
        needs_eos: Whether an `<eos>` must be inserted after each position, because its sequence continues in the
            other split, of shape (positions,).
    """

    positions: Array
    is_validation: Array
    needs_eos: Array


def compute_block_length(token_count: int, validation_fraction: float) -> int:
    """Return a block length with which even a single long document yields about 32 validation blocks.

    Args:
        token_count: The number of tokens in the stream.
        validation_fraction: The fraction of them to hold out.
    """
    return int(np.clip(token_count * validation_fraction / _TARGET_BLOCK_COUNT, _MIN_BLOCK_LENGTH, _MAX_BLOCK_LENGTH))


def assign_splits(
    word_ids: Array,
    shard_length: int,
    *,
    stream_offset: int,
    sequence_offset: int,
    eos_id: int,
    word_counts: Array,
    block_length: int,
    validation_fraction: float,
    seed: int,
) -> SplitAssignment:
    """Assign each validation block that starts in the first `shard_length` positions to a split.

    Args:
        word_ids: A slice of the stream, of shape (positions,). It must extend `2 * block_length + 2` positions beyond
            `shard_length`, or to the end of the stream.
        shard_length: The number of leading positions in which the selected blocks start.
        stream_offset: The stream position of `word_ids[0]`.
        sequence_offset: The number of tokens between the previous boundary and `word_ids[0]`.
        eos_id: The id of `<eos>`.
        word_counts: The corpus count of each word id, of shape (word types,).
        block_length: The maximum number of tokens in a block.
        validation_fraction: The probability that a block is selected for validation.
        seed: The seed of the hash.
    """
    positions = np.arange(len(word_ids))
    is_eos = word_ids == eos_id
    last_eos_positions = np.maximum.accumulate(np.where(is_eos, positions, -1 - sequence_offset))
    block_starts = np.flatnonzero(~is_eos & ((positions - last_eos_positions - 1) % block_length == 0))
    block_count = int(np.searchsorted(block_starts, shard_length))
    if block_count == 0:
        return SplitAssignment(positions[:0], is_eos[:0], is_eos[:0])
    # `block_bounds` includes the first block of the next shard, because the split of that block determines `needs_eos`
    # for the last block of this shard.
    block_bounds = np.append(block_starts, len(word_ids))[: block_count + 2]
    is_validation_block = np.zeros(block_count + 1, bool)
    if validation_fraction:
        # The count of `<eos>` is set to the int64 maximum, so that `<eos>` is never the rarest word of a block and
        # never triggers `_can_exhaust_frequent_word`.
        adjusted_counts = np.where(np.arange(len(word_counts)) == eos_id, np.iinfo(np.int64).max, word_counts)
        is_validation_block[: len(block_bounds) - 1] = _select_validation_blocks(
            word_ids,
            block_bounds,
            stream_offset=stream_offset,
            word_counts=adjusted_counts,
            validation_fraction=validation_fraction,
            seed=seed,
        )
    shard_positions = positions[block_bounds[0] : block_bounds[block_count]]
    last_positions = block_bounds[1 : block_count + 1] - 1
    changes_split = is_validation_block[:-1] != is_validation_block[1:]
    needs_eos = np.zeros(len(shard_positions), bool)
    needs_eos[last_positions - block_bounds[0]] = changes_split & ~is_eos[last_positions]
    is_validation = np.repeat(is_validation_block[:block_count], np.diff(block_bounds[: block_count + 1]))
    return SplitAssignment(shard_positions, is_validation, needs_eos)


def _select_validation_blocks(
    word_ids: Array,
    block_bounds: Array,
    *,
    stream_offset: int,
    word_counts: Array,
    validation_fraction: float,
    seed: int,
) -> list[bool]:
    """Return whether each block, from one of `block_bounds` to the next, is held out.

    A block has at most as many copies as its rarest word has tokens. A block with a rare word is hashed by its
    content, so that no copy of a held-out block is trained on. Any other block may have hundreds of copies, and is
    hashed by its stream position.
    """
    id_buffer = word_ids.astype("<i4").data
    rarest_counts = np.minimum.reduceat(word_counts[word_ids[: block_bounds[-1]]], block_bounds[:-1])
    starts = block_bounds[:-1].tolist()
    stops = block_bounds[1:].tolist()
    is_validation = []
    for start, stop, rarest_count in zip(starts, stops, rarest_counts.tolist(), strict=True):
        has_rare_word = rarest_count < MIN_FREQUENT_COUNT
        hash_key = id_buffer[start:stop] if has_rare_word else (stream_offset + start).to_bytes(8, "little")
        is_selected = xxhash.xxh3_64_intdigest(hash_key, seed) / 2**64 < validation_fraction
        copy_count = rarest_count if has_rare_word else 1
        is_validation.append(
            is_selected and not _can_exhaust_frequent_word(word_ids[start:stop], copy_count, word_counts)
        )
    return is_validation


def _can_exhaust_frequent_word(block: Array, copy_count: int, word_counts: Array) -> bool:
    """Return whether `block` has half of a frequent word's tokens, or `copy_count` copies of it have all of them."""
    word_ids, block_counts = np.unique(block, return_counts=True)
    is_frequent = (word_counts[word_ids] >= MIN_FREQUENT_COUNT) & (word_ids < MAX_FREQUENT_RANK)
    return bool((is_frequent & (block_counts * max(copy_count, 2) >= word_counts[word_ids])).any())
