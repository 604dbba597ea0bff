"""Resolution of conflicts between annotations: which one is in effect for each current sense, word and class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..store.messages import format_truncated_list
from ..store.progress import Reporter
from ..store.serialization import Array
from .annotation_matching import AnnotationMatch, AnnotationMatcher, Target
from .annotations import NO_TAG, AnnotationBatch, AnyAnnotation, ClassAnnotation, WordAnnotation
from .context_extraction import ContextExtractor

# NO_INDEX marks a missing value in arrays of tag indices or annotation indices. As a NumPy index it selects the last
# element, so each lookup table stores the value for "no tag" in its last element.
NO_INDEX = -1


@dataclass(frozen=True, eq=False)
class _MatchedAnnotation:
    """A word annotation, with the batch that contains it and its match in the current corpus."""

    annotation: WordAnnotation
    batch: AnnotationBatch
    batch_index: int
    match: AnnotationMatch

    @property
    def precedence(self) -> tuple[str, int, bool]:
        """The sort key: the time, the import order, and whether the annotation is of one sense. The highest wins."""
        return self.annotation.time, self.batch_index, self.annotation.sense is not None


class ResolvedAnnotations:
    """The annotations in effect. Of two annotations of the same subject, the one with the later `time` applies.

    Args:
        extractor: The context extractor of the run's current classes.
        batches: The run's annotation batches, in import order.

    Attributes:
        batches: The run's annotation batches, in import order.
        classes: The run's current classes.
        by_target: The word annotation in effect for each sense id or out-of-vocabulary word, including retractions.
        by_class: The class annotation in effect for each class number, including retractions.
        superseded_pairs: Pairs of a word annotation and a later one with a different tag that overrides it.
        unapplied_pairs: Pairs of an annotation that applies to nothing in this corpus and the reason.
        unannotated_variant_ids: The ids of unannotated words of which another case variant has a sense annotation
            from a lowercased corpus.
        class_annotations: All class annotations, sorted by time.
        class_annotation_indices: Shape (senses,). The index in `class_annotations` of the latest one that directly
            covers each sense, or `NO_INDEX`.
        tags: The sorted tags in use. The attributes below contain indices into this list, or `NO_INDEX`.
        word_annotation_tags: Shape (senses,). The tag of each sense according to `by_target`.
        class_annotation_tags: Shape (senses,). The tag of each sense according to the class annotations.
        class_tags: Shape (classes,). The tag of each class.
        oov_word_tags: The tag of each annotated out-of-vocabulary word.
        is_training_example: Shape (senses,), bool. Whether the tagger's regression is fitted to each sense.
    """

    def __init__(self, extractor: ContextExtractor, batches: Sequence[AnnotationBatch]) -> None:
        self.batches = batches
        self.classes = extractor.classes
        sense_count = len(self.classes.labels)
        matcher = AnnotationMatcher(extractor)

        self.by_target: dict[Target, WordAnnotation] = {}
        self.superseded_pairs: list[tuple[WordAnnotation, WordAnnotation]] = []
        self.unapplied_pairs: list[tuple[AnyAnnotation, str]] = []
        self.unannotated_variant_ids: list[int] = []
        self.is_training_example: Array = np.zeros(sense_count, bool)
        self._resolve_word_annotations(matcher)

        self.by_class: dict[int, ClassAnnotation] = {}
        self.class_annotations, self.class_annotation_indices = self._match_class_annotations(matcher)
        effective_indices = self._resolve_class_annotations()

        # Build `tags` only from the annotations in effect, so that a mistyped tag is dropped once it has been
        # corrected.
        tags_in_use = {annotation.tag for annotation in self.by_target.values()}
        tags_in_use |= {
            self.class_annotations[index].tag for index in np.unique(effective_indices) if index != NO_INDEX
        }
        self.tags = sorted(tags_in_use - {NO_TAG})
        index_by_tag = {tag: index for index, tag in enumerate(self.tags)}

        tag_indices = [index_by_tag.get(annotation.tag, NO_INDEX) for annotation in self.class_annotations]
        self.class_annotation_tags: Array = np.array([*tag_indices, NO_INDEX])[effective_indices]
        self.class_tags: Array = np.full(self.classes.class_count, NO_INDEX)
        for class_number, class_annotation in self.by_class.items():
            self.class_tags[class_number] = index_by_tag.get(class_annotation.tag, NO_INDEX)

        self.word_annotation_tags: Array = np.full(sense_count, NO_INDEX)
        self.oov_word_tags: dict[str, int] = {}
        for target, annotation in self.by_target.items():
            if isinstance(target, int):
                self.word_annotation_tags[target] = index_by_tag.get(annotation.tag, NO_INDEX)
            elif annotation.tag != NO_TAG:
                self.oov_word_tags[target] = index_by_tag[annotation.tag]

    def report_unapplied(self, reporter: Reporter) -> None:
        """Report the annotations that apply to no token of the corpus, and the case variants that have none.

        Args:
            reporter: Receives one note for each reason.
        """
        subjects_by_reason: dict[str, list[str]] = {}
        for annotation, reason in self.unapplied_pairs:
            subjects_by_reason.setdefault(reason, []).append(f"{annotation.format_annotated_item()} = {annotation.tag}")
        for reason, subjects in subjects_by_reason.items():
            reporter.note(f"These annotations do not apply, because {reason}: {', '.join(subjects)}.")
        if self.unannotated_variant_ids:
            variants = self.classes.corpus_view.types["word"].gather(self.unannotated_variant_ids).to_list()
            reporter.note(
                "The corpus now has ingest.lowercase=false, so an annotation of one sense of an ambiguous word applies "
                "only to the case variant in its examples. These case variants have no annotation: "
                f"{format_truncated_list(variants)}."
            )
        if self.oov_word_tags:
            reporter.note(
                f"These annotated words are not in the corpus, and apply only to new text: "
                f"{format_truncated_list(list(self.oov_word_tags))}. `srlex label` and srlex.study.answers() list "
                "them with count 0."
            )

    def _resolve_word_annotations(self, matcher: AnnotationMatcher) -> None:
        """Apply at most one word annotation to each target, and record the annotations that apply to none."""
        active_by_target = self._remove_superseded(self._match_word_annotations(matcher))
        applied_entries: set[_MatchedAnnotation] = set()
        rejection_reasons: dict[_MatchedAnnotation, str] = {}
        for target, entries in active_by_target.items():
            applicable_entries = [entry for entry in reversed(entries) if target in entry.match.targets]
            # If several annotated senses have merged into `target`, select the annotation with the lowest sense number,
            # which belongs to the most frequent of those senses.
            selected_entry = min(applicable_entries, key=lambda entry: entry.annotation.sense or 0, default=None)
            selected_tag = NO_TAG
            if selected_entry is not None:
                selected_tag = selected_entry.annotation.tag
                applied_entries.add(selected_entry)
                self._apply_annotation(selected_entry, target)
            for entry in entries:
                if entry.annotation.tag in (NO_TAG, selected_tag):
                    continue
                if entry in applicable_entries:
                    rejection_reasons[entry] = "they now refer to the same sense as another annotation"
                else:
                    rejection_reasons[entry] = entry.match.rejection_reason

        for entry, reason in rejection_reasons.items():
            if entry not in applied_entries:
                self.unapplied_pairs.append((entry.annotation, reason))
        case_variant_ids: set[int] = set()
        for entry in applied_entries:
            if entry.annotation.tag != NO_TAG:
                case_variant_ids.update(entry.match.case_variant_ids)
        self.unannotated_variant_ids = sorted(case_variant_ids - self.by_target.keys())

    def _match_word_annotations(self, matcher: AnnotationMatcher) -> list[_MatchedAnnotation]:
        """Return all word annotations with their matches, in ascending order of precedence."""
        annotations = [annotation for batch in self.batches for annotation in batch.word_annotations]
        matches = iter(matcher.match_words(annotations))
        entries = [
            _MatchedAnnotation(annotation, batch, batch_index, next(matches))
            for batch_index, batch in enumerate(self.batches)
            for annotation in batch.word_annotations
        ]
        return sorted(entries, key=lambda entry: entry.precedence)

    def _remove_superseded(self, entries: Sequence[_MatchedAnnotation]) -> dict[Target, list[_MatchedAnnotation]]:
        """Return the entries of each candidate target that no later entry corrects, and fill `superseded_pairs`."""
        active_by_target: dict[Target, list[_MatchedAnnotation]] = {}
        for entry in entries:
            for target in entry.match.candidates:
                remaining_entries = []
                for earlier_entry in active_by_target.get(target, ()):
                    if not self._is_correction(entry, earlier_entry, target):
                        remaining_entries.append(earlier_entry)
                    elif earlier_entry.annotation.tag != entry.annotation.tag:
                        self.superseded_pairs.append((earlier_entry.annotation, entry.annotation))
                active_by_target[target] = [*remaining_entries, entry]
        return active_by_target

    def _is_correction(self, new_entry: _MatchedAnnotation, old_entry: _MatchedAnnotation, target: Target) -> bool:
        """Return whether `new_entry` corrects `old_entry`, instead of annotating other tokens merged into `target`."""
        new_annotation = new_entry.annotation
        old_annotation = old_entry.annotation
        if new_annotation.word == old_annotation.word and new_annotation.sense == old_annotation.sense:
            return True
        if target not in new_entry.match.targets:
            return False
        if new_annotation.word != old_annotation.word:
            return not (new_annotation.case_sensitive and old_annotation.case_sensitive)
        if new_annotation.sense is None or old_annotation.sense is None:
            return True
        if new_entry.batch.classes_digest == self.classes.manifest.content_digest:
            return new_entry.batch is not old_entry.batch
        return new_entry.batch.classes_digest != old_entry.batch.classes_digest

    def _apply_annotation(self, entry: _MatchedAnnotation, target: Target) -> None:
        """Put the annotation of `entry` into effect for `target`."""
        self.by_target[target] = entry.annotation
        if isinstance(target, int) and entry.annotation.tag != NO_TAG:
            # An annotation of an entire word is a training example only for the word's first sense.
            is_first_sense = target < self.classes.corpus_view.word_count
            self.is_training_example[target] = is_first_sense or target == entry.match.targets[0]

    def _match_class_annotations(self, matcher: AnnotationMatcher) -> tuple[list[ClassAnnotation], Array]:
        """Return `class_annotations` and `class_annotation_indices`.

        An annotation of a current class covers that class. An annotation of an earlier class covers its stored words.
        """
        entries = [(annotation, batch) for batch in self.batches for annotation in batch.class_annotations]
        entries.sort(key=lambda entry: entry[0].time)
        labels = self.classes.labels
        annotation_indices = np.full(len(labels), NO_INDEX)
        for index, (annotation, batch) in enumerate(entries):
            is_current = batch.classes_digest == self.classes.manifest.content_digest and annotation.number is not None
            sense_ids = np.flatnonzero(labels == annotation.number) if is_current else matcher.match_class(annotation)
            annotation_indices[sense_ids] = index
            if not len(sense_ids) and annotation.tag != NO_TAG:
                reason = "the corpus contains no word of these earlier classes"
                self.unapplied_pairs.append((annotation, reason))
        return [annotation for annotation, _ in entries], annotation_indices

    def _resolve_class_annotations(self) -> Array:
        """Fill `by_class`, and return the index in `class_annotations` that is in effect for each sense.

        A sense that no annotation covers directly takes the majority annotation of its class.
        """
        direct_indices = self.class_annotation_indices
        if not self.class_annotations:
            return direct_indices
        majority_indices = self._find_majority_annotations()
        for class_number, index in enumerate(majority_indices.tolist()):
            if index != NO_INDEX:
                self.by_class[class_number] = self.class_annotations[index]
        return np.where(direct_indices == NO_INDEX, majority_indices[self.classes.labels], direct_indices)

    def _find_majority_annotations(self) -> Array:
        """Return, for each class, the index of the latest annotation with its majority tag, or `NO_INDEX`.

        Every first sense and every directly annotated sense has a vote of weight log(1 + token count).
        """
        labels = self.classes.labels
        direct_indices = self.class_annotation_indices
        tags, tag_indices = np.unique([annotation.tag for annotation in self.class_annotations], return_inverse=True)
        # Column 0 of `votes` sums the votes of senses without a class annotation, and column i + 1 sums the votes for
        # `tags[i]`.
        vote_columns = np.append(tag_indices + 1, 0)[direct_indices]
        is_first_sense = np.arange(len(labels)) < self.classes.corpus_view.word_count
        has_vote = (direct_indices != NO_INDEX) | is_first_sense
        votes = np.zeros((self.classes.class_count, len(tags) + 1))
        np.add.at(votes, (labels, vote_columns), np.log1p(self.classes.token_counts) * has_vote)

        is_in_majority = vote_columns == votes.argmax(axis=1)[labels]
        majority_indices = np.full(self.classes.class_count, NO_INDEX)
        np.maximum.at(majority_indices, labels[is_in_majority], direct_indices[is_in_majority])
        return majority_indices
