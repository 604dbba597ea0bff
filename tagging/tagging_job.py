"""The public tagging functions: tagging of files, strings or the run's corpus, and writing of the result."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import polars as pl

from ..formats.conllu_writer import CONLLU_SUFFIX, is_universal_tag_set
from ..formats.corpus.discovery import CorpusArgument, find_sources, resolve_corpus_arguments
from ..formats.corpus.local_copies import create_local_copies
from ..formats.corpus.reading import read_records
from ..formats.corpus.sources import Source, get_common_directory
from ..formats.corpus.splits import FileSplit, estimate_text_size
from ..formats.output_files import open_output_file
from ..formats.output_paths import check_output_path
from ..formats.tables.stream_writer import write_table_stream
from ..formats.tables.writer import TABLE_SUFFIXES
from ..formats.text_files import FilePath
from ..runner.client import wrap_client
from ..runner.staging import StagingArea
from ..runner.tasks import Client, select_client
from ..store.arguments import reject_table
from ..store.directory import Directory, RunLocation
from ..store.errors import InputError
from ..store.messages import format_truncated_list
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import resolve_run
from ..store.source_names import shorten_paths
from ..store.token_blocks import has_surface_forms
from ..text.options import TokenizerOptions
from ..text.records import DOCUMENT_BOUNDARY, Record
from .conllu_output import iter_conllu_text
from .input_options import InputOptions
from .sentences import add_sentence_numbers
from .tagger import Tagger
from .token_streams import SourceRecords, iter_tagged_corpus, iter_tagged_text

OUTPUT_SUFFIXES = (CONLLU_SUFFIX, *TABLE_SUFFIXES)
# The columns of an output table, after the initial column `token`.
OUTPUT_COLUMNS = ("word", "sense", "class", "tag", "confidence", "source", "document", "sentence")
# For `select_client`, Dask workers are estimated to save one second per _BYTES_PER_SECOND_SAVED bytes of input. The
# saving is small because the client process still does all reading and writing, and because every worker must fill its
# own tokenizer cache with the same words.
_BYTES_PER_SECOND_SAVED = 10_000_000
_MAX_LISTED_SOURCE_COUNT = 5
# The results of `str()` for a missing value: None in polars, and NaN or NA in pandas.
_MISSING_VALUE_STRINGS = ("None", "nan", "<NA>")


@dataclass(frozen=True)
class TaggingJob:
    """A validated request to tag some files, or the run's corpus.

    Attributes:
        tagger: The run's tagger.
        sources: The files to tag. If there are none, the run's corpus is tagged.
        options: How the files are read and tokenised.
        reporter: Receives notes and progress.
    """

    tagger: Tagger
    sources: Sequence[Source]
    options: InputOptions
    reporter: Reporter

    @classmethod
    def from_arguments(
        cls, run: RunLocation, texts: CorpusArgument, settings: Mapping[str, Any], reporter: Reporter
    ) -> Self:
        """Find the input files and load the tagger.

        Args:
            run: The path or URL of a run directory with classes, or a `Run`.
            texts: The files, directories, globs or URLs to tag. It is empty for the run's corpus.
            settings: Overrides of the reading settings, by key.
            reporter: Receives notes and progress.
        """
        corpus = resolve_run(run).corpus
        arguments = resolve_corpus_arguments(texts)
        options = InputOptions.from_corpus(corpus, settings)
        listing = find_sources(arguments, format_name=options.reader.format, run_directory=corpus.directory)
        if listing.skipped_names:
            reporter.note(
                f"These files are skipped because they are not corpus files: "
                f"{format_truncated_list(listing.skipped_names, _MAX_LISTED_SOURCE_COUNT)}."
            )
        if not arguments and not has_surface_forms(corpus):
            reporter.note(
                "This corpus was ingested by srlex 0.1, so its tokens lack their original letter case, and its "
                "validation split is written last."
            )
        tagger = Tagger(corpus, reporter=reporter)
        if not tagger.annotations.tags:
            reporter.note(
                "The run has no annotations, so the output has classes but no tags. Add annotations with "
                "`srlex label` or srlex.study.label()."
            )
        tagger.annotations.report_unapplied(reporter)
        return cls(tagger, listing.sources, options, reporter)

    def resolve_output_path(self, path: FilePath, *, force: bool) -> Path:
        """Validate the output path, and return it with `~` expanded.

        Args:
            path: The output file. Its suffix must be one of `OUTPUT_SUFFIXES`.
            force: Whether an existing file may be overwritten. An input of the job or the run is never overwritten.
        """
        input_paths = [source.location for source in self.sources]
        run_directory = self.tagger.classes.corpus_view.corpus.directory
        return check_output_path(path, [run_directory], force=force, suffixes=OUTPUT_SUFFIXES, inputs=input_paths)

    def save_file(self, output_path: Path, *, plain: bool, client: Client | None) -> int:
        """Tag the text, write it to a file atomically, and return the number of tokens.

        Args:
            output_path: The result of `resolve_output_path`.
            plain: For CSV, whether to omit the guards against conversion by spreadsheets.
            client: The Dask client to use if the input is large enough, or None.
        """
        with open_output_file(output_path) as file:
            return self.write_stream(file, output_path.suffix.lower(), plain=plain, client=client)

    def write_stream(self, file: IO[bytes], suffix: str, *, plain: bool = False, client: Client | None = None) -> int:
        """Tag the text, write it to a stream, and return the number of tokens.

        Args:
            file: The binary output stream.
            suffix: One of `OUTPUT_SUFFIXES`, which selects the format.
            plain: For CSV, whether to omit the guards against conversion by spreadsheets.
            client: The Dask client to use if the input is large enough, or None.

        Raises:
            InputError: The input contains no tokens.
        """
        input_size = sum(map(estimate_text_size, self.sources))
        client = select_client(client, input_size / _BYTES_PER_SECOND_SAVED)
        row_counts: list[int] = []
        with tempfile.TemporaryDirectory(prefix="srlex-") as scratch_path:
            staging = StagingArea(Directory.from_location(scratch_path), "tag")
            local_sources = create_local_copies(self.sources, staging, None, self.reporter)
            if local_sources:
                inputs = self._iter_source_records(local_sources)
                tables = iter_tagged_text(self.tagger, inputs, self.options.tokenizer, client)
            else:
                tables = iter_tagged_corpus(self.tagger)
            tables = self._count_rows(tables, row_counts)
            if suffix == CONLLU_SUFFIX:
                self._write_conllu(tables, local_sources, file)
            else:
                output_tables = self._shorten_source_names(_iter_output_tables(tables, self.options.tokenizer))
                write_table_stream(output_tables, file, suffix, plain=plain)
        return sum(row_counts)

    def _iter_source_records(self, sources: Sequence[Source]) -> Iterator[SourceRecords]:
        """Yield the records of each source, and report progress once the caller has consumed them."""
        reader_counts: Counter[str] = Counter()
        for completed_count, source in enumerate(sources, 1):
            yield SourceRecords(source.name, read_records(FileSplit(source), self.options.reader, reader_counts))
            self.reporter.progress("Reading files", completed_count, len(sources))

    def _count_rows(self, tables: Iterable[pl.DataFrame], row_counts: list[int]) -> Iterator[pl.DataFrame]:
        """Yield `tables` and append their lengths to `row_counts`. Raise `InputError` at the end if all are empty."""
        for table in tables:
            row_counts.append(len(table))
            yield table
        if not sum(row_counts):
            source_names = format_truncated_list((source.name for source in self.sources), _MAX_LISTED_SOURCE_COUNT)
            raise InputError(f"{source_names}: there are no tokens to tag. Specify files that contain text.")

    def _write_conllu(self, tables: Iterable[pl.DataFrame], sources: Sequence[Source], file: IO[bytes]) -> None:
        tags = self.tagger.annotations.tags
        if not is_universal_tag_set(tags):
            self.reporter.note(
                "Some annotations have tags that are not Universal Dependencies UPOS tags, so all tags are written to "
                "the XPOS column."
            )
        file.writelines(text.encode() for text in iter_conllu_text(tables, tags, sources, self.options.reader))

    def _shorten_source_names(self, tables: Iterable[pl.DataFrame]) -> Iterable[pl.DataFrame]:
        """Replace the absolute paths in the `source` column, as `read_source_names` does for the run's corpus."""
        if not self.sources:
            return tables
        paths = [source.name for source in self.sources]
        common_directory = get_common_directory(self.sources)
        short_names = shorten_paths([path.removeprefix(common_directory) for path in paths])
        return (table.with_columns(pl.col("source").replace(paths, short_names)) for table in tables)


