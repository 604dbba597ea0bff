"""The public functions that score texts and stimulus tables, for use as predictors of reading times or EEG."""

import re
from collections.abc import Sequence

import polars as pl

from ...formats.tables.headers import ColumnSpec
from ...store.directory import RunLocation
from ...store.errors import InputError, Remedy
from ...store.messages import format_count
from ...store.normalization import join_soft_hyphenated_words
from ...store.progress import NULL_REPORTER, Reporter
from ...store.run import resolve_run
from ...text.options import TokenizerOptions
from .stimulus_tables import (
    Stimuli,
    join_scores,
    read_stimulus_table,
    tokenize_trials,
    tokenize_word_rows,
)
from .token_scores import report_missing_scores, score_tokens, sum_scores_by_segment, tokenize_texts

# The expression for the one-based `position` column.
_POSITION = pl.int_range(1, pl.len() + 1).alias("position")


def score_text(
    run: RunLocation,
    text: str,
    *,
    lines: bool = False,
    gamma: float | None = None,
    context: int | None = None,
    tokenised: bool = False,
    quick: bool = False,
    name: str = "The text",
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """Compute the surprisal of each token of a text, given the preceding tokens.

    A call reads the corpus and much of the successor representation (SR), so score all stimuli in one call. As context
    for later tokens, a word outside the vocabulary is treated as `<unk>`.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        text: The text. It is tokenised and divided into sequences as the corpus was (see `ingest.boundary`). The
            context is reset at the start of each sequence.
        lines: Treat each line as a separate text.
        gamma: One of the run's discount factors. By default, all of them are used.
        context: The maximum number of preceding tokens to use.
        tokenised: Split the text only at whitespace, because it is already tokenised.
        quick: Omit the columns from `surprisal` onward, which take most of the time.
        name: The name of the text in notes and error messages.
        reporter: Receives notes and progress updates.

    Returns:
        A table with one row for each token, and these columns. All scores are in bits.

        - `line`: The line number, from 1. This column exists only with `lines`.
        - `position`: The token's position in the text, or in its line with `lines`, from 1.
        - `token`: The token.
        - `known`: Whether its word is in the vocabulary.
        - `surprisal_<γ>`: The surprisal under a discounted mean of the preceding words' SR rows at one discount factor.
          It is null for a word outside the vocabulary.
        - `pmi_<γ>`: log₂ of that probability divided by the word's relative frequency.
        - `surprisal`: The surprisal under a weighted product over all lags and discount factors. It is finite for every
          token, and equals `class_surprisal` plus `within_surprisal`.
        - `scored_by`: "word", or "class" if the word is outside the vocabulary and `surprisal` was estimated from its
          class.
        - `class`: The word's class. This column and the next two are null if the run has no classes.
        - `class_surprisal`: The surprisal of any word of that class occurring at this position.
        - `within_surprisal`: The surprisal of the word, given its class.
        - `unigram_surprisal`, `bigram_surprisal`: Baselines estimated from the same corpus.

    Raises:
        InputError: If the text contains no words, the run was not trained with `gamma`, or `context` is less than 1.

    Examples:
        >>> study.score_text("runs/default", "The state of the Union")["token"].to_list()
        ['The', 'state', 'of', 'the', 'Union']
    """
    run = resolve_run(run)
    text_lines = re.split(r"\r\n?|\n", join_soft_hyphenated_words(text))
    if lines:
        tokens = tokenize_texts(run, text_lines, name, is_tokenized=tokenised)
        boundary = "line"
    else:
        tokens = tokenize_texts(run, [text], name, is_tokenized=tokenised, split_sequences=True)
        boundary = TokenizerOptions.from_settings(run.corpus.manifest.settings).boundary
    reporter.note(_describe_segmentation(name, text_lines, tokens["segment"].n_unique(), boundary))

    scores = score_tokens(
        run, tokens, tokens["segment"].to_numpy(), gamma=gamma, context_length=context, quick=quick, reporter=reporter
    )
    report_missing_scores(scores, scores, reporter)
    if lines:
        line_number = (pl.col("segment") + 1).alias("line")
        return scores.select(line_number, _POSITION.over("segment"), pl.exclude("segment"))
    return scores.select(_POSITION, pl.exclude("segment"))


def _describe_segmentation(source_name: str, text_lines: list[str], segment_count: int, boundary: str) -> str:
    """Return a note on how the text was divided. It mentions the `lines` option if a segment spans several lines."""
    segmentation = "one running text" if segment_count == 1 else f"{segment_count:,} texts, one for each {boundary}"
    note = f"{source_name} is read as {segmentation}."
    nonblank_line_count = sum(bool(line.strip()) for line in text_lines)
    if boundary != "line" and nonblank_line_count > segment_count:
        note += " To score each line separately, pass --lines (in Python, lines=True)."
    return note


def score_texts(
    run: RunLocation,
    stimuli: Stimuli,
    *,
    column: str = "text",
    gamma: float | None = None,
    context: int | None = None,
    tokenised: bool = False,
    quick: bool = False,
    encoding: str = "utf-8",
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """Compute the surprisal of each token in a table that has one text per row.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        stimuli: A polars table, or the path of a CSV, TSV or Excel file.
        column: The name of the column with the texts. The context is reset at the start of each text.
        gamma: One of the run's discount factors. By default, all of them are used.
        context: The maximum number of preceding tokens to use.
        tokenised: Split the texts only at whitespace, because they are already tokenised.
        quick: Compute only the scores `surprisal_<γ>` and `pmi_<γ>`, which is much faster.
        encoding: The text encoding of a CSV or TSV file.
        reporter: Receives notes and progress updates.

    Returns:
        A table with one row for each token. It has the columns of `stimuli`, repeated for each token of a text,
        followed by `position` (within the text, from 1), `token`, `known` and the scores that `score_text` describes.
        An empty text has one row, in which these columns are null. If `stimuli` already has a column with one of these
        names, the added column gets the prefix `sr_`.

    Raises:
        InputError: If the table lacks `column` or contains no words, the run was not trained with `gamma`, or `context`
            is less than 1.

    Examples:
        >>> items = pl.DataFrame({"item": [1, 2], "text": ["We must act", "They will"]})
        >>> study.score_texts("runs/default", items)["item"].to_list()
        [1, 1, 1, 2, 2]
    """
    run = resolve_run(run)
    table = read_stimulus_table(stimuli, ColumnSpec([column]), encoding)
    tokens = tokenize_texts(run, table.get_strings(column), table.source_name, is_tokenized=tokenised)
    text_count = format_count(len(table.data), "text")
    reporter.note(f"{table.source_name} is read as {text_count}, one in each row of the column {column!r}.")
    scores = score_tokens(
        run, tokens, tokens["segment"].to_numpy(), gamma=gamma, context_length=context, quick=quick, reporter=reporter
    )
    numbered_scores = scores.select(_POSITION.over("segment"), pl.all())
    return join_scores(table.data, numbered_scores, scores, reporter)


def score_words(
    run: RunLocation,
    stimuli: Stimuli,
    *,
    column: str = "word",
    by: str | Sequence[str] = (),
    order: str | None = None,
    in_order: bool = False,
    context_column: str | None = None,
    punctuation: bool = True,
    gamma: float | None = None,
    context: int | None = None,
    tokenised: bool = False,
    quick: bool = False,
    encoding: str = "utf-8",
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """Add surprisal scores to a table that has one word or phrase per row, such as reading-time or cloze data.

    Shuffled trials that are read as one text would get plausible but meaningless scores. The table is therefore
    rejected if its other columns suggest that the rows are grouped or ordered differently than the parameters state.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        stimuli: A polars table, or the path of a CSV, TSV or Excel file.
        column: The name of the column with the words.
        by: One or more column names. Rows with equal values in these columns form one text. By default, all rows do.
        order: The name of a numeric column with each word's position in its text. By default, the rows of a text are
            read in table order.
        in_order: Accept the grouping and the order without checking them against the other columns.
        context_column: The name of a column with the text that precedes each row's word. Each row is then a separate
            trial. A context ends before a blank (`___`) or a final ellipsis. This parameter cannot be combined with
            `by`, `order` or `in_order`.
        punctuation: Include punctuation tokens in the sum for a cell. They serve as context in either case.
        gamma: One of the run's discount factors. By default, all of them are used.
        context: The maximum number of preceding tokens to use.
        tokenised: Split the cells only at whitespace, because they are already tokenised.
        quick: Compute only the scores `surprisal_<γ>` and `pmi_<γ>`, which is much faster.
        encoding: The text encoding of a CSV or TSV file.
        reporter: Receives notes and progress updates.

    Returns:
        The rows and columns of `stimuli` in their original order, followed by these columns. If `stimuli` already has a
        column with one of these names, the added column gets the prefix `sr_`.

        - `tokens`: The number of tokens in the cell. For example, "didn't," has three.
        - `known`: Whether all of them are in the vocabulary.
        - The scores that `score_text` describes, summed over the tokens. A sum is null if any token lacks that score.
          `class` is the class of the first word, and `scored_by` is "class" if that applies to any token.

    Raises:
        InputError: If the table lacks a named column or contains no words, its grouping or order is ambiguous, or the
            parameters conflict.

    Examples:
        >>> study.score_words("runs/default", pl.DataFrame({"word": ["We", "must", "act."]}))["tokens"].to_list()
        [1, 1, 2]
    """
    run = resolve_run(run)
    group_columns = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if context_column and (group_columns or order or in_order):
        raise InputError(
            f"With the context column {context_column!r}, each row is a separate trial.",
            remedy=Remedy(
                python="Omit the parameters by, order and in_order.", shell="Omit --by, --order and --in-order."
            ),
        )
    structure_columns = [name for name in (*group_columns, order, context_column) if name]
    if column in structure_columns:
        raise InputError(
            f"The column {column!r} contains the words, so it cannot also be a group, order or context column. "
            "Choose a different column."
        )
    allow_headerless_list = column == "word" and not structure_columns
    column_spec = ColumnSpec([column, *structure_columns], allow_headerless_list=allow_headerless_list)
    table = read_stimulus_table(stimuli, column_spec, encoding)

    if context_column:
        rows = tokenize_trials(run, table, word_column=column, context_column=context_column, is_tokenized=tokenised)
    else:
        rows = tokenize_word_rows(
            run,
            table,
            word_column=column,
            group_columns=group_columns,
            order_column=order,
            in_order=in_order,
            is_tokenized=tokenised,
        )
    reporter.note(f"{table.source_name} is read as {rows.description}.")

    token_scores = score_tokens(
        run, rows.tokens, rows.text_ids, gamma=gamma, context_length=context, quick=quick, reporter=reporter
    )
    target_scores = token_scores.filter(rows.is_target)
    row_scores = sum_scores_by_segment(target_scores, include_punctuation=punctuation)
    return join_scores(table.data, row_scores, target_scores, reporter)
