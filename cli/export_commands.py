"""`srlex export`: write a run's vectors, transition graph or tables for other tools."""

import argparse

from .. import study
from ..store import open_run
from ..store.errors import InputError
from .console import Console
from .options import Subparsers, add_command, add_gamma_option
from .output import add_output_file_options, add_table_output_options, check_output_option, output_table


def add_commands(subparsers: Subparsers) -> None:
    """Register `export`, with its subcommands `vectors`, `graph` and `table`.

    Args:
        subparsers: The top-level group of commands.
    """
    export_parser = subparsers.add_parser(
        "export",
        help="write vectors, a graph or a table for other tools",
        description="Write a run's word vectors, a transition graph or one of its tables in a format that other tools "
        "read. An export never overwrites the run's files, its corpus or its word lists.",
    )
    export_subparsers = export_parser.add_subparsers(title="what to export", metavar="KIND", required=True)
    _add_vectors_command(export_subparsers)
    _add_graph_command(export_subparsers)
    _add_table_command(export_subparsers)


def _add_vectors_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "vectors",
        _handle_export_vectors,
        help_text="write the PCA vectors of all words",
        description="Write the PCA vector of every word in word2vec's text format. A space within a word is written "
        "as an underscore.",
    )
    parser.add_argument(
        "--adjusted",
        action="store_true",
        help="Write the frequency-adjusted vectors, whose cosines `srlex neighbours` reports.",
    )
    add_gamma_option(parser)
    add_output_file_options(parser, "The text file to write.")


def _handle_export_vectors(arguments: argparse.Namespace, console: Console) -> None:
    run = open_run(arguments.run)
    path = study.export_vectors(
        run, arguments.out, gamma=arguments.gamma, adjusted=arguments.adjusted, force=arguments.force, reporter=console
    )
    print(f"Vectors of {len(run.words):,} words: {path}")


def _add_graph_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "graph",
        _handle_export_graph,
        help_text="write the transition graph of a clustering",
        description="Write the clusters of one clustering, with their words and the weighted transitions between "
        "them, as GraphML. The analyze stage must be built.",
    )
    parser.add_argument(
        "--words", metavar="SET", help="The name of the clustered word set. Default: the first of analyze.words."
    )
    parser.add_argument(
        "--algorithm", help="The clustering algorithm, kmeans or bgm. Default: the first of analyze.algorithms."
    )
    parser.add_argument(
        "--k", type=int, metavar="N", help="The number of clusters. Default: the k in the summary of analyze."
    )
    parser.add_argument(
        "--all-edges",
        action="store_true",
        help="Write every transition. By default only the three strongest from each cluster are written.",
    )
    add_gamma_option(parser)
    add_output_file_options(parser, "The GraphML file to write.")


def _handle_export_graph(arguments: argparse.Namespace, console: Console) -> None:
    path = study.export_graph(
        arguments.run,
        arguments.out,
        words=arguments.words,
        algorithm=arguments.algorithm,
        gamma=arguments.gamma,
        k=arguments.k,
        all_edges=arguments.all_edges,
        force=arguments.force,
    )
    print(f"Transition graph: {path}")


def _add_table_command(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "table",
        _handle_export_table,
        help_text="print or write one of the run's tables",
        description="Print one of the run's tables, or write it to a file. Without NAME, list the names of the tables.",
    )
    parser.add_argument("name", nargs="?", metavar="NAME", help="The name of the table, such as clusters.")
    add_table_output_options(parser)


def _handle_export_table(arguments: argparse.Namespace, console: Console) -> None:
    from ..study.run_tables import list_table_paths, read_named_table

    check_output_option(arguments)
    run = open_run(arguments.run)
    if arguments.name:
        output_table(read_named_table(run, arguments.name), arguments)
    elif arguments.out:
        raise InputError(
            f"--out requires the NAME of the table to write to {arguments.out}. "
            f"Specify one of: {', '.join(list_table_paths(run))}."
        )
    else:
        print(*list_table_paths(run), sep="\n")
