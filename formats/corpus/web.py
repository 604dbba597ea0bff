"""Fetch corpus files over HTTP. Each file is downloaded in full, so a server needs to support only plain GET."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

import xxhash

from ...store.errors import InputError
from ...store.urls import redact_urls

if TYPE_CHECKING:
    from requests import Response

MAX_RETRIES = 4
# The retry delay starts from `BACKOFF_SECONDS` and doubles with each retry, unless the server sends a Retry-After
# header.
BACKOFF_SECONDS = 0.5
MAX_RETRY_AFTER_SECONDS = 60
_TIMEOUT_SECONDS = 60
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_HINTS_BY_STATUS = {
    401: "Put the user name and password in the URL, or in ~/.netrc.",
    403: "Access is denied. If the URL needs an access token, pass the URL with a valid token. "
    "Tokens expire, and srlex does not store them.",
    404: "The file does not exist. Check the URL.",
}
_BLOCK_BYTES = 1 << 20


class FileVersion(NamedTuple):
    """The version of a file on an HTTP server.

    Attributes:
        size: The size in bytes.
        stamp: A string that changes whenever the file does.
    """

    size: int
    stamp: str


def is_http_url(location: str) -> bool:
    """Return whether a location has the scheme http or https.

    Args:
        location: A path or a URL.
    """
    return location.lower().startswith(("http://", "https://"))


def fetch_file_version(url: str) -> FileVersion:
    """Return a file's version from the response headers, or by hashing the body if the headers lack it.

    Args:
        url: The file's URL.

    Raises:
        InputError: If the request fails, or `url` is a directory's index page.
    """

    def read_version(response: Response) -> FileVersion:
        headers = response.headers
        if urlsplit(response.url).path.endswith("/") and "html" in headers.get("Content-Type", ""):
            raise InputError(
                f"{redact_urls(url)} is a directory's index page. "
                f"Specify the URLs of its files, or a glob such as '{redact_urls(response.url)}*.txt'."
            )
        stamp = headers.get("ETag") or headers.get("Last-Modified")
        if stamp and headers.get("Content-Length", "").isdecimal():
            return FileVersion(int(headers["Content-Length"]), stamp)
        size = 0
        hasher = xxhash.xxh3_64()
        for block in response.iter_content(_BLOCK_BYTES):
            size += len(block)
            hasher.update(block)
        return FileVersion(size, hasher.hexdigest())

    return _get_with_retries(url, read_version)


def download_file(url: str, *, is_compressed: bool) -> IO[bytes]:
    """Download a URL into a temporary file.

    Args:
        url: The file's URL.
        is_compressed: Whether the file has a compression suffix. Some servers declare such a file's compression as
            the Content-Encoding, which must then not be decoded.

    Returns:
        The temporary file, positioned at its start. Closing it deletes it.

    Raises:
        InputError: If the request fails.
    """
    file = tempfile.TemporaryFile()  # noqa: SIM115

    def write_body(response: Response) -> None:
        # Empty `file` first, because a failed attempt may have written part of the body.
        file.seek(0)
        file.truncate()
        file.writelines(response.raw.stream(_BLOCK_BYTES, decode_content=not is_compressed))
        file.seek(0)

    _get_with_retries(url, write_body)
    return file


def _get_with_retries[T](url: str, read_response: Callable[[Response], T]) -> T:
    """Send a GET request and return the result of `read_response`, retrying both after a transient failure.

    The exceptions of `requests` contain the URL with its credentials, so errors report only their class name.
    """
    import requests
    import urllib3

    # `status_retry` retries only the HTTP statuses in `_TRANSIENT_STATUSES`. The loop below retries connection errors,
    # because `urllib3.Retry` would log the URL of a failed connection, and cannot detect a truncated body.
    status_retry = urllib3.Retry(
        total=None,
        connect=False,
        read=False,
        other=0,
        status=MAX_RETRIES,
        status_forcelist=_TRANSIENT_STATUSES,
        backoff_factor=BACKOFF_SECONDS,
        retry_after_max=MAX_RETRY_AFTER_SECONDS,
        raise_on_status=False,
    )
    request_headers = {"Accept-Encoding": "identity"}
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=status_retry))
        for retry_count in range(MAX_RETRIES + 1):
            if retry_count:
                time.sleep(BACKOFF_SECONDS * 2 ** (retry_count - 1))
            try:
                with session.get(url, stream=True, timeout=_TIMEOUT_SECONDS, headers=request_headers) as response:
                    if not response.ok:
                        raise _create_status_error(url, response)
                    return read_response(response)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                error_name = type(error).__name__
                # Do not retry after a ValueError (a malformed URL) or a TLS error, because neither is transient.
                if isinstance(error, ValueError | requests.exceptions.SSLError):
                    break
    attempts_text = f" after {retry_count + 1} attempts" if retry_count else ""
    raise InputError(
        f"{redact_urls(url)}: the connection failed ({error_name}){attempts_text}. Check the URL and the network."
    )


def _create_status_error(url: str, response: Response) -> InputError:
    status = response.status_code
    attempts_text = f" after {MAX_RETRIES + 1} attempts" if status in _TRANSIENT_STATUSES else ""
    hint = _HINTS_BY_STATUS.get(status, "Try again later.")
    return InputError(f"{redact_urls(url)}: the server returned {status} {response.reason}{attempts_text}. {hint}")
