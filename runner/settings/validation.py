"""Validation of settings and arguments, with errors that name the key, the value and the requirement."""

from ...store.errors import InputError


def check_value(is_valid: bool, key: str, value: object, requirement: str) -> None:
    """Raise an error for a setting or argument that fails its validity test.

    Args:
        is_valid: The result of the test.
        key: The name that the user knows, such as "train.min_count".
        value: The value that was tested.
        requirement: A phrase that completes "it must be ...", such as "at least 1".

    Raises:
        InputError: If `is_valid` is false.
    """
    if not is_valid:
        raise InputError(f"{key}={value!r} is invalid: it must be {requirement}.")


def check_minimums(settings: object, prefix: str, **minimums: float) -> None:
    """Check that numeric fields are at least their minimum. A field whose value is None passes.

    Args:
        settings: The object that has the fields.
        prefix: The part of each setting's key before the field name, such as "train.".
        **minimums: The inclusive lower bound of each field, by field name.

    Raises:
        InputError: If a field is below its minimum.
    """
    for field_name, minimum in minimums.items():
        value = getattr(settings, field_name)
        check_value(value is None or value >= minimum, prefix + field_name, value, f"at least {minimum}")
