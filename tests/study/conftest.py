"""Runs that the tests of `srlex.study` share."""

import numpy as np
import pytest

from srlex import study
from srlex.analyze import AnalyzeSettings, analyze
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.train import TrainSettings, train

# Words that a table reader, a spreadsheet or a browser could misinterpret.
SPECIAL_WORDS = [
    *("null", "na", "007", "=sum", '"', "a,b", "café", "&lt;", "__proto__"),
    *("</script>", "<b>x</b>", "<img/src=x/onerror=document.title=1>", "<!--<script>"),
]


@pytest.fixture(scope="session")
def create_run(tmp_path_factory):
    """A function that ingests an untagged text, by default with one sequence per line, and trains the exact learner."""

    def ingest_and_train(text, *, tokenizer="whitespace", boundary="line", **train_overrides):
        directory = tmp_path_factory.mktemp("study")
        corpus_path = directory / "corpus.txt"
        corpus_path.write_text(text, encoding="utf-8")
        run_path = directory / "run"
        ingest_settings = IngestSettings(tokenizer=tokenizer, tagger="none", boundary=boundary, validation_share=0)
        ingest(run_path, corpus_path, ingest_settings)
        train(run_path, TrainSettings(**{"learner": "exact", "min_count": 2} | train_overrides))
        return open_run(run_path)

    return ingest_and_train


@pytest.fixture(scope="session")
def multi_chunk_run(create_run):
    """A run whose matrix has several chunks along both axes.

    The word `w{class}x{rank}` has a Zipfian frequency within its class, and the ten classes follow each other
    cyclically. The word "once" occurs once, and is outside the vocabulary.
    """
    rng = np.random.default_rng(0)
    rank_weights = 1 / np.arange(3, 123)
    ranks = rng.choice(120, (6000, 12), p=rank_weights / rank_weights.sum())
    labels = (rng.integers(10, size=(6000, 1)) + np.arange(12)) % 10
    lines = []
    for line_labels, line_ranks in zip(labels, ranks, strict=True):
        lines.append(" ".join(f"w{label}x{rank}" for label, rank in zip(line_labels, line_ranks, strict=True)))
    run = create_run("\n".join(lines) + "\nonce\n", gammas=(0.2, 0.8))
    assert min(run.to_zarr().cdata_shape[1:]) > 1
    return run


@pytest.fixture(scope="session")
def special_words_run(create_run):
    """An untagged run with an analysis, classes and a report, whose vocabulary is `SPECIAL_WORDS`."""
    steps = np.random.default_rng(0).choice([1, 2, 5], 4000, p=[0.7, 0.2, 0.1])
    word_indices = np.cumsum(steps) % len(SPECIAL_WORDS)
    run = create_run(" ".join(SPECIAL_WORDS[index] for index in word_indices))
    analyze(run.directory, AnalyzeSettings(trial_ks=(3, 5), repeats=2, cuts=(3, 6), control=False, figures=False))
    find_classes(run.directory, ClassesSettings(k=3))
    study.write_report(run)
    return run