def tag(
    run: RunLocation,
    texts: CorpusArgument = (),
    *,
    out: FilePath,
    settings: Mapping[str, Any] | None = None,
    plain: bool = False,
    force: bool = False,
    client: Client | None = None,
    reporter: Reporter = NULL_REPORTER,
) -> Path:
    """Write the sense, class and tag of every token to a file.

    Memory use does not depend on the length of the text.

    Args:
        run: The path or URL of a run directory with classes, or a `Run`. Without annotations, the tags are empty.
        texts: The files, directories, globs or URLs to tag, in any format that `ingest` reads. By default the run's
            corpus is tagged.
        out: The output file. Its suffix selects the format: `.conllu`, `.tsv`, `.csv` or `.parquet`. A table has
            the columns of `tag_texts`, and `source`, the name of each token's file. `document` and `sentence` then
            start at 1 in each file.
        settings: Settings for reading the files, by key, such as {"ingest.encoding": "cp1252"}. The keys can be
            `ingest.format`, `ingest.encoding`, `ingest.text_column`, `ingest.word_column`, `ingest.tokenizer`,
            `ingest.boundary` and the four `ingest.chat_*` settings.
        plain: For CSV, whether to omit the byte-order mark and the tab characters that stop a spreadsheet from
            converting words to numbers, dates or formulas.
        force: Whether to overwrite `out` if it exists.
        client: A Dask client, whose workers tokenise and tag `texts` if they are large. By default this process does.
        reporter: Receives notes and progress.

    Returns:
        The path of the output file.

    Raises:
        InputError: A file cannot be read, a setting is invalid, there are no tokens, or `out` cannot be written.

    Examples:
        >>> study.tag("runs/default", "texts/", out="tagged.conllu").name
        'tagged.conllu'
    """
    job = TaggingJob.from_arguments(run, texts, settings or {}, reporter)
    output_path = job.resolve_output_path(out, force=force)
    with wrap_client(client, Directory.from_location(run)) as client:
        job.save_file(output_path, plain=plain, client=client)
    return output_path


