"""Test whether separating senses improves the clusters at high γ, on a trained run with classes and tags.

The same words are clustered twice: by their stored rows, and with each ambiguous word's row replaced by the row of its
most frequent sense. Both clusterings are scored against the words' majority tags.
"""

import argparse

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from srlex.analyze.classes.stored_classes import StoredClasses
from srlex.store import open_run
from srlex.study.word_senses import compute_sense_rows

TAGS = ("NOUN", "VERB", "ADJ")
WORDS_PER_TAG = 200
SEED_COUNT = 10


def _score_rows(rows: np.ndarray, tags: pl.Series) -> str:
    """Return the mean and standard deviation over seeds of the ARI of k-means on 100 Hellinger PCA components."""
    points = PCA(100, random_state=0).fit_transform(np.sqrt(rows))
    scores = []
    for seed in range(SEED_COUNT):
        labels = KMeans(len(TAGS), n_init=10, random_state=seed).fit_predict(points)
        scores.append(adjusted_rand_score(tags, labels))
    return f"{np.mean(scores):.2f} ± {np.std(scores):.2f}"


def main() -> None:
    """Print both scores for each γ."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    run = open_run(parser.parse_args().run)
    classes = StoredClasses(run.corpus)
    words = run.vocabulary.filter(pl.col("pos").is_in(TAGS)).group_by("pos", maintain_order=True).head(WORDS_PER_TAG)
    # `word_ids` also serve as sense ids below, because a word's most frequent sense has the same id as the word.
    word_ids = np.array([classes.word_id_by_word[word] for word in words["word"]])
    is_ambiguous = classes.senses.row_by_word_id[word_ids] >= 0
    print(
        f"{is_ambiguous.sum()} of {len(word_ids)} words have several senses. "
        "ARI from the rows of the words, and from the rows of their most frequent senses:"
    )
    for gamma in run.gammas:
        rows = run.rows(words["word"], gamma)
        word_score = _score_rows(rows, words["pos"])
        rows[is_ambiguous] = compute_sense_rows(run, classes, word_ids[is_ambiguous], gamma)
        print(f"γ = {gamma}: {word_score}, {_score_rows(rows, words['pos'])}", flush=True)


if __name__ == "__main__":
    main()
