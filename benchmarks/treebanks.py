"""Score the classes of CoNLL-U treebanks at k = 17 against their gold tags, and compare word2vec with k-means."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.analyze.classes.scoring import score_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.corpus import Corpus

from .classes import CLASS_COUNT, cluster_word2vec, train_word2vec
from .measure import measure_call
from .samples import write_lines_file

SEEDS = (0, 1, 2)
METHODS = ("srlex", "srlex, no spelling", "word2vec")
TREEBANK_HELP = "treebanks whose file names start with their language code"


def ingest_treebank(treebank_path: Path, run_path: Path) -> Corpus:
    """Ingest a treebank without validation text, and return its corpus.

    Args:
        treebank_path: A CoNLL-U file whose name starts with its language code.
        run_path: The run to create.
    """
    language = treebank_path.name.replace("_", "-").split(".")[0].split("-")[0]
    settings = IngestSettings(language=language, tokenizer="whitespace", tagger="none", validation_share=0)
    ingest(run_path, treebank_path, settings)
    return open_run(run_path).corpus


def _score_treebank(treebank_path: Path, directory: Path) -> np.ndarray:
    """Return the token-level many-to-one accuracy, V-measure and seconds, with shape (methods, seeds, 3)."""
    run_path = directory / "run"
    corpus = ingest_treebank(treebank_path, run_path)
    lines_path = directory / "lines.txt"
    write_lines_file(corpus, lines_path)

    def compute_class_table(method: str, seed: int) -> pl.DataFrame:
        find_classes(run_path, ClassesSettings(k=CLASS_COUNT, spelling=method == "srlex", seed=seed))
        return open_run(run_path).table("classes")

    def score_method(method: str, seed: int) -> list[float]:
        if method == "word2vec":
            measurement = cluster_word2vec(train_word2vec(lines_path, corpus.summary["tokens"], seed=seed), seed=seed)
        else:
            measurement = measure_call(lambda: compute_class_table(method, seed))
        scores = score_classes(corpus, measurement.result).tokens
        return [scores.many_to_one, scores.v_measure, measurement.seconds]

    return np.array([[score_method(method, seed) for seed in SEEDS] for method in METHODS])


def _print_row(name: str, results: np.ndarray) -> None:
    """Print the means over seeds of `results`, which has the shape that `_score_treebank` returns."""
    cells = []
    for method_results in results:
        many_to_one, v_measure, seconds = method_results.mean(axis=0)
        v_measure_deviation = method_results[:, 1].std(ddof=1)
        cells.append(f"{many_to_one:.3f} / {v_measure:.3f} ± {v_measure_deviation:.3f} {seconds:5.1f} s")
    print(f"{name:<20}", *(f"{cell:<32}" for cell in cells), flush=True)


def main() -> None:
    """Print a row for each treebank, and their mean."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=TREEBANK_HELP)
    treebank_paths = parser.parse_args().files
    print(f"Many-to-one / V-measure ± its standard deviation over {len(SEEDS)} seeds, and the time of one run")
    print(f"{'':<20}", *(f"{method:<32}" for method in METHODS))
    results = []
    for path in treebank_paths:
        with tempfile.TemporaryDirectory() as directory:
            results.append(_score_treebank(path, Path(directory)))
        _print_row(path.name.split(".")[0], results[-1])
    _print_row("mean", np.mean(results, axis=0))


if __name__ == "__main__":
    main()
