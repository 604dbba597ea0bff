"""Prose descriptions of an ingested corpus, for the console, the report and a paper's methods section."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

from ..formats.conditions import ConditionSet
from ..formats.corpus.readers.chat_mor import MOR_ALIGNED_COUNTER, MOR_UNALIGNED_COUNTER
from ..runner.settings.conversion import build_settings
from ..store.legacy import UNRECORDED_LANGUAGE
from ..store.manifests import Manifest
from ..store.messages import format_count
from ..store.urls import get_file_name
from ..store.word_types import NO_TAGS_MESSAGE, UNIVERSAL_TAGS
from ..text.options import GENERIC_LANGUAGE
from .settings import IngestSettings

if TYPE_CHECKING:
    # CorpusSummary is imported only for type checking, because `store.corpus` imports NumPy, which would slow down
    # `srlex --help`.
    from ..store.corpus import CorpusSummary

NAMED_CORPORA = {
    "sotu": "the State of the Union addresses (American Presidency Project)",
    "wikitext-103": "WikiText-103",
}
_MAX_EXAMPLE_TAGS = 5


def format_reader_counts(counts: Mapping[str, int]) -> list[str]:
    """Return a phrase such as "empty texts (3)" for each counter of the corpus readers.

    Args:
        counts: The counts by key. Each key is a plural noun phrase with underscores between its words.
    """
    return [f"{key.replace('_', ' ')} ({count:,})" for key, count in counts.items()]


def format_summary(manifest: Manifest) -> Iterator[str]:
    """Yield the lines that the command line prints after an ingest.

    Args:
        manifest: The ingest stage's manifest.
    """
    summary = cast("CorpusSummary", manifest.summary)
    counts = summary["counts"]
    yield (
        f"{format_count(summary['tokens'], 'token')} of {format_count(summary['types'], 'type')}, in "
        f"{format_count(counts['documents'], 'document')} from {format_count(summary['files'], 'file')}. "
        f"{format_count(summary['validation_tokens'], 'token is', 'tokens are')} held out."
    )
    selection = " ".join(describe_selection(manifest.settings))
    if selection:
        yield selection
    counters = format_reader_counts({key: count for key, count in counts.items() if count and key != "documents"})
    if summary["skipped_files"]:
        counters.append(
            f"{format_count(summary['skipped_files'], 'skipped file')} "
            f"(unknown format or documentation, such as {summary['skipped_examples'][0]})"
        )
    if counters:
        yield f"Also counted: {', '.join(counters)}."
    yield _describe_tag_source(summary)


def describe_methods(manifest: Manifest) -> Iterator[str]:
    """Yield the sentences on the corpus for a paper's methods section.

    Args:
        manifest: The ingest stage's manifest.
    """
    summary = cast("CorpusSummary", manifest.summary)
    settings = _parse_recorded_settings(manifest.settings)
    # `names` omits the directories of the corpus files, because the methods paragraph is meant for publication.
    names = [NAMED_CORPORA.get(name) or get_file_name(name) for name in summary["corpus"]]
    token_noun = "lowercased tokens" if settings.lowercase else "tokens"
    subject = f"{summary['validation_tokens']:,} tokens were" if summary["validation_tokens"] else "No text was"
    yield (
        f"The corpus was {', '.join(names)}: {summary['tokens']:,} {token_noun} of {summary['types']:,} types. "
        f"{subject} held out from learning successor representations."
    )
    yield _describe_tokenization(manifest, uses_spacy=settings.tokenizer == "spacy")
    yield from describe_selection(manifest.settings)
    if summary["tags"]:
        source = "the corpus's own annotation" if summary["tags"] == "gold" else f"the model {summary['tags']}"
        yield f"Each word's majority tag came from {summary['tagged_tokens']:,} tokens labelled by {source}."
    aligned_count = summary["counts"].get(MOR_ALIGNED_COUNTER)
    if aligned_count:
        unaligned_count = summary["counts"].get(MOR_UNALIGNED_COUNTER, 0)
        yield (
            f"The %mor tiers of {aligned_count:,} utterances were mapped to universal tags, and each contraction "
            f"received the tag of its host word. The tiers of another {unaligned_count:,} utterances did not align "
            "with their words, which were left untagged."
        )


def describe_selection(recorded_settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each setting that excluded text or changed its order.

    Args:
        recorded_settings: The settings in the ingest stage's manifest.
    """
    settings = _parse_recorded_settings(recorded_settings)
    if settings.chat_roles:
        yield f"Only the speech of {', '.join(settings.chat_roles)} was kept."
    if settings.chat_exclude_roles:
        yield f"The speech of {', '.join(settings.chat_exclude_roles)} was excluded."
    age_limits = []
    if settings.chat_min_age is not None:
        age_limits.append(f"at least {settings.chat_min_age:g}")
    if settings.chat_max_age is not None:
        age_limits.append(f"at most {settings.chat_max_age:g}")
    if age_limits:
        yield f"Only transcripts in which the child was {' and '.join(age_limits)} months old were kept."
    if settings.where:
        yield f"Only documents with {ConditionSet(settings.where)} were kept."
    if settings.max_tokens:
        yield f"No more than the first {settings.max_tokens:,} tokens were read."
    if settings.shuffle:
        yield f"The words of each utterance or sentence were shuffled (seed {settings.seed})."


def _parse_recorded_settings(recorded_settings: Mapping[str, Any]) -> IngestSettings:
    """Return the recorded settings, except `language`, whose normalisation would import spaCy for a 3-letter code."""
    values = {name: value for name, value in recorded_settings.items() if name != "language"}
    return build_settings(IngestSettings, values, prefix="ingest.")


def _describe_tag_source(summary: CorpusSummary) -> str:
    if not summary["tags"]:
        return NO_TAGS_MESSAGE
    if MOR_ALIGNED_COUNTER in summary["counts"]:
        source = "from the transcripts' %mor tiers"
    elif summary["tags"] == "gold":
        source = "the corpus's gold tags"
    else:
        source = f"model-labelled by {summary['tags']}"
    tag_set = summary.get("tag_set")
    if tag_set:
        examples = [tag for tag in tag_set if tag not in UNIVERSAL_TAGS][:_MAX_EXAMPLE_TAGS]
        source += (
            f", from a set of {format_count(len(tag_set), 'tag')} that is not the universal tag set "
            f"(it includes {' '.join(examples)})"
        )
    return f"Tags of {format_count(summary['tagged_tokens'], 'token')}: {source}."


def _describe_tokenization(manifest: Manifest, *, uses_spacy: bool) -> str:
    language = cast("CorpusSummary", manifest.summary)["tokenizer_language"]
    if language == UNRECORDED_LANGUAGE:
        # A legacy manifest does not record whether the corpus had raw text, or whether spaCy had rules for its
        # language, so the sentence asserts neither.
        method = "with spaCy" if uses_spacy else "at whitespace"
        return f"Any text that was not already tokenised was split {method}."
    if language is None:
        return "The corpus's own tokens were used."
    if not uses_spacy:
        return "Raw text was split at whitespace."
    rules = "language-independent rules" if language == GENERIC_LANGUAGE else f"tokenizer for the language {language}"
    spacy_version = manifest.versions["spacy"]
    return f"Raw text was split at dashes and ellipses, and then with the {rules} of spaCy {spacy_version}."
