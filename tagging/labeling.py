"""The public annotation functions: tables of questions, the import of annotations, and their listing."""

import numpy as np
import polars as pl

from ..analyze.classes.examples import ExampleSampler
from ..analyze.classes.stored_classes import require_sense_manifest
from ..runner.settings.validation import check_value
from ..store.directory import RunLocation
from ..store.messages import format_count, format_truncated_list
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import resolve_run
from .annotation_listing import build_backup, format_class_words, list_effective_tags
from .annotation_resolution import ResolvedAnnotations
from .annotation_rows import AnnotationSource
from .annotation_tables import read_annotation_table
from .annotations import NO_TAG, AnnotationBatch, AnyAnnotation, write_annotation_batch
from .concordance import sample_examples
from .document_groups import NO_GROUP
from .question_selection import select_questions
from .tagger import Tagger

EXAMPLES_PER_QUESTION = 5
MAX_QUESTION_COUNT = 2000


def questions(run: RunLocation, n: int = 100, *, reporter: Reporter = NULL_REPORTER) -> pl.DataFrame:
    """Return the words and senses whose annotation would improve the tagger most.

    Fill in the `tag` column, and pass the table to `label`. Senses that are already annotated are never selected.

    Args:
        run: The path or URL of a run directory with classes, or a `Run`.
        n: The number of questions, from 1 to 2,000.
        reporter: Receives notes and progress.

    Returns:
        A table with one row per question, the most useful first, and these columns:

        - `word`: the word type.
        - `sense`: the sense number, starting at 1.
        - `tag`: empty, for you to fill in.
        - `examples`: up to five examples from the corpus, each with the word in brackets.
        - `tokens`: the positions of those examples in the corpus, separated by spaces.

    Raises:
        InputError: `n` is out of range.

    Examples:
        >>> study.questions("runs/default", 10).columns
        ['word', 'sense', 'tag', 'examples', 'tokens']
    """
    check_value(1 <= n <= MAX_QUESTION_COUNT, "n", n, f"a number of questions from 1 to {MAX_QUESTION_COUNT:,}")
    tagger = Tagger(resolve_run(run).corpus, reporter=reporter)
    classes = tagger.classes
    sense_ids = select_questions(tagger, n)
    if len(sense_ids) < n:
        reporter.note(f"{n:,} questions were requested, but only {len(sense_ids):,} words and senses are unannotated.")

    group_by_sense_id = np.full(len(classes.labels), NO_GROUP)
    group_by_sense_id[sense_ids] = np.arange(len(sense_ids))
    sampler = ExampleSampler(classes.corpus_view, len(sense_ids), sample_size=EXAMPLES_PER_QUESTION)
    sample_examples(sampler, classes.senses, group_by_sense_id)
    example_cells = sampler.format_cells().sort("group")

    words = classes.corpus_view.types["word"][classes.senses.word_ids[sense_ids]]
    table = pl.DataFrame({"word": words, "sense": classes.senses.sense_numbers[sense_ids]})
    return table.with_columns(
        tag=pl.lit(None, pl.String), examples=example_cells["examples"], tokens=example_cells["tokens"]
    )


def class_questions(run: RunLocation) -> pl.DataFrame:
    """Return a table of the classes, for annotating each class with a tag.

    Fill in the `tag` column, and pass the table to `label`.

    Args:
        run: The path or URL of a run directory with classes, or a `Run`.

    Returns:
        A table with one row per class and these columns:

        - `class`: the class number, starting at 0.
        - `tag`: empty, for you to fill in.
        - `tokens`: the number of tokens in the class.
        - `words`: its most frequent words, by which `label` detects that the classes have changed.

    Examples:
        >>> study.class_questions("runs/default").columns
        ['class', 'tag', 'tokens', 'words']
    """
    run = resolve_run(run)
    require_sense_manifest(run.corpus)
    words = pl.Series(format_class_words(run))
    return run.table("classes_summary").select("class", tag=pl.lit(None, pl.String), tokens="tokens", words=words)


