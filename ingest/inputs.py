"""List the training and validation files of an ingest, and compare them with those of an earlier ingest."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from ..formats.corpus.discovery import (
    DEFAULT_CORPUS,
    WIKITEXT,
    CorpusArgument,
    SourceListing,
    find_sources,
    get_source_identity,
    get_wikitext_glob,
    resolve_corpus_arguments,
)
from ..formats.corpus.sources import Source
from ..store.directory import Directory
from ..store.manifests import Manifest, compute_digest
from ..store.messages import format_truncated_list
from ..store.urls import redact_urls
from .settings import IngestSettings

if TYPE_CHECKING:
    from ..store.corpus import CorpusSummary

# If there are more than MAX_LISTED_FILES training files, the manifest omits the `sources` list, because every reader of
# the run has to parse the manifest.
MAX_LISTED_FILES = 50_000
_MAX_NAMES_IN_MESSAGE = 5


@dataclass(frozen=True)
class CorpusInputs:
    """The files that an ingest reads.

    Attributes:
        arguments: The corpus arguments, as absolute paths, URLs or names of built-in corpora.
        train: The training files. Each has a `name`, a `format` and a `size` in bytes.
        validation: The files of `ingest.validation`, or the validation split of WikiText-103.
        skipped_names: The files that were found but are not read.
    """

    arguments: list[str]
    train: list[Source]
    validation: list[Source]
    skipped_names: list[str]

    def list_file_versions(self) -> list[list[tuple[object, ...]]]:
        """Return the name, format, size and version stamp of the training and validation files, for the fingerprint."""
        return [list(map(_get_file_version, sources)) for sources in (self.train, self.validation)]

    def get_summary_fields(self) -> dict[str, Any]:
        """Return the entries `corpus` and `sources` of the manifest's summary. See `MAX_LISTED_FILES`."""
        summary_fields: dict[str, Any] = {"corpus": self._redact_arguments()}
        if len(self.train) <= MAX_LISTED_FILES:
            summary_fields["sources"] = self._compute_version_digests()
        return summary_fields

    def describe_changes(self, previous_manifest: Manifest) -> Iterator[str]:
        """Yield one clause for each way in which the files differ from those of an earlier ingest.

        Args:
            previous_manifest: The manifest of the earlier ingest.
        """
        previous_summary = cast("CorpusSummary", previous_manifest.summary)
        previous_arguments = previous_summary["corpus"]
        arguments = self._redact_arguments()
        if previous_arguments != arguments:
            yield f"the corpus changes from {', '.join(previous_arguments)} to {', '.join(arguments)}"
        previous_digests = previous_summary.get("sources", {})
        digests = self._compute_version_digests()
        common_names = previous_digests.keys() & digests.keys()
        if not common_names:
            if previous_summary["files"] != len(digests):
                yield f"the number of corpus files changes from {previous_summary['files']:,} to {len(digests):,}"
            return
        names_by_status = {
            "missing": previous_digests.keys() - common_names,
            "new": digests.keys() - common_names,
            "changed": {name for name in common_names if previous_digests[name] != digests[name]},
        }
        for status, names in names_by_status.items():
            if names:
                yield _format_file_status(names, status)

    def _redact_arguments(self) -> list[str]:
        return list(map(redact_urls, self.arguments))

    def _compute_version_digests(self) -> dict[str, str]:
        sources = self.train + self.validation
        return {source.name: compute_digest([source.size, source.version_stamp]) for source in sources}


def _get_file_version(source: Source) -> tuple[object, ...]:
    return source.name, source.format, source.size, source.version_stamp


def _format_file_status(names: Set[str], status: str) -> str:
    """Return a clause such as "a.txt, b.txt are missing", with at most `_MAX_NAMES_IN_MESSAGE` names."""
    subject = format_truncated_list(sorted(names), _MAX_NAMES_IN_MESSAGE)
    verb = "are" if len(names) > 1 else "is"
    return f"{subject} {verb} {status}"


def find_inputs(corpus: CorpusArgument, settings: IngestSettings, run_directory: Directory | None) -> CorpusInputs:
    """Return the training and validation files of a corpus.

    Args:
        corpus: Paths, globs, URLs or names of built-in corpora. If it is empty, `DEFAULT_CORPUS` is used.
        settings: Supplies `format`, `validation` and `validation_share`.
        run_directory: A run whose files are excluded, in case it is inside a corpus directory.

    Raises:
        InputError: If an argument does not exist, cannot be listed, or contains no corpus file.
    """
    arguments = resolve_corpus_arguments(corpus) or [DEFAULT_CORPUS]
    train_listing = find_sources(arguments, format_name=settings.format, run_directory=run_directory)
    validation_listing = SourceListing([], [])
    if settings.validation:
        validation_arguments = resolve_corpus_arguments(settings.validation)
        validation_listing = find_sources(
            validation_arguments, format_name=settings.format, run_directory=run_directory
        )
    elif arguments == [WIKITEXT] and settings.validation_share:
        validation_listing = find_sources([get_wikitext_glob("validation")], format_name="wikitext")
    # The validation files are removed from `train`, because they may be inside the corpus directory.
    validation_identities = set(map(get_source_identity, validation_listing.sources))
    return CorpusInputs(
        arguments=arguments,
        train=[source for source in train_listing.sources if get_source_identity(source) not in validation_identities],
        validation=validation_listing.sources,
        skipped_names=train_listing.skipped_names + validation_listing.skipped_names,
    )
