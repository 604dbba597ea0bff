"""Conversion of new text into the token contexts that a run's sense classifier and class model take as input."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..analyze.classes.matrices import build_one_hot
from ..analyze.classes.mixture import WordFeatures
from ..analyze.classes.neighbor_counts import build_class_columns
from ..analyze.classes.stored_classes import StoredClasses
from ..analyze.classes.token_contexts import (
    CASE_COUNT,
    CASE_UNKNOWN,
    TokenContexts,
    encode_letter_cases,
    has_uppercase_initial,
)
from ..store.serialization import Array
from ..store.word_types import UNK, is_sentence_terminator

_MAX_CACHED_FORM_COUNT = 1 << 19


@dataclass(frozen=True)
class OutOfVocabularyWords:
    """The word types of a text that do not occur in the corpus, with the contexts of their tokens.

    Attributes:
        words: The word types.
        spelling_features: The features of each word type that do not depend on a context.
        contexts: The distinct contexts of their tokens. Word ids index `words`, and neighbours are fine classes.
        token_indices: The indices of their tokens among all tokens of the text.
        context_indices: For each entry of `token_indices`, its row in `contexts`.
    """

    words: pl.Series
    spelling_features: WordFeatures
    contexts: TokenContexts
    token_indices: Array
    context_indices: Array

    def build_features(self, contexts: TokenContexts) -> WordFeatures:
        """Build the features of each context as if it were a word type with a single token.

        Args:
            contexts: Some rows of `self.contexts`.
        """
        column_count = self.spelling_features.following.shape[1]
        spelling = self.spelling_features.spelling
        if spelling is not None:
            case_counts = np.eye(CASE_COUNT, dtype=np.float32)[contexts.letter_cases, :CASE_UNKNOWN]
            spelling = replace(spelling[contexts.word_ids], case_counts=case_counts)
        following = build_one_hot(contexts.right_ids, column_count)
        preceding = build_one_hot(contexts.left_ids, column_count)
        return WordFeatures(following, preceding, spelling, self.spelling_features.membership)


@dataclass(frozen=True)
class ExtractedContexts:
    """The input of `Tagger.tag_contexts`.

    Attributes:
        contexts: One row per token. Neighbours are the neighbour groups of the sense classifier. The ids of
            out-of-vocabulary words follow the id of the boundary.
        oov_words: The out-of-vocabulary words, or None if no token is one.
    """

    contexts: TokenContexts
    oov_words: OutOfVocabularyWords | None = None


class ContextExtractor:
    """Maps the forms of a text to the word ids of a run's corpus, and finds the neighbours of each token.

    Args:
        classes: The stored classes of the run.

    Attributes:
        classes: The stored classes of the run.
        normalize_form: A cached function from a form to its word type.
    """

    def __init__(self, classes: StoredClasses) -> None:
        self.classes = classes
        self.normalize_form = functools.lru_cache(_MAX_CACHED_FORM_COUNT)(self._normalize_form)

    def extract_contexts(self, forms: Sequence[str], form_ids: Array) -> ExtractedContexts:
        """Return the context of each token of a form stream.

        Args:
            forms: The forms as written. `forms[0]` is a placeholder for the sequence boundary.
            form_ids: The stream of indices into `forms`. Both of its ends count as boundaries.
        """
        words = list(map(self.normalize_form, forms))
        word_id_by_form_id, oov_words = self._assign_word_ids(words)

        stream = np.pad(form_ids, 1)
        positions = np.flatnonzero(stream)
        token_form_ids = stream[positions]
        left_form_ids = stream[positions - 1]
        right_form_ids = stream[positions + 1]

        is_terminator = is_sentence_terminator(pl.Series(words, dtype=pl.String))
        starts_sentence = is_terminator[left_form_ids] | (left_form_ids == 0)
        is_capitalized = has_uppercase_initial(pl.Series(forms, dtype=pl.String))[token_form_ids]
        contexts = TokenContexts(
            word_ids=word_id_by_form_id[token_form_ids],
            left_ids=word_id_by_form_id[left_form_ids],
            right_ids=word_id_by_form_id[right_form_ids],
            letter_cases=encode_letter_cases(is_capitalized, starts_sentence),
        )
        # Detect out-of-vocabulary tokens from `contexts.word_ids`. `oov_words` can be non-empty without such a token,
        # because `forms` may contain forms that `form_ids` does not use.
        if not (contexts.word_ids > self.classes.corpus_view.word_count).any():
            return ExtractedContexts(contexts.map_neighbors(self.classes.senses.neighbor_groups))
        return self._extract_oov_contexts(contexts, pl.Series(oov_words))

    def _normalize_form(self, form: str) -> str:
        """Return the word type of `form`. As in ingest, a form of only invisible characters becomes `UNK`."""
        return self.classes.corpus_view.corpus.normalize_word(form) or UNK

    def _assign_word_ids(self, words: Sequence[str]) -> tuple[Array, list[str]]:
        """Return the id of each of `words`, and the out-of-vocabulary words by id. `words[0]` is the boundary."""
        boundary_id = self.classes.corpus_view.word_count
        word_id_by_word = self.classes.word_id_by_word
        oov_index_by_word: dict[str, int] = {}
        word_ids = [boundary_id]
        for word in words[1:]:
            word_id = word_id_by_word.get(word)
            if word_id is None:
                word_id = boundary_id + 1 + oov_index_by_word.setdefault(word, len(oov_index_by_word))
            word_ids.append(word_id)
        return np.array(word_ids, np.int32), list(oov_index_by_word)

    @functools.cached_property
    def _fine_column_by_word_id(self) -> Array:
        """The fine class column in which each word, and then the boundary, is counted as a neighbour."""
        return build_class_columns(self.classes.sense_statistics.fine_labels, self.classes.corpus_view.word_count)

    @functools.cached_property
    def _group_by_fine_column(self) -> Array:
        """The sense classifier's neighbour group for each fine class column."""
        _, first_word_ids = np.unique(self._fine_column_by_word_id, return_index=True)
        groups: Array = self.classes.senses.neighbor_groups[first_word_ids]
        return groups

    def _extract_oov_contexts(self, contexts: TokenContexts, oov_words: pl.Series) -> ExtractedContexts:
        """Finish `extract_contexts` for a text with out-of-vocabulary words.

        As a neighbour, such a word has the fine class that is predicted from its spelling.
        """
        classes = self.classes
        boundary_id = classes.corpus_view.word_count
        spelling_features = classes.build_spelling_features(oov_words)
        predicted_labels = classes.fine_model.compute_scores(spelling_features).argmax(axis=1)

        token_indices = np.flatnonzero(contexts.word_ids > boundary_id)
        fine_columns = np.append(self._fine_column_by_word_id, predicted_labels)
        oov_contexts = contexts.select_rows(token_indices).map_neighbors(fine_columns)
        oov_contexts = oov_contexts._replace(word_ids=oov_contexts.word_ids - boundary_id - 1)

        column_count = int(self._fine_column_by_word_id[-1]) + 1
        context_keys = np.ravel_multi_index(oov_contexts, (len(oov_words), column_count, column_count, CASE_COUNT))
        _, first_rows, context_indices = np.unique(context_keys, return_index=True, return_inverse=True)
        distinct_contexts = oov_contexts.select_rows(first_rows)

        neighbor_groups = np.append(classes.senses.neighbor_groups, self._group_by_fine_column[predicted_labels])
        return ExtractedContexts(
            contexts.map_neighbors(neighbor_groups),
            OutOfVocabularyWords(oov_words, spelling_features, distinct_contexts, token_indices, context_indices),
        )
