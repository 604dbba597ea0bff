"""The commands that look up words in a trained run: successors, predecessors, neighbours and similarity."""

import argparse

from .. import study
from .console import Console
from .options import WORD_ARGUMENT_HINT, Subparsers, add_command, add_count_option, add_gamma_option, add_sense_option
from .output import add_table_output_options, check_output_option, output_table

# WORD_LOOKUP_COMMANDS maps the name of each word look-up command to its help line and its description. Each command
# calls the function of the same name in `srlex.study`.
WORD_LOOKUP_COMMANDS = {
    "successors": (
        "list the words that follow a word",
        "List the words with the largest entries in a word's row of the successor representation.",
    ),
    "predecessors": (
        "list the words that precede a word",
        "List the words that most often precede a word. They come from the run's predecessor representation if it "
        "has one, and otherwise from the word's column of the successor representation by Bayes' rule.",
    ),
    "neighbours": (
        "list the words that are most similar to a word",
        "List the words whose frequency-adjusted vectors have the highest cosine similarity with a word's vector.",
    ),
}


def add_commands(subparsers: Subparsers) -> None:
    """Register the WORD_LOOKUP_COMMANDS and `similarity`.

    Args:
        subparsers: The top-level group of commands.
    """
    for name, (help_text, description) in WORD_LOOKUP_COMMANDS.items():
        parser = add_command(subparsers, name, _handle_word_lookup, help_text=help_text, description=description)
        parser.add_argument("word", metavar="WORD", help=f"The word to look up. {WORD_ARGUMENT_HINT}")
        add_gamma_option(parser)
        add_count_option(parser, 10, "The number of words to list.")
        if name != "neighbours":
            parser.add_argument(
                "--by",
                choices=("occupancy", "pmi"),
                default="occupancy",
                help="Rank the words by their discounted occupancy, or by their pointwise mutual information with "
                "WORD. Default: %(default)s.",
            )
        if name != "predecessors":
            add_sense_option(parser)
        add_table_output_options(parser)

    parser = add_command(
        subparsers,
        "similarity",
        _handle_similarity,
        help_text="print the similarity of two words at each γ",
        description="Print the cosine similarity of the frequency-adjusted vectors of two words, at each γ.",
    )
    parser.add_argument("words", nargs=2, metavar="WORD", help=f"The two words to compare. {WORD_ARGUMENT_HINT}")
    add_gamma_option(parser, "every γ of the run")
    add_table_output_options(parser)


def _handle_word_lookup(arguments: argparse.Namespace, console: Console) -> None:
    check_output_option(arguments)
    lookup_options = {"gamma": arguments.gamma, "n": arguments.count}
    if "by" in arguments:
        lookup_options["by"] = arguments.by
    if "sense" in arguments:
        lookup_options |= {"sense": arguments.sense, "reporter": console}
    lookup_function = getattr(study, arguments.command)
    table = lookup_function(arguments.run, arguments.word, **lookup_options)
    output_table(table, arguments)


def _handle_similarity(arguments: argparse.Namespace, console: Console) -> None:
    check_output_option(arguments)
    first_word, second_word = arguments.words
    table = study.similarity(arguments.run, first_word, second_word, gamma=arguments.gamma, reporter=console)
    output_table(table, arguments)
