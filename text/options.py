"""The options that determine how text is tokenised."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from ..runner.settings.conversion import build_settings

ENGLISH_TAGGER = "en_core_web_sm"
# GENERIC_LANGUAGE is spaCy's language code for its language-independent tokenisation rules.
GENERIC_LANGUAGE = "xx"

type TokenizerName = Literal["spacy", "whitespace"]
type BoundaryUnit = Literal["document", "paragraph", "line"]

_LANGUAGE_TAG_PATTERN = re.compile("([A-Za-z]{2,3})(?:[-_][A-Za-z0-9_-]+)?")


def normalize_language_code(language: str) -> str:
    """Return the lowercase ISO 639 code without its region, in its two-letter form if spaCy knows the language.

    Args:
        language: A code such as "en", "eng" or "pt-BR". Any other string is returned unchanged, because it may name
            a language in spaCy's registry.
    """
    match = _LANGUAGE_TAG_PATTERN.fullmatch(language.strip())
    if match is None:
        return language
    code = match[1].lower()
    if len(code) == 2:
        return code
    from spacy.util import find_matching_language

    return find_matching_language(code) or code


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions:
    """The options of a `Tokenizer`. Each field has the name and the default of an `ingest.*` setting.

    Attributes:
        language: The ISO 639 code that selects the tokenisation, normalisation and lowercasing rules.
        tokenizer: "spacy", or "whitespace" for text that is already tokenised.
        lowercase: Whether word types are lowercased. Word forms always keep their case.
        boundary: The unit of raw text that forms one sequence.
        tagger: The spaCy pipeline that this process may load later. It does not affect the tokens, only whether
            spaCy can be imported without torch.
    """

    language: str = "en"
    tokenizer: TokenizerName = "spacy"
    lowercase: bool = True
    boundary: BoundaryUnit = "document"
    tagger: str = "auto"

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", normalize_language_code(self.language))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Build the options from a run's recorded ingest settings.

        Args:
            settings: Values by setting name, without the `ingest.` prefix, such as `corpus.manifest.settings`.
                Keys that are not fields are ignored, and missing fields take their defaults.

        Raises:
            InputError: If a value is invalid for its setting.
        """
        values = {field.name: settings[field.name] for field in fields(cls) if field.name in settings}
        return build_settings(cls, values, prefix="ingest.")
