"""Rendering of a matplotlib figure to PNG and PDF in the project's style."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import NamedTuple

import matplotlib
import polars as pl
from matplotlib.figure import Figure
from matplotlib.text import Text

from .fonts import DEFAULT_FONT_FAMILY, select_fonts

# FIGURE_WIDTH_INCHES is the full text width of a two-column journal page.
FIGURE_WIDTH_INCHES = 7.2
DOTS_PER_INCH = 200
RC_PARAMS = {
    "font.family": DEFAULT_FONT_FAMILY,
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,
    # Disable mathtext, because a "$" in a word would otherwise start a mathtext expression.
    "text.parse_math": False,
}
# Omitting `CreationDate` makes the checksum of a PDF reproducible.
_METADATA_BY_FORMAT: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}}
# _RENDER_LOCK lets only one thread render at a time, because `matplotlib.rcParams` is global and a Dask worker may run
# several threads.
_RENDER_LOCK = threading.Lock()


class FigureResult(NamedTuple):
    """The result of a `draw_*_figure` function.

    Attributes:
        figure: The matplotlib figure.
        tables: The plotted data by table name. Each table is stored as `FIGURE.NAME.parquet`.
    """

    figure: Figure
    tables: dict[str, pl.DataFrame]


class RenderedFigure[T](NamedTuple):
    """The result of `render_figure`.

    Attributes:
        data: The value that the drawing function returned with its figure.
        files: The file contents for the keys "png" and "pdf".
    """

    data: T
    files: dict[str, bytes]


def render_figure[T](draw: Callable[[], tuple[Figure, T]]) -> RenderedFigure[T]:
    """Call a drawing function under `RC_PARAMS`, and encode its figure as PNG and PDF. This is thread-safe.

    Args:
        draw: Returns a new figure and any additional data.
    """
    files = {}
    with _RENDER_LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        # Discard the caller's changes to `rcParams`, so that a figure is the same in whichever process it is drawn.
        matplotlib.rc_file_defaults()
        matplotlib.rcParams.update(RC_PARAMS)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, data = draw()
        _apply_fallback_fonts(figure)
        _freeze_layout(figure)
        for file_format, metadata in _METADATA_BY_FORMAT.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=file_format, dpi=DOTS_PER_INCH, metadata=metadata)
            files[file_format] = buffer.getvalue()
    return RenderedFigure(data, files)


def _freeze_layout(figure: Figure) -> None:
    """Compute the constrained layout and remove its engine. Call this inside `rc_context`: it changes `rcParams`.

    `savefig` draws a figure twice if it has any layout engine, including the placeholder that "none" selects.
    """
    figure.set_dpi(DOTS_PER_INCH)
    if layout_engine := figure.get_layout_engine():
        layout_engine.execute(figure)
    matplotlib.rcParams["figure.constrained_layout.use"] = False
    figure.set_layout_engine(None)


def _apply_fallback_fonts(figure: Figure) -> None:
    """Set the font families that the figure's texts need. Call this inside `rc_context`: it changes `rcParams`."""
    text_artists = figure.findobj(Text)
    families = select_fonts(artist.get_text() for artist in text_artists).families
    for artist in text_artists:
        artist.set_fontfamily(families)
    if families != [DEFAULT_FONT_FAMILY]:
        # Embed the fonts as Type 3. With Type 42, matplotlib declares every embedded font as TrueType, but many
        # fallback fonts have another format.
        matplotlib.rcParams["pdf.fonttype"] = 3
