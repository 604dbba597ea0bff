"""The options for reading and tokenising new text, derived from the run's ingest settings."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from ..formats.corpus.options import ReaderOptions
from ..runner.settings.conversion import build_settings
from ..store.corpus import Corpus
from ..store.errors import InputError
from ..text.options import TokenizerOptions

_KEY_PREFIX = "ingest."
# The text to tag is read with the corpus's values of _INHERITED_SETTINGS, so that its word types match those of the
# corpus. All other ingest settings take their defaults, because their stored values are specific to the corpus files.
_INHERITED_SETTINGS = ("language", "tokenizer", "lowercase", "boundary", "text_column")
_OVERRIDABLE_KEYS = (
    "ingest.format",
    "ingest.encoding",
    "ingest.word_column",
    "ingest.chat_roles",
    "ingest.chat_exclude_roles",
    "ingest.chat_min_age",
    "ingest.chat_max_age",
    "ingest.tokenizer",
    "ingest.boundary",
    "ingest.text_column",
)


@dataclass(frozen=True)
class InputOptions:
    """How the text to tag is read and tokenised.

    Attributes:
        reader: The options of the file readers. Gold tags are never read.
        tokenizer: The options of the tokenizer.
    """

    reader: ReaderOptions
    tokenizer: TokenizerOptions

    @classmethod
    def from_corpus(cls, corpus: Corpus, overrides: Mapping[str, Any]) -> Self:
        """Combine the settings that new text inherits from a corpus with the user's overrides.

        Args:
            corpus: The corpus of the run.
            overrides: Values by setting key, such as "ingest.encoding".

        Raises:
            InputError: A key cannot be overridden, or a value is invalid.
        """
        for key in overrides:
            if key not in _OVERRIDABLE_KEYS:
                raise InputError(
                    f"{key} cannot be set for tagging. The valid keys are: {', '.join(_OVERRIDABLE_KEYS)}."
                )
        values = {name: corpus.manifest.settings[name] for name in _INHERITED_SETTINGS}
        values["tag_column"] = "none"
        values |= {key.removeprefix(_KEY_PREFIX): value for key, value in overrides.items()}
        reader_values = {field.name: values[field.name] for field in fields(ReaderOptions) if field.name in values}
        reader_options = build_settings(ReaderOptions, reader_values, prefix=_KEY_PREFIX)
        return cls(reader_options, TokenizerOptions.from_settings(values))
