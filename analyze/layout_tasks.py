"""The tasks that write the vocabulary's PCA vectors and the UMAP layouts of the word sets and the vocabulary."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..runner.helper_process import HelperProcess
from ..runner.staging import StagingArea
from ..store.manifests import FileChecksums
from ..store.run import VECTORS_PATH_TEMPLATE, Run
from ..store.serialization import Array, deserialize_array, serialize_array
from .clustering_job import ClusteringJob
from .consensus import run_trials
from .layout import compute_layouts
from .result_tables import write_analysis_tables
from .settings import AnalyzeSettings
from .vectors import compute_vocabulary_vectors

# The map of the vocabulary is coloured by one k-means clustering with k = MAP_CLUSTER_COUNT.
MAP_CLUSTER_COUNT = 20


def write_vectors(run: Run, gamma_index: int, staging: StagingArea) -> FileChecksums:
    """Stage the PCA vectors of the whole vocabulary for one γ, and return the file's checksum.

    Args:
        run: A trained run.
        gamma_index: An index into `run.gammas`.
        staging: The staging area of the analyze stage.
    """
    vectors = compute_vocabulary_vectors(run, run.gammas[gamma_index])
    return staging.write_file(VECTORS_PATH_TEMPLATE.format(gamma_index), serialize_array(vectors))


def write_layouts(plotted_jobs: list[ClusteringJob], process: HelperProcess | None) -> FileChecksums:
    """Stage the table `umap`, and `map` if it is enabled, for the first γ, and return their checksums.

    All layouts are computed in this one task, so that umap-learn is imported only once.

    Args:
        plotted_jobs: The jobs to lay out. Their PCA scores, and the vectors of the first γ, must have been written.
        process: A result of `start_umap_process`, or None to start a subprocess for this task.
    """
    run = plotted_jobs[0].run
    settings = plotted_jobs[0].settings
    staging = plotted_jobs[0].staging
    point_sets = [job.read_pca_scores() for job in plotted_jobs]
    if settings.map:
        point_sets.append(deserialize_array(staging.read_file(VECTORS_PATH_TEMPLATE.format(0))))
    layouts = compute_layouts(point_sets, seed=settings.seed, process=process)
    job_tables = [_build_layout_table(job, layout) for job, layout in zip(plotted_jobs, layouts, strict=False)]
    tables = {"umap": pl.concat(job_tables)}
    if settings.map:
        tables["map"] = _build_map_table(run, point_sets[-1], layouts[-1], settings)
    return write_analysis_tables(staging, tables)


def _build_layout_table(job: ClusteringJob, layout: Array) -> pl.DataFrame:
    x, y = layout.T
    model = "trained" if job.role == "main" else "untrained"
    return pl.DataFrame({"words": job.word_set.name, "model": model, "word": job.word_set.words, "x": x, "y": y})


def _build_map_table(run: Run, vectors: Array, layout: Array, settings: AnalyzeSettings) -> pl.DataFrame:
    x, y = layout.T
    [clusters] = run_trials(vectors, "kmeans", 0, replace(settings, trial_ks=(MAP_CLUSTER_COUNT,)))
    table = run.vocabulary.with_columns(x=x, y=y, cluster=clusters.astype(np.int64))
    return table.select("word", "x", "y", "count", "pos", "cluster")
