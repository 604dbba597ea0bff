"""Write an exported file atomically."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..store.directory import Directory
from ..store.errors import InputError


@contextlib.contextmanager
def open_output_file(target: Path) -> Iterator[IO[bytes]]:
    """Open a binary file that replaces `target` atomically when the `with` block ends without an error.

    Args:
        target: A path that `check_output_path` returned.

    Yields:
        The file, open for writing.

    Raises:
        InputError: If the file cannot be created.
    """
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(Directory.from_location(target.parent).open_atomic(target.name))
        except OSError as error:
            raise InputError(f"{target} cannot be written: {error.strerror}. Choose another output path.") from error
        yield file


def write_output_file(target: Path, data: bytes) -> Path:
    """Write a file atomically, and return its path.

    Args:
        target: A path that `check_output_path` returned.
        data: The contents of the file.
    """
    with open_output_file(target) as file:
        file.write(data)
    return target
