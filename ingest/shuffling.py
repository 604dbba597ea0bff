"""The word order control, which permutes the words within each utterance or sentence."""

import numpy as np

from ..store.serialization import Array


def sample_shuffle_order(is_fixed: Array, rng: np.random.Generator, *, ends_sequence: Array | bool = False) -> Array:
    """Return a random permutation of positions that moves no token out of its sentence.

    Args:
        is_fixed: Whether each position is a boundary or sentence-final punctuation, of shape (positions,). These
            positions do not move, and no other position moves past them.
        rng: The random number generator.
        ends_sequence: Whether a boundary will be inserted after each position, of shape (positions,). No position
            moves past such a boundary.

    Returns:
        The original index of each position in the new order, of shape (positions,).
    """
    group_ids = np.cumsum(is_fixed | np.roll(is_fixed | ends_sequence, 1))
    # A random offset in [0, 0.5) is added to each integer group id, so sorting permutes positions only within a group.
    return np.argsort(group_ids + rng.random(len(is_fixed)) / 2, kind="stable")
