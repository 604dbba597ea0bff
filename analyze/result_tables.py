"""The task that concatenates the rows of all clustering jobs into the result tables of the analyze stage."""

from typing import Any, NamedTuple, cast

import polars as pl

from ..runner.staging import StagingArea
from ..store.errors import InputError
from ..store.manifests import FileChecksums
from ..store.run import Run
from ..store.serialization import serialize_table
from .clustering_job import TABLE_NAMES_BY_ROLE, ClusteringJob
from .settings import AnalyzeSettings
from .summary import ScoreRecord, ScoreSummary
from .transitions import build_subnetwork_table, select_subnetwork
from .word_sets import WordSet


class TableTaskResult(NamedTuple):
    """The result of `write_result_tables`.

    Attributes:
        files: The checksums of the tables.
        scores: The scores at each word set's main cut, for the manifest's summary.
        subnetwork_description: The phrase that says how the clusters of the subnetwork were selected.
    """

    files: FileChecksums
    scores: ScoreSummary
    subnetwork_description: str


def write_analysis_tables(staging: StagingArea, tables: dict[str, pl.DataFrame]) -> FileChecksums:
    """Stage each table as `analysis/NAME.parquet`, and return the checksums of the files.

    Args:
        staging: The staging area of the analyze stage.
        tables: The tables, by name.
    """
    files: FileChecksums = {}
    for name, table in tables.items():
        files |= staging.write_file(f"analysis/{name}.parquet", serialize_table(table))
    return files


def find_subnetwork_words(run: Run, word_sets: list[WordSet], settings: AnalyzeSettings) -> tuple[WordSet, list[int]]:
    """Return the largest word set, and the indices in it of the words in `settings.subnetwork`.

    Args:
        run: A trained run.
        word_sets: All word sets of the analysis.
        settings: The analysis settings.

    Raises:
        InputError: A word of `settings.subnetwork` is not in the largest word set.
    """
    word_set = max(word_sets, key=lambda candidate: len(candidate.words))
    missing_words = [word for word in settings.subnetwork if run.find_word_id(word) not in word_set.word_ids]
    if missing_words:
        raise InputError(
            f"analyze.subnetwork has words that are not in the word set {word_set.name}: {', '.join(missing_words)}. "
            f"Remove them from analyze.subnetwork, or replace them with words of {word_set.name}."
        )
    return word_set, [word_set.word_ids.index(run.get_word_id(word)) for word in settings.subnetwork]


def write_result_tables(jobs: list[ClusteringJob], word_sets: list[WordSet]) -> TableTaskResult:
    """Stage the tables of all jobs, and the tables `words` and `subnetwork`.

    Args:
        jobs: All clustering jobs. Their consensus tables must have been written.
        word_sets: All word sets of the analysis.
    """
    run = jobs[0].run
    settings = jobs[0].settings
    tables = _concatenate_job_tables(jobs)
    tables["words"] = pl.concat(map(_build_word_set_table, word_sets))

    word_set, word_indices = find_subnetwork_words(run, word_sets, settings)
    subnetwork_cut: dict[str, Any] = {
        "words": word_set.name,
        "algorithm": settings.algorithms[0],
        "gamma": run.gammas[0],
        "k": min(word_set.cuts, key=lambda k: abs(k - settings.subnetwork_k)),
    }
    clusters = tables["clusters"].filter(**subnetwork_cut)["cluster"].to_numpy()
    selection = select_subnetwork(word_set.words, clusters, word_indices)
    tables["subnetwork"] = build_subnetwork_table(tables["transitions"].filter(**subnetwork_cut), selection.clusters)

    scores = ScoreSummary(scores=_select_main_scores(tables["metrics"], word_sets))
    if "successors" in tables:
        scores["successor_scores"] = _select_main_scores(tables["successors"], word_sets)
    return TableTaskResult(write_analysis_tables(jobs[0].staging, tables), scores, selection.description)


def _concatenate_job_tables(jobs: list[ClusteringJob]) -> dict[str, pl.DataFrame]:
    fragments_by_table: dict[str, list[pl.DataFrame]] = {}
    for job in jobs:
        for table_name in TABLE_NAMES_BY_ROLE[job.role]:
            fragments_by_table.setdefault(table_name, []).append(job.read_table(table_name))
    return {table_name: pl.concat(fragments) for table_name, fragments in fragments_by_table.items()}


def _build_word_set_table(word_set: WordSet) -> pl.DataFrame:
    tags = pl.Series(word_set.tags, dtype=pl.String)
    return pl.DataFrame({"words": word_set.name, "word": word_set.words, "pos": tags})


def _select_main_scores(score_table: pl.DataFrame, word_sets: list[WordSet]) -> list[ScoreRecord]:
    """Return the rows of `score_table` at each word set's main cut, `WordSet.k`."""
    rows = []
    for word_set in word_sets:
        rows += score_table.filter(words=word_set.name, k=word_set.k).to_dicts()
    return cast(list[ScoreRecord], rows)
