"""Tokenisation of stimuli, and the score columns of their tokens.

A segment is a unit of input, such as a line, a table cell or a sequence of a running text. The tables of this module
identify it by the zero-based column `segment`.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from ...runner.settings.validation import check_value
from ...store.errors import InputError
from ...store.messages import format_count
from ...store.progress import Reporter
from ...store.run import Run
from ...store.serialization import Array
from ...store.word_types import EOS, UNK, is_punctuation
from ...text.options import TokenizerOptions
from ...text.records import SEQUENCE_BOUNDARY, Record
from ...text.tokenizer import Tokenizer
from ..vocabulary import format_out_of_vocabulary_note, get_unigram_probabilities
from .discounted_mixture import DiscountedMixture


def tokenize_texts(
    run: Run, texts: Iterable[str], source_name: str, *, is_tokenized: bool, split_sequences: bool = False
) -> pl.DataFrame:
    """Tokenise texts with the options that the run's corpus was ingested with.

    Args:
        run: A trained run.
        texts: The texts.
        source_name: The name of the input, for error messages.
        is_tokenized: Split only at whitespace.
        split_sequences: Start a new segment at each `ingest.boundary`. By default, each text is one segment.

    Returns:
        One row per token: its `segment`, the `token` as written, its `word` type, and its `word_id`, which is null for
        a word outside the vocabulary.

    Raises:
        InputError: If the texts contain no token.
    """
    options = TokenizerOptions.from_settings(run.corpus.manifest.settings)
    if is_tokenized:
        options = replace(options, tokenizer="whitespace")
    if not split_sequences:
        options = replace(options, boundary="document")
    records: list[Record] = []
    for text in texts:
        records += [text, SEQUENCE_BOUNDARY]
    tokenizer = Tokenizer(options)
    form_ids = tokenizer.encode_records(records, source_name).form_ids
    # Form id 0 is the sequence boundary.
    is_token = form_ids != 0
    if not is_token.any():
        raise InputError(f"{source_name} contains no words. Provide at least one word to score.")

    forms = tokenizer.get_form_table()
    word_ids = [None if word == UNK else run.find_word_id(word) for word in forms["word"]]
    forms = forms.select(token="form", word="word", word_id=pl.Series(word_ids, dtype=pl.Int32))
    tokens: pl.DataFrame = forms[form_ids[is_token]]
    return tokens.insert_column(0, pl.Series("segment", np.cumsum(~is_token)[is_token]))


def score_tokens(
    run: Run,
    tokens: pl.DataFrame,
    text_ids: Array,
    *,
    gamma: float | None,
    context_length: int | None,
    quick: bool,
    reporter: Reporter,
) -> pl.DataFrame:
    """Return `segment`, `token`, `known` and the score columns of `score_text`, with one row per token.

    Args:
        run: A trained run.
        tokens: The result of `tokenize_texts`.
        text_ids: The text of each token, shape (tokens,). The context is reset wherever this value changes.
        gamma: One discount factor, or None for all discount factors of the run.
        context_length: The maximum number of preceding tokens, or None for the default of each model.
        quick: Compute only the columns `surprisal_<γ>` and `pmi_<γ>`.
        reporter: Receives notes and progress updates.
    """
    gammas = run.select_gammas(gamma)
    check_value(context_length is None or context_length >= 1, "context", context_length, "at least 1")
    eos_id = run.get_word_id(EOS)
    word_ids = tokens["word_id"].fill_null(run.get_word_id(UNK)).to_numpy()
    text_starts = np.flatnonzero(np.diff(text_ids, prepend=-1))
    stream = np.insert(word_ids, text_starts, eos_id)
    positions = np.flatnonzero(stream != eos_id)

    mixture = DiscountedMixture(run, stream, gammas, context_length)
    if quick:
        mixture.score_tokens(positions, reporter)
        return _build_mixture_scores(run, tokens, mixture, stream, positions)

    # The three modules below are imported here because they load scipy and the class model, which are not needed if
    # `quick` is true.
    from .baselines import compute_baseline_surprisals
    from .class_surprisal import ClassSurprisalScorer
    from .weight_fitting import fit_product_of_experts

    tokens = _join_corpus_types(run, tokens)
    model = fit_product_of_experts(run, gammas, context_length, reporter)
    class_scores = ClassSurprisalScorer(run).score_tokens(model, mixture, tokens, stream, positions, reporter)
    baseline_scores = compute_baseline_surprisals(run, tokens["count"].to_numpy(), stream[positions - 1], word_ids)
    return _build_mixture_scores(run, tokens, mixture, stream, positions).hstack(class_scores).hstack(baseline_scores)


def _build_mixture_scores(
    run: Run, tokens: pl.DataFrame, mixture: DiscountedMixture, stream: Array, positions: Array
) -> pl.DataFrame:
    """Return `segment`, `token`, `known`, `surprisal_<γ>` and `pmi_<γ>`, after `mixture` has scored `positions`."""
    unigram_probabilities = get_unigram_probabilities(run)[stream[positions]]
    columns = {}
    for gamma, probabilities in mixture.probabilities.items():
        with np.errstate(divide="ignore"):
            columns[f"surprisal_{gamma}"] = -np.log2(probabilities[positions])
            columns[f"pmi_{gamma}"] = np.log2(probabilities[positions] / unigram_probabilities)
    scores = tokens.select("segment", "token", known=pl.col("word_id").is_not_null())
    return scores.with_columns(pl.when("known").then(pl.Series(bits)).alias(name) for name, bits in columns.items())


def _join_corpus_types(run: Run, tokens: pl.DataFrame) -> pl.DataFrame:
    """Add each word's `corpus_id` and corpus `count`. A word that is not in the corpus gets null and 1."""
    normalized_by_word = {word: run.corpus.normalize_word(word) for word in tokens["word"].unique()}
    word_types = run.corpus.read_vocabulary("word", "id", "count").rename({"id": "corpus_id"})
    tokens = tokens.with_columns(pl.col("word").replace_strict(normalized_by_word))
    tokens = tokens.join(word_types, on="word", how="left", maintain_order="left")
    return tokens.with_columns(pl.col("count").fill_null(1))


