"""Queries about single words: successors, predecessors, nearest neighbours and similarity."""

from typing import Literal

import numpy as np
import polars as pl

from ..runner.settings.validation import check_value
from ..store.directory import RunLocation
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import Run, resolve_run
from ..store.serialization import Array
from .embeddings import find_nearest_words, find_words_nearest_to_row, get_adjusted_vectors
from .ranking import MIN_PAIR_COUNT, compute_pmi, select_top_by_pmi, select_top_columns
from .vocabulary import get_unigram_probabilities
from .word_senses import compute_sense_row, report_senses

type RankingCriterion = Literal["occupancy", "pmi"]


def successors(
    run: RunLocation,
    word: str,
    *,
    gamma: float | None = None,
    n: int = 10,
    by: RankingCriterion = "occupancy",
    min_pairs: float = MIN_PAIR_COUNT,
    sense: int | None = None,
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """List the words that most strongly follow a word, according to its row of the successor representation (SR).

    Args:
        run: The path or URL of a trained run, or a `Run`.
        word: The query word. It is normalised as the corpus was, so letter case is ignored for a lowercased corpus.
        gamma: One of the run's discount factors. The default is the first.
        n: The number of words to list.
        by: The column to rank by: "occupancy", which favours frequent words, or "pmi", which corrects for frequency.
        min_pairs: When ranking by PMI, exclude words whose `pairs` is below this value. If fewer than `n` words
            remain, the `n` words with the highest `pairs` are ranked instead.
        sense: A sense number of the word, as listed by `senses`. Only the tokens of that sense are then used, which
            requires one pass over the corpus and one over the matrix.
        reporter: Receives progress updates, and a note if the word has several senses.

    Returns:
        A table with one row for each successor, in descending order of `by`, and these columns:

        - `word`: The successor.
        - `count`: Its number of tokens in the corpus.
        - `occupancy`: The SR entry: the expected discounted number of its occurrences after one token of the query
          word.
        - `pmi`: The pointwise mutual information in bits: log₂ of the successor's fraction of the row, divided by its
          relative frequency in the corpus.
        - `pairs`: The discounted number of co-occurrences: `occupancy` times the query word's token count.

    Raises:
        UnknownWordError: If `word` is not in the vocabulary. The message gives the reason and similar spellings.
        InputError: If the run was not trained with `gamma`, the word has no such `sense`, or `n` or `by` is invalid.

    Examples:
        >>> study.successors("runs/default", "united", n=1)["word"].to_list()
        ['states']
    """
    run = resolve_run(run)
    if sense is None:
        row = run.row(word, gamma)
        token_count = run.word_counts[run.get_word_id(word)]
        report_senses(run, word, reporter)
    else:
        row, token_count = compute_sense_row(run, word, sense, gamma, reporter)
    return _build_ranking_table(run, row, token_count, gamma=gamma, n=n, by=by, min_pair_count=min_pairs)


def predecessors(
    run: RunLocation,
    word: str,
    *,
    gamma: float | None = None,
    n: int = 10,
    by: RankingCriterion = "occupancy",
    min_pairs: float = MIN_PAIR_COUNT,
) -> pl.DataFrame:
    """List the words that most strongly precede a word.

    If the run was trained with `train.predecessors`, the learned predecessor representation is used. Otherwise the
    predecessors are derived from the word's column of the successor representation by Bayes' rule.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        word: The query word. It is normalised as the corpus was, so letter case is ignored for a lowercased corpus.
        gamma: One of the run's discount factors. The default is the first.
        n: The number of words to list.
        by: The column to rank by: "occupancy", which favours frequent words, or "pmi", which corrects for frequency.
        min_pairs: When ranking by PMI, exclude words whose `pairs` is below this value. If fewer than `n` words
            remain, the `n` words with the highest `pairs` are ranked instead.

    Returns:
        A table with one row for each predecessor, in descending order of `by`, and these columns:

        - `word`: The predecessor.
        - `count`: Its number of tokens in the corpus.
        - `occupancy`: The expected discounted number of its occurrences before one token of the query word.
        - `pmi`: The pointwise mutual information in bits: log₂ of the predecessor's fraction of the total occupancy,
          divided by its relative frequency in the corpus.
        - `pairs`: The discounted number of co-occurrences: `occupancy` times the query word's token count.

    Raises:
        UnknownWordError: If `word` is not in the vocabulary. The message gives the reason and similar spellings.
        InputError: If the run was not trained with `gamma`, or `n` or `by` is invalid.

    Examples:
        >>> study.predecessors("runs/default", "states", n=1)["word"].to_list()
        ['united']
    """
    run = resolve_run(run)
    word_id = run.get_word_id(word)
    if run.has_predecessors:
        row = run.row(word, gamma, predecessors=True)
    else:
        [row] = run.compute_predecessor_rows(np.array([word_id]), gamma)
    return _build_ranking_table(run, row, run.word_counts[word_id], gamma=gamma, n=n, by=by, min_pair_count=min_pairs)


def neighbours(
    run: RunLocation,
    word: str,
    *,
    gamma: float | None = None,
    n: int = 10,
    sense: int | None = None,
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """List the words whose successors are most similar to those of a word.

    Words are compared by their adjusted vectors: the Hellinger PCA scores of their rows of the successor
    representation, with the effect of word frequency regressed out. If the analyze stage has not stored the PCA
    scores, they are first computed from the full matrix.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        word: The query word. It is normalised as the corpus was, so letter case is ignored for a lowercased corpus.
        gamma: One of the run's discount factors. The default is the first.
        n: The number of words to list.
        sense: A sense number of the word, as listed by `senses`. Only the tokens of that sense are then used, which
            requires reading the corpus and the matrix.
        reporter: Receives progress updates, and a note if the word has several senses.

    Returns:
        A table with one row for each neighbour, in descending order of similarity, and these columns:

        - `word`: The neighbour.
        - `count`: Its number of tokens in the corpus.
        - `similarity`: The cosine of the two adjusted vectors, from -1 to 1.

    Raises:
        UnknownWordError: If `word` is not in the vocabulary. The message gives the reason and similar spellings.
        InputError: If the run was not trained with `gamma`, the word has no such `sense`, or `n` is less than 1.

    Examples:
        >>> "should" in study.neighbours("runs/default", "would")["word"]
        True
    """
    run = resolve_run(run)
    check_value(n >= 1, "n", n, "at least 1")
    word_id = run.get_word_id(word)
    if sense is None:
        report_senses(run, word, reporter)
        [neighbor_ids], [cosines] = find_nearest_words(run, np.array([word_id]), gamma, n, reporter=reporter)
    else:
        row, token_count = compute_sense_row(run, word, sense, gamma, reporter)
        [neighbor_ids], [cosines] = find_words_nearest_to_row(
            run, word_id, row, token_count, gamma, n, reporter=reporter
        )
    return _get_word_rows(run, neighbor_ids).with_columns(similarity=cosines.astype(np.float64))


def similarity(
    run: RunLocation, first: str, second: str, *, gamma: float | None = None, reporter: Reporter = NULL_REPORTER
) -> pl.DataFrame:
    """Compute the similarity of two words' successors, by the same measure as `neighbours`.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        first: The first word. Both words are normalised as the corpus was.
        second: The second word.
        gamma: One of the run's discount factors. By default, all of them are used.
        reporter: Receives a note if the word vectors must be computed first.

    Returns:
        A table with one row for each discount factor, and these columns:

        - `gamma`: The discount factor.
        - `similarity`: The cosine of the two words' adjusted vectors, from -1 to 1.

    Raises:
        UnknownWordError: If either word is not in the vocabulary.
        InputError: If the run was not trained with `gamma`.

    Examples:
        >>> study.similarity("runs/default", "would", "should")["similarity"][0] > 0.5
        True
    """
    run = resolve_run(run)
    first_id = run.get_word_id(first)
    second_id = run.get_word_id(second)
    gammas = run.select_gammas(gamma)
    cosines = []
    for selected_gamma in gammas:
        adjusted_vectors = get_adjusted_vectors(run, selected_gamma, reporter=reporter)
        cosines.append(float(adjusted_vectors[first_id] @ adjusted_vectors[second_id]))
    return pl.DataFrame({"gamma": gammas, "similarity": cosines})


def _build_ranking_table(
    run: Run, row: Array, token_count: float, *, gamma: float | None, n: int, by: str, min_pair_count: float
) -> pl.DataFrame:
    """Return the table of `successors` or `predecessors` for the row of a word with `token_count` tokens."""
    check_value(n >= 1, "n", n, "at least 1")
    check_value(by in ("occupancy", "pmi"), "by", by, "one of occupancy, pmi")
    token_counts = np.array([token_count], float)
    unigram_probabilities = get_unigram_probabilities(run)
    top_columns = select_top_columns(row[None], n)
    if by == "pmi":
        top_columns = select_top_by_pmi(row[None], top_columns, token_counts, unigram_probabilities, min_pair_count)
    [word_ids] = top_columns
    occupancy = row[word_ids].astype(np.float64)
    pmi = compute_pmi(occupancy, unigram_probabilities[word_ids], run.gammas[run.get_gamma_index(gamma)])
    return _get_word_rows(run, word_ids).with_columns(occupancy=occupancy, pmi=pmi, pairs=occupancy * token_counts)


def _get_word_rows(run: Run, word_ids: Array) -> pl.DataFrame:
    """Return the vocabulary's `word` and `count` columns at `word_ids`."""
    return run.vocabulary.select("word", "count")[word_ids]
