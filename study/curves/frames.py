"""Frequent frames (Mintz 2003): the words that occur between the same two words form a category."""

import numpy as np

from ...store.serialization import Array

FRAME_COUNT = 45


def compute_frame_membership(token_ids: Array, is_word: Array, frame_count: int = FRAME_COUNT) -> Array:
    """Find the words that occur in each of the most frequent frames A _ B.

    Args:
        token_ids: The text, shape (tokens,).
        is_word: False for boundaries, punctuation and other ids that cannot be part of a frame, shape (vocabulary,).
        frame_count: The number of frames. Ties in frequency are broken by first occurrence.

    Returns:
        A boolean matrix of shape (vocabulary, frame_count), with the frames in descending order of frequency.
    """
    is_word_token = is_word[token_ids]
    middle_positions = 1 + np.flatnonzero(is_word_token[:-2] & is_word_token[1:-1] & is_word_token[2:])
    frame_keys = token_ids[middle_positions - 1].astype(np.int64) * len(is_word) + token_ids[middle_positions + 1]
    _, first_indices, frame_ids, frequencies = np.unique(
        frame_keys, return_index=True, return_inverse=True, return_counts=True
    )
    rank_by_frame_id = np.argsort(np.lexsort((first_indices, -frequencies)))
    ranks = rank_by_frame_id[frame_ids]
    is_frequent = ranks < frame_count
    membership = np.zeros((len(is_word), frame_count), bool)
    membership[token_ids[middle_positions[is_frequent]], ranks[is_frequent]] = True
    return membership
