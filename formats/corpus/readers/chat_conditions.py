"""Translate the `ingest.chat_*` settings to conditions, which `ConditionSet` evaluates as it does `ingest.where`.

The CHAT reader applies these conditions itself, instead of appending them to `ingest.where`. They must not exclude
files of other formats, they test the unrounded age of every target child, and their exclusions are counted separately.
"""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence

from ....store.errors import InputError
from ...conditions import Condition, ConditionSet
from ..options import ReaderOptions

_STANDARD_ROLES = (
    *("Target_Child", "Target_Adult", "Child", "Mother", "Father", "Brother", "Sister", "Sibling"),
    *("Grandmother", "Grandfather", "Aunt", "Uncle", "Cousin", "Relative", "Caretaker", "Babysitter"),
    *("Investigator", "Observer", "Participant", "Partner", "Subject", "Informant", "Adult", "Teenager"),
    *("Boy", "Girl", "Male", "Female", "Visitor", "Friend", "Playmate", "Student", "Teacher", "Doctor"),
    *("Nurse", "Therapist", "Clinician", "Host", "Guest", "Leader", "Member", "Narrator", "Speaker"),
    *("Audience", "Justice", "Attorney", "Group", "Environment", "Media", "Text", "PlayRole", "LENA"),
    *("Unidentified", "Uncertain", "Other"),
)
# Each speaker has two values under `_SPEAKER_KEY`, the speaker code and the role, because an entry of `chat_roles` or
# `chat_exclude_roles` may be a code or a role.
_SPEAKER_KEY = "speaker"
_AGE_KEY = "age"


def normalize_role(role: str) -> str:
    """Return the form in which roles are compared, which ignores letter case and the separator between words.

    Args:
        role: A role such as "Target_Child" or "target child", or a speaker code.
    """
    return re.sub(r"[\s_-]+", "_", role.strip()).casefold()


class ChatConditions:
    """The conditions on the speakers and the children's ages of CHAT transcripts.

    Args:
        options: Supplies `chat_roles`, `chat_exclude_roles`, `chat_min_age` and `chat_max_age`.
    """

    def __init__(self, options: ReaderOptions) -> None:
        self._entries_by_setting = {
            "ingest.chat_exclude_roles": options.chat_exclude_roles,
            "ingest.chat_roles": options.chat_roles,
        }
        inclusions = _build_role_conditions("=", options.chat_roles)
        exclusions = _build_role_conditions("!=", options.chat_exclude_roles)
        self._speaker_conditions = ConditionSet(inclusions + exclusions)
        self._age_conditions = ConditionSet(_build_age_conditions(options.chat_min_age, options.chat_max_age))

    def select_speakers(
        self, speaker_codes: Iterable[str], roles_by_code: Mapping[str, str], file_name: str
    ) -> list[str]:
        """Return the distinct codes of the speakers who satisfy the role conditions.

        Args:
            speaker_codes: The speaker of each utterance in a transcript.
            roles_by_code: The roles that its @Participants header declares.
            file_name: The file's name, for error messages.

        Raises:
            InputError: If a setting has an unknown role, or needs the role of a speaker who has none declared.
        """
        distinct_codes = list(dict.fromkeys(speaker_codes))
        for key, entries in self._entries_by_setting.items():
            _check_roles_exist(key, entries, [*roles_by_code.values(), *roles_by_code, *_STANDARD_ROLES])
            _check_roles_declared(key, entries, distinct_codes, roles_by_code, file_name)
        return [code for code in distinct_codes if self._is_speaker_selected(code, roles_by_code.get(code, ""))]

    def is_in_age_range(self, child_ages: Sequence[float]) -> bool:
        """Return whether a transcript satisfies the age conditions. If there are any, it needs a known age.

        Args:
            child_ages: The known ages of its target children, in months. All of them must be in the range.
        """
        return self._age_conditions.is_satisfied_by({_AGE_KEY: list(map(_format_age, child_ages))})

    def _is_speaker_selected(self, code: str, role: str) -> bool:
        return self._speaker_conditions.is_satisfied_by({_SPEAKER_KEY: [normalize_role(code), normalize_role(role)]})


def _build_role_conditions(operator: str, entries: Sequence[str]) -> list[Condition]:
    return [Condition(_SPEAKER_KEY, operator, normalize_role(entry), is_literal=True) for entry in entries]


def _build_age_conditions(min_age: float | None, max_age: float | None) -> list[Condition]:
    if min_age is None and max_age is None:
        return []
    # If `min_age` is None, use 0, which excludes the negative age that an incorrect @Birth or @Date header produces.
    conditions = [Condition(_AGE_KEY, ">=", _format_age(min_age or 0))]
    if max_age is not None:
        conditions.append(Condition(_AGE_KEY, "<=", _format_age(max_age)))
    return conditions


def _format_age(months: float) -> str:
    """Return text that a condition parses back to exactly the same float."""
    return repr(float(months))


def _check_roles_exist(key: str, entries: Sequence[str], known_roles: Sequence[str]) -> None:
    """Reject a mistyped role, which would match no speaker. An upper-case entry is a code, which a file may lack."""
    for entry in entries:
        if not entry.isupper() and normalize_role(entry) not in map(normalize_role, known_roles):
            [closest_role] = difflib.get_close_matches(entry, known_roles, n=1, cutoff=0)
            raise InputError(
                f"{key} contains {entry!r}, which is not a CHAT role. The closest match is {closest_role!r}. "
                "Speaker codes in upper case, such as MOT, are also accepted."
            )


def _check_roles_declared(
    key: str, entries: Sequence[str], speaker_codes: Sequence[str], roles_by_code: Mapping[str, str], file_name: str
) -> None:
    """If `entries` includes a role, require that each speaker has a declared role or is listed by code."""
    if all(entry.isupper() for entry in entries):
        return
    for code in speaker_codes:
        if code not in entries and not roles_by_code.get(code):
            raise InputError(
                f"{file_name}: {key}={','.join(entries)} needs the role of the speaker {code}, "
                "who is not in @Participants. Add the speaker to that header, or list speaker codes instead of roles."
            )
