"""Registration of a command, and the options that several commands have."""

import argparse
from collections.abc import Callable

from .console import Console

# A handler returns the command's exit status, or None for 0.
type Handler = Callable[[argparse.Namespace, Console], int | None]
# Subparsers is the return type of `ArgumentParser.add_subparsers`, which has no public name in argparse.
type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]

WORD_ARGUMENT_HINT = "Put -- before a word that starts with a hyphen."


def add_command(
    subparsers: Subparsers,
    name: str,
    handler: Handler,
    *,
    help_text: str,
    description: str,
    has_run_option: bool = True,
) -> argparse.ArgumentParser:
    """Register a command, and return its parser.

    Args:
        subparsers: The group to which the command is added.
        name: The command's name, which the handler can read as `arguments.command`.
        handler: The function that executes the command.
        help_text: One lower-case line for the list of commands.
        description: Whole sentences for the command's help and the manual.
        has_run_option: Whether to add `--run`, with the default run directory.
    """
    parser = subparsers.add_parser(name, help=help_text, description=description)
    parser.set_defaults(handler=handler, command=name)
    if has_run_option:
        parser.add_argument(
            "--run",
            default="runs/default",
            metavar="DIR",
            help="The path or URL of the run directory. Default: %(default)s.",
        )
    return parser


def add_gamma_option(parser: argparse.ArgumentParser, default_description: str = "the run's first γ") -> None:
    """Add `--gamma`, whose value is None if it is omitted.

    Args:
        parser: The command's parser.
        default_description: The discount factors that the command uses without the option.
    """
    parser.add_argument("--gamma", type=float, help=f"The discount factor γ. Default: {default_description}.")


def add_count_option(parser: argparse.ArgumentParser, default: int, help_text: str) -> None:
    """Add `-n` and its long form `--count`.

    Args:
        parser: The command's parser.
        default: The value if the option is omitted.
        help_text: A sentence that says what is counted.
    """
    parser.add_argument(
        "-n", "--count", type=int, default=default, metavar="N", help=f"{help_text} Default: %(default)s."
    )


def add_row_limit_option(parser: argparse.ArgumentParser, default: int) -> None:
    """Add `-n` as the number of rows of a table that are shown in the terminal.

    Args:
        parser: The command's parser.
        default: The value if the option is omitted.
    """
    add_count_option(parser, default, "The number of rows to print. --tsv and --out always give all rows.")


def add_seed_option(parser: argparse.ArgumentParser, purpose: str) -> None:
    """Add `--seed`, with the default 0.

    Args:
        parser: The command's parser.
        purpose: The random process that is seeded, such as "the permutations".
    """
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help=f"The random seed of {purpose}. Default: %(default)s."
    )


def add_sense_option(parser: argparse.ArgumentParser) -> None:
    """Add `--sense`, whose value is None if it is omitted.

    Args:
        parser: The parser of a command that takes a word.
    """
    parser.add_argument(
        "--sense", type=int, metavar="N", help="Use only this sense of the word. Senses are numbered from 1."
    )


def add_where_option(parser: argparse.ArgumentParser) -> None:
    """Add `--where`, whose value is a list of conditions.

    Args:
        parser: The parser of a command that reads documents.
    """
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help="Use only the documents whose metadata meets this condition, such as child=Anne or 'year>=1946'. "
        "Repeat the option to require several conditions.",
    )


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    """Add `--scheduler` and `--workers`, the arguments of `create_client`.

    Args:
        parser: The parser of a command that runs Dask tasks.
    """
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="The address of a Dask scheduler whose workers run the tasks. Default: this machine runs them.",
    )
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="The number of local Dask workers. With 0, all tasks run in the command's process. "
        "Default: none for a small workload, and otherwise one for each core, with at least 2 GB of memory each.",
    )


def add_encoding_option(parser: argparse.ArgumentParser) -> None:
    """Add `--encoding`, with the default UTF-8.

    Args:
        parser: The parser of a command that reads text files.
    """
    parser.add_argument(
        "--encoding",
        default="utf-8",
        metavar="NAME",
        help="The text encoding of the input files, such as cp1252 or utf-16. Default: %(default)s.",
    )


def add_config_option(parser: argparse.ArgumentParser, example_preset: str) -> None:
    """Add `--config`, whose value is None if it is omitted.

    Args:
        parser: The parser of a command that has settings.
        example_preset: The name of a preset to mention in the help.
    """
    parser.add_argument(
        "--config",
        metavar="PRESET_OR_TOML",
        help=f"A TOML file of settings, or the name of a preset, such as {example_preset}.",
    )


def add_set_option(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add `--set`, whose value is a list of KEY=VALUE strings.

    Args:
        parser: The parser of a command that has settings.
        help_text: A sentence that says which settings are accepted, with an example.
    """
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"{help_text} Repeat the option for several settings.",
    )
