"""The paragraph that describes a curve for the methods section of a paper."""

from collections import Counter

import polars as pl

from ...ingest.descriptions import describe_selection
from ...tagging.document_groups import DocumentGrouper
from .evaluator import CurveEvaluator


def describe_curve_methods(
    grouper: DocumentGrouper, table: pl.DataFrame, evaluator: CurveEvaluator, *, uses_word_list: bool
) -> str:
    """Return `Curve.methods`.

    Args:
        grouper: The grouper of the curve.
        table: `Curve.table`.
        evaluator: The scored words, the methods and their parameters.
        uses_word_list: Whether the scored words came from a file, instead of being selected by frequency.
    """
    sentences = [*describe_selection(grouper.corpus.manifest.settings), _describe_sampling(grouper, table)]
    if grouper.condition_set.conditions:
        sentences.append(f"Only documents with {grouper.condition_set} were used.")
    cell_count = table.select("^(group|band)$", "tokens").n_unique()
    if cell_count < len(grouper.group_ids) * table["tokens"].n_unique():
        sentences.append("A group with fewer tokens than a sample size was excluded at that size.")

    tag_counts = ", ".join(f"{count} {tag}" for tag, count in sorted(Counter(evaluator.tags).items()))
    word_source = "from a list" if uses_word_list else "the most frequent of their tags in all groups together"
    sentences.append(f"Every sample was scored on the same words ({tag_counts}), {word_source}.")
    sentences.append("A word that did not occur in a sample was assigned to no category.")
    if {"both", "successors", "shuffled"} & set(evaluator.methods):
        sentences.append(
            f"Successor representations were computed exactly at γ = {evaluator.gamma}, and those of the scored "
            f"words were divided by consensus clustering into {len(set(evaluator.tags))} clusters."
        )
    return " ".join(sentences)


def _describe_sampling(grouper: DocumentGrouper, table: pl.DataFrame) -> str:
    *smaller_sizes, largest_size = (f"{size:,}" for size in table["tokens"].unique().sort())
    sizes = f"{', '.join(smaller_sizes)} and {largest_size}" if smaller_sizes else largest_size
    source = "the text"
    if grouper.by:
        source = f"each of {table['group'].n_unique():,} groups by {' and '.join(grouper.by)}"
    if not grouper.bands:
        return f"From {source} we took the first {sizes} tokens, punctuation included."

    band_key = grouper.bands.key
    ranges = table.group_by("band").agg(pl.min("sampled_min"), pl.max("sampled_max")).sort("sampled_min")
    range_list = ", ".join(f"{low:g} to {high:g} in the band {band}" for band, low, high in ranges.rows())
    return (
        f"From {source}, in each band of {band_key}, we drew sentences at random up to {sizes} tokens, "
        f"punctuation included. The sampled values of {band_key} were {range_list}."
    )
