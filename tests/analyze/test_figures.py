"""Tests of the figures' coordinate rescaling, word labels, fonts and transition heatmaps."""

import itertools
import shutil
import subprocess
from functools import partial

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from reporters import RecordingReporter

from srlex.analyze.figures import warn_about_missing_fonts
from srlex.analyze.figures.coordinates import rescale_coordinates
from srlex.analyze.figures.fonts import select_fonts
from srlex.analyze.figures.panels import draw_word_scatter
from srlex.analyze.figures.rendering import render_figure
from srlex.analyze.word_sets import WordSet

requires_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not on the PATH")
requires_cjk_fonts = pytest.mark.skipif(
    bool(select_fonts("中あ한").missing_characters), reason="the installed fonts lack Chinese, Japanese or Korean"
)


def generate_points(inlier_count, *outliers):
    """Return `inlier_count` uniform points in the unit square, followed by `outliers`."""
    inliers = np.random.default_rng(0).random((inlier_count, 2))
    x, y = np.vstack([inliers, *outliers]).T
    return pl.DataFrame({"word": [f"word{index}" for index in range(len(x))], "x": x, "y": y})


def extract_pdf_text(path):
    process = subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True, check=True)
    assert process.stderr == ""
    return " ".join(process.stdout.split())


def draw_tick_label_figure(word):
    figure = Figure(figsize=(1, 1))
    figure.subplots().set_xticks([0.5], [word])
    return figure, None


@pytest.mark.parametrize(
    "outliers",
    [
        [(9, 0.5), (-40, 3)],
        np.full((100, 2), 30) + np.linspace(0, 0.1, 100)[:, None],
        np.linspace(1, 5, 15)[:, None] * [1, -1],
    ],
    ids=["isolated points", "distant cluster", "line of points"],
)
def test_rescale_coordinates_compresses_outliers_and_preserves_order(outliers):
    points = generate_points(1000, *outliers)
    rescaled_points = rescale_coordinates(points)
    for axis in ("x", "y"):
        values = points[axis]
        rescaled_values = rescaled_points[axis]
        assert rescaled_values.min() == 0
        assert rescaled_values.max() == 1
        assert np.ptp(rescaled_values[:1000].to_numpy()) > 0.85
        assert rescaled_values.arg_sort().equals(values.arg_sort())
        assert np.corrcoef(rescaled_values[:1000], values[:1000])[0, 1] > 0.999


def test_rescale_coordinates_centers_constant_axis():
    points = pl.DataFrame({"x": [2.0] * 3, "y": [0.0, 1, 2]})
    assert rescale_coordinates(points).rows() == [(0.5, 0), (0.5, 0.5), (0.5, 1)]


def test_draw_word_scatter_labels_most_frequent_words_without_overlap():
    figure = Figure(figsize=(3, 3))
    axes = figure.subplots()
    draw_word_scatter(axes, generate_points(1000), ["red"] * 1000, "")
    renderer = FigureCanvasAgg(figure).get_renderer()
    assert len(axes.texts) > 20
    assert axes.texts[0].get_text() == "word0"
    label_boxes = [text.get_window_extent(renderer) for text in axes.texts]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(label_boxes, 2))


@requires_poppler
@requires_cjk_fonts
@pytest.mark.parametrize(("first_word", "second_word"), [("中文", "汉语"), ("ひら", "カタ"), ("한국", "조선")])
def test_render_figure_uses_fallback_font_for_cjk_words(first_word, second_word, tmp_path):
    first_files = render_figure(partial(draw_tick_label_figure, first_word)).files
    second_files = render_figure(partial(draw_tick_label_figure, second_word)).files
    # Without a fallback font, the two PNGs would be equal, because a missing glyph is drawn as a blank or as a
    # placeholder that is the same for all characters of a script.
    assert first_files["png"] != second_files["png"]
    pdf_path = tmp_path / "figure.pdf"
    pdf_path.write_bytes(first_files["pdf"])
    assert first_word in extract_pdf_text(pdf_path).replace(" ", "")


def test_warn_about_missing_fonts_reports_only_characters_without_glyph():
    reporter = RecordingReporter()
    for words in (["plain", "λόγος"], ["\U00018b00"]):
        word_set = WordSet(name="custom", word_ids=[], words=words, tags=[], cuts=[], k=2)
        warn_about_missing_fonts([word_set], reporter)
    assert len(reporter.notes) == 1
    assert reporter.notes[0].startswith("No installed font has glyphs for \U00018b00, so")


@requires_poppler
@pytest.mark.parametrize(
    ("figure_name", "word_set_name"), [("fig05-clusters-k3", "nva"), ("fig09-subnetwork", "extended")]
)
def test_transition_heatmap_labels_include_word_set_name_and_external_mass(analyzed_run, figure_name, word_set_name):
    figure_directory = analyzed_run / "analysis/figures"
    text = extract_pdf_text(figure_directory / f"{figure_name}.pdf")
    assert f"SR mass within {word_set_name}" in text
    assert f"mass outside {word_set_name}" in text
    transitions = pl.read_parquet(figure_directory / f"{figure_name}.transitions.parquet")
    for outside_fraction in transitions["outside"]:
        assert f"{outside_fraction:.0%}" in text
