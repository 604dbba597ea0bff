"""Measure the error rate of `compare` on random halves of a corpus's files, and whether it detects a known change."""

import argparse
import tempfile
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from srlex import study
from srlex.ingest import ingest
from srlex.store import open_run
from srlex.store.token_blocks import iter_token_blocks, locate_documents, read_source_table
from srlex.train import TrainSettings, train

from .measure import measure_call
from .samples import TOKENIZED_SETTINGS

TRAIN_SETTINGS = TrainSettings(learner="exact", gammas=(0.2, 0.8), vocabulary_size=5000)


def read_file_texts(run_path: str) -> list[str]:
    """Return the text of each corpus file, with a space around every token and one sequence on each line.

    Args:
        run_path: An ingested run.
    """
    corpus = open_run(run_path).corpus
    words = corpus.read_vocabulary("word")["word"].scatter(corpus.eos_id, "\n")
    sources = read_source_table(corpus)
    token_tables = []
    for block in iter_token_blocks(corpus):
        positions = np.arange(block.core_slice.start, block.core_slice.stop)
        locations = locate_documents(sources, block.get_document_ids(positions))
        token_tables.append(locations.select("source", word=words.gather(block.word_ids[positions])))
    texts = pl.concat(token_tables).group_by("source", maintain_order=True).agg(pl.col("word").str.join(" "))
    return [f" {text} " for text in texts["word"]]


def build_run(directory: Path, texts: list[str]) -> Path:
    """Train a run on some texts, and return its path.

    Args:
        directory: A new directory for the text files and the run.
        texts: The tokenised content of each file.
    """
    directory.mkdir()
    for index, text in enumerate(texts):
        (directory / f"{index:05d}.txt").write_text(text, "utf-8")
    run_path = directory / "run"
    ingest(run_path, directory, TOKENIZED_SETTINGS)
    train(run_path, TRAIN_SETTINGS)
    return run_path


def main() -> None:
    """Print the false positives and the detected words of each random split."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="an ingested run whose corpus has many files")
    parser.add_argument(
        "--swap",
        nargs=2,
        required=True,
        metavar="WORD",
        help="in half of the files, replace the second WORD by the first",
    )
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    texts = read_file_texts(arguments.run)
    changed_word, replaced_word = arguments.swap
    for seed in range(arguments.splits):
        is_first_half = np.random.default_rng(seed).permutation(len(texts)) % 2 == 0
        first_texts = list(compress(texts, is_first_half))
        second_texts = list(compress(texts, ~is_first_half))
        changed_texts = [
            text.replace(f" {changed_word} ", " <unk> ").replace(f" {replaced_word} ", f" {changed_word} ")
            for text in second_texts
        ]
        with tempfile.TemporaryDirectory() as directory:
            first_run = build_run(Path(directory, "first"), first_texts)
            second_run = build_run(Path(directory, "second"), second_texts)
            changed_run = build_run(Path(directory, "changed"), changed_texts)
            for gamma in TRAIN_SETTINGS.gammas:
                null_changes = study.compare(first_run, second_run, gamma=gamma).changes
                low_p_fraction = (null_changes["p"] <= 0.05).mean()
                low_q_count = (null_changes["q"] <= 0.05).sum()
                print(
                    f"Split {seed}, γ = {gamma}: of {len(null_changes):,} words, {low_p_fraction:.1%} have p ≤ 0.05 "
                    f"and {low_q_count} have q ≤ 0.05"
                )
            comparison = measure_call(partial(study.compare, first_run, changed_run))
            detections = comparison.result.changes.filter(pl.col("q") <= 0.05)
            rows = detections.select("word", "count_b", pl.col("q").round(4)).rows()
            print(f"  Words detected after the swap, in {comparison.seconds:.1f} s: {rows}", flush=True)


if __name__ == "__main__":
    main()
