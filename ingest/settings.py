"""The settings of the ingest stage."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..formats.corpus.discovery import resolve_corpus_argument
from ..formats.corpus.options import ReaderOptions
from ..formats.corpus.registry import FormatSetting
from ..runner.settings.base import StageSettings
from ..runner.settings.validation import check_minimums, check_value
from ..store.urls import redact_urls, resolve_location
from ..text.options import BoundaryUnit, TokenizerName, TokenizerOptions, normalize_language_code


@dataclass(frozen=True, kw_only=True)
class IngestSettings(StageSettings):
    """The `ingest.*` settings, which control how a corpus is read, tokenised, tagged and split.

    Attributes:
        format: The format of every corpus file: `text`, `jsonl`, `parquet`, `csv`, `wikitext`, `conllu`, `vertical`,
            `leipzig` or `chat`. With `auto`, each file's suffix determines its format.
        encoding: The text encoding of the corpus files, by any name that Python accepts. It is never guessed.
        text_column: The column or key that holds the text in JSON Lines, Parquet, CSV and TSV files.
        word_column: The column that holds the words in a file with one token per line. Give its name, or its number
            starting from 1.
        tag_column: The column that holds the gold tags in a file with one token per line. Give its name, or its
            number starting from 1. `none` ignores the gold tags, including the `%mor` tier of a CHAT transcript.
        language: The ISO 639 code of the corpus's language. A region suffix, as in `pt-BR`, is ignored.
        tokenizer: How raw text is tokenised: `spacy`, or `whitespace` for text that is already tokenised.
        lowercase: Whether word types are lowercased. The language's rules apply: in Turkish and Azerbaijani, İ
            becomes i and I becomes ı.
        boundary: The unit of raw text that forms one sequence: `document`, `paragraph` (separated by blank lines) or
            `line`. Successors are never counted across a sequence boundary.
        tagger: The name or path of the spaCy pipeline that tags a corpus without gold tags, or `none`. With `auto`,
            English text is tagged with `en_core_web_sm` if that is installed.
        tag_sample: The number of tokens to tag, spread evenly over the corpus. Additional tokens are tagged for words
            that this sample covers too sparsely.
        tag_all: Whether to tag every token and store the tags in the shards.
        validation_share: The fraction of the text that is held out as the validation split. 0 holds out nothing.
        validation: Files to use as the validation split, instead of `validation_share`.
        chat_roles: The CHAT speaker roles to keep, such as `Mother,Father`. If this is empty, all roles are kept.
        chat_exclude_roles: The CHAT speaker roles to exclude, such as `Target_Child`.
        chat_min_age: The minimum age of the child in a CHAT transcript, in months.
        chat_max_age: The maximum age of the child in a CHAT transcript, in months.
        where: Conditions on document metadata, such as `year>=1946`. Only the documents that satisfy them are read.
            The option `--where` also sets this.
        max_tokens: The number of tokens after which reading stops. The files in `validation` do not count towards
            it. The option `--max-tokens` also sets this.
        shuffle: Whether to put the words of each utterance or sentence in a random order.
        seed: The random seed for the validation split, the tagged sample and the shuffle.
    """

    format: FormatSetting = "auto"
    encoding: str = "utf-8"
    text_column: str = "text"
    word_column: str = "auto"
    tag_column: str = "auto"
    language: str = "en"
    tokenizer: TokenizerName = "spacy"
    lowercase: bool = True
    boundary: BoundaryUnit = "document"
    tagger: str = "auto"
    tag_sample: int = 600_000
    tag_all: bool = False
    validation_share: float = 0.01
    # The repr omits `validation`, because a URL may contain an access token and Dask logs the arguments of a failed
    # task.
    validation: tuple[str, ...] = field(default=(), repr=False)
    chat_roles: tuple[str, ...] = ()
    chat_exclude_roles: tuple[str, ...] = ()
    chat_min_age: float | None = None
    chat_max_age: float | None = None
    where: tuple[str, ...] = ()
    max_tokens: int | None = None
    shuffle: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_value(0 <= self.validation_share < 1, "ingest.validation_share", self.validation_share, "in [0, 1)")
        check_minimums(self, "ingest.", tag_sample=1, seed=0, max_tokens=1)
        # Constructing ReaderOptions validates `encoding`, `where`, `chat_min_age` and `chat_max_age`.
        ReaderOptions.from_settings(vars(self))
        object.__setattr__(self, "language", normalize_language_code(self.language))

    @property
    def reader_options(self) -> ReaderOptions:
        """The subset of the settings that the corpus readers use."""
        return ReaderOptions.from_settings(vars(self))

    @property
    def tokenizer_options(self) -> TokenizerOptions:
        """The subset of the settings that the tokenizer uses."""
        return TokenizerOptions(
            language=self.language,
            tokenizer=self.tokenizer,
            lowercase=self.lowercase,
            boundary=self.boundary,
            tagger=self.tagger,
        )

    def resolve_paths(self) -> Self:
        """Return a copy in which `validation`, and `tagger` if it is a pipeline directory, are absolute."""
        is_pipeline_directory = Path(self.tagger, "config.cfg").expanduser().exists()
        tagger = resolve_location(self.tagger) if is_pipeline_directory else self.tagger
        return replace(self, tagger=tagger, validation=tuple(map(resolve_corpus_argument, self.validation)))

    def to_manifest_dict(self) -> dict[str, Any]:
        """Return the settings as the manifest records them, with credentials removed from the `validation` URLs."""
        return asdict(self) | {"validation": list(map(redact_urls, self.validation))}
