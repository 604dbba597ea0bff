"""Matching of stored annotations to a corpus whose senses or `ingest.lowercase` may have changed."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analyze.classes.examples import ExampleContext
from ..store.serialization import Array
from ..store.word_types import derive_word_type
from .annotations import Annotation, ClassAnnotation, WordAnnotation
from .context_extraction import ContextExtractor

# A sense matches one case variant of a word if at least the fraction MIN_COVERAGE of its tokens have that letter case.
# A sense matches the entire word if it contains more than the fraction MIN_COVERAGE of the word's tokens.
MIN_COVERAGE = 0.9

# The subject to which a word annotation applies: a sense id, or an out-of-vocabulary word.
type Target = int | str


@dataclass(frozen=True)
class AnnotationMatch:
    """The targets that correspond to one word annotation.

    Attributes:
        candidates: The targets that contain annotated tokens.
        targets: The candidates that contain almost no other tokens. The annotation can apply only to these.
        rejection_reason: Why the other candidates are not in `targets`, as a clause for a note.
        case_variant_ids: The word ids of the word's other case variants, which may also contain annotated tokens.
    """

    candidates: list[Target]
    targets: list[Target]
    rejection_reason: str = ""
    case_variant_ids: Sequence[int] = ()


class AnnotationMatcher:
    """Finds the current senses that stored annotations refer to.

    Args:
        extractor: The context extractor of the run's current classes.
    """

    def __init__(self, extractor: ContextExtractor) -> None:
        self._extractor = extractor
        self._classes = extractor.classes
        ingest_settings = self._classes.corpus_view.corpus.manifest.settings
        self._language: str = ingest_settings["language"]
        self._is_lowercased: bool = ingest_settings["lowercase"]

    def match_words(self, annotations: Sequence[WordAnnotation]) -> list[AnnotationMatch]:
        """Return the match of each word annotation. The example contexts of an annotation vote on its sense.

        Args:
            annotations: The annotations, whose contexts are classified in one batch.
        """
        # The early return avoids indexing every word type of the corpus for a run without annotations.
        if not annotations:
            return []
        contexts = [context for annotation in annotations for context in annotation.contexts]
        context_targets = iter(self._predict_targets(contexts))
        matches = []
        for annotation in annotations:
            votes = list(itertools.islice(context_targets, len(annotation.contexts)))
            matches.append(self._match_word(annotation, votes))
        return matches

    def match_class(self, annotation: ClassAnnotation) -> list[int]:
        """Return the id of the first sense of each word of a class annotation that occurs in the corpus.

        Args:
            annotation: An annotation of a class from an earlier build.
        """
        return [
            word_id
            for word in annotation.words
            for word_id in self._find_word_ids(word, annotation)
            if self._has_annotated_case(word_id, word, annotation)
        ]

    def _match_word(self, annotation: WordAnnotation, votes: list[Target]) -> AnnotationMatch:
        """Match one annotation. `votes` contains the predicted target of each of its contexts."""
        senses = self._classes.senses
        word_ids = self._find_word_ids(annotation.word, annotation)
        candidates: list[Target]
        if votes:
            candidates = [_select_majority_target(votes)]
        elif word_ids:
            candidates = [sense_id for word_id in word_ids for sense_id in senses.get_sense_ids(word_id).tolist()]
        else:
            candidates = [self._extractor.normalize_form(annotation.word)]

        first_candidate = candidates[0]
        if isinstance(first_candidate, str):
            return AnnotationMatch(candidates, candidates)
        is_minor_sense = (annotation.sense or 1) > 1
        if is_minor_sense and word_ids and self._is_merged_sense(first_candidate, word_ids):
            reason = "the classes no longer separate this sense from the word's other senses"
            return AnnotationMatch(candidates, [], reason)

        case_variant_ids = []
        if votes:
            case_variant_ids = [word_id for word_id in word_ids if word_id != senses.word_ids[first_candidate]]
        if annotation.is_only_sense:
            candidates += case_variant_ids
        targets = [
            sense_id for sense_id in candidates if self._has_annotated_case(int(sense_id), annotation.word, annotation)
        ]
        reason = "the corpus now has ingest.lowercase=true, which merges the word with its other case variants"
        return AnnotationMatch(candidates, targets, reason, case_variant_ids)

    def _is_merged_sense(self, sense_id: int, word_ids: list[int]) -> bool:
        """Return whether `sense_id` has too many tokens to be a minor sense of the case variants `word_ids`.

        Senses are numbered by descending count, so a sense other than the first had at most half of its word's tokens.
        """
        sense_token_count = self._classes.token_counts[sense_id]
        word_token_counts = self._classes.corpus_view.token_counts
        variant_token_count = word_token_counts[self._classes.senses.word_ids[sense_id]]
        covers_variant = sense_token_count > MIN_COVERAGE * variant_token_count
        return bool(covers_variant and sense_token_count > word_token_counts[word_ids].sum() / 2)

    def _predict_targets(self, contexts: Sequence[ExampleContext]) -> list[Target]:
        """Return the target of the middle token of each context."""
        # `forms` starts with a sequence boundary (the empty string). Each context then adds four entries: its left,
        # middle and right forms, and another boundary.
        forms = [""]
        for left_form, middle_form, right_form in contexts:
            forms += [left_form or "", middle_form, right_form or "", ""]
        form_ids = np.array([index if form else 0 for index, form in enumerate(forms)])
        is_middle_token = form_ids[form_ids > 0] % 4 == 2

        token_contexts = self._extractor.extract_contexts(forms, form_ids).contexts
        senses = self._classes.senses
        sense_ids = senses.select_sense_ids(token_contexts.word_ids, *senses.compute_scores(token_contexts))
        # Detect out-of-vocabulary words by looking up `words` in `word_id_by_word`. `sense_ids` cannot identify them,
        # because their ids overlap with the ids of second and later senses.
        words = [self._extractor.normalize_form(form) for _, form, _ in contexts]
        return [
            int(sense_id) if word in self._classes.word_id_by_word else word
            for word, sense_id in zip(words, sense_ids[is_middle_token], strict=True)
        ]

    def _find_word_ids(self, word: str, annotation: Annotation) -> list[int]:
        """Return the ids of the word types that contain tokens of `word`, which is spelt as in `annotation`."""
        if annotation.case_sensitive is False and not self._is_lowercased:
            return self._case_variant_ids.get(word, [])
        word_id = self._classes.word_id_by_word.get(word)
        if word_id is None:
            word_id = self._classes.word_id_by_word.get(self._extractor.normalize_form(word))
        return [] if word_id is None else [word_id]

    @functools.cached_property
    def _case_variant_ids(self) -> dict[str, list[int]]:
        """For each lowercased word, the ids of its case variants in a case-sensitive corpus."""
        variant_ids: dict[str, list[int]] = {}
        for word, word_id in self._classes.word_id_by_word.items():
            lowercase_word = derive_word_type(word, language=self._language, lowercase=True)
            variant_ids.setdefault(lowercase_word, []).append(word_id)
        return variant_ids

    def _has_annotated_case(self, sense_id: int, word: str, annotation: Annotation) -> bool:
        """Return whether `MIN_COVERAGE` of the tokens of `sense_id` have the initial letter case of `word`.

        Only a case-sensitive annotation on a lowercased corpus can fail this test.
        """
        if not (annotation.case_sensitive and self._is_lowercased):
            return True
        capitalized_fraction = self._capitalized_fractions[sense_id]
        matching_fraction = capitalized_fraction if word[0].isupper() else 1 - capitalized_fraction
        return bool(matching_fraction >= MIN_COVERAGE)

    @functools.cached_property
    def _capitalized_fractions(self) -> Array:
        """Shape (senses,). The fraction of each sense's tokens that start with an uppercase letter.

        Sentence-initial tokens are excluded. A sense without other tokens takes the fraction of its word type.
        """
        corpus_view = self._classes.corpus_view
        word_fractions = corpus_view.types["capitalised"].to_numpy() / corpus_view.token_counts
        capitalized_counts, uncapitalized_counts = self._classes.sense_statistics.case_counts.T
        non_initial_counts = capitalized_counts + uncapitalized_counts
        fractions: Array = np.where(
            non_initial_counts > 0,
            capitalized_counts / np.maximum(non_initial_counts, 1e-9),
            word_fractions[self._classes.senses.word_ids],
        )
        return fractions


def _select_majority_target(votes: Sequence[Target]) -> Target:
    """Return the most frequent of `votes`.

    In a tie, a sense id precedes an out-of-vocabulary word, and the lower sense id, which is more frequent, wins.
    """
    sorted_votes = sorted(votes, key=lambda vote: (isinstance(vote, str), vote))
    [(target, _)] = Counter(sorted_votes).most_common(1)
    return target
