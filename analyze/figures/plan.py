"""Planning of an analysis's figures as independent tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from ...runner.helper_process import FunctionCaller
from ...runner.staging import StagingArea
from ...store.manifests import FileChecksums
from ...store.progress import Reporter
from ...store.run import Run
from ...store.serialization import serialize_table
from ..settings import AnalyzeSettings
from ..word_sets import WordSet
from . import captions
from .cluster_figures import draw_cluster_figure, draw_emergence_figure, draw_subnetwork_figure
from .curve_figures import LOSSES_PATH, draw_loss_figure, draw_score_figure
from .fonts import select_fonts
from .map_figure import draw_map_figure
from .matrix_figure import draw_matrix_figure
from .rendering import FigureResult, render_figure
from .staged_tables import StagedTables

# For the paper's two word sets, a figure's file name starts with its figure number in the paper. For any other word
# set, the name starts with "setN", where N counts the word sets from 1.
_CLUSTER_FIGURE_PREFIXES = {"nva": "fig05", "extended": "fig08"}
_SCORE_FIGURE_PREFIXES = {"nva": "fig07", "extended": "fig10"}
# The paper's Figure 6 shows the word set "nva" cut into _FIGURE_6_K clusters.
_FIGURE_6_K = 30


@dataclass(frozen=True)
class FigureTask:
    """One figure to draw and stage. It can be pickled and sent to a Dask worker.

    Attributes:
        name: The stem of its file names in `analysis/figures/`.
        caption: Its caption, which `format_caption` completes.
        draw: Draws the figure from the staged tables.
        staging: The staging area that receives its files.
        reads_layouts: Whether `draw` reads the table "umap" or "map".
    """

    name: str
    caption: str
    draw: Callable[[], FigureResult]
    staging: StagingArea
    reads_layouts: bool = False

    def format_caption(self, subnetwork_description: str) -> str:
        """Return the caption for the manifest.

        Args:
            subnetwork_description: A noun phrase for the clusters in the table "subnetwork".
        """
        return self.caption.replace(captions.SUBNETWORK_PLACEHOLDER, subnetwork_description)

    def write_files(self, call_function: FunctionCaller) -> FileChecksums:
        """Stage the PNG, the PDF and the data tables, unless an interrupted build already did. Return the checksums.

        Args:
            call_function: Executes the rendering, possibly in another process.
        """
        return self.staging.get_or_compute(f"figure-{self.name}", partial(self._render_files, call_function))

    def _render_files(self, call_function: FunctionCaller) -> FileChecksums:
        path_stem = f"analysis/figures/{self.name}"
        tables, image_files = call_function(partial(render_figure, self.draw))
        checksums: FileChecksums = {}
        for file_format, content in image_files.items():
            checksums |= self.staging.write_file(f"{path_stem}.{file_format}", content)
        for table_name, table in tables.items():
            checksums |= self.staging.write_file(f"{path_stem}.{table_name}.parquet", serialize_table(table))
        return checksums


def plan_figures(
    run: Run, word_sets: list[WordSet], settings: AnalyzeSettings, staging: StagingArea
) -> list[FigureTask]:
    """Return a task for each figure of an analysis, sorted by name.

    Args:
        run: The trained run.
        word_sets: The clustered word sets.
        settings: The analysis settings.
        staging: The staging area. It must contain the analysis's tables before a task runs.
    """
    staged_tables = StagedTables(run, settings, staging)
    gamma = run.gammas[0]
    tasks = []

    def add_task(name: str, caption: str, draw: Callable[[], FigureResult], *, reads_layouts: bool = False) -> None:
        tasks.append(FigureTask(name, caption, draw, staging, reads_layouts))

    if LOSSES_PATH in run.train_manifest.files:
        add_task("fig03-losses", captions.LOSS_CAPTION, partial(draw_loss_figure, staged_tables))
    caption = captions.describe_emergence(word_sets, settings, gamma)
    add_task("fig04-emergence", caption, partial(draw_emergence_figure, staged_tables, word_sets), reads_layouts=True)
    for set_number, word_set in enumerate(word_sets, start=1):
        tasks.extend(_iter_word_set_tasks(staged_tables, word_set, default_prefix=f"set{set_number}"))

    largest_set = max(word_sets, key=lambda word_set: len(word_set.words))
    caption = captions.describe_subnetwork(largest_set, gamma)
    add_task("fig09-subnetwork", caption, partial(draw_subnetwork_figure, staged_tables, largest_set))
    caption = captions.describe_matrix(largest_set, gamma)
    add_task("matrix", caption, partial(draw_matrix_figure, staged_tables, largest_set))
    if settings.map:
        add_task("map", captions.describe_map(run), partial(draw_map_figure, staged_tables), reads_layouts=True)
    return sorted(tasks, key=lambda task: task.name)


def _iter_word_set_tasks(staged_tables: StagedTables, word_set: WordSet, default_prefix: str) -> Iterator[FigureTask]:
    """Yield the tasks for the cluster figures and the score figure of one word set."""
    gamma = staged_tables.run.gammas[0]
    prefix_by_k = {word_set.k: _CLUSTER_FIGURE_PREFIXES.get(word_set.name, default_prefix)}
    if word_set.name == "nva" and _FIGURE_6_K in word_set.cuts:
        prefix_by_k.setdefault(_FIGURE_6_K, "fig06")
    for k, prefix in prefix_by_k.items():
        yield FigureTask(
            name=f"{prefix}-clusters-k{k}",
            caption=captions.describe_clusters(word_set, k, staged_tables.settings, gamma),
            draw=partial(draw_cluster_figure, staged_tables, word_set, k),
            staging=staged_tables.staging,
            reads_layouts=True,
        )
    if word_set.is_scored:
        prefix = _SCORE_FIGURE_PREFIXES.get(word_set.name, default_prefix)
        yield FigureTask(
            name=f"{prefix}-scores",
            caption=captions.describe_scores(word_set, gamma),
            draw=partial(draw_score_figure, staged_tables, word_set),
            staging=staged_tables.staging,
        )


def warn_about_missing_fonts(word_sets: list[WordSet], reporter: Reporter) -> None:
    """Report up to five characters of the words for which no installed font has a glyph.

    Args:
        word_sets: The word sets whose words the figures label.
        reporter: Receives the note, if any glyph is missing.
    """
    words = (word for word_set in word_sets for word in word_set.words)
    missing_characters = sorted(select_fonts(words).missing_characters)
    if missing_characters:
        reporter.note(
            f"No installed font has glyphs for {' '.join(missing_characters[:5])}, so the figures show placeholder "
            "boxes for them. Install a font such as Noto Sans (fonts-noto and fonts-noto-cjk on Debian), then repeat "
            "the analysis with `srlex analyze --force`, or with force=True in Python."
        )
