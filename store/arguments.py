"""Argument validation that is shared by the functions of the Python API."""

from collections.abc import Mapping

from .errors import InputError


def reject_table(value: object, parameter: str) -> None:
    """Reject a data frame or a mapping where strings are expected, since iterating over one yields its column names.

    Args:
        value: The argument to validate.
        parameter: The name of the parameter, for the error message.

    Raises:
        InputError: If `value` is a data frame or a mapping.
    """
    is_data_frame = hasattr(type(value), "columns")
    if is_data_frame or isinstance(value, Mapping):
        raise InputError(
            f"{parameter} is a {type(value).__name__}, but must be a string or a sequence of strings. "
            "Pass a column of a data frame, such as table['text'], or the values() of a mapping."
        )
