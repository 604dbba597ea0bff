"""Reading `ChimaeraSettings` from a preset or a TOML file, and from KEY=VALUE overrides."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..formats.config_files import parse_assignments, prefix_errors, read_config_file
from ..formats.text_files import FilePath
from ..runner.settings.conversion import build_settings
from ..store.errors import InputError
from .settings import PAPER_LAYERS, ChimaeraSettings

PRESET_DIRECTORY = Path(__file__).with_name("presets")


def read_settings(config: FilePath | None = None, overrides: Sequence[str] = ()) -> ChimaeraSettings:
    """Build the settings of the Chimaera simulations from the defaults, a configuration file and overrides.

    Args:
        config: The name of a preset (`large` or `binder2016`) or the path of a TOML file. It overrides the defaults.
        overrides: Assignments such as "seeds=3" or "layers.4.carry=0.5". They override `config`.

    Returns:
        The settings to pass to `plan_simulations`.

    Raises:
        InputError: If `config` cannot be read, or if a key is unknown or a value is invalid.

    Examples:
        >>> read_settings("large", ["seeds=3"]).seeds
        3
    """
    values: dict[str, Any] = {"layers": [asdict(layer) for layer in PAPER_LAYERS]}
    if config:
        values |= read_config_file(config, PRESET_DIRECTORY)
    # The file is validated before the overrides are applied, so that its errors are prefixed with its name.
    with prefix_errors(config):
        build_settings(ChimaeraSettings, values)
    for key, value in parse_assignments(overrides).items():
        _apply_override(values, key, value)
    return build_settings(ChimaeraSettings, values)


def _apply_override(values: dict[str, Any], key: str, value: str) -> None:
    """Set the dotted `key` in the nested `values`, in place."""
    *parent_names, field_name = key.split(".")
    if key.partition(".")[0] == "layers":
        layers_by_number = {str(number): layer for number, layer in enumerate(values["layers"], 1)}
        if len(parent_names) != 2 or parent_names[1] not in layers_by_number:
            raise InputError(
                f"The setting key {key!r} is invalid: it must have the form layers.1.tau, with a layer number from 1 "
                f"to {len(layers_by_number)}."
            )
        layers_by_number[parent_names[1]][field_name] = value
        return
    table = values
    for name in parent_names:
        table = table.setdefault(name, {})
        if not isinstance(table, dict):
            raise InputError(
                f"The setting key {key!r} is invalid: {name} is not a table of settings. "
                "Use a key such as seeds or bridge.gamma."
            )
    table[field_name] = value
