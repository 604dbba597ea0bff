"""Build archives and workbooks in memory."""

import io
import tarfile
import zipfile

import openpyxl


def build_zip(members):
    """Return the bytes of a zip archive. `members` maps each path to its text or bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def build_tar(members, compression=""):
    """Return the bytes of a tar archive. `members` is as for `build_zip`, and `compression` is "gz", "bz2" or "xz"."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def build_workbook(*sheets):
    """Return the bytes of an .xlsx workbook. Each of `sheets` is a list of rows."""
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(list(row))
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def format_parameter_id(value):
    """Return a parameter's part of a test id, which is empty for file contents and other long or non-string values."""
    return value if isinstance(value, str) and len(value) < 40 else ""
