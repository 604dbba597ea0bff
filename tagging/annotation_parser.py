"""Conversion of the rows of an annotation table to annotations, validated against the run's current classes."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ..analyze.classes.examples import BULLET, ExampleContext, parse_example_cell
from ..store.errors import Remedy
from ..store.normalization import normalize_text
from ..store.run import Run
from ..store.word_types import derive_word_type
from .annotation_listing import (
    ALL_SENSES_MARKER,
    LETTER_CASE_CELLS,
    count_class_tokens,
    format_class_words,
    read_sense_examples,
)
from .annotation_resolution import ResolvedAnnotations
from .annotation_rows import AnnotationRow
from .annotations import AnyAnnotation, ClassAnnotation, WordAnnotation, infer_case_sensitivity


class AnnotationParser:
    """Parses the rows of one annotation table.

    Args:
        run: The run into which the table is imported.
        resolved_annotations: The annotations that the run already has.
        default_time: The time of the rows without a valid `entered` cell.
    """

    def __init__(self, run: Run, resolved_annotations: ResolvedAnnotations, *, default_time: str) -> None:
        self._classes = resolved_annotations.classes
        self._default_time = default_time
        self._language: str = run.corpus.manifest.settings["language"]
        self._is_lowercased: bool = run.corpus.manifest.settings["lowercase"]
        self._class_words = format_class_words(run)
        self._class_token_counts = count_class_tokens(resolved_annotations)
        self._sense_examples = read_sense_examples(run)

    def get_lowercase_word_type(self, word: str) -> str:
        """Return the word type that a word has under `ingest.lowercase=true`.

        Args:
            word: A word or form, in any letter case and Unicode normalisation.
        """
        return self._derive_word_type(word, lowercase=True)

    def infer_case_sensitivity(self, rows: Sequence[AnnotationRow]) -> bool:
        """Infer whether the words of a table are case-sensitive. The table may predate a change of `ingest.lowercase`.

        Args:
            rows: The rows to import. If they give no evidence, the current `ingest.lowercase` decides.
        """
        for is_lowercased, cell in LETTER_CASE_CELLS.items():
            if any(row.cells["letter_case"] == cell for row in rows):
                return not is_lowercased
        entries = (
            (row.cells["word"], self._parse_contexts(row.cells["examples"], row.cells["word"]))
            for row in rows
            if row.cells["word"] and _is_generated_row(row)
        )
        is_case_sensitive = infer_case_sensitivity(entries)
        return not self._is_lowercased if is_case_sensitive is None else is_case_sensitive

    def parse_row(self, row: AnnotationRow, *, is_case_sensitive: bool) -> AnyAnnotation:
        """Convert a row to an annotation of a word, a sense or a class.

        Args:
            row: A row with a non-empty `tag` cell.
            is_case_sensitive: The result of `infer_case_sensitivity` for the table.

        Raises:
            InputError: The row is malformed, or refers to senses or classes that have changed.
        """
        if row.cells["word"]:
            return self._parse_word_row(row, is_case_sensitive)
        has_json_words = bool(row.cells["words"]) and not row.cells["words"].startswith(BULLET)
        if has_json_words and not row.cells["class"]:
            return self._parse_earlier_class_row(row, is_case_sensitive)
        return self._parse_class_row(row)

    def _derive_word_type(self, word: str, *, lowercase: bool) -> str:
        return derive_word_type(normalize_text(word, self._language), language=self._language, lowercase=lowercase)

    def _parse_contexts(self, examples_cell: str, word: str) -> list[ExampleContext]:
        """Return the contexts in `examples_cell` whose bracketed form is `word` in any letter case."""
        return list(parse_example_cell(examples_cell, self.get_lowercase_word_type(word), self.get_lowercase_word_type))

    def _parse_word_row(self, row: AnnotationRow, is_case_sensitive: bool) -> WordAnnotation:
        cells = row.cells
        matches_corpus_case = is_case_sensitive != self._is_lowercased
        if matches_corpus_case:
            word = self._classes.corpus_view.corpus.normalize_word(cells["word"])
        else:
            word = self._derive_word_type(cells["word"], lowercase=not is_case_sensitive)
        contexts = self._parse_contexts(cells["examples"], word)
        if cells["examples"].startswith(BULLET) and not contexts:
            row.reject_table(
                f"word={cells['word'][:40]!r} differs from the bracketed word in the 'examples' cell. A spreadsheet "
                "may have converted it.",
                "Restore the word, or clear the 'examples' cell.",
            )
        entry_time = row.parse_entry_time()
        annotation = WordAnnotation(
            word=word, tag=cells["tag"], time=entry_time or self._default_time, case_sensitive=is_case_sensitive
        )
        # Return an annotation of all senses if the row has no sense number, or if it is an unedited backup row with
        # ALL_SENSES_MARKER. A backup writes such an annotation once for each sense of the word.
        if not cells["sense"] or (entry_time and cells["examples"] == ALL_SENSES_MARKER):
            return annotation

        sense_number = row.parse_integer("sense")
        word_id = self._classes.word_id_by_word.get(word) if matches_corpus_case else None
        has_one_sense = word_id is not None and len(self._classes.senses.get_sense_ids(word_id)) == 1
        return replace(
            annotation,
            sense=sense_number,
            contexts=contexts or self._get_stored_contexts(row, sense_number),
            is_only_sense=sense_number == 1 and has_one_sense,
        )

    def _get_stored_contexts(self, row: AnnotationRow, sense_number: int) -> list[ExampleContext]:
        """Validate a row that identifies a sense only by its number, and return the run's examples of that sense."""
        word = self._classes.corpus_view.corpus.normalize_word(row.cells["word"])
        word_id = self._classes.word_id_by_word.get(word)
        token_counts = [0]
        if word_id is not None:
            token_counts = self._classes.token_counts[self._classes.senses.get_sense_ids(word_id)].tolist()
        if not 1 <= sense_number <= len(token_counts):
            hint = "Clear the 'sense' cell to annotate all senses, or list the valid sense numbers with"
            row.reject_table(
                f"{word!r} has no sense {sense_number}. Its highest sense number is {len(token_counts)}.",
                Remedy(python=f"{hint} srlex.study.senses().", shell=f"{hint} `srlex senses`."),
            )
        token_count = token_counts[sense_number - 1]
        if len(token_counts) > 1 and row.has_different_count(token_count):
            row.reject_table(
                f"sense {sense_number} of {word!r} has {token_count:,} tokens, but the row has "
                f"count={row.cells['count']}, so the senses have changed since the table was written.",
                Remedy(
                    python="Check the sense number with srlex.study.senses(), and clear the 'count' cell.",
                    shell="Check the sense number with `srlex senses`, and clear the 'count' cell.",
                ),
            )
        return self._parse_contexts(self._sense_examples.get((word, sense_number), ""), word)

    def _parse_earlier_class_row(self, row: AnnotationRow, is_case_sensitive: bool) -> ClassAnnotation:
        """Parse a backup row that has no class number, and lists the words of its class as JSON."""
        try:
            words = json.loads(row.cells["words"])
        except ValueError:
            words = None
        if not (isinstance(words, list) and words and all(isinstance(word, str) and word for word in words)):
            row.reject_table(
                f"words={row.cells['words'][:40]!r} is not a JSON list of words.",
                "Restore the 'words' cell, or delete the row.",
            )
        return ClassAnnotation(
            number=None,
            tag=row.cells["tag"],
            words=words,
            time=row.parse_entry_time() or self._default_time,
            case_sensitive=is_case_sensitive,
        )

    def _parse_class_row(self, row: AnnotationRow) -> ClassAnnotation:
        if not row.cells["class"]:
            row.reject_table(
                f"the tag {row.cells['tag'][:40]!r} has no word or class.",
                "Fill in the 'word' or 'class' cell, or delete the row.",
            )
        class_number = row.parse_integer("class")
        self._validate_class(row, class_number)
        corpus_view = self._classes.corpus_view
        is_member = self._classes.labels[: corpus_view.word_count] == class_number
        return ClassAnnotation(
            number=class_number,
            tag=row.cells["tag"],
            words=corpus_view.types["word"].filter(is_member).to_list(),
            time=row.parse_entry_time() or self._default_time,
            case_sensitive=not self._is_lowercased,
        )

    def _validate_class(self, row: AnnotationRow, class_number: int) -> None:
        """Reject the table unless the class exists, and matches the row's `words` cell or else its `count` cell."""
        class_count = len(self._class_token_counts)
        listed_words = row.cells["words"].split()
        has_words = listed_words[:1] == [BULLET]
        if class_number >= class_count:
            if not (has_words or row.cells["count"]):
                row.reject_table(
                    f"there is no class {class_number}.", f"Use a class number from 0 to {class_count - 1}."
                )
            has_changed = True
        elif has_words:
            has_changed = listed_words != self._class_words[class_number].split()
        else:
            has_changed = row.has_different_count(self._class_token_counts[class_number])
        if has_changed:
            column = "words" if has_words else "count"
            hint = "Delete the rows that annotate classes, and create new ones with"
            row.reject_table(
                f"{column}={row.cells[column][:40]!r} does not match class {class_number}, so the classes have changed "
                "since the table was written.",
                Remedy(python=f"{hint} srlex.study.class_questions().", shell=f"{hint} `srlex label --classes`."),
            )


def _is_generated_row(row: AnnotationRow) -> bool:
    """Return whether srlex wrote `row`. If so, its `word` cell has the letter case of the corpus at that time."""
    return row.cells["examples"].startswith(BULLET) or bool(row.cells["entered"])
