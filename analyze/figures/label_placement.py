"""Greedy placement of non-overlapping word labels in a scatter plot."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from ...store.serialization import Array

# LABEL_FONT_SIZE and LABEL_PADDING are in typographic points. LABEL_PADDING is the minimum gap between two labels,
# which keeps the markers visible.
LABEL_FONT_SIZE = 5.5
LABEL_PADDING = 7
# A word longer than MAX_LABEL_LENGTH characters gets no label.
MAX_LABEL_LENGTH = 14


def compute_label_positions(words: Sequence[str], coordinates: Array, panel_size: Array) -> dict[int, Array]:
    """Position each label directly above its marker, skipping labels that would overlap an earlier one.

    Args:
        words: The candidate labels, in order of priority.
        coordinates: The marker of each word, shape (at least len(words), 2), from 0 to 1.
        panel_size: The panel's width and height in typographic points, shape (2,).

    Returns:
        The centre of each accepted label, from 0 to 1, by its index in `words`.
    """
    sizes_in_ems = np.column_stack([[_estimate_width_in_ems(word) for word in words], np.ones(len(words))])
    half_sizes = LABEL_FONT_SIZE * sizes_in_ems / 2
    centers = coordinates[: len(words)] * panel_size + [0, LABEL_FONT_SIZE]
    centers = np.clip(centers, half_sizes, panel_size - half_sizes)
    positions: dict[int, Array] = {}
    candidates = np.flatnonzero([len(word) <= MAX_LABEL_LENGTH for word in words])
    while len(candidates):
        index = int(candidates[0])
        positions[index] = centers[index] / panel_size
        min_distances = half_sizes[candidates] + half_sizes[index] + LABEL_PADDING
        is_separated_on_axis = np.abs(centers[candidates] - centers[index]) > min_distances
        candidates = candidates[is_separated_on_axis.any(axis=1)]
    return positions


def _estimate_width_in_ems(word: str) -> float:
    """Count 1 em for a wide or full-width East Asian character, and 0.62 em for any other."""
    return sum(1 if unicodedata.east_asian_width(character) in "WF" else 0.62 for character in word)
