"""The commands that compute a study from trained runs: value, dissimilarities and compare."""

import argparse

from .. import study
from ..store import open_run
from .console import Console
from .options import (
    Subparsers,
    add_command,
    add_encoding_option,
    add_gamma_option,
    add_row_limit_option,
    add_seed_option,
)
from .output import add_table_output_options, check_output_option, output_table, print_table

# `compare` counts a word as changed if its q-value is at most MAX_FALSE_DISCOVERY_RATE.
MAX_FALSE_DISCOVERY_RATE = 0.05


def add_commands(subparsers: Subparsers) -> None:
    """Register `value`, `dissimilarities` and `compare`.

    Args:
        subparsers: The top-level group of commands.
    """
    _add_value_command(subparsers)
    _add_dissimilarities_command(subparsers)
    _add_compare_command(subparsers)


def _add_value_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "value",
        _handle_value,
        help_text="compute each word's value for a reward function over words",
        description="Compute each word's value, v(s) = Σ M(s, s′) r(s′), where M is the successor representation and "
        "r is a reward for each word. Words are sorted by descending value at the first γ.",
    )
    parser.add_argument(
        "file",
        metavar="FILE",
        help="A table with the column word and a column of rewards. A word that it does not list has the reward 0.",
    )
    parser.add_argument("--column", default="reward", help="The name of the column of rewards. Default: %(default)s.")
    add_encoding_option(parser)
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="The address of a Dask scheduler whose workers run the tasks. Default: the command's process runs them.",
    )
    add_gamma_option(parser, "every γ of the run")
    add_row_limit_option(parser, 20)
    add_table_output_options(parser)


def _handle_value(arguments: argparse.Namespace, console: Console) -> None:
    from ..runner.client import create_client

    check_output_option(arguments, input_paths=[arguments.file])
    run = open_run(arguments.run)
    with create_client(arguments.scheduler, run.directory, workers=0) as client:
        table = study.value(
            run,
            arguments.file,
            gamma=arguments.gamma,
            column=arguments.column,
            encoding=arguments.encoding,
            client=client,
            reporter=console,
        )
    first_value_column = next(name for name in table.columns if name.startswith("value_"))
    sorted_table = table.sort(first_value_column, descending=True, maintain_order=True)
    output_table(sorted_table, arguments, max_printed_rows=arguments.count)


def _add_dissimilarities_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "dissimilarities",
        _handle_dissimilarities,
        help_text="compute the dissimilarity matrices of a word list",
        description="Compute the dissimilarity of every pair of words in a list, at each γ, for representational "
        "similarity analysis. The matrices keep the order of the list.",
    )
    parser.add_argument(
        "file", metavar="FILE", help="A text file with one word on each line, or a table with the column word."
    )
    add_encoding_option(parser)
    parser.add_argument(
        "--distance",
        choices=("adjusted", "hellinger"),
        default="adjusted",
        help="Use the cosine distance of frequency-adjusted vectors, or the Hellinger distance of complete rows. "
        "Default: %(default)s.",
    )
    parser.add_argument(
        "--drop-missing",
        action="store_true",
        help="Omit the words that are not in the vocabulary. By default their dissimilarities are NaN.",
    )
    add_gamma_option(parser, "every γ of the run")
    add_table_output_options(
        parser,
        "Write the matrices to this .h5 file for rsatoolbox, or a table of the pairs to this .csv, .tsv or .parquet "
        "file.",
    )


def _handle_dissimilarities(arguments: argparse.Namespace, console: Console) -> None:
    from ..study.exports import DISSIMILARITY_SUFFIXES

    check_output_option(arguments, input_paths=[arguments.file], suffixes=DISSIMILARITY_SUFFIXES)
    result = study.dissimilarities(
        arguments.run,
        arguments.file,
        gamma=arguments.gamma,
        distance=arguments.distance,
        drop_missing=arguments.drop_missing,
        encoding=arguments.encoding,
        reporter=console,
    )
    if arguments.out:
        path = study.export_dissimilarities(result, arguments.out, plain=arguments.plain, force=arguments.force)
        print(f"{len(result.words):,} words at γ = {', '.join(map(str, result.gammas))}: {path}")
    else:
        output_table(result.table(), arguments)


def _add_compare_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "compare",
        _handle_compare,
        help_text="compare the classes and the word usage of two runs",
        description="Print the agreement between the classes and clusters of two runs, and list the words whose "
        "successors differ most between the two corpora, with a permutation test for each word.",
        has_run_option=False,
    )
    parser.add_argument("runs", nargs=2, metavar="RUN", help="The paths or URLs of the two run directories.")
    parser.add_argument(
        "--min-count",
        type=int,
        default=30,
        metavar="N",
        help="Test only the words that occur at least N times in each training text. Default: %(default)s.",
    )
    parser.add_argument(
        "--permutations",
        type=int,
        metavar="N",
        help="The maximum number of permutations for each word. Default: enough for a word's q to reach 0.01.",
    )
    add_seed_option(parser, "the permutations")
    add_gamma_option(parser)
    add_row_limit_option(parser, 20)
    add_table_output_options(parser)


def _handle_compare(arguments: argparse.Namespace, console: Console) -> None:
    check_output_option(arguments, run_locations=arguments.runs)
    first_run, second_run = arguments.runs
    comparison = study.compare(
        first_run,
        second_run,
        gamma=arguments.gamma,
        min_count=arguments.min_count,
        permutations=arguments.permutations,
        seed=arguments.seed,
        reporter=console,
    )
    if not arguments.tsv:
        changed_count = (comparison.changes["q"] <= MAX_FALSE_DISCOVERY_RATE).sum()
        print(
            f"The runs share {comparison.shared:,} words. At γ = {comparison.gamma}, {changed_count:,} of the "
            f"{len(comparison.changes):,} words that reach --min-count={arguments.min_count} have significantly "
            f"different successor distributions in the two corpora (q ≤ {MAX_FALSE_DISCOVERY_RATE}).\n"
        )
        if len(comparison.agreement):
            print_table(comparison.agreement)
            print()
    output_table(comparison.changes, arguments, max_printed_rows=arguments.count)
