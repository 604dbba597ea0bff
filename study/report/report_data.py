"""The payload `run`, which the scripts import as `reportData`. Its keys follow JavaScript's naming convention."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import polars as pl

from ...analyze.classes.examples import BULLET
from ...analyze.figures.colors import OTHER_TAG_COLOR, assign_tag_colors
from ...formats.tables.writer import AUTO_CONVERTED_PATTERN, PLAIN_INTEGER_PATTERN
from ...store.normalization import INVISIBLE_CHARACTERS, get_translation_table
from ...store.run import Run
from ...store.sr_zarr import CHUNK_ROWS
from ...tagging.annotation_listing import list_annotations
from ...tagging.annotations import NO_TAG
from ...text.options import TokenizerOptions
from .classes import ClassRecord
from .clusters import WordSetRecord, read_cut_scores, read_word_set_records
from .content import ReportContent
from .examples import EXAMPLE_BLOCK_SIZE
from .figures import FigureMetadata
from .ranked_lists import LIST_DECIMAL_COUNTS


class AnnotationData(TypedDict):
    """The input of `scripts/annotations.js`.

    Attributes:
        annotations: The run's annotations, including retractions, from `list_annotations`.
        corpusVersion: The content digest of the ingest stage. It is part of the browser's storage keys.
        classesVersion: The content digest of the classes stage. It is also part of the browser's storage keys.
        bullet: The marker before each example or word list in a cell of an annotation table.
        noTag: The tag that retracts an annotation.
    """

    annotations: pl.DataFrame
    corpusVersion: str
    classesVersion: str
    bullet: str
    noTag: str


class NormalizationRules(TypedDict):
    """The rules with which `scripts/normalization.js` converts a query to the corpus's spelling.

    Attributes:
        language: The value of `ingest.language`.
        lowercase: The value of `ingest.lowercase`.
        invisiblePattern: A regular expression for the characters to delete.
        replacements: The replacement for each code point that is translated.
    """

    language: str
    lowercase: bool
    invisiblePattern: str
    replacements: Mapping[int, str]


class SpreadsheetPatterns(TypedDict):
    """The regular expressions with which `scripts/downloads.js` escapes CSV cells as the Python writer does.

    Attributes:
        autoConversionPattern: Matches text that a spreadsheet would convert to a formula, number or date.
        safeIntegerPattern: Matches integers that this conversion preserves, which need no escaping.
    """

    autoConversionPattern: str
    safeIntegerPattern: str


class ReportData(TypedDict):
    """The data that every view needs.

    Attributes:
        fileNamePrefix: The prefix of the name of each downloaded file.
        commonWords: The table `WordTables.common_words`.
        firstWordId: The number of special tokens at the start of `commonWords`.
        vocabularySize: The number of rows at the start of `commonWords` that are in the SR vocabulary.
        mapCoordinates: The table `WordMap.coordinates`, or None without a map.
        mapDescription: The text `WordMap.description`, or None without a map.
        examplesVersion: The version that `report-examples.js` must have, or None if the report has no such file.
        tagColors: The colour of each tag in the vocabulary.
        otherTagColor: The colour that the infrequent tags of a large tag set have in `tagColors`.
        classes: One record per class. It is empty without classes.
        senses: The table `ClassReportData.senses`. It is empty without classes.
        annotationData: The annotations, or None if the run has no tagger.
        gammas: The run's discount factors.
        wordSets: The clustered word sets, by name.
        cuts: The result of `read_cut_scores`.
        figures: The figures, in display order.
        listBlockSize: The number of words per payload `lists-*`.
        exampleBlockSize: The number of words per payload `examples-*`.
        listDecimalCounts: The number of decimals in the fixed-point values of each ranked list.
        normalization: The rules for normalising search queries.
        spreadsheetPatterns: The patterns that determine which CSV cells are escaped.
    """

    fileNamePrefix: str
    commonWords: pl.DataFrame
    firstWordId: int
    vocabularySize: int
    mapCoordinates: pl.DataFrame | None
    mapDescription: str | None
    examplesVersion: str | None
    tagColors: dict[str, str]
    otherTagColor: str
    classes: list[ClassRecord]
    senses: pl.DataFrame
    annotationData: AnnotationData | None
    gammas: Sequence[float]
    wordSets: dict[str, WordSetRecord]
    cuts: pl.DataFrame
    figures: list[FigureMetadata]
    listBlockSize: int
    exampleBlockSize: int
    listDecimalCounts: dict[str, int]
    normalization: NormalizationRules
    spreadsheetPatterns: SpreadsheetPatterns


def build_report_data(
    run: Run, content: ReportContent, *, file_name_prefix: str, examples_version: str | None
) -> ReportData:
    """Assemble the payload `run`.

    Args:
        run: An analysed run.
        content: The data that `collect_report_content` read from it.
        file_name_prefix: The result of `build_file_name_prefix`.
        examples_version: The version of the examples file, or None if the report has no such file.
    """
    analyze_manifest = content.manifests["analyze"]
    palette = assign_tag_colors(run.vocabulary["pos"].to_list())
    return ReportData(
        fileNamePrefix=file_name_prefix,
        commonWords=content.word_tables.common_words,
        firstWordId=run.first_word_id,
        vocabularySize=len(run.words),
        mapCoordinates=content.word_map.coordinates if content.word_map else None,
        mapDescription=content.word_map.description if content.word_map else None,
        examplesVersion=examples_version,
        tagColors={tag: color for tag, color in palette.items() if tag},
        otherTagColor=OTHER_TAG_COLOR,
        classes=content.classes.records if content.classes else [],
        senses=content.classes.senses if content.classes else pl.DataFrame(),
        annotationData=_build_annotation_data(content),
        gammas=run.gammas,
        wordSets=read_word_set_records(run, analyze_manifest),
        cuts=read_cut_scores(run, analyze_manifest),
        figures=content.figures,
        listBlockSize=CHUNK_ROWS,
        exampleBlockSize=EXAMPLE_BLOCK_SIZE,
        listDecimalCounts=LIST_DECIMAL_COUNTS,
        normalization=_build_normalization_rules(run),
        spreadsheetPatterns=SpreadsheetPatterns(
            autoConversionPattern=AUTO_CONVERTED_PATTERN, safeIntegerPattern=PLAIN_INTEGER_PATTERN
        ),
    )


def _build_annotation_data(content: ReportContent) -> AnnotationData | None:
    if content.tagger is None:
        return None
    return AnnotationData(
        annotations=list_annotations(content.tagger.annotations),
        corpusVersion=content.manifests["ingest"].content_digest,
        classesVersion=content.manifests["classes"].content_digest,
        bullet=BULLET,
        noTag=NO_TAG,
    )


def _build_normalization_rules(run: Run) -> NormalizationRules:
    options = TokenizerOptions.from_settings(run.corpus.manifest.settings)
    return NormalizationRules(
        language=options.language,
        lowercase=options.lowercase,
        invisiblePattern=INVISIBLE_CHARACTERS.pattern,
        replacements=get_translation_table(options.language),
    )
