"""The stored format of the user's annotations: one immutable JSON file for each imported table.

Every build of the classes stage renumbers senses and classes. A sense annotation therefore stores its example
contexts, and a class annotation stores the words of its class. The field names of the annotations are the JSON keys.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from ..store.directory import Directory
from ..store.errors import DamagedError, Remedy
from ..store.legacy import read_case_sensitivity
from ..store.manifests import ANNOTATIONS_DIRECTORY, compute_checksum

# ExampleContext is imported only for type checking, because its module is slow to import. The report stage imports this
# module to call `list_annotation_files` when it checks whether the report is up to date.
if TYPE_CHECKING:
    from ..analyze.classes.examples import ExampleContext

# An annotation with the tag NO_TAG retracts an earlier annotation. "_" is also the CoNLL-U symbol for an empty field.
NO_TAG = "_"

_FILE_NAME_PATTERN = re.compile(r"(?P<number>\d+)-(?P<checksum>[0-9a-f]+)\.json")


@dataclass(frozen=True, kw_only=True)
class Annotation:
    """The fields that word annotations and class annotations have in common.

    Attributes:
        tag: The user's tag, or `NO_TAG` for a retraction.
        time: When the user entered the tag, formatted by `format_time`. It is empty in files written by srlex 0.2,
            whose annotations therefore sort first.
        case_sensitive: Whether the annotated words come from a corpus with `ingest.lowercase=false`. It is None if
            that cannot be inferred for a file written by srlex 0.2.
    """

    tag: str
    time: str = ""
    case_sensitive: bool | None = None


@dataclass(frozen=True, kw_only=True)
class WordAnnotation(Annotation):
    """A tag for a word type, or for one of its senses.

    Attributes:
        word: The word type, normalised as in the corpus on which it was annotated.
        sense: The sense number at the time of annotation, or None for all senses.
        contexts: Example contexts that identify the sense. If empty, the annotation applies to every token of `word`.
        is_only_sense: Whether `word` had no other sense. The annotation then applies to all of its case variants.
    """

    word: str
    sense: int | None = None
    contexts: list[ExampleContext] = field(default_factory=list)
    is_only_sense: bool = False

    def format_annotated_item(self) -> str:
        """Return the annotated word and sense number as they appear in messages."""
        return repr(self.word) + (f" (sense {self.sense})" if self.sense else "")


@dataclass(frozen=True, kw_only=True)
class ClassAnnotation(Annotation):
    """A tag for all words of a class.

    Attributes:
        number: The class number at the time of annotation. It is None if the annotation was imported from a backup
            row that lists the words of an earlier class.
        words: The word types whose first sense was in the class.
    """

    number: int | None
    words: list[str]

    def format_annotated_item(self) -> str:
        """Return the annotated class as it appears in messages."""
        return f"the earlier class of {self.words[0]!r}" if self.number is None else f"class {self.number}"


type AnyAnnotation = WordAnnotation | ClassAnnotation


@dataclass(frozen=True, kw_only=True)
class AnnotationBatch:
    """The annotations of one imported table.

    Attributes:
        classes_digest: The content digest of the classes manifest that the sense and class numbers refer to.
        word_annotations: The annotations of words and senses.
        class_annotations: The annotations of classes.
    """

    classes_digest: str
    word_annotations: list[WordAnnotation]
    class_annotations: list[ClassAnnotation]

    @property
    def annotations(self) -> list[AnyAnnotation]:
        """The word annotations, followed by the class annotations."""
        return [*self.word_annotations, *self.class_annotations]

    def to_bytes(self) -> bytes:
        """Serialise the batch as the content of an annotation file."""
        content = {
            "classes": self.classes_digest,
            "words": [asdict(annotation) for annotation in self.word_annotations],
            "names": [asdict(annotation) for annotation in self.class_annotations],
        }
        return json.dumps(content, ensure_ascii=False, indent=1).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialise a batch. Fields that srlex 0.2 did not write take their defaults.

        Args:
            data: The content of an annotation file.
        """
        content = json.loads(data)
        return cls(
            classes_digest=content["classes"],
            word_annotations=[WordAnnotation(**fields) for fields in content["words"]],
            class_annotations=[ClassAnnotation(**fields) for fields in content["names"]],
        )


