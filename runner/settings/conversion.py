"""Conversion of command-line strings, TOML values and Python values to the field types of a settings dataclass."""

import dataclasses
import difflib
import math
import numbers
import os
import tomllib
import types
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAliasType, Union, cast, get_args, get_origin, get_type_hints

from ...store.errors import InputError
from .validation import check_value

_TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a finite number", str: "a string"}
# NumPy's scalar types are registered with `numbers.Integral` and `numbers.Real`, so `_convert_scalar` accepts them.
_ABSTRACT_NUMBER_TYPES = {int: numbers.Integral, float: numbers.Real}
_BOOLEAN_KEYWORDS = {"true": True, "false": False}
_NONE_KEYWORDS = ("", "none", "auto")
_EMPTY_LIST_KEYWORDS = ("", "[]", "none")


def create_unknown_setting_error(key: str, valid_keys: Iterable[str]) -> InputError:
    """Return the error for an unknown setting, which suggests the most similar valid key.

    Args:
        key: The unknown key. If it is a field name without its stage, the full key is suggested.
        valid_keys: All keys that are accepted. There must be at least one.
    """
    valid_keys = list(valid_keys)
    keys_with_same_field = [valid_key for valid_key in valid_keys if valid_key.rpartition(".")[2] == key]
    suggestions = keys_with_same_field or difflib.get_close_matches(key, valid_keys, n=1, cutoff=0)
    return InputError(f"Unknown setting {key!r}. The closest match is {suggestions[0]!r}.")


def build_settings[S](settings_class: type[S], values: Mapping[str, Any], *, prefix: str = "") -> S:
    """Create an instance of a settings dataclass, converting each value to the type of its field.

    Args:
        settings_class: The dataclass. Fields that are absent from `values` keep their defaults.
        values: Values by field name. Each has its field's type, or is a string as typed after `--set KEY=`.
        prefix: The part of each key before the field name in error messages, such as "train.".

    Raises:
        InputError: If a name is not a field, or a value is invalid.
    """
    field_types = get_type_hints(settings_class)
    field_names = [field.name for field in dataclasses.fields(settings_class)]  # type: ignore[arg-type]
    converted_values = {}
    for name, value in values.items():
        if name not in field_names:
            raise create_unknown_setting_error(prefix + name, [prefix + field_name for field_name in field_names])
        converted_values[name] = convert_setting(value, field_types[name], prefix + name)
    return settings_class(**converted_values)


def convert_setting(value: Any, field_type: Any, key: str) -> Any:
    """Convert the value of one setting to the type of its field.

    Args:
        value: A value of that type, a TOML value, or a string as typed after `--set KEY=`.
        field_type: A type annotation: bool, int, float, str, a `Literal` of strings, `T | None`, `tuple[T, ...]`,
            `Mapping[str, T]` or a dataclass.
        key: The setting's name in error messages.

    Raises:
        InputError: If `value` cannot be converted.
    """
    if isinstance(field_type, TypeAliasType):
        field_type = field_type.__value__
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    type_origin = get_origin(field_type)
    type_arguments = get_args(field_type)

    if dataclasses.is_dataclass(field_type) or type_origin is Mapping:
        check_value(isinstance(value, dict), key, value, "a table of settings")
        if type_origin is Mapping:
            return {name: convert_setting(item, type_arguments[1], f"{key}.{name}") for name, item in value.items()}
        return build_settings(cast(type, field_type), value, prefix=f"{key}.")
    if type_origin in (Union, types.UnionType):
        if value is None or _normalize_keyword(value) in _NONE_KEYWORDS:
            return None
        return convert_setting(value, type_arguments[0], key)
    if type_origin is Literal:
        keyword = _normalize_keyword(value)
        check_value(keyword in type_arguments, key, value, "one of " + ", ".join(type_arguments))
        return keyword
    if type_origin is tuple:
        return _convert_tuple(value, type_arguments[0], key)
    return _convert_scalar(value, field_type, key)


def _normalize_keyword(value: object) -> str | None:
    """Return a string stripped and in lower case, and None for a value of any other type."""
    return value.strip().lower() if isinstance(value, str) else None


def _convert_tuple(value: Any, item_type: Any, key: str) -> tuple[Any, ...]:
    """Convert a list, a string that spells a list, or a single item to a tuple of `item_type`."""
    if isinstance(value, str):
        value = [] if _normalize_keyword(value) in _EMPTY_LIST_KEYWORDS else _parse_list(value.strip())
    if dataclasses.is_dataclass(item_type):
        check_value(isinstance(value, list), key, value, f"an array of [[{key}]] tables")
        return tuple(convert_setting(item, item_type, f"{key}.{number}") for number, item in enumerate(value, 1))
    items = value if isinstance(value, list | tuple) else [value]
    if item_type is str:
        # Integer items are converted to strings, because TOML parses an unquoted word such as 1946 as an integer.
        items = [str(item) if type(item) is int else item for item in items]
    return tuple(convert_setting(item, item_type, key) for item in items)


def _convert_scalar(value: Any, scalar_type: Any, key: str) -> Any:
    """Convert a value to bool, int, float or str. A bool is not accepted as a number."""
    requirement = _TYPE_DESCRIPTIONS[scalar_type]
    if isinstance(value, str) and scalar_type is not str:
        try:
            value = _BOOLEAN_KEYWORDS[value.strip().lower()] if scalar_type is bool else scalar_type(value)
        except (KeyError, ValueError):
            check_value(False, key, value, requirement)
    if not isinstance(value, bool) and isinstance(value, _ABSTRACT_NUMBER_TYPES.get(scalar_type, ())):
        value = scalar_type(value)
    check_value(type(value) is scalar_type, key, value, requirement)
    if scalar_type is float:
        check_value(math.isfinite(value), key, value, requirement)
    return value


def _parse_list(text: str) -> list[Any]:
    """Parse a TOML array, or else comma-separated strings with optional square brackets."""
    try:
        items = tomllib.loads(f"items = {text}")["items"]
    except tomllib.TOMLDecodeError:
        items = None
    if isinstance(items, list):
        return items
    return [item.strip() for item in text.removeprefix("[").removesuffix("]").split(",")]
