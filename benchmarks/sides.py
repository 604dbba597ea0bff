"""Compare the ARI of one side and of both, over seeds and at the first γ: python -m benchmarks.sides RUN..."""

import argparse

import numpy as np

import srlex
from srlex.analyze import AnalyzeSettings
from srlex.analyze.agreement import build_contingency_table, compute_agreement
from srlex.analyze.consensus import cluster_by_consensus
from srlex.analyze.features import create_distribution_readers, create_feature_reader
from srlex.analyze.pca import compute_pca_scores
from srlex.analyze.word_sets import WordSet, select_word_sets
from srlex.store.progress import NULL_REPORTER
from srlex.store.run import Run

DEFAULT_SETTINGS = AnalyzeSettings()
# METHODS maps the name of each method to its values of `analyze.sides` and `analyze.features`.
METHODS = {
    "successors alone": ("successors", "hellinger"),
    "both, square roots": ("both", "hellinger"),
    "both, cube roots": ("both", "cube_root"),
}


def _compute_ari_by_seed(run: Run, word_set: WordSet, sides: str, features: str, seed_count: int) -> list[float]:
    word_ids = np.array(word_set.word_ids)
    readers = create_distribution_readers(run, run.gammas[0], sides, DEFAULT_SETTINGS.rows)
    read_features = create_feature_reader(readers, word_ids, features)
    points = compute_pca_scores(
        read_features, len(word_ids), variance=DEFAULT_SETTINGS.variance, dimensions=DEFAULT_SETTINGS.dimensions
    )
    scores = []
    for seed in range(seed_count):
        labels = cluster_by_consensus(points, [word_set.k], AnalyzeSettings(seed=seed))[word_set.k]
        scores.append(compute_agreement(build_contingency_table(labels, word_set.tags)[0]).ari)
    return scores


def main() -> None:
    """Print the mean and the range for each run, word set and method."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for run in map(srlex.open_run, arguments.runs):
        for word_set in select_word_sets(run, DEFAULT_SETTINGS, {}, NULL_REPORTER):
            for method_name, (sides, features) in METHODS.items():
                scores = _compute_ari_by_seed(run, word_set, sides, features, arguments.seeds)
                statistics = f"{np.mean(scores):.3f} ({min(scores):.2f} to {max(scores):.2f})"
                print(f"{run.directory} {word_set.name:<9}{method_name:<19}{statistics}")


if __name__ == "__main__":
    main()
