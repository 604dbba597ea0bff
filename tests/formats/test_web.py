"""Test reading corpora from an HTTP server on loopback that supports no range requests and returns scripted errors."""

import gzip
import subprocess
import sys
import time
import traceback
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

import pytest
from file_builders import build_tar, build_zip, format_parameter_id
from processes import find_free_port, serve_http

from srlex.formats.corpus import splits, web
from srlex.ingest import IngestSettings, ingest
from srlex.store.errors import InputError

TEXT = b"one two three " * 50
EXPECTED_TOKENS = f"<eos> {TEXT.decode()}<eos>"
SECRET = "s3cr3t"


class Response(NamedTuple):
    """A scripted HTTP response."""

    body: bytes = b""
    headers: dict | None = None
    status: int = 200


@pytest.fixture
def serve_path(monkeypatch):
    """A function that registers the successive responses for a path and returns its URL. The last response repeats."""
    responses_by_path = {}

    class ScriptedHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            queue = responses_by_path.get(self.path, [Response(status=404)])
            response = queue.pop(0) if len(queue) > 1 else queue[0]
            self.send_response(response.status)
            for name, value in (response.headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.body)

        def log_message(self, *_):
            pass

    def register_responses(path, *responses):
        responses_by_path[path] = list(responses)
        return f"http://127.0.0.1:{port}{path}"

    monkeypatch.setattr(web, "MAX_RETRIES", 2)
    monkeypatch.setattr(web, "BACKOFF_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve_http(ScriptedHandler) as port:
        yield register_responses


@pytest.mark.parametrize("has_version_headers", [True, False])
@pytest.mark.parametrize(
    ("file_name", "body", "headers"),
    [
        ("c.txt", TEXT, {}),
        ("c.txt", gzip.compress(TEXT), {"Content-Encoding": "gzip"}),
        ("c.txt.gz", gzip.compress(TEXT), {}),
        ("c.txt.gz", gzip.compress(TEXT), {"Content-Encoding": "gzip"}),
        ("c.zip", build_zip({"c.txt": TEXT}), {}),
        ("c.tar.gz", build_tar({"c.txt": TEXT}, "gz"), {}),
    ],
    ids=format_parameter_id,
)
def test_ingest_downloads_file_with_any_compression_and_headers(
    ingest_corpus, serve_path, monkeypatch, file_name, body, headers, has_version_headers
):
    monkeypatch.setattr(splits, "MIN_GROUP_BYTES", 100)
    version_headers = {"Content-Length": len(body), "ETag": '"1"'} if has_version_headers else {}
    url = serve_path(f"/{file_name}?token={SECRET}", Response(body, headers | version_headers))
    assert ingest_corpus(url) == EXPECTED_TOKENS


def test_download_retries_transient_status_and_truncated_body(ingest_corpus, serve_path):
    complete_response = Response(TEXT, {"Content-Length": len(TEXT), "ETag": '"1"'})
    url = serve_path(
        "/c.txt",
        Response(status=503),
        Response(status=429),
        complete_response,
        Response(status=502),
        complete_response,
        Response(TEXT[:99], complete_response.headers),
        complete_response,
    )
    assert ingest_corpus(url) == EXPECTED_TOKENS


def test_download_waits_for_retry_after_date(ingest_corpus, serve_path, monkeypatch):
    requested_end_times = []
    monkeypatch.setattr(time, "sleep", lambda seconds: requested_end_times.append(time.time() + seconds))
    resume_time = int(time.time()) + 30
    unavailable_response = Response(headers={"Retry-After": formatdate(resume_time, usegmt=True)}, status=503)
    assert ingest_corpus(serve_path("/c.txt", unavailable_response, Response(TEXT))) == EXPECTED_TOKENS
    assert max(requested_end_times) == pytest.approx(resume_time, abs=1)


def test_ingest_detects_changed_file_without_version_headers(serve_path, tmp_path):
    settings = IngestSettings(tokenizer="whitespace", tagger="none")
    assert ingest(tmp_path, serve_path("/c.txt", Response(b"a a")), settings).summary["types"] == 1
    assert ingest(tmp_path, serve_path("/c.txt", Response(b"a b")), settings).summary["types"] == 2


def test_urls_with_different_queries_are_distinct_sources(ingest_corpus, serve_path):
    urls = [serve_path("/get?id=1", Response(b"a")), serve_path("/get?id=2", Response(b"b"))]
    assert ingest_corpus(*urls) == "<eos> a <eos> b <eos>"


def test_index_page_is_rejected_as_corpus_but_expands_glob(ingest_corpus, serve_path):
    page = b'<!DOCTYPE html><a href="a.txt">a.txt</a> <a href="b.pdf">b.pdf</a>'
    directory_url = serve_path("/texts/", Response(page, {"Content-Type": "text/html"}))
    serve_path("/texts/a.txt", Response(TEXT))
    with pytest.raises(InputError, match=r"index page.*texts/\*\.txt"):
        ingest_corpus(directory_url, format="text")
    with pytest.raises(InputError, match="HTML"):
        ingest_corpus(serve_path("/login.txt", Response(page)))
    assert ingest_corpus(f"{directory_url}*.txt") == EXPECTED_TOKENS


@pytest.mark.parametrize(
    ("responses", "expected_message"),
    [
        ([Response(status=403)], "403 Forbidden"),
        ([Response(status=404)], "404 Not Found"),
        ([Response(status=503)], "503 Service Unavailable after 3 attempts"),
        ([Response(TEXT), Response(TEXT), Response(status=403)], "403 Forbidden"),
        ([Response(TEXT, {"Content-Length": 9999})], "connection failed"),
        ([Response(b"caf\xe9")], "not valid UTF-8"),
        (None, "connection failed"),
    ],
)
def test_download_error_reports_cause_without_credentials(
    ingest_corpus, serve_path, tmp_path, responses, expected_message
):
    url_path = f"/c.txt?signature={SECRET}"
    url = serve_path(url_path, *responses) if responses else f"http://127.0.0.1:{find_free_port()}{url_path}"
    with pytest.raises(InputError, match=expected_message) as error_info:
        ingest_corpus(url.replace("://", f"://me:{SECRET}@"))
    assert SECRET not in "".join(traceback.format_exception(error_info.value))
    assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_unexpected_exception_traceback_omits_credentials():
    url = f"https://me:{SECRET}@127.0.0.1/c.txt?signature={SECRET}"
    # The patched function raises a KeyError that contains the URL, before any request is sent.
    script = (
        "import sys, srlex.cli.main as main, srlex.cli.stage_commands as commands\n"
        "commands.resolve_corpus_arguments = lambda arguments: {}[arguments[0]]\n"
        "sys.exit(main.main())"
    )
    process = subprocess.run([sys.executable, "-c", script, "ingest", url], capture_output=True, text=True)
    assert process.returncode == 1
    assert "KeyError: 'https://127.0.0.1/c.txt" in process.stderr
    assert SECRET not in process.stderr
    assert SECRET not in repr(IngestSettings(validation=(url,)))
