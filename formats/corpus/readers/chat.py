"""Read CHAT transcripts, as in CHILDES. Each utterance is a document, tokenised as it was transcribed."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath

import pylangacq

from ....store.documents import ListValue
from ....store.errors import InputError
from ....store.word_types import UNK
from ....text.records import EMPTY_SENTENCE, MetadataMapping, Record, Sentence
from ..metadata import extract_metadata
from ..options import ReaderOptions
from ..splits import FileSplit
from .chat_conditions import ChatConditions, normalize_role
from .chat_markup import simplify_main_tiers, strip_markup
from .chat_mor import PUNCTUATION, align_tier_tags

_DAYS_PER_MONTH = 365.25 / 12
_CHAT_LINE = re.compile(r"^(@Begin|\*\S+:)", re.MULTILINE)
_TRANSCRIPT_END = re.compile(r"(?<=^@End)\s*$", re.MULTILINE)


def read_chat(split: FileSplit, options: ReaderOptions, counts: Counter[str]) -> Iterator[Record]:
    """Yield one `Sentence` for each utterance. It is empty if the utterance is excluded or has no words.

    Args:
        split: An entire file, which may be a concatenation of several transcripts.
        options: Supplies the encoding and the `chat_*` options. Tags come from the %mor tiers, unless `tag_column` is
            "none".
        counts: Receives the numbers of transcripts that were read, and of excluded transcripts and utterances.

    Raises:
        InputError: If the file is not valid CHAT, or the role options cannot be evaluated on it.
    """
    file_name = split.source.name
    with split.open_text(options) as file:
        text = "\n".join(line.lstrip("\ufeff").rstrip() for line in file)
    if not text.strip():
        counts["empty_texts"] += 1
        return
    if not _CHAT_LINE.search(text):
        raise InputError(
            f"{file_name}: not a CHAT transcript, which has @Begin and lines such as '*CHI:<tab>more juice .'. "
            f"If it is plain text, change ingest.format={options.format} to ingest.format=text."
        )
    conditions = ChatConditions(options)
    include_tags = options.tag_column.lower() != "none"
    # Concatenated transcripts are parsed separately, because each declares different speakers and ages.
    for transcript_text in filter(str.strip, _TRANSCRIPT_END.split(text)):
        transcript = _parse_transcript(transcript_text, file_name)
        yield from _iter_utterances(transcript, file_name, conditions, counts, include_tags=include_tags)


def _parse_transcript(text: str, file_name: str) -> pylangacq.CHAT:
    try:
        # Pass `strict=False`, because strict parsing rejects most real files. Pass `mor_tier=None`, because pylangacq
        # otherwise returns no tokens for an utterance whose %mor tier does not align with its words.
        return pylangacq.CHAT.from_strs(
            [simplify_main_tiers(text)], parallel=False, strict=False, mor_tier=None, gra_tier=None
        )
    except ValueError as error:
        raise InputError(f"{file_name}: not valid CHAT ({error}). Run CLAN's CHECK to locate the errors.") from error


def _iter_utterances(
    transcript: pylangacq.CHAT, file_name: str, conditions: ChatConditions, counts: Counter[str], *, include_tags: bool
) -> Iterator[Sentence]:
    utterances = [utterance for utterance in transcript.utterances() if utterance.participant]
    if not utterances:
        counts["empty_texts"] += 1
        return
    speaker_codes = [utterance.participant or "" for utterance in utterances]
    roles_by_code = {speaker.code: speaker.role for speaker in transcript.participants()}
    selected_codes = conditions.select_speakers(speaker_codes, roles_by_code, file_name)
    headers = transcript.headers()[0]
    children = _find_target_children(headers)
    child_ages = _list_child_ages(children, headers)
    if not conditions.is_in_age_range(child_ages):
        counts["transcripts_outside_the_ages" if child_ages else "transcripts_without_an_age"] += 1
        yield from [EMPTY_SENTENCE] * len(utterances)
        return
    counts["transcripts"] += 1
    transcript_fields = _get_transcript_fields(headers, children, child_ages, file_name, counts)
    metadata_by_code: dict[str, MetadataMapping] = {}
    for code in selected_codes:
        fields = transcript_fields | {"speaker": code, "role": roles_by_code.get(code)}
        # If a speaker is missing from @Participants, store the role as None (unknown) instead of omitting the key, so
        # that a `role!=...` condition excludes the speaker's utterances.
        metadata_by_code[code] = {"role": None} | extract_metadata(fields, counts)
    for code, utterance in zip(speaker_codes, utterances, strict=True):
        if code not in metadata_by_code:
            counts["utterances_of_other_speakers"] += 1
            yield EMPTY_SENTENCE
            continue
        stripped_words = [strip_markup(token.word) for token in utterance.tokens or ()]
        words = list(filter(None, stripped_words))
        if all(word == UNK or word in PUNCTUATION for word in words):
            counts["utterances_without_words"] += 1
            yield EMPTY_SENTENCE
            continue
        tags = None
        counter_names: tuple[str, ...] = ()
        if include_tags:
            tags, counter_names = align_tier_tags(words, (utterance.tiers or {}).get("%mor"))
        yield Sentence(words, tags, starts_document=True, counter_names=counter_names, metadata=metadata_by_code[code])


def _get_transcript_fields(
    headers: pylangacq.Headers,
    children: list[pylangacq.Participant],
    child_ages: list[float],
    file_name: str,
    counts: Counter[str],
) -> dict[str, object]:
    """Return the metadata fields that all utterances of a transcript have in common: `child`, `age` and `corpus`."""
    declared_names = {child.name if child.name not in ("", child.code) else None for child in children}
    if None in declared_names:
        counts["transcripts_whose_child_is_named_by_the_folder"] += 1
    # Use the directory's name for a child with no declared name, because CHILDES stores each child's transcripts in a
    # directory that is named after the child.
    directory_name = PurePosixPath(file_name).parent.name
    default_name = directory_name[:1].upper() + directory_name[1:]
    child_names = sorted(name or default_name for name in declared_names)
    joined_names = " and ".join(child_names)
    return {
        "child": ListValue(joined_names, (joined_names, *child_names)) if len(child_names) > 1 else joined_names,
        "age": round(child_ages[0], 2) if len(set(child_ages)) == 1 else None,
        "corpus": next((speaker.corpus for speaker in headers.participants if speaker.corpus), None),
    }


def _find_target_children(headers: pylangacq.Headers) -> list[pylangacq.Participant]:
    """Return the speakers with the role Target_Child, or else the code CHI, or else the role Child."""
    speakers = headers.participants
    return (
        [speaker for speaker in speakers if normalize_role(speaker.role) == "target_child"]
        or [speaker for speaker in speakers if speaker.code == "CHI"]
        or [speaker for speaker in speakers if normalize_role(speaker.role) == "child"]
    )


def _list_child_ages(children: list[pylangacq.Participant], headers: pylangacq.Headers) -> list[float]:
    """Return the known ages of the target children, in months."""
    ages = [_compute_age_in_months(child, headers) for child in children]
    return [age for age in ages if age is not None]


def _compute_age_in_months(child: pylangacq.Participant, headers: pylangacq.Headers) -> float | None:
    """Return the age in @ID, or else the time from @Birth to @Date, or None if neither is available."""
    if child.age is not None:
        return child.age.in_months()
    if not (child.birth and headers.date):
        return None
    try:
        birth_date = datetime.strptime(child.birth.strip(), "%d-%b-%Y").date()
    except ValueError:
        return None
    return (headers.date - birth_date).days / _DAYS_PER_MONTH
