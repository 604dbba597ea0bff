"""Read the sheets of an Excel or OpenDocument workbook as rows of strings."""

import io
from typing import IO

from ...store.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(stream: IO[bytes], file_name: str) -> dict[str, list[list[str]]]:
    """Return the rows of each non-empty sheet, by sheet name.

    Args:
        stream: The workbook's bytes.
        file_name: The file's name, for the error message.

    Raises:
        InputError: If the workbook is corrupt or encrypted.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names)
        rows_by_sheet = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise InputError(
            f"{file_name} cannot be read as a workbook ({error}). Save it again without a password, or as CSV."
        ) from error
    text_rows_by_sheet = {}
    for sheet_name, rows in rows_by_sheet.items():
        if rows:
            text_rows_by_sheet[sheet_name] = [list(map(_format_cell, row)) for row in rows]
    return text_rows_by_sheet


def _format_cell(value: object) -> str:
    """Return `value` as a spreadsheet displays it. Workbooks store integers as floats, and "true" as a Boolean."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
