"""Time the scoring of text and the report. As a program, measure the frequency bias of word distances."""

import argparse
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from srlex import study
from srlex.ingest import ingest
from srlex.runner.settings.conversion import build_settings
from srlex.store import open_run
from srlex.store.run import Run
from srlex.study.embeddings import load_vectors
from srlex.study.report.stage import REPORT
from srlex.train import TrainSettings, train

from .measure import compute_median, measure_call, print_result
from .samples import TOKENIZED_SETTINGS, Sample

# Each entry of SCORING_CASES is the number of tokens to score and the `quick` argument of `score_text`.
SCORING_CASES = ((20, False), (100_000, False), (100_000, True), (2_000_000, True))
# Each selected frequent word gets one rare copy per entry of COPY_TOKEN_COUNTS. A copy is a new word type that replaces
# that many tokens of the original word.
COPY_TOKEN_COUNTS = (10, 30, 100)


def _read_corpus_text(run: Run, token_count: int) -> str:
    token_ids = run.corpus.read_tokens(stop=token_count + 1)
    return " ".join(run.corpus.read_vocabulary("word")["word"].gather(token_ids[token_ids != run.corpus.eos_id]))


def _benchmark_scoring(run: Run) -> None:
    print_result(
        "Fitting the weights, and scoring one word", measure_call(partial(study.score_text, run, run.words[2]))
    )
    for requested_count, quick in SCORING_CASES:
        text = _read_corpus_text(run, requested_count)
        measurement = measure_call(partial(study.score_text, run, text, quick=quick))
        token_count = len(measurement.result)
        title = f"Scoring {token_count:,} tokens at {len(run.gammas)} γ{', quick' if quick else ''}"
        print_result(title, measurement, note=f"{token_count / measurement.seconds:,.0f} tokens/s, with tokenisation")


def _load_page(page: Any, url: str) -> None:
    """Open `url`, and wait until the view is painted."""
    page.goto(url, wait_until="commit")
    page.wait_for_selector("body[aria-busy=false]")
    page.evaluate("new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))")


def _benchmark_report_page(run_path: Path) -> None:
    from playwright.sync_api import sync_playwright

    run = open_run(run_path)
    megabytes = sum((run_path / path).stat().st_size for path in run.get_manifest("report").files) / 1e6
    chromium_executable = shutil.which("chromium")
    if not chromium_executable:
        print(f"The report is {megabytes:.1f} MB. Its load time is not measured: `chromium` is not on the PATH.")
        return
    page_url = (run_path / REPORT.output_path).as_uri()
    fragments = {
        "the overview": "",
        "a word": f"word={quote(run.words[-1])}",
        "a class": "class=0",
        "an unknown word": "word=qqxz",
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_executable)
        # Wait for the browser to finish starting, so that the measured page load time excludes its start-up.
        time.sleep(2)
        for view_name, fragment in fragments.items():
            measurements = []
            for _ in range(3):
                page = browser.new_page()
                measurements.append(
                    measure_call(partial(_load_page, page, f"{page_url}#{fragment}"), children_only=True)
                )
                page.close()
            note = f"{megabytes:.1f} MB; target 2 s"
            print_result(f"report.html opened at {view_name}", compute_median(measurements), note=note)


def benchmark_studies(sample: Sample) -> None:
    """Time `score_text`, and the loading of the report in a browser.

    Args:
        sample: The text of the run.
    """
    run_path = sample.ensure_analyzed()
    _benchmark_scoring(open_run(run_path))
    _benchmark_report_page(run_path)


def _write_corpus_with_rare_copies(run: Run, directory: Path) -> list[str]:
    """Write the corpus with random tokens of some frequent words renamed WORD~10, and so on. Return those words."""
    token_ids = run.corpus.read_tokens()
    words = run.corpus.read_vocabulary("word")["word"].to_list()
    first_copy_id = len(words)
    # The 100 most frequent words are skipped, because stimulus lists consist of content words.
    original_ids = [word_id for word_id in range(100, 300) if words[word_id].isalpha()][:150]
    rng = np.random.default_rng(0)
    for word_id in original_ids:
        positions = rng.permutation(np.flatnonzero(token_ids == word_id))
        position_groups = np.split(positions, np.cumsum(COPY_TOKEN_COUNTS))
        for token_count, copy_positions in zip(COPY_TOKEN_COUNTS, position_groups, strict=False):
            token_ids[copy_positions] = len(words)
            words.append(f"{words[word_id]}~{token_count}")
    words[run.corpus.eos_id] = "\n"
    (directory / "corpus.txt").write_text(" ".join(np.array(words, object)[token_ids]), encoding="utf-8")
    (directory / "copies.txt").write_text("\n".join(words[first_copy_id:]), encoding="utf-8")
    return [words[word_id] for word_id in original_ids]


def _compute_distance_matrices(run: Run, words: list[str], gamma: float) -> dict[str, np.ndarray]:
    vectors = load_vectors(run, gamma)[[run.get_word_id(word) for word in words]]
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return {
        "hellinger": study.dissimilarities(run, words, gamma=gamma, distance="hellinger").matrices[0],
        "PCA cosine": 1 - unit_vectors @ unit_vectors.T,
        "adjusted": study.dissimilarities(run, words, gamma=gamma).matrices[0],
    }


def _format_bias(distances: np.ndarray, original_count: int) -> str:
    """Compare each group of copies with its originals. `distances` has the originals first, and then each group."""
    is_off_diagonal = ~np.eye(original_count, dtype=bool)
    blocks = np.split(distances[:, :original_count], len(COPY_TOKEN_COUNTS) + 1)
    original_distances = blocks[0][is_off_diagonal]
    cells = []
    for token_count, block in zip(COPY_TOKEN_COUNTS, blocks[1:], strict=True):
        copy_distances = block[is_off_diagonal]
        bias = (copy_distances - original_distances).mean() / original_distances.std()
        correlation = np.corrcoef(copy_distances, original_distances)[0, 1]
        cells.append(f"{token_count} tokens: {bias:+.2f}, r {correlation:.2f}")
    return "   ".join(cells)


def _print_frequency_bias(source_run: Run, overrides: dict[str, str]) -> None:
    """Print each distance's bias between frequent words and their rare copies, which have the same true successors."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        originals = _write_corpus_with_rare_copies(source_run, directory)
        ingest(directory / "run", directory / "corpus.txt", TOKENIZED_SETTINGS)
        settings = {"learner": "exact", "vocabulary_size": 4000, "keep_words": str(directory / "copies.txt")}
        train(directory / "run", build_settings(TrainSettings, settings | overrides, prefix="train."))
        run = open_run(directory / "run")
        copies = [f"{word}~{token_count}" for token_count in COPY_TOKEN_COUNTS for word in originals]
        print("Bias of the rare copies' distances (in standard deviations of the originals'), and their correlation:")
        for gamma in run.gammas:
            for name, distances in _compute_distance_matrices(run, originals + copies, gamma).items():
                print(f"  γ = {gamma}  {name:<11}   {_format_bias(distances, len(originals))}")


def main() -> None:
    """Print the frequency bias of each distance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="an ingested run")
    parser.add_argument("--bias", nargs="*", required=True, metavar="KEY=VALUE", help="any train settings: hidden=128")
    arguments = parser.parse_args()
    _print_frequency_bias(open_run(arguments.run), dict(assignment.split("=", 1) for assignment in arguments.bias))


if __name__ == "__main__":
    main()
