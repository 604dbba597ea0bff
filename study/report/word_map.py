"""The coordinates of the page's word map."""

from dataclasses import dataclass

import polars as pl

from ...analyze.figures.coordinates import rescale_coordinates
from ...analyze.layout import describe_layout
from ...store.manifests import Manifest
from ...store.run import Run


@dataclass(frozen=True, kw_only=True)
class WordMap:
    """A two-dimensional layout of words. It does not depend on the gamma or cut that colours it on the page.

    Attributes:
        coordinates: The columns `id` (the word id), and `x` and `y` from 0 to 1, most frequent word first.
        description: A noun phrase that names the layout's features, gamma and algorithm.
    """

    coordinates: pl.DataFrame
    description: str


def load_word_map(run: Run, analyze_manifest: Manifest) -> WordMap | None:
    """Load the layout of the vocabulary, or the layout of the largest word set if the vocabulary has none.

    Args:
        run: An analysed run.
        analyze_manifest: The manifest of its analyze stage.

    Returns:
        The layout without special tokens, or None if the analysis computed neither layout.
    """
    has_vocabulary_layout = "analysis/map.parquet" in analyze_manifest.files
    if has_vocabulary_layout:
        layout = run.table("map")
    elif "analysis/umap.parquet" in analyze_manifest.files:
        word_set_layouts = run.table("umap").filter(model="trained").partition_by("words")
        layout = max(word_set_layouts, key=len)
    else:
        return None
    regular_words = run.vocabulary[run.first_word_id :]
    points = regular_words.join(layout.select("word", "x", "y"), on="word", maintain_order="left")
    feature_name = "successors" if has_vocabulary_layout else "the clustered vectors"
    layout_size = len(run.words) if has_vocabulary_layout else len(points)
    return WordMap(
        coordinates=rescale_coordinates(points).select("id", pl.col("x", "y").round(4)),
        description=f"{feature_name} at γ = {run.gammas[0]}, in {describe_layout(layout_size)}",
    )
