"""The `srlex` program: parse the arguments, call the command's handler, and report a failure as one message."""

import argparse
import errno
import gc
import signal
import sys
import traceback
from collections.abc import Iterable, Sequence
from types import ModuleType

from .. import __version__
from ..runner.process import configure_process
from ..store.errors import SrlexError
from ..store.urls import redact_urls
from . import lookup_commands
from .console import Console, ignore_broken_pipe

# By shell convention, INTERRUPTED_EXIT_STATUS is 128 plus the signal number of SIGINT.
INTERRUPTED_EXIT_STATUS = 130
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# The libraries in _OBJECT_STORE_LIBRARIES raise their own exception types for invalid S3 credentials and endpoints.
_OBJECT_STORE_LIBRARIES = ("botocore", "aiobotocore", "aiohttp")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. The manual's command reference is generated from it."""
    from . import (
        chimaera_command,
        corpus_commands,
        export_commands,
        maintenance_commands,
        predictability_command,
        score_command,
        stage_commands,
        study_commands,
        tagging_commands,
    )

    # The order of `command_modules` determines the order of the commands in `srlex --help`.
    command_modules = (
        stage_commands,
        maintenance_commands,
        score_command,
        tagging_commands,
        corpus_commands,
        chimaera_command,
        lookup_commands,
        predictability_command,
        study_commands,
        export_commands,
    )
    return _build_parser_from_modules(command_modules)


def _build_parser_from_modules(command_modules: Iterable[ModuleType]) -> argparse.ArgumentParser:
    """Call `add_commands` in each module. Its handlers import their heavy libraries only when they run."""
    parser = argparse.ArgumentParser(
        prog="srlex", description="Learn successor representations of words from text, and find word classes in them."
    )
    parser.add_argument("--version", action="version", version=f"srlex {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in command_modules:
        module.add_commands(subparsers)
    return parser


def _parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    # A word look-up uses a parser with only `lookup_commands`, because `build_parser` imports every stage, which would
    # be a large part of the running time.
    is_lookup = bool(arguments) and arguments[0] in lookup_commands.WORD_LOOKUP_COMMANDS
    parser = _build_parser_from_modules([lookup_commands]) if is_lookup else build_parser()
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    Args:
        arguments: The command and its options. With None, srlex is the main program: it reads `sys.argv`, and also
            configures the process's allocator, signal handlers and output streams.

    Returns:
        0 on success, 1 on failure, and 130 after an interrupt.
    """
    is_main_program = arguments is None
    if is_main_program:
        configure_process()
    parsed_arguments = _parse_arguments(sys.argv[1:] if arguments is None else arguments)
    if is_main_program:
        # SIGTERM, which job schedulers send, is made to raise KeyboardInterrupt, so that the Dask workers are stopped
        # too.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        sys.stdout = ignore_broken_pipe(sys.stdout)
        sys.stderr = ignore_broken_pipe(sys.stderr)
    try:
        with Console() as console:
            exit_status: int = parsed_arguments.handler(parsed_arguments, console) or 0
        sys.stdout.flush()
        # `gc.freeze` avoids the full garbage collection at exit. It is not called if Triton is imported, because Triton
        # would report its frozen objects as leaks.
        if is_main_program and "triton" not in sys.modules:
            gc.freeze()
        return exit_status
    except KeyboardInterrupt:
        print(
            "\nInterrupted. If a stage was being built, run the same command to resume from its completed steps.",
            file=sys.stderr,
        )
        return INTERRUPTED_EXIT_STATUS
    except Exception as error:
        message = _format_expected_error(error)
        if message is None:
            if not is_main_program:
                raise
            # Users paste tracebacks into bug reports, so the traceback is redacted like any other message.
            message = f"unexpected error.\n{traceback.format_exc()}"
    print(f"srlex: {redact_urls(message)}", file=sys.stderr)
    return 1


def _format_expected_error(error: Exception) -> str | None:
    """Return the command-line message for an error that the user can correct, or None if it indicates a bug."""
    if isinstance(error, SrlexError):
        return error.format_for_shell()
    if isinstance(error, OSError):
        if error.errno in _DISK_FULL_ERRNOS:
            return f"The disk is full ({error.strerror}). Free some disk space, and run the same command again."
        return str(error)
    if type(error).__module__.startswith(_OBJECT_STORE_LIBRARIES):
        return f"The object store cannot be used: {error}\nCheck the S3 credentials and the endpoint URL."
    return None
