"""Comparison of two runs on their shared vocabulary: the agreement of their clusterings, and per-word changes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..analyze.agreement import build_contingency_table, compute_agreement
from ..runner.settings.validation import check_value
from ..store.directory import RunLocation
from ..store.errors import InputError
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import Run, resolve_run
from .word_changes import compute_word_changes

_AGREEMENT_SCHEMA = {
    "words": pl.String,
    "algorithm": pl.String,
    "k_a": pl.Int64,
    "k_b": pl.Int64,
    "shared": pl.Int64,
    "ari": pl.Float64,
    "nmi": pl.Float64,
}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of `compare`, which documents the columns of both tables.

    Attributes:
        gamma: The discount factor at which the runs were compared.
        shared: The number of words that are in both vocabularies.
        agreement: A table with one row for each clustering that both runs have.
        changes: A table with one row for each tested word, in descending order of `excess`.
    """

    gamma: float
    shared: int
    agreement: pl.DataFrame
    changes: pl.DataFrame


class _ClusteringKey(NamedTuple):
    """Identifies corresponding clusterings of two runs. `k` is None for classes, which match at any class count."""

    word_set: str
    algorithm: str
    k: int | None


def compare(
    a: RunLocation,
    b: RunLocation,
    *,
    gamma: float | None = None,
    min_count: int = 30,
    permutations: int | None = None,
    seed: int = 0,
    reporter: Reporter = NULL_REPORTER,
) -> Comparison:
    """Compare the classes and clusters of two runs, and test which words have different successors in their corpora.

    The permutation test randomly reassigns blocks of complete files or documents to the two corpora. Both training
    texts are held in memory, at 6 bytes per token.

    Args:
        a: The path or URL of the first trained run, or a `Run`.
        b: The path or URL of the second trained run, or a `Run`.
        gamma: A discount factor of both runs. The default is the first of `a`.
        min_count: The minimum number of tokens that a word must have in each training text to be tested.
        permutations: The maximum number of permutations per word. A p-value is at least 1 / (permutations + 1). By
            default, the limit is raised until `q` can reach 0.01.
        seed: The random seed of the permutations.
        reporter: Receives notes and progress updates.

    Returns:
        A `Comparison` with the discount factor `gamma`, the number of `shared` words, and two tables.

        `agreement` has one row for the classes and one for each clustering that both runs have:

        - `words`, `algorithm`: The word set and the clustering algorithm, or "all" and "classes".
        - `k_a`, `k_b`: The number of clusters or classes in each run.
        - `shared`: The number of words that both clusterings contain.
        - `ari`, `nmi`: The adjusted Rand index and the normalised mutual information on those words.

        `changes` has one row for each tested word, in descending order of `excess`:

        - `word`: The word.
        - `count_a`, `count_b`: Its number of tokens in each training text.
        - `change`: The Hellinger distance between its discounted successor counts in the two texts. The 300 most
          frequent shared words are counted separately, and all others together. If both runs have the same text,
          this column equals `stored`.
        - `sampling`: The mean of that distance over the permutations, which is the distance expected by chance.
        - `excess`: `change` minus `sampling`.
        - `stored`: The same distance between the word's learned rows of the successor representation.
        - `p`, `q`: The p-value of the permutation test, and its Benjamini-Hochberg false discovery rate.
        - `gained`, `lost`: Up to three successors that increased, or decreased, most from `a` to `b`.

    Raises:
        InputError: If either run was not trained with `gamma`, the runs share no words, or no word has `min_count`
            tokens in both.

    Examples:
        >>> study.compare("runs/default", "runs/mine", min_count=300).changes.columns[:4]
        ['word', 'count_a', 'count_b', 'change']
    """
    run_a = resolve_run(a)
    run_b = resolve_run(b)
    check_value(min_count >= 2, "min_count", min_count, "at least 2")
    check_value(permutations is None or permutations >= 1, "permutations", permutations, "at least 1")
    check_value(seed >= 0, "seed", seed, "at least 0")
    gamma = run_a.gammas[run_a.get_gamma_index(gamma)]
    if not np.isclose(run_b.gammas, gamma).any():
        raise InputError(
            f"{run_b.directory} has no SRs for γ = {gamma}. "
            f"It was trained with γ = {', '.join(map(str, run_b.gammas))}. Choose a gamma that both runs have."
        )
    shared_words = _build_word_table(run_a, "a").join(_build_word_table(run_b, "b"), on="word", maintain_order="left")
    if shared_words.is_empty():
        raise InputError(
            f"{run_a.directory} and {run_b.directory} share no words. Check that their corpora have the same language."
        )
    agreement = _compare_clusterings(run_a, run_b, shared_words["word"], gamma)
    if agreement.is_empty():
        reporter.note(
            f"{run_a.directory} and {run_b.directory} have no classes to compare, and no clustering in common at "
            f"γ = {gamma}. Run the classes stage on both runs."
        )
    changes = compute_word_changes(
        run_a,
        run_b,
        shared_words,
        gamma=gamma,
        min_count=min_count,
        max_permutations=permutations,
        seed=seed,
        reporter=reporter,
    )
    return Comparison(gamma=gamma, shared=len(shared_words), agreement=agreement, changes=changes)


def _build_word_table(run: Run, suffix: str) -> pl.DataFrame:
    """Return `word`, `id_<suffix>` and the relative `frequency_<suffix>` of the vocabulary without special tokens."""
    frequency = pl.col("count") / pl.col("count").sum()
    table = run.vocabulary.select("word", pl.col("id").alias(f"id_{suffix}"), frequency.alias(f"frequency_{suffix}"))
    return table[run.first_word_id :]


def _read_clusterings(run: Run, gamma: float) -> dict[_ClusteringKey, pl.DataFrame]:
    """Return a table of `word` and `cluster` for the run's classes and for each of its clusterings at `gamma`."""
    clusterings = {}
    if run.get_manifest("classes"):
        clusterings[_ClusteringKey("all", "classes", None)] = run.table("classes").select("word", cluster="class")
    if run.get_manifest("analyze"):
        clusters = run.table("clusters").filter(gamma=run.gammas[run.get_gamma_index(gamma)])
        for key_values, table in clusters.partition_by("words", "algorithm", "k", as_dict=True).items():
            clusterings[_ClusteringKey(*key_values)] = table.select("word", "cluster")
    return clusterings


def _compare_clusterings(run_a: Run, run_b: Run, shared_words: pl.Series, gamma: float) -> pl.DataFrame:
    """Return the table `Comparison.agreement`."""
    clusterings_b = _read_clusterings(run_b, gamma)
    rows = []
    for key, clustering_a in _read_clusterings(run_a, gamma).items():
        if key not in clusterings_b:
            continue
        clustering_b = clusterings_b[key]
        is_shared = pl.col("word").is_in(shared_words.implode())
        labels = clustering_a.filter(is_shared).join(clustering_b, on="word", suffix="_b")
        if len(labels) < 2:
            continue
        contingency_table, _ = build_contingency_table(labels["cluster"].to_numpy(), labels["cluster_b"].to_list())
        agreement = compute_agreement(contingency_table)
        rows.append(
            {
                "words": key.word_set,
                "algorithm": key.algorithm,
                "k_a": clustering_a["cluster"].n_unique(),
                "k_b": clustering_b["cluster"].n_unique(),
                "shared": len(labels),
                "ari": agreement.ari,
                "nmi": agreement.v_measure,
            }
        )
    return pl.DataFrame(rows, schema=_AGREEMENT_SCHEMA)
