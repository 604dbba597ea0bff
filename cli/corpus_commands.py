"""The commands that group a corpus by its metadata, and require only the ingest stage: documents and curve."""

import argparse
import textwrap
from typing import Any

from .. import study
from ..runner.settings.conversion import convert_setting
from ..store import open_run
from ..store.errors import InputError
from .console import Console
from .options import (
    Subparsers,
    add_cluster_options,
    add_command,
    add_encoding_option,
    add_gamma_option,
    add_row_limit_option,
    add_seed_option,
    add_where_option,
)
from .output import add_table_output_options, check_output_option, output_table, print_table

METHODS_LINE_WIDTH = 100
# The options of `curve` whose values are comma-separated lists, with the type of each.
_CURVE_LIST_OPTIONS = {"tokens": tuple[int, ...], "tags": tuple[str, ...], "methods": tuple[str, ...]}
# The options of `curve` that are passed to `study.curve` without conversion.
_CURVE_UNCONVERTED_OPTIONS = ("by", "where", "words", "words_per_tag", "encoding", "gamma", "seed")


def add_commands(subparsers: Subparsers) -> None:
    """Register `documents` and `curve`.

    Args:
        subparsers: The top-level group of commands.
    """
    _add_documents_command(subparsers)
    _add_curve_command(subparsers)


def _add_grouping_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="KEY",
        help="Group the documents by this metadata key, such as child, author or year. "
        "Repeat the option to group by several keys.",
    )
    add_where_option(parser)


def _add_documents_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "documents",
        _handle_documents,
        help_text="list the metadata keys, or count documents and tokens by metadata",
        description="List the corpus's metadata keys with example values. With --by or --where, count the documents "
        "and tokens of each group instead. Only the ingest stage is required.",
    )
    _add_grouping_options(parser)
    add_row_limit_option(parser, 40)
    add_table_output_options(parser)


def _handle_documents(arguments: argparse.Namespace, console: Console) -> None:
    check_output_option(arguments)
    table = study.documents(arguments.run, by=arguments.by, where=arguments.where, reporter=console)
    output_table(table, arguments, max_printed_rows=arguments.count)


def _add_curve_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "curve",
        _handle_curve,
        help_text="compute learning curves of word classes against the amount of text",
        description="Run several word-class methods on samples of increasing size from each group of documents, and "
        "score them all on the same words. The mean scores and a paragraph for a methods section are printed. Only "
        "the ingest stage is required.",
    )
    _add_grouping_options(parser)
    parser.add_argument(
        "--tokens",
        metavar="N,N",
        help="The sample sizes in tokens, including punctuation. Default: 4000,8000,16000,32000,64000.",
    )
    parser.add_argument(
        "--bands",
        metavar="KEY=N,N",
        help="Divide each group into ranges of a numeric metadata key, such as age=20,26,32,38. Each range includes "
        "its lower edge and excludes its upper edge.",
    )
    word_group = parser.add_mutually_exclusive_group()
    word_group.add_argument(
        "--tags", metavar="TAG,TAG", help="Score the most frequent words of each of these tags. Default: NOUN,VERB."
    )
    word_group.add_argument(
        "--words",
        metavar="FILE",
        help="Score the words of this word list. If it is a table with the columns word and pos, the corpus needs no "
        "tags.",
    )
    parser.add_argument(
        "--words-per-tag",
        type=int,
        default=50,
        metavar="N",
        help="The number of words to score for each tag of --tags. Default: %(default)s.",
    )
    parser.add_argument(
        "--methods",
        metavar="NAME,NAME",
        help="The methods to compare, from both, successors, classes, frames and shuffled. Default: all of them.",
    )
    add_seed_option(parser, "the sampling, the clustering and the shuffle")
    add_gamma_option(parser, "0.2")
    add_encoding_option(parser)
    add_cluster_options(parser)
    add_table_output_options(
        parser,
        "Write the scores to this .csv, .tsv or .parquet file, and the summary, the scored words and the figure to "
        "files with the same stem.",
    )


def _handle_curve(arguments: argparse.Namespace, console: Console) -> None:
    from ..runner.client import create_client

    _check_curve_output_paths(arguments)
    curve_options = _parse_curve_options(arguments)
    run = open_run(arguments.run)
    with create_client(arguments.scheduler, run.directory, workers=arguments.workers) as client:
        curve = study.curve(run, client=client, reporter=console, **curve_options)
    if arguments.tsv and not arguments.out:
        output_table(curve.table, arguments)
        return
    # The confidence intervals of accuracy and completeness are omitted, so that the table fits in a terminal.
    print_table(curve.summary.drop("^(accuracy|completeness)_.*$"))
    print(f"\n{textwrap.fill(curve.methods, METHODS_LINE_WIDTH)}")
    if arguments.out:
        paths = study.export_curve(curve, arguments.out, plain=arguments.plain, force=arguments.force)
        print(f"\n{len(curve.table):,} rows: {', '.join(map(str, paths))}")


def _check_curve_output_paths(arguments: argparse.Namespace) -> None:
    """Validate `--out`, and the paths of the other files that `study.export_curve` derives from it."""
    from ..formats.output_paths import check_output_path
    from ..study.curves.curve import list_curve_paths

    if not arguments.out:
        return
    check_output_option(arguments)
    input_paths = [arguments.words] if arguments.words else []
    for path in list_curve_paths(arguments.out):
        check_output_path(path, [arguments.run], force=arguments.force, inputs=input_paths)


def _parse_curve_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `study.curve`, without those whose options were omitted."""
    values = {name: value for name, value in vars(arguments).items() if value is not None}
    curve_options = {name: values[name] for name in _CURVE_UNCONVERTED_OPTIONS if name in values}
    for name, list_type in _CURVE_LIST_OPTIONS.items():
        if name in values:
            curve_options[name] = convert_setting(values[name], list_type, f"--{name}")
    if arguments.bands:
        key, _, edges = arguments.bands.partition("=")
        if not edges:
            raise InputError(
                f"--bands={arguments.bands!r} is invalid: it must be a metadata key and its bin edges, "
                "such as age=20,26,32."
            )
        curve_options["bands"] = {key: convert_setting(edges, tuple[float, ...], "--bands")}
    return curve_options