def tag_texts(run: RunLocation, texts: str | Iterable[str], *, client: Client | None = None) -> pl.DataFrame:
    """Tag one or more strings, and return a table of their tokens.

    Args:
        run: The path or URL of a run directory with classes, or a `Run`. Without annotations, the tags are null.
        texts: One text, or several, such as a column of a data frame. A missing value counts as an empty text.
        client: A Dask client, whose workers tokenise and tag `texts`. By default this process does.

    Returns:
        A table with one row per token and these columns:

        - `token`: the position of the token among all texts, starting at 0.
        - `word`: the token as it was written.
        - `sense`: its sense number, starting at 1.
        - `class`: its class number, starting at 0.
        - `tag`: its tag, or null.
        - `confidence`: the confidence in the tag, or in the class if there is no tag, from 0 to 1.
        - `document`: the number of its text, starting at 1.
        - `sentence`: the number of its sentence among all texts, starting at 1.

    Raises:
        InputError: An item of `texts` is not a string, or there are no tokens.

    Examples:
        >>> study.tag_texts("runs/default", "The nation must act.")["word"].to_list()
        ['The', 'nation', 'must', 'act', '.']
    """
    reject_table(texts, "texts")
    corpus = resolve_run(run).corpus
    options = InputOptions.from_corpus(corpus, {}).tokenizer
    inputs = [SourceRecords("texts", _iter_text_records([texts] if isinstance(texts, str) else texts))]
    with wrap_client(client, corpus.directory) as client:
        token_tables = iter_tagged_text(Tagger(corpus), inputs, options, client)
        output_tables = list(_iter_output_tables(token_tables, options))
    if not output_tables:
        raise InputError("texts contains no tokens. Pass at least one string that is not blank.")
    return pl.concat(output_tables).drop("source")


def _iter_output_tables(tables: Iterable[pl.DataFrame], options: TokenizerOptions) -> Iterator[pl.DataFrame]:
    """Convert token tables to tables with a running `token` index and `OUTPUT_COLUMNS`."""
    token_offset = 0
    for table in add_sentence_numbers(tables, by_line=options.boundary == "line"):
        token_indices = pl.int_range(token_offset, token_offset + len(table))
        yield table.select(token_indices.alias("token"), *OUTPUT_COLUMNS)
        token_offset += len(table)


def _iter_text_records(texts: Iterable[object]) -> Iterator[Record]:
    """Yield the records of one document for each of `texts`. A missing value is an empty document."""
    for item_number, text in enumerate(texts, 1):
        yield DOCUMENT_BOUNDARY
        if isinstance(text, str):
            yield text
        elif str(text) not in _MISSING_VALUE_STRINGS:
            raise InputError(
                f"Item {item_number} of texts is {str(text)[:40]}, of type {type(text).__name__}. Each item must be a "
                "string or a missing value."
            )