def label(
    run: RunLocation, answers: AnnotationSource, *, encoding: str = "utf-8", reporter: Reporter = NULL_REPORTER
) -> int:
    """Import annotations into a run.

    Of two annotations of the same sense, word or class, the newer one applies. The time of a row is that in its
    `entered` cell, or else the modification time of its file. A row with an empty tag is skipped, and the tag `_`
    retracts an earlier annotation.

    Args:
        run: The path or URL of a run directory with classes, or a `Run`.
        answers: The annotations, as a polars data frame or the path of a table file. It can be a table of questions
            with `tag` filled in, a backup, or any table with the columns `word` and `tag`, or `class` and `tag`. It
            can also be a mapping from words to tags.
        encoding: The text encoding of the file.
        reporter: Receives notes on the annotations that were replaced, and on those that do not apply.

    Returns:
        The number of annotations in the table, including those that the run already had.

    Raises:
        InputError: The table has no tags, or a row is invalid. Nothing is imported in that case.

    Examples:
        >>> study.label("runs/default", {"the": "DET", "nation": "NOUN", "must": "AUX"})
        3
    """
    run = resolve_run(run)
    tagger = Tagger(run.corpus)
    old_annotations = tagger.annotations
    table = read_annotation_table(answers, run, tagger, encoding=encoding, reporter=reporter)
    new_annotations = ResolvedAnnotations(tagger.extractor, [*old_annotations.batches, table.batch])
    if table.batch.annotations:
        write_annotation_batch(run.directory, table.batch)
    _report_replaced_tags(table.batch, old_annotations, new_annotations, reporter)
    _report_outdated_annotations(table.batch, new_annotations, reporter)
    new_annotations.report_unapplied(reporter)
    return table.annotation_count


def answers(run: RunLocation, *, backup: bool = False, reporter: Reporter = NULL_REPORTER) -> pl.DataFrame:
    """Return the annotations in effect, in terms of the run's current senses and classes.

    Args:
        run: The path or URL of a run directory with classes, or a `Run`.
        backup: Whether to add the columns `examples`, `words`, `entered` and `letter_case`, by which `label`
            identifies each row after the classes have changed. In a backup, an annotation of an earlier class lists
            the words of that class.
        reporter: Receives notes on the annotations that do not apply to this corpus.

    Returns:
        A table with one row per annotated sense, word or class, and these columns:

        - `word`: the word type. It is null for an annotation of a class.
        - `sense`: the sense number. It is null for a class, and for a word that does not occur in the corpus.
        - `class`: the class number. It is null for a word that does not occur in the corpus.
        - `tag`: your tag.
        - `count`: the number of tokens of the sense or class in the corpus.

    Examples:
        >>> study.answers("runs/default").columns
        ['word', 'sense', 'class', 'tag', 'count']
    """
    run = resolve_run(run)
    resolved_annotations = Tagger(run.corpus).annotations
    resolved_annotations.report_unapplied(reporter)
    return build_backup(run, resolved_annotations) if backup else list_effective_tags(resolved_annotations)


def _report_replaced_tags(
    batch: AnnotationBatch,
    old_annotations: ResolvedAnnotations,
    new_annotations: ResolvedAnnotations,
    reporter: Reporter,
) -> None:
    """Report each tag in `old_annotations` that an annotation of the imported `batch` replaces."""
    imported_ids = {id(annotation) for annotation in batch.annotations}
    annotation_pairs: list[tuple[AnyAnnotation | None, AnyAnnotation]] = []
    for target, word_annotation in new_annotations.by_target.items():
        annotation_pairs.append((old_annotations.by_target.get(target), word_annotation))
    for class_number, class_annotation in new_annotations.by_class.items():
        annotation_pairs.append((old_annotations.by_class.get(class_number), class_annotation))

    descriptions = []
    for old_annotation, new_annotation in annotation_pairs:
        if old_annotation is None or id(new_annotation) not in imported_ids:
            continue
        if old_annotation.tag not in (NO_TAG, new_annotation.tag):
            descriptions.append(
                f"{new_annotation.format_annotated_item()}: {old_annotation.tag} → {new_annotation.tag}"
            )
    descriptions = list(dict.fromkeys(descriptions))
    if descriptions:
        clause = format_count(
            len(descriptions), "annotation replaces an earlier one", "annotations replace earlier ones"
        )
        reporter.note(f"{clause}: {format_truncated_list(descriptions)}.")


def _report_outdated_annotations(
    batch: AnnotationBatch, resolved_annotations: ResolvedAnnotations, reporter: Reporter
) -> None:
    """Report each annotation of the imported `batch` that a newer stored annotation with another tag overrides."""
    imported_ids = {id(annotation) for annotation in batch.annotations}
    annotation_pairs: list[tuple[AnyAnnotation, AnyAnnotation]] = [*resolved_annotations.superseded_pairs]
    for annotation in batch.class_annotations:
        if annotation.number is not None:
            annotation_pairs.append((annotation, resolved_annotations.by_class.get(annotation.number, annotation)))

    descriptions = []
    for old_annotation, new_annotation in annotation_pairs:
        is_overridden = id(old_annotation) in imported_ids and id(new_annotation) not in imported_ids
        if is_overridden and old_annotation.tag != new_annotation.tag:
            subject = old_annotation.format_annotated_item()
            descriptions.append(f"{subject}: {old_annotation.tag} (overridden by {new_annotation.tag})")
    descriptions = list(dict.fromkeys(descriptions))
    if descriptions:
        reporter.note(
            f"These annotations are older than those in the run, and do not apply: "
            f"{format_truncated_list(descriptions)}. To apply such an annotation, enter it again in the report or in "
            "a new file."
        )