def format_time(time: datetime) -> str:
    """Format a time in UTC with milliseconds, as JavaScript's `toISOString` does. The results sort chronologically.

    Args:
        time: A time in any time zone.
    """
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def infer_case_sensitivity(entries: Iterable[tuple[str, Sequence[ExampleContext]]]) -> bool | None:
    """Infer whether some word types come from a case-sensitive corpus.

    Args:
        entries: Pairs of a word type and its example contexts.

    Returns:
        False if an example differs from its word type only in letter case. Otherwise True if a word type has an
        uppercase letter, and None if everything is lowercase, which is consistent with both kinds of corpus.
    """
    has_uppercase = False
    for word, contexts in entries:
        if any(form != word and form.casefold() == word.casefold() for _, form, _ in contexts):
            return False
        has_uppercase |= word != word.lower()
    return has_uppercase or None


def list_annotation_files(run_directory: Directory) -> tuple[str, ...]:
    """Return the names of a run's annotation files, in import order.

    Args:
        run_directory: The run directory. Files in `ANNOTATIONS_DIRECTORY` with other names are ignored.
    """
    matches = filter(None, map(_FILE_NAME_PATTERN.fullmatch, run_directory.list_children(ANNOTATIONS_DIRECTORY)))
    numbered_names = sorted((int(match["number"]), match[0]) for match in matches)
    return tuple(file_name for _, file_name in numbered_names)


def read_annotation_batch(run_directory: Directory, file_name: str) -> AnnotationBatch:
    """Read one annotation file of any release.

    Args:
        run_directory: The run directory.
        file_name: A name returned by `list_annotation_files`.

    Raises:
        DamagedError: The content does not match the checksum in `file_name`.
    """
    path = f"{ANNOTATIONS_DIRECTORY}/{file_name}"
    data = run_directory.read_bytes(path)
    if not file_name.endswith(f"-{compute_checksum(data)}.json"):
        hint = "Restore the file, or move it out of the run directory and import its annotations again with"
        raise DamagedError(
            f"{run_directory}/{path} is damaged or was edited: its content does not match the checksum in its name.",
            remedy=Remedy(python=f"{hint} srlex.study.label().", shell=f"{hint} `srlex label`."),
        )
    batch = AnnotationBatch.from_bytes(data)
    if any(annotation.case_sensitive is None for annotation in batch.annotations):
        return _fill_case_sensitivity(batch, run_directory)
    return batch


def _fill_case_sensitivity(batch: AnnotationBatch, run_directory: Directory) -> AnnotationBatch:
    """Return `batch` with the `case_sensitive` field, which srlex 0.2 did not write, inferred where possible."""
    entries = [(annotation.word, annotation.contexts) for annotation in batch.word_annotations]
    entries += [(word, []) for annotation in batch.class_annotations for word in annotation.words]
    is_sensitive = infer_case_sensitivity(entries)
    if is_sensitive is None:
        is_sensitive = read_case_sensitivity(run_directory)
    return replace(
        batch,
        word_annotations=[replace(annotation, case_sensitive=is_sensitive) for annotation in batch.word_annotations],
        class_annotations=[replace(annotation, case_sensitive=is_sensitive) for annotation in batch.class_annotations],
    )


def list_undated_imports(
    run_directory: Directory, file_names: Sequence[str], batches: Sequence[AnnotationBatch]
) -> list[tuple[AnyAnnotation, str]]:
    """Return each annotation that has no `time`, paired with the modification time of its file.

    Only srlex 0.2 wrote such annotations. The modification time is when they were imported.

    Args:
        run_directory: The run directory.
        file_names: The names of the annotation files.
        batches: The content of each file in `file_names`.
    """
    imports: list[tuple[AnyAnnotation, str]] = []
    for file_name, batch in zip(file_names, batches, strict=True):
        undated_annotations = [annotation for annotation in batch.annotations if not annotation.time]
        if undated_annotations:
            import_time = format_time(run_directory.get_modification_time(f"{ANNOTATIONS_DIRECTORY}/{file_name}"))
            imports += [(annotation, import_time) for annotation in undated_annotations]
    return imports


def write_annotation_batch(run_directory: Directory, batch: AnnotationBatch) -> None:
    """Write a batch durably to a new annotation file, unless the run already has a file with the same content.

    Args:
        run_directory: The run directory.
        batch: The annotations to store.
    """
    data = batch.to_bytes()
    suffix = f"-{compute_checksum(data)}.json"
    file_names = list_annotation_files(run_directory)
    if not any(file_name.endswith(suffix) for file_name in file_names):
        last_number = int(file_names[-1].partition("-")[0]) if file_names else 0
        run_directory.write_bytes(f"{ANNOTATIONS_DIRECTORY}/{last_number + 1:04d}{suffix}", data, durable=True)
