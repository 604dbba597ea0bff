"""The input texts of the benchmarks, and their runs. Each file is created on first use."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from srlex.formats.corpus.discovery import find_sources
from srlex.formats.corpus.options import ReaderOptions
from srlex.formats.corpus.reading import read_records
from srlex.formats.corpus.splits import FileSplit
from srlex.ingest import IngestSettings
from srlex.store import open_run
from srlex.store.corpus import Corpus

from .measure import SRLEX_EXECUTABLE, measure_command

SMALL_SAMPLE_CHARACTERS = 1_100_000
# TOKENIZED_OPTIONS are the `srlex ingest` options for a file that `write_lines_file` wrote.
TOKENIZED_OPTIONS = ("--set=ingest.tokenizer=whitespace", "--set=ingest.boundary=line", "--set=ingest.tagger=none")
# TOKENIZED_SETTINGS is the Python equivalent of TOKENIZED_OPTIONS, except that it holds out no validation text.
TOKENIZED_SETTINGS = IngestSettings(tokenizer="whitespace", tagger="none", boundary="line", validation_share=0)


@dataclass(frozen=True)
class Sample:
    """A benchmark corpus and the files that are derived from it.

    Attributes:
        name: "small" or "large".
        corpus: The corpus arguments of `srlex ingest`.
        directory: The directory of the derived files.
        earlier_executable: The executable of another srlex version to use as a baseline, if any.
    """

    name: str
    corpus: tuple[str, ...]
    directory: Path
    earlier_executable: str | None = None

    def __post_init__(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)

    @property
    def run_path(self) -> Path:
        """The run with default settings. Benchmarks must not rebuild its stages with other settings."""
        return self.directory / "run"

    @property
    def executables(self) -> list[str]:
        """This version's executable, followed by `earlier_executable` if it is set."""
        return [SRLEX_EXECUTABLE, self.earlier_executable] if self.earlier_executable else [SRLEX_EXECUTABLE]

    @property
    def token_count(self) -> int:
        """The number of tokens in the corpus."""
        return open_run(self.ensure_ingested()).corpus.summary["tokens"]

    def ensure_ingested(self) -> Path:
        """Return `run_path`, after ingesting the corpus if necessary."""
        if not (self.run_path / "manifests/ingest.json").exists():
            measure_command([SRLEX_EXECUTABLE, "ingest", *self.corpus, "--run", self.run_path])
        return self.run_path

    def ensure_analyzed(self) -> Path:
        """Return `run_path`, after building all stages if necessary."""
        if not (self.run_path / "manifests/report.json").exists():
            measure_command([SRLEX_EXECUTABLE, "run", *self.corpus, "--run", self.run_path])
        return self.run_path

    def ensure_lines_file(self) -> Path:
        """Return the path of the corpus in the format of `write_lines_file`."""
        path = self.directory / "lines.txt"
        if not path.exists():
            write_lines_file(open_run(self.ensure_ingested()).corpus, path)
        return path

    def ensure_text_file(self, character_count: int) -> Path:
        """Return the path of a plain text file with a part of the corpus.

        Args:
            character_count: The approximate size of the file.
        """
        path = self.directory / f"text-{character_count}.txt"
        if not path.exists():
            path.write_text("\n".join(read_paragraphs(self.corpus, character_count)), "utf-8")
        return path


def create_small_sample(large_sample: Sample, directory: Path) -> Sample:
    """Return a sample of `SMALL_SAMPLE_CHARACTERS` characters.

    Args:
        large_sample: The source of the text.
        directory: The directory of the new sample.
    """
    text_path = large_sample.ensure_text_file(SMALL_SAMPLE_CHARACTERS)
    return replace(large_sample, name="small", corpus=(str(text_path),), directory=directory)


def read_paragraphs(corpus: Sequence[str], character_count: int) -> list[str]:
    """Return the first non-blank lines of evenly spaced corpus files.

    Args:
        corpus: The corpus arguments.
        character_count: The approximate total length. The result is shorter if the files have less text.
    """
    sources = find_sources(list(corpus)).sources
    sources = sources[:: max(len(sources) * 20_000 // character_count, 1)]
    paragraphs = []
    for source in sources:
        records = read_records(FileSplit(source), ReaderOptions(), Counter())
        texts = (record for record in records if isinstance(record, str))
        lines = (line for text in texts for line in text.splitlines() if line.strip())
        source_characters = 0
        for line in lines:
            paragraphs.append(line)
            source_characters += len(line)
            if source_characters >= character_count / len(sources):
                break
    return paragraphs


def write_lines_file(corpus: Corpus, path: Path) -> None:
    """Write a corpus in the input format of the baselines: lowercased tokens, with one sentence on each line.

    Args:
        corpus: The ingested corpus.
        path: The file to create. It is written atomically.
    """
    word = pl.col("word").str.replace_all(r"\s", "_")
    separator = pl.when(word.is_in([".", "!", "?"])).then(pl.lit("\n")).otherwise(pl.lit(" "))
    text_by_id = corpus.read_vocabulary("word").select(word + separator).to_series().scatter(corpus.eos_id, "\n")
    temporary_path = path.with_suffix(".partial")
    with temporary_path.open("w", encoding="utf-8") as file:
        for split in ("train", "validation"):
            for token_ids in corpus.iter_shards(split):
                file.write(text_by_id.gather(np.asarray(token_ids)).str.join("").item().replace("\n\n", "\n"))
    temporary_path.rename(path)
