"""Colour assignment: each tag has a colour, and each cluster has a shade of its majority tag's colour."""

import colorsys
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from scipy.optimize import linear_sum_assignment

from ...store.serialization import Array
from ..agreement import build_contingency_table

# A TagPalette maps each tag to a hexadecimal colour. The key None holds the colour of untagged words.
type TagPalette = dict[str | None, str]

UNTAGGED_COLOR = "#b0b0b0"
OTHER_TAG_COLOR = "#444444"
_UNIVERSAL_TAG_COLORS = {
    "ADJ": "#2ca02c", "ADP": "#8c564b", "ADV": "#ff9f1c", "AUX": "#f781bf", "CCONJ": "#6b6ecf", "DET": "#bcbd22",
    "INTJ": "#c49c94", "NOUN": "#1f6fc4", "NUM": "#7b3294", "PART": "#000000", "PRON": "#00685a", "PROPN": "#17becf",
    "PUNCT": "#555555", "SCONJ": "#8c1d40", "SYM": "#dbdb8d", "VERB": "#d62728", "X": "#777777",
}  # fmt: skip
# If there are more tags than `_UNIVERSAL_TAG_COLORS` has entries, only the _LARGE_TAG_SET_COLOR_COUNT most frequent
# tags get their own colour, because more colours would be hard to distinguish.
_LARGE_TAG_SET_COLOR_COUNT = 15
_CATEGORICAL_COLORMAP_NAMES = ("tab20", "tab20b", "tab20c")


def _get_categorical_color(index: int) -> str:
    """Return one of 60 colours. Adjacent colormap entries are similar, so even entries are used before odd ones."""
    colormap_name = _CATEGORICAL_COLORMAP_NAMES[index // 20 % 3]
    entry_index = (2 * index + index // 10 % 2) % 20
    return to_hex(colormaps[colormap_name](entry_index))


def assign_tag_colors(tags: Sequence[str | None]) -> TagPalette:
    """Assign a colour to each distinct tag.

    Universal part-of-speech tags have fixed colours. In a large tag set, all but the most frequent tags share
    `OTHER_TAG_COLOR`.

    Args:
        tags: The tag of each word, or None for an untagged word.

    Returns:
        The colour of each tag in alphabetical order, followed by `UNTAGGED_COLOR` for None.
    """
    tag_counts = Counter(sorted(tag for tag in tags if tag is not None))
    color_count = None if len(tag_counts) <= len(_UNIVERSAL_TAG_COLORS) else _LARGE_TAG_SET_COLOR_COUNT
    colored_tags = sorted(tag for tag, _ in tag_counts.most_common(color_count))
    is_universal = tag_counts.keys() <= _UNIVERSAL_TAG_COLORS.keys()
    palette: TagPalette = dict.fromkeys(tag_counts, OTHER_TAG_COLOR)
    for index, tag in enumerate(colored_tags):
        palette[tag] = _UNIVERSAL_TAG_COLORS[tag] if is_universal else _get_categorical_color(index)
    palette[None] = UNTAGGED_COLOR
    return palette


def find_majority_tags(cluster_ids: Array, tags: Sequence[str | None]) -> list[str | None]:
    """Return the most frequent tag of each cluster, or None for a cluster without tagged words.

    Args:
        cluster_ids: The cluster of each word, shape (words,).
        tags: The tag of each word, or None.
    """
    counts, tag_names = build_contingency_table(cluster_ids, tags)
    return [tag_names[row.argmax()] if row.any() else None for row in counts]


def _compute_shade(base_color: str, shade_index: int, shade_count: int) -> str:
    """Return one of `shade_count` shades of `base_color`. Lightness varies, and so does hue if `shade_count` > 2."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*to_rgb(base_color))
    if shade_count > 2:
        hue += 0.035 * ((shade_index + 1) % 3 - 1)
    relative_offset = shade_index / (shade_count - 1) - 0.5 if shade_count > 1 else 0
    lightness_range = min(0.2 * (shade_count - 1), 0.5)
    lightness = float(np.clip(lightness + 0.05 + relative_offset * lightness_range, 0.1, 0.85))
    return to_hex(colorsys.hls_to_rgb(hue % 1, lightness, saturation))


def assign_cluster_colors(majority_tags: Sequence[str | None], palette: TagPalette) -> list[str]:
    """Return a shade of its majority tag's colour for each cluster, or a categorical colour if it has no tag.

    Args:
        majority_tags: The majority tag of each cluster, or None.
        palette: A result of `assign_tag_colors` that covers `majority_tags`.
    """
    cluster_counts = Counter(majority_tags)
    shade_indices: Counter[str] = Counter()
    colors = []
    for cluster_id, tag in enumerate(majority_tags):
        if tag:
            colors.append(_compute_shade(palette[tag], shade_indices[tag], cluster_counts[tag]))
            shade_indices[tag] += 1
        else:
            colors.append(_get_categorical_color(cluster_id))
    return colors


def match_clusters(reference_ids: Array, cluster_ids: Array) -> Array:
    """Renumber a clustering to maximise its overlap with a reference, so that matching clusters share a colour.

    Args:
        reference_ids: The reference cluster of each word, shape (words,).
        cluster_ids: The cluster of each word in the clustering to renumber, shape (words,).

    Returns:
        The renumbered `cluster_ids`.
    """
    overlap_counts, _ = build_contingency_table(cluster_ids, reference_ids.tolist())
    _, new_id_by_old_id = linear_sum_assignment(overlap_counts, maximize=True)
    matched_ids: Array = new_id_by_old_id[cluster_ids]
    return matched_ids
