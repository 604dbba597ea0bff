"""Locations, which are local paths or fsspec URLs: normalising them, opening them and redacting their credentials."""

import glob
import os
import re
from typing import Any
from urllib.parse import unquote

from .errors import InputError

_URL_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# _URL_CREDENTIALS matches the "user:secret@" part of a URL, in which the secret may contain slashes. Except in s3://
# URLs, digits between a colon and a slash, as in "host:8000/", are a port number and do not start a secret.
_URL_CREDENTIALS = re.compile(r"(?<=s3://)[^/\s:]*:[^\s@]*@(?:[^/\s]*@)?|(?<=://)(?:[^/\s]*@|[^/\s:]*:(?!\d+/)\S*@)")
_URL_WITH_QUERY = re.compile(r"(https?://[^\s?]*)\?\S*", re.IGNORECASE)


def redact_urls(text: str) -> str:
    """Return `text` without the user name, password and query string of its URLs.

    The query string is removed because it may contain a signature.

    Args:
        text: A URL, or a message that contains any number of URLs.
    """
    without_credentials = _URL_CREDENTIALS.sub("", text)
    return _URL_WITH_QUERY.sub(r"\1", without_credentials)


def is_url(location: str) -> bool:
    """Return whether a location starts with a URL scheme, such as "s3://".

    Args:
        location: A local path or a URL.
    """
    return _URL_SCHEME.match(location) is not None


def resolve_location(location: str | os.PathLike[str]) -> str:
    """Return a form of a location that is also valid on workers with another working directory.

    Args:
        location: A local path, which may start with "~" or "file://", or a URL, which is returned unchanged.
    """
    text = os.fspath(location).removeprefix("file://")
    return text if is_url(text) else os.path.abspath(os.path.expanduser(text))


def get_file_name(location: str) -> str:
    """Return the last component of a location.

    Args:
        location: A path, a URL or a glob pattern. For a pattern, the result starts at the last component before the
            first wildcard.
    """
    components = location.rstrip("/").split("/")
    for index, component in enumerate(components):
        if glob.has_magic(component):
            return "/".join(components[max(index - 1, 0) :])
    return components[-1]


def get_filesystem(location: str) -> tuple[Any, str]:
    """Return the fsspec filesystem of a location, and the path within that filesystem.

    Args:
        location: An absolute path or a URL. An s3:// URL may contain "key:secret@" before the bucket name.

    Raises:
        InputError: If the URL's protocol is unknown or its fsspec backend is not installed.
    """
    import fsspec

    if not is_url(location):
        # Bypass `fsspec.url_to_fs`, which would parse "::" in a local file name as a chain of protocols.
        return fsspec.filesystem("file"), location
    options: dict[str, Any] = {} if location.startswith("hf://") else {"use_listings_cache": False}
    credentials = _URL_CREDENTIALS.match(location, len("s3://"))
    if credentials and location.startswith("s3://"):
        # Move the credentials from `location` to `options`, because s3fs would parse them as part of the bucket name
        # and include them in its error messages.
        key, _, secret = credentials[0].removesuffix("@").partition(":")
        options["key"] = unquote(key)
        options["secret"] = unquote(secret)
        location = "s3://" + location[credentials.end() :]
    try:
        filesystem, path = fsspec.url_to_fs(location, **options)
    except (ImportError, ValueError) as error:
        raise InputError(
            f"{redact_urls(location)} cannot be opened ({redact_urls(str(error))}). "
            "Check the URL's protocol, and install the fsspec backend for that protocol if it is missing."
        ) from None
    return filesystem, path


def get_http_status(error: BaseException | None) -> int | None:
    """Return the HTTP status of the S3 response that caused an exception, or None if there is no such response.

    Args:
        error: The exception. Its chain of causes is searched, because s3fs wraps botocore's exception once or twice.
    """
    while error is not None:
        response = getattr(error, "response", None)
        if isinstance(response, dict):
            status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            return status
        error = error.__cause__ or error.__context__
    return None
