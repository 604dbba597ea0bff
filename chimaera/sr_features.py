"""Building a lexicon from an srlex run, with each word's SR row and SR column as its features."""

import numpy as np
import polars as pl
from sklearn.preprocessing import normalize

from ..formats.tables.reader import read_word_list
from ..store.errors import InputError
from ..store.messages import format_truncated_list
from ..store.run import Run
from .grammar import Grammar, normalize_class_name
from .kernels import Floats
from .lexicon import Lexicon
from .settings import BridgeSettings

_MIN_DENOMINATOR = 1e-9


def read_run_lexicon(run: Run, grammar: Grammar, settings: BridgeSettings, encoding: str = "utf-8") -> Lexicon:
    """Select words of the grammar's classes from a run, and compute their feature vectors.

    Tags select the words and determine which template slots they fill. They do not affect the vectors.

    Args:
        run: A trained run.
        grammar: The sentence templates.
        settings: The `bridge.*` settings.
        encoding: The text encoding of the file in `bridge.words`.

    Raises:
        InputError: If the run has no tags and `bridge.words` is not set, or if no word has one of the classes.
    """
    notes: list[str] = []
    if settings.words:
        table, notes = _read_listed_words(run, settings.words, encoding)
    else:
        table = _get_tagged_words(run)
    table = table.filter(pl.col("pos").is_in(grammar.classes), ~pl.col("word").is_in(grammar.markers))
    if not settings.words:
        table = table.filter(pl.int_range(pl.len()).over("pos") < settings.words_per_class)
    words = table["word"].to_list()
    gamma = run.gammas[run.get_gamma_index(settings.gamma)]
    source_note = f"{run.directory} has {len(words):,} usable words, read at γ = {gamma}."
    if not words:
        raise InputError(
            f"{source_note} No word is tagged {' or '.join(grammar.classes)}, which are the templates' classes. "
            "Use the run's tags in the templates, or set bridge.words=FILE to a table with the columns "
            "`word` and `pos`."
        )
    vectors = compute_contrast_vectors(compute_context_distributions(run, words, settings))
    return Lexicon(tuple(words), vectors, tuple(table["pos"]), notes=(source_note, *notes))


def compute_context_distributions(run: Run, words: list[str], settings: BridgeSettings) -> np.ndarray:
    """Return each word's distribution over the most frequent words that follow it, and over those that precede it.

    Bayes' rule converts a column of the SR into a predecessor distribution, so any run provides both sides.

    Args:
        run: A trained run.
        words: Words in the run's vocabulary.
        settings: The `bridge.*` settings, of which `gamma`, `contexts` and `predecessors` are used.

    Returns:
        An array of shape (words, contexts), or (words, 2 * contexts) with the predecessors in the second half.
    """
    context_words = run.vocabulary.sort("count", descending=True, maintain_order=True).head(settings.contexts)
    context_ids = context_words["id"].to_numpy()
    word_ids = np.array([run.get_word_id(word) for word in words])
    sides = [run.get_chunk_reader(settings.gamma).read_submatrix(word_ids, context_ids)]
    if settings.predecessors:
        sides.append(run.compute_predecessor_rows(word_ids, settings.gamma, context_ids))
    sides = [np.maximum(side, 0) for side in sides]
    return np.hstack([side / np.maximum(side.sum(axis=1, keepdims=True), _MIN_DENOMINATOR) for side in sides])


def compute_contrast_vectors(distributions: np.ndarray) -> Floats:
    """Return unit vectors of √(p / mean p), so that the few most frequent contexts do not dominate the distances.

    Args:
        distributions: The context probabilities p, of shape (words, features). The mean is taken over the words.
    """
    root_ratios = np.sqrt(distributions / np.maximum(distributions.mean(axis=0), _MIN_DENOMINATOR))
    return np.asarray(normalize(root_ratios), np.float32)


def _get_tagged_words(run: Run) -> pl.DataFrame:
    """Return the `word` and `pos` of the run's tagged words by descending count, without the special tokens."""
    tagged_words = run.vocabulary.drop_nulls("pos").sort("count", descending=True, maintain_order=True)
    if tagged_words.is_empty():
        raise InputError(
            f"{run.directory} has no part-of-speech tags, which are needed to select words for the templates. "
            "List words in a table with the columns `word` and `pos`, and set bridge.words=FILE."
        )
    return tagged_words.filter(~pl.col("word").str.contains("^<.*>$")).select("word", "pos")


def _read_listed_words(run: Run, path: str, encoding: str) -> tuple[pl.DataFrame, list[str]]:
    """Return the `word` and `pos` of a word list, and a note on any exclusions. `pos` defaults to the run's tag."""
    classes_by_word: dict[str, set[str]] = {}
    excluded_words = []
    for word, listed_tag in read_word_list(path, encoding).iter_rows():
        word_id = run.find_word_id(word)
        if word_id is None:
            excluded_words.append(word)
            continue
        tag = listed_tag or run.vocabulary["pos"][word_id]
        if tag:
            classes_by_word.setdefault(run.words[word_id], set()).add(normalize_class_name(tag))
        else:
            excluded_words.append(word)
    excluded_words += [word for word, classes in classes_by_word.items() if len(classes) > 1]
    rows = [(word, *classes) for word, classes in classes_by_word.items() if len(classes) == 1]
    notes = []
    if excluded_words:
        notes.append(
            f"{path}: these words are excluded, because they are not in the vocabulary or do not have exactly "
            f"one class: {format_truncated_list(map(repr, excluded_words))}."
        )
    return pl.DataFrame(rows, {"word": pl.String, "pos": pl.String}, orient="row"), notes
