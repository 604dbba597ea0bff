"""Tests of the tables, plots and figures that the page downloads."""

import shutil
from xml.etree import ElementTree

import polars as pl
import pytest
from browser import MOBILE_CONTEXT_OPTIONS, download_file, get_table_cells, get_text_contents, read_csv_rows
from PIL import Image

from srlex import study
from srlex.analyze.classes import find_classes
from srlex.formats.tables.writer import format_csv
from srlex.store import open_run

SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"


@pytest.mark.parametrize("fragment", ["", "class=1", "word=wurk", "word=do%20n't", "view=clusters&k=10", "view=label"])
def test_table_downloads_have_all_rows_and_unique_names(open_report, reported_run, tmp_path, fragment):
    page = open_report(reported_run, fragment)
    page.locator("details").evaluate_all("elements => elements.forEach(element => element.open = true)")
    table_count = page.locator("table").count()
    assert table_count > 0
    file_names = set()
    for table_index in range(table_count):
        csv_path = download_file(page, f".scroll-container + .toolbar button >> nth={table_index}", tmp_path)
        row_count = len(get_table_cells(page, f"table >> nth={table_index} >>"))
        assert row_count > 0
        assert len(read_csv_rows(csv_path)) == row_count
        assert csv_path.name.startswith("made-up-")
        assert csv_path.suffix == ".csv"
        file_names.add(csv_path.name)
    assert len(file_names) == table_count


def test_word_list_download_includes_words_that_are_not_displayed(open_report, reported_run, tmp_path):
    class_id = reported_run.table("classes_summary")["types"].arg_max()
    members = reported_run.table("classes").filter(pl.col("class") == class_id)
    page = open_report(reported_run, f"class={class_id}")
    csv_path = download_file(page, "#members >> text=Save words", tmp_path)
    assert csv_path.name == f"made-up-class-{class_id}-words.csv"
    assert [(row["word"], int(row["count"])) for row in read_csv_rows(csv_path)] == members["word", "count"].rows()
    assert len(get_text_contents(page, "#members .word")) < len(members)


def test_download_csv_escapes_cells_like_python_writer(open_report, reported_run):
    words = ["=sum", "-1", "@a", "007", "7", "1e5", "3/4", "Mar-1", "TRUE", "a,b", '"', "'s", "covid19", "日本1", "١٢"]
    rows = [[cell] for cell in ["word", *words]]
    page = open_report(reported_run)
    with page.expect_download() as download:
        page.evaluate("async rows => (await import('downloads.js')).downloadCsv('x', rows)", rows)
    assert download.value.path().read_text("utf-8") == format_csv(pl.DataFrame({"word": words}))


@pytest.mark.parametrize(
    ("fragment", "plot_selector", "expected_stem"),
    [
        ("", "#word-map", "map-by-class"),
        ("word=wurk&colour=tag", "#word-map", "wurk-map"),
        ("class=1", "#tree", "class-1-tree"),
        ("view=clusters&k=30", "#graph", "nva-kmeans-gamma0.2-k30-transitions"),
    ],
)
def test_plot_download_has_title_legend_and_print_resolution(
    open_report, reported_run, tmp_path, fragment, plot_selector, expected_stem
):
    page = open_report(reported_run, fragment, **MOBILE_CONTEXT_OPTIONS)
    svg_path = download_file(page, f"{plot_selector} >> text=Save SVG", tmp_path)
    png_path = download_file(page, f"{plot_selector} >> text=Save PNG", tmp_path)
    assert svg_path.name == f"made-up-{expected_stem}.svg"
    assert png_path.name == f"made-up-{expected_stem}.png"

    svg_root = ElementTree.parse(svg_path).getroot()
    title, *svg_labels = (element.text for element in svg_root.iter(f"{SVG_NAMESPACE}text"))
    legend_labels = get_text_contents(page, f"{plot_selector} .legend > *")
    legend_start = len(svg_labels) - len(legend_labels)
    assert title == page.get_attribute(f"{plot_selector} svg", "aria-label")
    assert svg_labels[legend_start:] == legend_labels
    assert legend_start >= 9

    image = Image.open(png_path).convert("RGB")
    assert image.width == 4 * int(svg_root.get("width"))
    assert image.height == 4 * int(svg_root.get("height"))
    assert image.width / 7.2 > 300
    pixel_colors = {"#{:02x}{:02x}{:02x}".format(*rgb) for _, rgb in image.getcolors(1 << 24)}
    marker_colors = {circle.get("fill") for circle in svg_root.iter(f"{SVG_NAMESPACE}circle")} - {"none"}
    assert marker_colors <= pixel_colors


def test_figures_view_displays_and_downloads_every_figure(open_report, analyzed_run, tmp_path):
    run_directory = shutil.copytree(analyzed_run, tmp_path / "run")
    run = open_run(run_directory)
    find_classes(run)
    study.write_report(run)
    figure_names = list(run.get_manifest("analyze").summary["figures"])
    page = open_report(run, "view=figures")
    image_count = page.locator("img").count()
    png_paths = [download_file(page, f"text=Save PNG >> nth={index}", tmp_path) for index in range(image_count)]
    assert [path.name for path in png_paths] == [f"toy-{name}.png" for name in ["number-of-classes", *figure_names]]

    # Figure 0 on the page is "number-of-classes", so figure 1 is `figure_names[0]`, the first figure of the analysis.
    stored_stem = f"analysis/figures/{figure_names[0]}"
    assert Image.open(png_paths[1]).size == Image.open(run_directory / f"{stored_stem}.png").size
    pdf_path = download_file(page, "text=Save PDF >> nth=1", tmp_path)
    assert pdf_path.read_bytes() == run.read_file(f"{stored_stem}.pdf")


def test_map_download_states_gamma_of_clusters_and_of_layout(open_report, reported_run, tmp_path):
    page = open_report(reported_run, "view=clusters&gamma=0.8")
    svg_source = download_file(page, "#word-map button:has-text('Save SVG')", tmp_path).read_text("utf-8")
    assert "Words coloured by cluster: nva, kmeans, γ = 0.8" in svg_source
    assert "Positions: successors at γ = 0.2, in a rescaled UMAP layout" in svg_source
