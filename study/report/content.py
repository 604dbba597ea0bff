"""Collection of everything that the report displays from a run directory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

from ...analyze.classes.stored_classes import CLASS_MODEL_PATH
from ...runner.resources import map_threads
from ...store.manifests import Manifest
from ...store.progress import Reporter
from ...store.run import Run
from ...tagging.tagger import Tagger
from .classes import ClassReportData, build_class_report_data
from .clusters import encode_cuts
from .examples import encode_examples
from .figures import FigureMetadata, encode_figures
from .payloads import Payloads
from .ranked_lists import encode_ranked_lists
from .settings import ReportSettings
from .word_map import WordMap, load_word_map
from .words import WordTables, build_word_tables


@dataclass(frozen=True, kw_only=True)
class ReportContent:
    """The data from which the templates and the payload `run` are built.

    Attributes:
        manifests: The redacted manifests of the built stages, by stage name.
        word_tables: The common and rare words.
        word_map: The layout of the map, or None if the analysis has none.
        classes: The classes, or None if the run has none.
        tagger: The tagger with the user's annotations, or None if the run has no class model.
        figures: The metadata of each figure, in display order.
        payloads: The payloads of the figures, cuts, rare words and ranked lists.
        example_payloads: The payloads that quote the corpus.
    """

    manifests: dict[str, Manifest]
    word_tables: WordTables
    word_map: WordMap | None
    classes: ClassReportData | None
    tagger: Tagger | None
    figures: list[FigureMetadata]
    payloads: Payloads
    example_payloads: Payloads


def collect_report_content(
    run: Run,
    settings: ReportSettings,
    manifests: dict[str, Manifest],
    annotation_files: Sequence[str],
    reporter: Reporter,
) -> ReportContent:
    """Read and encode the report's data.

    Args:
        run: An analysed run.
        settings: The report settings.
        manifests: The result of `read_redacted_manifests`.
        annotation_files: The run's annotation files whose tags the page displays.
        reporter: Receives progress updates.
    """
    analyze_manifest = manifests["analyze"]
    classes_manifest = manifests.get("classes")
    word_tables = build_word_tables(run)
    classes = build_class_report_data(run, classes_manifest, reporter) if classes_manifest else None
    has_class_model = classes_manifest is not None and CLASS_MODEL_PATH in classes_manifest.files
    tagger = Tagger(run.corpus, annotation_files) if has_class_model else None

    # The ranked lists come first because they mostly release the GIL, so they use the cores that the other tasks leave
    # idle.
    tasks: list[Callable[[], Any]] = [
        partial(encode_ranked_lists, run, analyze_manifest, reporter),
        partial(encode_examples, run, word_tables.common_words["word"], tagger, settings.examples),
        partial(encode_figures, run, analyze_manifest, classes_manifest),
        partial(encode_cuts, run, analyze_manifest),
        word_tables.encode_rare_words,
    ]
    list_payloads, example_payloads, encoded_figures, cut_payloads, rare_word_payloads = map_threads(call, tasks)
    figure_payloads: Payloads = {}
    for figure in encoded_figures:
        figure_payloads |= figure.payloads
    return ReportContent(
        manifests=manifests,
        word_tables=word_tables,
        word_map=load_word_map(run, analyze_manifest),
        classes=classes,
        tagger=tagger,
        figures=[figure.metadata for figure in encoded_figures],
        payloads=figure_payloads | cut_payloads | rare_word_payloads | list_payloads,
        example_payloads=example_payloads,
    )
