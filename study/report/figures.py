"""The matplotlib figures in the page: a WebP image of each for display, and its PDF for download."""

import io
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import polars as pl
from matplotlib.figure import Figure
from PIL import Image

from ...analyze.figures.rendering import FIGURE_WIDTH_INCHES, render_figure
from ...analyze.summary import get_analyze_summary
from ...runner.resources import map_threads
from ...store.manifests import Manifest
from ...store.run import Run
from .classes import LIKELIHOOD_CURVE_PATH
from .payloads import Payloads, encode_binary_payload

# A PDF larger than `MAX_PDF_BYTES` is omitted, because it only wraps a raster image that the page already contains.
MAX_PDF_BYTES = 1_000_000
_LIKELIHOOD_CURVE_CAPTION = "The gain in the prediction of held-out text, as a function of the number of classes."


@dataclass(frozen=True, kw_only=True)
class FigureMetadata:
    """One element of `reportData.figures`.

    Attributes:
        name: The stem of the figure's payload names and downloads.
        caption: The text below the image.
        width: The image's width in pixels.
        height: The image's height in pixels.
    """

    name: str
    caption: str
    width: int
    height: int


class EncodedFigure(NamedTuple):
    """A figure that is encoded for embedding in the page.

    Attributes:
        metadata: Its name, caption and size.
        payloads: `NAME.webp`, and `NAME.pdf` unless the PDF exceeds `MAX_PDF_BYTES`.
    """

    metadata: FigureMetadata
    payloads: Payloads


class _FigureFiles(NamedTuple):
    """A figure's name and caption, and the contents of its PNG and PDF files."""

    name: str
    caption: str
    png: bytes
    pdf: bytes


def encode_figures(run: Run, analyze_manifest: Manifest, classes_manifest: Manifest | None) -> list[EncodedFigure]:
    """Encode the analysis's figures, preceded by the curve that selected the number of classes if the run has one.

    Args:
        run: An analysed run.
        analyze_manifest: The manifest of its analyze stage.
        classes_manifest: The manifest of its classes stage, or None.
    """
    figure_files = []
    if classes_manifest and LIKELIHOOD_CURVE_PATH in classes_manifest.files:
        files = render_figure(partial(_draw_likelihood_curve, run.table(LIKELIHOOD_CURVE_PATH))).files
        figure_files.append(_FigureFiles("number-of-classes", _LIKELIHOOD_CURVE_CAPTION, files["png"], files["pdf"]))
    for name, caption in get_analyze_summary(analyze_manifest)["figures"].items():
        png = analyze_manifest.read_file(run.directory, f"analysis/figures/{name}.png")
        pdf = analyze_manifest.read_file(run.directory, f"analysis/figures/{name}.pdf")
        figure_files.append(_FigureFiles(name, _add_paper_reference(name, caption), png, pdf))
    return map_threads(_encode_figure, figure_files)


def _add_paper_reference(figure_name: str, caption: str) -> str:
    """Prefix `caption` with the paper's figure number if `figure_name` has one, as "fig05-clusters-k3" does."""
    if not figure_name.startswith("fig"):
        return caption
    figure_number = int(figure_name[3:5])
    return f"After Figure {figure_number} of the paper. {caption}"


def _encode_figure(files: _FigureFiles) -> EncodedFigure:
    image = Image.open(io.BytesIO(files.png)).convert("RGB")
    webp_buffer = io.BytesIO()
    image.save(webp_buffer, "webp", quality=90, method=2)
    payloads = {f"{files.name}.webp": encode_binary_payload(webp_buffer.getvalue())}
    if len(files.pdf) <= MAX_PDF_BYTES:
        payloads[f"{files.name}.pdf"] = encode_binary_payload(files.pdf)
    metadata = FigureMetadata(name=files.name, caption=files.caption, width=image.width, height=image.height)
    return EncodedFigure(metadata, payloads)


def _draw_likelihood_curve(curve: pl.DataFrame) -> tuple[Figure, None]:
    """Plot the columns `gain` and `net` of `curve` against `k`, and mark the selected k."""
    selected_row = curve.filter("chosen")
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 2.4))
    axes = figure.subplots()
    axes.plot(curve["k"], curve["gain"], "k-", lw=1.2, label="Gain")
    axes.plot(curve["k"], curve["net"], "k--", lw=1, label="Gain minus class penalty")
    axes.plot(selected_row["k"], selected_row["net"], "ro", label=f"Selected: {selected_row['k'].item()}")
    axes.set(xlabel="Classes", ylabel="Bits saved per token")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure, None
