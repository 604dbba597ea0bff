"""Define the options that corpus readers take."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from ...runner.settings.validation import check_minimums
from ..conditions import ConditionSet
from ..text_files import check_encoding
from .registry import FormatSetting


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The settings that determine how corpus files are parsed. Each field is the `ingest` setting of the same name.

    Attributes:
        format: The name of a corpus format, or "auto" to select it by each file's suffix.
        encoding: The encoding of text files.
        text_column: The column or key with the text, in JSON Lines, Parquet, CSV, TSV and workbooks.
        word_column: The column with the words, in a file with one token on each line: a name, a number counted from 1,
            or "auto".
        tag_column: The column with the gold tags, specified like `word_column`, or "none" to read no tags.
        where: Conditions on the documents' metadata. Readers do not apply them, but read the columns that they test.
        chat_roles: The roles or speaker codes whose CHAT utterances are read. If it is empty, all are read.
        chat_exclude_roles: The roles or speaker codes whose CHAT utterances are excluded.
        chat_min_age: The minimum age of the target child in a CHAT transcript, in months.
        chat_max_age: The maximum age of the target child in a CHAT transcript, in months.
    """

    format: FormatSetting = "auto"
    encoding: str = "utf-8"
    text_column: str = "text"
    word_column: str = "auto"
    tag_column: str = "auto"
    where: tuple[str, ...] = ()
    chat_roles: tuple[str, ...] = ()
    chat_exclude_roles: tuple[str, ...] = ()
    chat_min_age: float | None = None
    chat_max_age: float | None = None

    def __post_init__(self) -> None:
        check_minimums(self, "ingest.", chat_min_age=0, chat_max_age=self.chat_min_age or 0)
        # Validate `where`: `ConditionSet` raises `InputError` for a malformed condition.
        ConditionSet(self.where)
        check_encoding(self.encoding, "ingest.encoding")

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Select the reader options from the settings of ingest.

        Args:
            settings: Values by field name, such as a manifest's `settings`. Keys that are not fields are ignored, and
                lists are converted to tuples.

        Returns:
            The options, with the default for each field that `settings` lacks.
        """
        values: dict[str, Any] = {}
        for field in fields(cls):
            if field.name in settings:
                value = settings[field.name]
                values[field.name] = tuple(value) if isinstance(value, list) else value
        return cls(**values)
