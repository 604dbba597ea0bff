"""The worker tasks that cluster one word set at one γ. They exchange results through the scratch directory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ..runner.staging import StagingArea
from ..store.run import Run
from ..store.serialization import Array, deserialize_array, deserialize_table, serialize_array, serialize_table
from .agreement import build_contingency_table, compute_agreement
from .consensus import build_consensus_tree, cut_tree, iter_resampled_trees, run_trials
from .features import create_distribution_readers, create_feature_reader, create_untrained_reader
from .pca import compute_pca, is_sketched
from .settings import AnalyzeSettings, resolve_feature_transform
from .summary import SCORE_NAMES, PcaRecord
from .transitions import build_transition_table, read_sr_submatrix
from .word_sets import WordSet

# A "main" job clusters the distributions that `analyze.sides` selects. Two other roles provide baselines: a
# "successors" job clusters only the successor distributions, and a "control" job clusters the successor distributions
# that the untrained network predicts.
type JobRole = Literal["main", "successors", "control"]

# TABLE_NAMES_BY_ROLE lists the result tables to which a job of each role adds rows. The first table of each role holds
# the clustering scores.
TABLE_NAMES_BY_ROLE = {
    "main": ("metrics", "scan", "clusters", "composition", "transitions"),
    "successors": ("successors",),
    "control": ("control",),
}
# The table `scan` holds the scores of the consensus tree's cut into k clusters, for every k from 2 to MAX_SCANNED_K.
MAX_SCANNED_K = 200

_SCORE_SCHEMA = {"k": pl.Int64, "ari": pl.Float64, "nmi": pl.Float64, "purity": pl.Float64}
_COMPOSITION_SCHEMA = {"cluster": pl.Int64, "size": pl.Int64, "pos": pl.String, "purity": pl.Float64}


@dataclass(frozen=True)
class ClusteringJob:
    """The consensus clustering of one word set at one γ.

    Its tasks run in this order: `write_pca_scores`, `write_trials` and `write_consensus_tables`.

    Attributes:
        name: The unique prefix of the job's files in the scratch directory.
        word_set: The words to cluster.
        gamma: The discount factor.
        role: The distributions that are clustered, and the tables that are written.
        run: The trained run.
        settings: The analysis settings.
        staging: The staging area of the analyze stage.
    """

    name: str
    word_set: WordSet
    gamma: float
    role: JobRole
    run: Run
    settings: AnalyzeSettings
    staging: StagingArea

    def write_pca_scores(self) -> PcaRecord:
        """Write the words' PCA scores, unless an interrupted build already did, and return the record of the PCA."""
        return self.staging.get_or_compute(f"pca-{self.name}", self._run_pca)

    def _run_pca(self) -> PcaRecord:
        settings = self.settings
        word_ids = np.array(self.word_set.word_ids)
        sides = settings.sides if self.role == "main" else "successors"
        if self.role == "control":
            readers = [create_untrained_reader(self.run)]
        else:
            readers = create_distribution_readers(self.run, self.gamma, sides, settings.rows)
        read_features = create_feature_reader(readers, word_ids, resolve_feature_transform(settings.features, sides))
        pca = compute_pca(read_features, len(word_ids), variance=settings.variance, dimensions=settings.dimensions)
        self.staging.scratch_directory.write_bytes(f"{self.name}.npy", serialize_array(pca.scores))
        return PcaRecord(
            words=self.word_set.name,
            gamma=self.gamma,
            components=pca.scores.shape[1],
            variance=pca.explained_variance,
            sketched=is_sketched(len(word_ids), settings.dimensions),
        )

    def read_pca_scores(self) -> Array:
        """Return the scores that `write_pca_scores` wrote, shape (words, components)."""
        return deserialize_array(self.staging.scratch_directory.read_bytes(f"{self.name}.npy"))

    def _get_trials_path(self, algorithm: str, repeat_index: int) -> str:
        return f"{self.name}-{algorithm}-{repeat_index}.npy"

    def write_trials(self, algorithm: str, repeat_index: int) -> None:
        """Run one trial for each k from `select_trial_ks` and write the labels, unless an interrupted build did.

        Args:
            algorithm: "kmeans" or "bgm".
            repeat_index: The index of this repetition, below `settings.repeats`.
        """
        path = self._get_trials_path(algorithm, repeat_index)
        if not self.staging.scratch_directory.exists(path):
            trial_labels = run_trials(self.read_pca_scores(), algorithm, repeat_index, self.settings)
            self.staging.scratch_directory.write_bytes(path, serialize_array(trial_labels))

    def _read_trials(self, algorithm: str) -> Array:
        """Return the labels of all trials of `algorithm`, shape (trials, words)."""
        paths = [self._get_trials_path(algorithm, repeat_index) for repeat_index in range(self.settings.repeats)]
        return np.concatenate([deserialize_array(self.staging.scratch_directory.read_bytes(path)) for path in paths])

    def _get_table_path(self, table_name: str) -> str:
        return f"{self.name}-{table_name}.parquet"

    def write_consensus_tables(self) -> None:
        """Compute the consensus of each algorithm's trials, and write this job's rows of each table of its role."""
        sr_submatrix = None
        if self.role == "main":
            sr_submatrix = read_sr_submatrix(self.run, np.array(self.word_set.word_ids), self.gamma)
        fragments_by_table: dict[str, list[pl.DataFrame]] = {}
        for algorithm in self.settings.algorithms:
            key_columns = {
                "words": pl.lit(self.word_set.name),
                "algorithm": pl.lit(algorithm),
                "gamma": pl.lit(self.gamma),
            }
            for table_name, table in self._iter_tables(algorithm, sr_submatrix):
                fragments_by_table.setdefault(table_name, []).append(_prepend_columns(table, key_columns))
        for table_name, fragments in fragments_by_table.items():
            data = serialize_table(pl.concat(fragments))
            self.staging.scratch_directory.write_bytes(self._get_table_path(table_name), data)

    def read_table(self, table_name: str) -> pl.DataFrame:
        """Return the rows that `write_consensus_tables` wrote for one table.

        Args:
            table_name: One of the names in `TABLE_NAMES_BY_ROLE` for this job's role.
        """
        return deserialize_table(self.staging.scratch_directory.read_bytes(self._get_table_path(table_name)))

    def _iter_tables(self, algorithm: str, sr_submatrix: Array | None) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield (table name, rows) for one algorithm. If `sr_submatrix` is None, only the scores are yielded."""
        word_set = self.word_set
        trial_labels = self._read_trials(algorithm)
        tree = build_consensus_tree(trial_labels, self.settings.consensus)
        scanned_ks = range(2, MAX_SCANNED_K + 1) if self.role == "main" else ()
        clusters_by_k = cut_tree(tree, [*scanned_ks, *word_set.cuts])
        score_table = _build_score_table(clusters_by_k, word_set.tags)
        cut_scores = score_table.filter(pl.col("k").is_in(word_set.cuts))
        resampled_trees = iter_resampled_trees(trial_labels, self.settings) if word_set.is_scored else ()
        resampled_scores = [
            _build_score_table(cut_tree(tree, word_set.cuts), word_set.tags) for tree in resampled_trees
        ]
        yield TABLE_NAMES_BY_ROLE[self.role][0], _add_score_ranges(cut_scores, resampled_scores)
        if sr_submatrix is None:
            return
        yield "scan", score_table
        per_word = self.settings.transitions == "per_word"
        for k in word_set.cuts:
            clusters = clusters_by_k[k]
            tables = {
                "clusters": pl.DataFrame({"word": word_set.words, "cluster": clusters}),
                "composition": _build_composition_table(clusters, word_set.tags),
                "transitions": build_transition_table(sr_submatrix, clusters, per_word=per_word),
            }
            for table_name, table in tables.items():
                yield table_name, _prepend_columns(table, {"k": pl.lit(k, pl.Int64)})


def _prepend_columns(table: pl.DataFrame, columns: dict[str, pl.Expr]) -> pl.DataFrame:
    named_columns = [expression.alias(name) for name, expression in columns.items()]
    return table.select(*named_columns, pl.all())


def _build_score_table(clusters_by_k: dict[int, Array], tags: list[str | None]) -> pl.DataFrame:
    """Return the ARI, NMI and purity of each cut. They are null if there are fewer than two distinct tags."""
    rows: list[tuple[float | None, ...]] = []
    for k, clusters in clusters_by_k.items():
        contingency_table, tag_names = build_contingency_table(clusters, tags)
        if len(tag_names) < 2:
            rows.append((k, None, None, None))
        else:
            agreement = compute_agreement(contingency_table)
            rows.append((k, agreement.ari, agreement.v_measure, agreement.many_to_one))
    return pl.DataFrame(rows, _SCORE_SCHEMA, orient="row")


def _add_score_ranges(scores: pl.DataFrame, resampled_scores: list[pl.DataFrame]) -> pl.DataFrame:
    """Add each score's minimum and maximum over all the tables. They are null if `resampled_scores` is empty."""
    range_columns = []
    for name in SCORE_NAMES:
        if resampled_scores:
            score_columns = [table[name] for table in (scores, *resampled_scores)]
        else:
            score_columns = [scores[name].clear(len(scores))]
        range_columns.append(pl.min_horizontal(score_columns).alias(f"{name}_min"))
        range_columns.append(pl.max_horizontal(score_columns).alias(f"{name}_max"))
    return scores.with_columns(range_columns)


def _build_composition_table(clusters: Array, tags: list[str | None]) -> pl.DataFrame:
    """Return each cluster's size, its majority tag, and the fraction of its tagged words that have that tag."""
    contingency_table, tag_names = build_contingency_table(clusters, tags)
    cluster_sizes = np.bincount(clusters).tolist()
    rows: list[tuple[int, int, str | None, float | None]] = []
    for cluster, (size, tag_counts) in enumerate(zip(cluster_sizes, contingency_table, strict=True)):
        if tag_counts.any():
            rows.append((cluster, size, tag_names[tag_counts.argmax()], tag_counts.max() / tag_counts.sum()))
        else:
            rows.append((cluster, size, None, None))
    return pl.DataFrame(rows, schema=_COMPOSITION_SCHEMA, orient="row")
