"""The corpus text that the report quotes: the words' examples and the tagger's questions, sampled in one pass."""

from typing import TypedDict

import numpy as np
import polars as pl

from ...analyze.classes.corpus_view import CorpusView
from ...analyze.classes.examples import ExampleSampler
from ...store.run import Run
from ...store.serialization import Array
from ...store.token_blocks import locate_documents, read_source_table
from ...tagging.concordance import sample_examples
from ...tagging.labeling import EXAMPLES_PER_QUESTION
from ...tagging.question_selection import select_questions
from ...tagging.tagger import Tagger
from .payloads import Payloads, encode_json_payload, encode_table_payloads

QUESTION_COUNT = 100
# The `FULL_SAMPLE_WORD_COUNT` most frequent words get `report.examples` examples per sense. The other common words get
# one example per sense.
FULL_SAMPLE_WORD_COUNT = 10_000
# Each payload `examples-BLOCK_INDEX` holds the examples of `EXAMPLE_BLOCK_SIZE` consecutive common words.
EXAMPLE_BLOCK_SIZE = 500
# See `_compute_key_thresholds`.
KEY_MARGIN_TOKEN_COUNT = 25
# Captures the last two components of a path: the parent directory, if there is one, and the file name.
_SHORT_SOURCE_PATTERN = r"((?:[^/]+/)?[^/]+)$"


class QuestionRecord(TypedDict):
    """One sense that the tagger asks the user to tag.

    Attributes:
        word: The word type.
        sense: The 1-based sense number.
        examples: The sense's examples, with the columns that `encode_examples` lists.
    """

    word: str
    sense: int
    examples: pl.DataFrame


def encode_examples(run: Run, common_words: pl.Series, tagger: Tagger | None, examples_per_sense: int) -> Payloads:
    """Sample examples for each sense of the common words, and for the tagger's questions.

    An example has the columns `token`, `left`, `word`, `right`, `source`, `document` and `sense`.

    Args:
        run: An ingested run.
        common_words: The column `word` of `WordTables.common_words`.
        tagger: The run's tagger. If it is None, every word has one sense and there are no questions.
        examples_per_sense: The value of `report.examples`. With 0 the result is empty.

    Returns:
        The payloads `examples-BLOCK_INDEX`, which are tables of examples with the additional column `id`, the word's
        index in `common_words`. With a tagger there is also `questions`, a list of `QuestionRecord`.
    """
    if not examples_per_sense:
        return {}
    corpus_view = tagger.classes.corpus_view if tagger else CorpusView(run.corpus)
    senses = tagger.classes.senses if tagger else None
    # `word_ids`, `sense_numbers`, `token_counts`, `words`, `common_word_indices` and `sample_sizes` are indexed by
    # sense id. `common_word_indices` is -1 for the senses of a rare word.
    word_ids = senses.word_ids if senses else np.arange(corpus_view.word_count)
    sense_numbers = senses.sense_numbers if senses else np.ones(corpus_view.word_count, int)
    token_counts = tagger.classes.token_counts if tagger else corpus_view.token_counts
    words = corpus_view.types["word"][word_ids]
    common_word_indices = words.replace_strict(common_words, range(len(common_words)), default=-1).to_numpy()

    sample_sizes = np.where(word_ids < FULL_SAMPLE_WORD_COUNT, examples_per_sense, 1)
    sample_sizes[common_word_indices < 0] = 0
    question_sense_ids = select_questions(tagger, QUESTION_COUNT) if tagger else np.array([], int)
    sample_sizes[question_sense_ids] = np.maximum(sample_sizes[question_sense_ids], EXAMPLES_PER_QUESTION)

    # Each sense is a separate sampling group. A group id of -1 excludes the sense from sampling.
    group_ids = np.where(sample_sizes > 0, np.arange(len(sample_sizes)), -1)
    sampler = ExampleSampler(corpus_view, len(group_ids), sample_size=sample_sizes)
    sampler.key_thresholds = _compute_key_thresholds(sample_sizes, token_counts)
    samples = sample_examples(sampler, senses, group_ids).build_table().sort("sense_id", "token")
    examples = _build_example_table(run, samples, sense_numbers)

    payloads = _encode_example_blocks(examples, common_word_indices)
    if tagger:
        questions = [
            QuestionRecord(
                word=words[sense_id],
                sense=sense_numbers[sense_id],
                examples=examples.filter(sense_id=sense_id).drop("sense_id"),
            )
            for sense_id in question_sense_ids.tolist()
        ]
        payloads["questions"] = encode_json_payload(questions)
    return payloads


def _compute_key_thresholds(sample_sizes: Array, token_counts: Array) -> Array:
    """Return a bound on the highest key in each sense's sample, so that most tokens are rejected without any work.

    For a sample of n tokens, 2n + KEY_MARGIN_TOKEN_COUNT keys are expected below the bound. The probability that fewer
    than n are is below 1e-9 for every n.
    """
    thresholds: Array = (2 * sample_sizes + KEY_MARGIN_TOKEN_COUNT) / np.maximum(token_counts, 1)
    return np.minimum(thresholds, 1)


def _build_example_table(run: Run, samples: pl.DataFrame, sense_numbers: Array) -> pl.DataFrame:
    """Return `sense_id` and the columns of an example for each row of the sampler's table."""
    locations = locate_documents(read_source_table(run.corpus), samples["document"].to_numpy())
    # Keep only the file name and parent directory of each source. If the source files have no common directory, their
    # paths are absolute, and the page must not disclose absolute paths.
    short_sources = locations["source"].str.extract(_SHORT_SOURCE_PATTERN)
    examples = samples.select("sense_id", "token", "left", "word", "right")
    sample_sense_numbers = sense_numbers[samples["sense_id"].to_numpy()]
    return examples.with_columns(short_sources, locations["document"], sense=sample_sense_numbers)


def _encode_example_blocks(examples: pl.DataFrame, common_word_indices: Array) -> Payloads:
    """Encode the examples of the common words in blocks of `EXAMPLE_BLOCK_SIZE` words."""
    word_indices = common_word_indices[examples["sense_id"].to_numpy()]
    common_examples = examples.drop("sense_id").with_columns(id=word_indices).filter(pl.col("id") >= 0)
    common_examples = common_examples.with_columns(block=pl.col("id") // EXAMPLE_BLOCK_SIZE)
    blocks = common_examples.partition_by("block", as_dict=True, include_key=False)
    return encode_table_payloads({f"examples-{block_index}": table for (block_index,), table in blocks.items()})
