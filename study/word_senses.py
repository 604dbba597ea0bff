"""The senses of a word, and the SR row of each sense.

A word's row is the mean of the λ-return over its tokens, and a sense's row is the same mean over the tokens of that
sense. The λ-return bootstraps from the stored rows of the following words, so sense rows need not be stored.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..store.directory import RunLocation
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import Run, resolve_run
from ..store.serialization import Array
from ..store.word_types import UNK
from .vocabulary import build_word_id_map

if TYPE_CHECKING:
    from ..analyze.classes.stored_classes import StoredClasses
    from ..train.lambda_returns import LambdaReturn

SENSES_PATH = "analysis/senses.parquet"


def senses(run: RunLocation, word: str | None = None) -> pl.DataFrame:
    """List the senses of the words that have more than one, or the senses of one word.

    A sense is a subset of a word's tokens that occur in similar contexts, such as *to* before verbs and *to* before
    nouns. Each sense has a class.

    Args:
        run: The path or URL of a run with classes, or a `Run`.
        word: List only the senses of this word. If it has a single sense, the result has one row without examples.

    Returns:
        A table with one row for each sense, and these columns:

        - `word`: The word.
        - `sense`: The sense number. Senses are numbered from 1 in descending order of frequency.
        - `class`: The class of the sense.
        - `count`: Its number of tokens.
        - `share`: Its fraction of the word's tokens.
        - `confidence`: The posterior probability of its class. This is not a calibrated accuracy.
        - `examples`: Three of its tokens in context.

    Raises:
        StageNotBuiltError: If the classes stage has not been run.
        UnknownWordError: If `word` does not occur in the corpus.

    Examples:
        >>> study.senses("runs/default", "to")["sense"][0]
        1
    """
    from ..analyze.classes.corpus_view import CorpusView
    from ..analyze.classes.stored_classes import require_sense_manifest
    from ..tagging.concordance import find_word_id

    run = resolve_run(run)
    require_sense_manifest(run.corpus)
    sense_table = run.table("senses")
    if word is None:
        return sense_table
    word_id = find_word_id(CorpusView(run.corpus), word)
    class_row = run.table("classes")[word_id]
    word_senses = sense_table.filter(word=class_row["word"][0])
    if not word_senses.is_empty():
        return word_senses
    single_sense = class_row.with_columns(sense=1, share=1.0, examples=None)
    return single_sense.select(sense_table.columns).cast(sense_table.schema)


def report_senses(run: Run, word: str, reporter: Reporter) -> None:
    """Send a note if a word has several senses, because its row then averages over them.

    Args:
        run: A trained run, with or without classes.
        word: The word that was looked up.
        reporter: Receives the note. For `NULL_REPORTER`, the sense table is not read.
    """
    if reporter is NULL_REPORTER:
        return
    manifest = run.get_manifest("classes")
    if manifest is None or SENSES_PATH not in manifest.files:
        return
    word_senses = run.table(SENSES_PATH).filter(word=run.corpus.normalize_word(word))
    if word_senses.is_empty():
        return
    descriptions = [
        f"sense {sense} ({fraction:.0%} of tokens, class {label})"
        for sense, fraction, label in word_senses["sense", "share", "class"].rows()
    ]
    reporter.note(
        f"{word_senses['word'][0]!r} has {len(word_senses)} senses, which this result combines: "
        f"{', '.join(descriptions)}. Select one sense with --sense N (in Python, sense=N)."
    )


def compute_sense_row(run: Run, word: str, sense: int, gamma: float | None, reporter: Reporter) -> tuple[Array, int]:
    """Compute the SR row of one sense of a word.

    Args:
        run: A trained run with classes.
        word: A word of the vocabulary. If it has a single sense, its stored row is returned.
        sense: The sense number, from 1.
        gamma: The discount factor, or None for the run's first.
        reporter: Receives progress updates.

    Returns:
        The row, which has shape (vocabulary,) and sums to 1 / (1 - γ), and the sense's number of tokens.
    """
    from ..analyze.classes.stored_classes import StoredClasses
    from ..tagging.concordance import find_sense_id

    word_id = run.get_word_id(word)
    classes = StoredClasses(run.corpus, reporter)
    sense_id = find_sense_id(classes, word, sense)
    has_single_sense = classes.senses.row_by_word_id[classes.senses.word_ids[sense_id]] < 0
    if has_single_sense:
        return run.row(word, gamma), int(run.word_counts[word_id])
    [row] = compute_sense_rows(run, classes, np.array([sense_id]), gamma)
    return row, int(classes.token_counts[sense_id])


def compute_sense_rows(run: Run, classes: StoredClasses, sense_ids: Array, gamma: float | None) -> Array:
    """Compute the SR rows of several senses in one pass over the corpus and one over the matrix.

    Each row is O + B m, the observed and the bootstrapped term of `train.lambda_returns`, scaled like a stored row.

    Args:
        run: A trained run.
        classes: The run's classes.
        sense_ids: Shape (senses,).
        gamma: The discount factor, or None for the run's first.

    Returns:
        Shape (senses, vocabulary).
    """
    from ..train.lambda_returns import LambdaReturn
    from ..train.stage import TRAIN

    settings = TRAIN.build_settings(run.train_manifest.settings)
    lambda_return = LambdaReturn(run.gammas[run.get_gamma_index(gamma)], settings.td_lambda)
    rows = _count_sense_successors(run, classes, sense_ids, lambda_return, include_tags=settings.unknown == "pos")
    rows /= classes.token_counts[sense_ids, None]

    bootstrap_weights = (rows * lambda_return.get_bootstrap_weights(len(run.words))).astype(np.float32)
    for chunk in run.chunks(lambda_return.gamma):
        rows += bootstrap_weights[:, chunk.start : chunk.start + len(chunk.words)] @ chunk.values
    return rows


def _count_sense_successors(
    run: Run, classes: StoredClasses, sense_ids: Array, lambda_return: LambdaReturn, *, include_tags: bool
) -> Array:
    """Return the lag-weighted successor counts of each sense, shape (senses, vocabulary).

    `include_tags` must be true if the model has one unknown-word token per tag (`train.unknown="pos"`).
    """
    from ..train.counts.position_index import add_successors, sort_positions

    corpus_view = classes.corpus_view
    word_id_map = build_word_id_map(run)
    lag_weights = lambda_return.lag_weights
    row_indices = np.arange(len(sense_ids))
    # Senses that were not requested map to the extra index len(sense_ids), whose successors are not counted.
    row_by_sense_id = np.full(len(classes.labels), len(sense_ids))
    row_by_sense_id[sense_ids] = row_indices
    is_selected = np.isin(corpus_view.word_id_by_corpus_id, classes.senses.word_ids[sense_ids])

    counts = np.zeros((len(sense_ids), len(run.words)))
    for block in corpus_view.iter_blocks("Counting successors", margin=len(lag_weights), include_tags=include_tags):
        positions = block.find_token_positions(is_selected)
        token_ids = word_id_map[block.word_ids]
        if block.tags is not None:
            token_ids = np.where(token_ids == run.get_word_id(UNK), token_ids + block.tags, token_ids).astype(np.int32)
        token_sense_ids = classes.senses.predict_sense_ids(corpus_view.get_contexts(block, positions))
        token_rows = row_by_sense_id[token_sense_ids]
        order, row_starts = sort_positions(token_rows, len(token_rows), len(sense_ids) + 1)
        add_successors(
            token_ids,
            positions[order],
            row_starts,
            lag_weights,
            lambda_return.tail_factor,
            row_indices,
            row_indices,
            counts,
        )
    return counts
