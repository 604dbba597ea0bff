"""The commands that inspect and maintain a run directory: describe, verify and clean."""

import argparse

from ..pipeline.inspection import describe_run, verify_run
from ..pipeline.stages import STAGES
from ..runner.transaction import clean_run
from ..store.directory import Directory, format_size
from ..store.manifests import list_stored_stages
from .console import Console
from .options import Subparsers, add_command


def add_commands(subparsers: Subparsers) -> None:
    """Register `describe`, `verify` and `clean`.

    Args:
        subparsers: The top-level group of commands.
    """
    add_command(
        subparsers,
        "describe",
        _handle_describe,
        help_text="print a run's corpus, settings, state and versions",
        description="Print a paragraph for a methods section, then the state, summary, settings and library versions "
        "of each stage, and then the run's outdated results.",
    )
    add_command(
        subparsers,
        "verify",
        _handle_verify,
        help_text="verify the checksums of a run's files",
        description="Verify the checksum of every file of the built stages and of every annotation file. Each damaged "
        "or missing file is listed, and the exit status is then 1.",
    )
    add_command(
        subparsers,
        "clean",
        _handle_clean,
        help_text="delete a run's outdated and partial results, including outdated models",
        description="Delete the results in outdated/, including trained models, and the partial results of "
        "interrupted builds. The current results and the annotations are kept.",
    )


def _handle_describe(arguments: argparse.Namespace, console: Console) -> None:
    paragraphs = describe_run(Directory.from_location(arguments.run))
    print(*paragraphs, sep="\n\n")


def _handle_verify(arguments: argparse.Namespace, console: Console) -> int:
    run_directory = Directory.from_location(arguments.run)
    file_count, error_messages = verify_run(run_directory)
    for message in error_messages:
        console.note(message)
    built_stages = list_stored_stages(run_directory)
    unbuilt_stages = ", ".join(name for name in STAGES if name not in built_stages) or "none"
    print(
        f"{run_directory}: {file_count:,} files checked, {len(error_messages):,} damaged. "
        f"Stages not built: {unbuilt_stages}."
    )
    return 1 if error_messages else 0


def _handle_clean(arguments: argparse.Namespace, console: Console) -> None:
    run_directory = Directory.from_location(arguments.run)
    freed_bytes = clean_run(run_directory)
    print(f"{run_directory}: {format_size(freed_bytes)} freed.")
