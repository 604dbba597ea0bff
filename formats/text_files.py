"""Open users' files as text, and explain decoding errors."""

import codecs
import contextlib
import io
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TextIO

from ..store.errors import InputError, Remedy

type FilePath = str | os.PathLike[str]
type StreamOpener = Callable[[], contextlib.AbstractContextManager[IO[bytes]]]

# The number of characters at the start of a file from which its format and layout are detected.
HEAD_LENGTH = 1 << 14
# The maximum number of characters in one line, table cell or JSON array.
MAX_RECORD_LENGTH = 1 << 27
# Pass `ENCODING_PARAMETER` as `encoding_key` if the encoding comes from the Python parameter `encoding` or the option
# `--encoding`, and not from a setting.
ENCODING_PARAMETER = "encoding"

_BUFFER_BYTES = 1 << 16
_SIGNATURE_BYTES = 512
# A file is probably UTF-16 if more than 1 in `_MIN_BYTES_PER_NUL` of its first bytes are NUL.
_MIN_BYTES_PER_NUL = 20
# Matches the code points to which the "surrogateescape" error handler decodes invalid bytes.
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_BINARY_FORMATS_BY_SIGNATURE = {
    b"%PDF-": "a PDF file",
    b"PK\x03\x04": "a Word or Excel file, or a zip archive",
    b"\xd0\xcf\x11\xe0": "a Word or Excel file",
    b"{\\rtf": "an RTF file",
}


def check_encoding(encoding: str, key: str) -> None:
    """Check that Python has a text codec of the specified name.

    Args:
        encoding: The codec's name.
        key: The setting or parameter that supplied it, for the error message.

    Raises:
        InputError: If the codec is unknown or is not a text encoding.
    """
    try:
        "".encode(encoding)
        b"  ".decode(encoding, "ignore")
    except (LookupError, UnicodeError):
        raise InputError(
            f"{key}={encoding!r} is invalid: it must be a text encoding, such as utf-8, cp1252 or utf-16."
        ) from None


@contextlib.contextmanager
def open_text_stream(
    open_stream: StreamOpener,
    file_name: str,
    *,
    encoding: str,
    encoding_key: str | None,
    open_entire_file: StreamOpener | None = None,
) -> Iterator[TextIO]:
    """Decode a binary stream as text with universal newlines.

    Args:
        open_stream: Opens the stream. It may be called more than once.
        file_name: The file's name, for error messages.
        encoding: The stream's encoding.
        encoding_key: The setting that supplied `encoding`, as for `open_text`.
        open_entire_file: Opens the entire file, if `open_stream` opens only a range of it. Errors then report line
            numbers from the start of the file.

    Yields:
        The text, without a UTF-8 byte-order mark.

    Raises:
        InputError: If the file is binary or has another encoding. This includes errors within the `with` block.
    """
    codec = codecs.lookup(encoding).name
    if not codec.startswith("utf-8") and _is_non_ascii_utf8(open_stream):
        cause = f"{file_name} is UTF-8, and would be decoded incorrectly as {encoding}. Use one encoding for all files."
        raise _create_encoding_error(cause, "To read UTF-8 files", "utf-8", encoding_key)
    with open_stream() as stream:
        buffered_stream = io.BufferedReader(stream, _BUFFER_BYTES)  # type: ignore[type-var]
        first_bytes = buffered_stream.peek(_SIGNATURE_BYTES)[:_SIGNATURE_BYTES]
        for signature, description in _BINARY_FORMATS_BY_SIGNATURE.items():
            if first_bytes.startswith(signature):
                raise InputError(f"{file_name} is {description}, not text. Save it as plain text in UTF-8.")
        if not codec.startswith(("utf-16", "utf-32")) and _is_probably_utf16(first_bytes):
            cause = f"{file_name}, line 1: the file is not {encoding} text."
            raise _create_encoding_error(cause, "If the file is UTF-16", "utf-16", encoding_key)
        try:
            yield io.TextIOWrapper(buffered_stream, "utf-8-sig" if codec == "utf-8" else codec)
        except UnicodeError as error:
            with (open_entire_file or open_stream)() as reopened_stream:
                line_number = _find_undecodable_line(reopened_stream, codec)
            cause = f"{file_name}, line {line_number}: not valid {encoding.upper()}."
            if codec == "utf-8":
                raise _create_encoding_error(cause, "If the file uses Windows-1252", "cp1252", encoding_key) from error
            raise InputError(
                f"{cause} Replace {encoding_key or ENCODING_PARAMETER}={encoding} with the file's actual encoding."
            ) from error


