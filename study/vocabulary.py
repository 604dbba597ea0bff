"""Arrays and messages that the studies derive from a run's vocabulary."""

from collections.abc import Sequence

import numpy as np

from ..store.messages import format_truncated_list
from ..store.run import Run
from ..store.serialization import Array
from ..store.word_types import EOS, UNK


def get_unigram_probabilities(run: Run) -> Array:
    """Return each word's relative frequency in the corpus, shape (vocabulary,).

    Args:
        run: A trained run.
    """
    probabilities: Array = run.word_counts / run.word_counts.sum()
    return probabilities


def build_word_id_map(run: Run) -> Array:
    """Return the model's word id for each corpus id, as int32 of shape (corpus types + 1,).

    Args:
        run: A trained run. Word types outside its vocabulary map to the id of `<unk>`.
    """
    vocabulary = run.vocabulary.drop_nulls("corpus_id")
    id_map = np.full(run.corpus.summary["types"] + 1, run.get_word_id(UNK), np.int32)
    id_map[vocabulary["corpus_id"].to_numpy()] = vocabulary["id"].to_numpy()
    id_map[run.corpus.eos_id] = run.get_word_id(EOS)
    return id_map


def format_out_of_vocabulary_note(words: Sequence[str], consequence: str) -> str:
    """Return a note that lists the first out-of-vocabulary words.

    Args:
        words: The words outside the vocabulary.
        consequence: A clause that states how they are handled, such as "they are omitted".
    """
    return (
        f"These words are outside the vocabulary, so {consequence}: {format_truncated_list(words)}. "
        "To add words that occur in the corpus to the vocabulary, list them in a file and retrain with "
        "train.keep_words=PATH."
    )