def sum_scores_by_segment(scores: pl.DataFrame, *, include_punctuation: bool) -> pl.DataFrame:
    """Aggregate token scores to one row per `segment`, with the number of `tokens`.

    Args:
        scores: The result of `score_tokens`. A sum is null if the score of any of its tokens is null.
        include_punctuation: Whether punctuation tokens are included.
    """
    aggregations = [pl.len().alias("tokens"), pl.col("known").all()]
    for name in scores.drop("segment", "token", "known").columns:
        column = pl.col(name)
        if name == "class":
            aggregations.append(column.first())
        elif name == "scored_by":
            # "class" sorts before "word", so the minimum is "class" if any token was scored by its class.
            aggregations.append(column.min())
        else:
            aggregations.append(pl.when(~column.has_nulls()).then(column.sum()))

    scores = scores.with_columns(is_punctuation=is_punctuation(scores["token"]))
    # Punctuation is sorted last, so that `first()` selects the class of the segment's first word.
    scores = scores.sort("is_punctuation", maintain_order=True)
    if not include_punctuation:
        scores = scores.filter(~pl.col("is_punctuation"))
    return scores.group_by("segment").agg(aggregations)


def report_missing_scores(row_scores: pl.DataFrame, token_scores: pl.DataFrame, reporter: Reporter) -> None:
    """Report how many rows of a result have null or infinite scores, and list the out-of-vocabulary tokens.

    Args:
        row_scores: The score columns of the result, whose rows may be tokens or table cells.
        token_scores: The result of `score_tokens` from which `row_scores` was derived.
        reporter: Receives the notes.
    """
    row_count = len(row_scores)
    has_class_scores = "scored_by" in row_scores.columns
    unknown_count = row_count - int(row_scores["known"].sum())
    unscored_count = row_scores["surprisal"].null_count() if has_class_scores else unknown_count
    reporter.note(f"Rows without a score: {unscored_count:,} of {row_count:,} ({unscored_count / row_count:.1%}).")

    class_scored_count = unknown_count - unscored_count
    if class_scored_count:
        reporter.note(
            f"Rows with an out-of-vocabulary word: {class_scored_count:,} ({class_scored_count / row_count:.1%}). "
            "Their surprisal is estimated from its class, and their surprisal_<γ> and pmi_<γ> columns are empty."
        )

    unknown_tokens = token_scores.filter(~pl.col("known"))["token"].unique(maintain_order=True).to_list()
    if unknown_tokens:
        consequence = "they are scored by their class" if has_class_scores else "they are not scored"
        reporter.note(format_out_of_vocabulary_note(unknown_tokens, consequence))

    is_infinite = pl.any_horizontal(pl.selectors.starts_with("surprisal_").is_infinite())
    infinite_count = len(row_scores.filter(is_infinite))
    if infinite_count:
        reporter.note(
            f"{format_count(infinite_count, 'row has', 'rows have')} a surprisal of inf and a PMI of -inf at some γ, "
            "because the model assigns probability 0 to the word in its context. train.learner=exact does not smooth "
            "unobserved pairs, whereas the other learners do. The column `surprisal` is always finite."
        )