def _create_encoding_error(cause: str, premise: str, suggested_encoding: str, encoding_key: str | None) -> InputError:
    """Return an error that states `cause`, followed by `premise` and the advice to use `suggested_encoding`."""
    if encoding_key is None:
        return InputError(f"{cause} {premise}, save it as UTF-8.")
    if encoding_key != ENCODING_PARAMETER:
        return InputError(f"{cause} {premise}, set {encoding_key}={suggested_encoding}.")
    remedy = Remedy(
        python=f"{premise}, pass encoding={suggested_encoding!r}.",
        shell=f"{premise}, pass --encoding {suggested_encoding}.",
    )
    return InputError(cause, remedy=remedy)


def _is_probably_utf16(first_bytes: bytes) -> bool:
    has_many_nuls = first_bytes.count(b"\0") > len(first_bytes) / _MIN_BYTES_PER_NUL
    return has_many_nuls or first_bytes.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _is_non_ascii_utf8(open_stream: StreamOpener) -> bool:
    """Return whether the first block with a non-ASCII byte is valid UTF-8.

    Most other codecs accept any bytes, so they would decode a UTF-8 file incorrectly without raising an error.
    """
    with open_stream() as stream:
        while block := stream.read(_BUFFER_BYTES):
            if block.isascii():
                continue
            decoder = codecs.getincrementaldecoder("utf-8")()
            try:
                # Read 4 more bytes, in case a multi-byte character starts at the end of `block`.
                return not decoder.decode(block + stream.read(4)).isascii()
            except UnicodeError:
                return False
    return False


def _find_undecodable_line(stream: IO[bytes], codec: str) -> int:
    """Return the number of the first line that is invalid in `codec`, counted from 1."""
    text = io.TextIOWrapper(stream, codec, errors="surrogateescape")
    line_number = 1
    with contextlib.suppress(UnicodeError):
        while block := text.read(1 << 20):
            if invalid_byte := _ESCAPED_BYTE.search(block):
                return line_number + block.count("\n", 0, invalid_byte.start())
            line_number += block.count("\n")
    return line_number


def iter_bounded_lines(file: TextIO, file_name: str) -> Iterator[str]:
    """Yield the lines of a file, without reading more than `MAX_RECORD_LENGTH` characters into memory at once.

    Args:
        file: The open file.
        file_name: The file's name, for the error message.

    Raises:
        InputError: If a line reaches `MAX_RECORD_LENGTH`.
    """
    while line := file.readline(MAX_RECORD_LENGTH):
        if len(line) == MAX_RECORD_LENGTH:
            raise InputError(
                f"{file_name}: a line is longer than the limit of {MAX_RECORD_LENGTH:,} characters. "
                "Split the line, or save the text as a plain text file, which has no such limit."
            )
        yield line


def open_binary(path: FilePath) -> IO[bytes]:
    """Return a user's local file, open for reading bytes.

    Args:
        path: The file's path, in which `~` is expanded.

    Raises:
        InputError: If `path` does not exist or is a directory.
    """
    expanded_path = Path(path).expanduser()
    if not expanded_path.exists() or expanded_path.is_dir():
        raise InputError(f"{path}: no such file. Check the path.")
    return expanded_path.open("rb")


def open_text(
    path: FilePath, encoding: str = "utf-8", *, encoding_key: str | None = ENCODING_PARAMETER
) -> contextlib.AbstractContextManager[TextIO]:
    """Open a user's local text file, such as a word list or a settings file.

    Args:
        path: The file's path.
        encoding: The file's encoding.
        encoding_key: What an error tells the user to change: a setting such as "train.encoding", or
            `ENCODING_PARAMETER`, or None if the file must be UTF-8.

    Returns:
        The context manager of `open_text_stream`.

    Raises:
        InputError: If `encoding` is not a text encoding.
    """
    check_encoding(encoding, encoding_key or ENCODING_PARAMETER)
    return open_text_stream(lambda: open_binary(path), str(path), encoding=encoding, encoding_key=encoding_key)
