"""The public function `export_curve`."""

from functools import partial
from pathlib import Path

from ...analyze.figures.rendering import render_figure
from ...formats.output_files import write_output_file
from ...formats.output_paths import check_output_path
from ...formats.text_files import FilePath
from ..exports import export_table
from .curve import Curve, list_curve_paths
from .figure import plot_curve


def export_curve(result: Curve, path: FilePath, *, plain: bool = False, force: bool = False) -> list[Path]:
    """Write the three tables of a learning curve, and a figure of its scores as PDF and PNG.

    Args:
        result: The result of `curve`.
        path: The output file for `result.table`. Its suffix selects the format of all three tables: .csv, .tsv or
            .parquet. The names of the other files are derived from it, as in the example.
        plain: Write CSV without the escaping for spreadsheets that `export_table` describes.
        force: Overwrite the files if they exist.

    Returns:
        The paths of the table, the summary, the scored words, the PDF and the PNG.

    Raises:
        InputError: If the suffix is not supported, one of the files exists and `force` is false, or a file cannot be
            written.

    Examples:
        >>> result = study.curve("runs/default", tokens=[2000, 8000], methods="frames")
        >>> [path.name for path in study.export_curve(result, "curve.tsv")]
        ['curve.tsv', 'curve-summary.tsv', 'curve-words.tsv', 'curve.pdf', 'curve.png']
    """
    output_paths = [check_output_path(output_path, force=force) for output_path in list_curve_paths(path)]
    table_path, summary_path, words_path, pdf_path, png_path = output_paths
    _, images = render_figure(partial(plot_curve, result))
    export_table(result.table, table_path, plain=plain, force=force)
    export_table(result.summary, summary_path, plain=plain, force=force)
    export_table(result.words, words_path, plain=plain, force=force)
    write_output_file(pdf_path, images["pdf"])
    write_output_file(png_path, images["png"])
    return output_paths
