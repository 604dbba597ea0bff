"""The page's data about the classes: their words, tags, adjacent classes, senses and scores."""

from dataclasses import dataclass
from typing import NamedTuple, TypedDict, cast

import polars as pl

from ...analyze.classes.scoring import Scores
from ...analyze.figures.colors import assign_cluster_colors, assign_tag_colors
from ...store.manifests import Manifest
from ...store.progress import Reporter
from ...store.run import Run
from ...tagging.scoring import score_with_tags
from ..word_senses import SENSES_PATH

LIKELIHOOD_CURVE_PATH = "analysis/classes_curve.parquet"
# Each class record lists at most `MAX_TAG_COUNT` tags, and at most `MAX_NEIGHBOR_COUNT` adjacent classes per side. The
# most frequent tags and classes are kept.
MAX_TAG_COUNT = 5
MAX_NEIGHBOR_COUNT = 8
# polars sums floats in nondeterministic order, so `_TOKEN_FRACTION` is rounded to keep the page's checksum
# reproducible.
_TOKEN_FRACTION = (pl.col("tokens") / pl.sum("tokens")).round(9)
_SENSE_COLUMNS = ["word", "sense", "class", "count", "confidence"]

# One element of `reportData.classes`. The functional syntax is required because "class" is a keyword.
ClassRecord = TypedDict(
    "ClassRecord",
    {
        # The keys from "class" to "words_after" are the columns of the table `classes_summary`.
        "class": int,
        "path": str,
        "types": int,
        "tokens": int,
        "frequent": list[str],
        "typical": list[str],
        "words_before": list[str],
        "words_after": list[str],
        # "tags" holds the most frequent tags among the tokens of the class, with the columns `tag` and `share`.
        "tags": pl.DataFrame,
        # "before" and "after" hold the most frequent preceding and following classes, with the columns `neighbour`
        # (null for a boundary), `count` and `share`.
        "before": pl.DataFrame,
        "after": pl.DataFrame,
        "color": str,
    },
)


class MajorityBaseline(NamedTuple):
    """The score of assigning the most frequent tag to every token.

    Attributes:
        tag: The most frequent tag.
        accuracy: The fraction of the tagged tokens that have `tag`.
    """

    tag: str
    accuracy: float


@dataclass(frozen=True, kw_only=True)
class ClassReportData:
    """The data of the classes stage that the page displays.

    Attributes:
        records: One record per class, indexed by class id.
        senses: The `_SENSE_COLUMNS` of each sense of the words that have several senses.
        gain_bits: The gain in held-out log likelihood per token over a single class, or None if the number of classes
            was not selected by that likelihood.
        scores: The agreement with the corpus's tags, or None if the corpus has fewer than two distinct tags.
        baseline: The majority baseline. It is None whenever `scores` is.
    """

    records: list[ClassRecord]
    senses: pl.DataFrame
    gain_bits: float | None
    scores: Scores | None
    baseline: MajorityBaseline | None


def build_class_report_data(run: Run, classes_manifest: Manifest, reporter: Reporter) -> ClassReportData:
    """Read the class tables, and score the classes if the corpus has tags.

    Args:
        run: A run with classes.
        classes_manifest: The manifest of its classes stage.
        reporter: Receives progress updates during scoring.
    """
    scores = None
    tag_counts = pl.DataFrame(schema={"class": pl.Int32, "tag": pl.String, "tokens": pl.Float64})
    if run.corpus.summary["tagged_tokens"]:
        scores, tag_counts = score_with_tags(run, reporter)
    baseline = _compute_majority_baseline(tag_counts)

    senses = pl.DataFrame(schema=_SENSE_COLUMNS)
    if SENSES_PATH in classes_manifest.files:
        senses = run.table(SENSES_PATH).select(_SENSE_COLUMNS)
    gain_bits = None
    if LIKELIHOOD_CURVE_PATH in classes_manifest.files:
        gain_bits = run.table(LIKELIHOOD_CURVE_PATH).filter("chosen")["gain"].item()
    return ClassReportData(
        records=_build_class_records(run, tag_counts),
        senses=senses,
        gain_bits=gain_bits,
        scores=scores if baseline else None,
        baseline=baseline,
    )


def _compute_majority_baseline(tag_counts: pl.DataFrame) -> MajorityBaseline | None:
    """Return the majority baseline, or None if `tag_counts` has fewer than two distinct tags.

    `tag_counts` has the number of `tokens` for each pair of `class` and `tag`.
    """
    tag_totals = tag_counts.group_by("tag").agg(pl.sum("tokens")).sort(-pl.col("tokens"), "tag")
    if len(tag_totals) < 2:
        return None
    tag, accuracy = tag_totals.select("tag", _TOKEN_FRACTION).row(0)
    return MajorityBaseline(tag, accuracy)


def _build_class_records(run: Run, tag_counts: pl.DataFrame) -> list[ClassRecord]:
    """Extend each row of the table `classes_summary` with its tags, adjacent classes and colour."""
    fraction_of_class = _TOKEN_FRACTION.over("class")
    tag_fractions = tag_counts.sort(-pl.col("tokens"), "tag").select("class", "tag", share=fraction_of_class)
    neighbors = run.table("classes_neighbours")
    records = cast(list[ClassRecord], run.table("classes_summary").to_dicts())
    for class_id, record in enumerate(records):
        record["tags"] = tag_fractions.filter(pl.col("class") == class_id).drop("class").head(MAX_TAG_COUNT)
        record["before"] = _select_neighbors(neighbors, class_id, "before")
        record["after"] = _select_neighbors(neighbors, class_id, "after")

    majority_tags = [cast(str | None, record["tags"]["tag"].first()) for record in records]
    # The palette includes `majority_tags` because a class of rare words can have a tag that no vocabulary word has.
    palette = assign_tag_colors([*run.vocabulary["pos"], *majority_tags])
    for record, color in zip(records, assign_cluster_colors(majority_tags, palette), strict=True):
        record["color"] = color
    return records


def _select_neighbors(neighbors: pl.DataFrame, class_id: int, side: str) -> pl.DataFrame:
    side_rows = neighbors.filter(pl.col("class") == class_id, side=side)
    return side_rows.select("neighbour", "count", "share").head(MAX_NEIGHBOR_COUNT)
