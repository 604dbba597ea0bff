"""Score the classes of treebanks at k = 17, and the tagger after three rounds of simulated annotations."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.store.token_blocks import iter_token_blocks

from .classes import CLASS_COUNT
from .measure import measure_call
from .treebanks import TREEBANK_HELP, ingest_treebank

ROUND_COUNT = 3
QUESTIONS_PER_ROUND = 100
COLUMN_NAMES = ("many-to-one", "V-measure", "minority", "tagger", "s per round")


def _score_treebank(treebank_path: Path, run_path: Path, seed: int) -> list[float]:
    """Return the values of `COLUMN_NAMES`. Each annotation is the most frequent gold tag of its examples."""
    corpus = ingest_treebank(treebank_path, run_path)
    find_classes(run_path, ClassesSettings(k=CLASS_COUNT, seed=seed))
    blocks = iter_token_blocks(corpus, include_tags=True)
    gold_tag_ids = np.concatenate([block.tags[block.find_token_positions()] for block in blocks])
    tag_names = ("", *corpus.tag_set)

    def get_majority_tag(token_numbers: str) -> str:
        tag_counts = Counter(gold_tag_ids[list(map(int, token_numbers.split()))])
        return tag_names[tag_counts.most_common(1)[0][0]]

    def run_annotation_round() -> None:
        questions = study.questions(run_path, QUESTIONS_PER_ROUND)
        study.label(run_path, questions.with_columns(tag=pl.Series(map(get_majority_tag, questions["tokens"]))))

    max_seconds = max(measure_call(run_annotation_round).seconds for _ in range(ROUND_COUNT))
    scores = study.score(run_path)
    return [scores.tokens.many_to_one, scores.tokens.v_measure, scores.minority, scores.tagger.tokens, max_seconds]


def _print_row(name: str, values: np.ndarray) -> None:
    print(f"{name:<12}", *(f"{value:12.3f}" for value in values), flush=True)


def main() -> None:
    """Print a row for each treebank, and their mean."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=TREEBANK_HELP)
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds to average (default: %(default)s)")
    arguments = parser.parse_args()
    print(f"{'':<12}", *(f"{name:>12}" for name in COLUMN_NAMES))
    rows = []
    for path in arguments.files:
        with tempfile.TemporaryDirectory() as directory:
            seed_rows = [_score_treebank(path, Path(directory, str(seed)), seed) for seed in range(arguments.seeds)]
        rows.append(np.mean(seed_rows, axis=0))
        _print_row(path.name.split(".")[0], rows[-1])
    _print_row("mean", np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
