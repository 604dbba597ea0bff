"""The tables of a curve: the scores of each cell, and their means over groups."""

from dataclasses import asdict

import polars as pl
from scipy.special import stdtrit

from ...tagging.document_groups import Bands
from .evaluator import MethodResult
from .grid import Cell

SCORE_COLUMNS = ("ari", "accuracy", "completeness")
# The quantile of Student's t distribution that bounds a two-sided 95% confidence interval.
UPPER_QUANTILE = 0.975


def build_score_table(
    results_by_cell: dict[Cell, list[MethodResult]], word_count: int, *, has_bands: bool
) -> pl.DataFrame:
    """Return `Curve.table`, with one row for each cell and method.

    Args:
        results_by_cell: The results of each cell, in output order.
        word_count: The number of scored words.
        has_bands: Whether to include the columns `band`, `sampled_min` and `sampled_max`.
    """
    rows: list[dict[str, object]] = []
    for cell, results in results_by_cell.items():
        cell_fields = {"group": cell.group_name, "band": cell.band_name, "tokens": cell.sample_size}
        rows.extend(cell_fields | asdict(result) for result in results)
    table = pl.DataFrame(rows, infer_schema_length=None).select(
        "group",
        "band",
        "tokens",
        "method",
        pl.col(SCORE_COLUMNS).cast(pl.Float64),
        pl.lit(word_count).alias("words"),
        "occurred",
        "sampled_min",
        "sampled_max",
    )
    return table if has_bands else table.drop("band", "sampled_min", "sampled_max")


def summarize_scores(table: pl.DataFrame, bands: Bands | None) -> pl.DataFrame:
    """Return `Curve.summary`: the mean of each score over groups, with its 95% confidence interval.

    Args:
        table: The result of `build_score_table`. The interval is null where it has only one group.
        bands: The bands of the curve, which determine the row order, or None.
    """
    key_columns = ["band", "tokens", "method"] if bands else ["tokens", "method"]
    grouped_table = table.group_by(key_columns, maintain_order=True)
    summary = grouped_table.agg(groups=pl.len())
    for score in SCORE_COLUMNS:
        statistics = grouped_table.agg(mean=pl.mean(score), std=pl.std(score), count=pl.count(score).cast(pl.Float64))
        means = statistics["mean"]
        standard_errors = statistics["std"] / statistics["count"].sqrt()
        margins = (standard_errors * stdtrit(statistics["count"] - 1, UPPER_QUANTILE)).fill_nan(None)
        summary = summary.with_columns(
            means.alias(score), (means - margins).alias(f"{score}_low"), (means + margins).alias(f"{score}_high")
        )

    aggregations = [pl.mean("occurred")]
    sort_keys = [pl.col("tokens")]
    if bands:
        aggregations += [pl.min("sampled_min"), pl.max("sampled_max")]
        sort_keys.insert(0, pl.col("band").cast(pl.Enum(bands.names)))
    summary = summary.hstack(grouped_table.agg(aggregations).drop(key_columns))
    return summary.sort(sort_keys, maintain_order=True)
