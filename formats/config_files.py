"""Readers of settings: a TOML file or preset, and KEY=VALUE assignments."""

import contextlib
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..store.errors import InputError
from .text_files import FilePath, open_text


def read_config_file(config: FilePath, preset_directory: Path) -> dict[str, Any]:
    """Parse a preset or a TOML file, and return its top-level keys and tables.

    Args:
        config: The name of a preset, or the path of a UTF-8 TOML file. A preset takes precedence.
        preset_directory: The directory that holds each preset as `<name>.toml`.

    Raises:
        InputError: If there is no such preset or file, or the file is not valid TOML.
    """
    preset_paths = {path.stem: path for path in sorted(preset_directory.glob("*.toml"))}
    path = preset_paths.get(str(config), Path(config))
    if not path.expanduser().is_file():
        raise InputError(
            f"The config '{config}' is neither a file nor a preset. "
            f"Use the path of a TOML file, or one of the presets {', '.join(preset_paths)}."
        )
    with open_text(path, encoding_key=None) as file:
        text = file.read()
    try:
        # Replace no-break spaces, which are common in text copied from a web page but are not whitespace in TOML.
        return tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. Correct the syntax at that position.") from error


@contextlib.contextmanager
def prefix_errors(config: FilePath | None) -> Iterator[None]:
    """Prefix the message of an `InputError` that the block raises with the source of the invalid setting.

    Args:
        config: The name of the preset or the path of the TOML file.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{config}: {error.message}", remedy=error.remedy) from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Parse KEY=VALUE strings, and return the values by key, ordered by each key's last assignment.

    Args:
        assignments: Strings such as "train.seed=1". A later assignment replaces an earlier one with the same key.

    Raises:
        InputError: If a string has no equals sign.
    """
    values: dict[str, str] = {}
    for assignment in assignments:
        key, separator, value = (part.strip() for part in assignment.partition("="))
        if not separator:
            raise InputError(f"The setting {assignment!r} has no value. Write it as KEY=VALUE, such as seed=1.")
        values.pop(key, None)
        values[key] = value
    return values
