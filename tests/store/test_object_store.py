"""Credentials and file metadata, tested against an S3 server on loopback."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import fsspec
import pytest
from file_builders import build_tar

from srlex.store.directory import Directory
from srlex.store.urls import get_filesystem

SECRET_KEY = "123/aB+c9"


@pytest.mark.parametrize("secret_key", [SECRET_KEY, quote(SECRET_KEY, safe="")])
def test_url_credentials_are_used_but_never_printed_or_stored(run_cli, bucket, monkeypatch, secret_key):
    filesystem = fsspec.filesystem("s3")
    filesystem.pipe_file("bucket/texts/me@home.txt", b"one two")
    filesystem.pipe_file("bucket/texts/more.tgz", build_tar({"a.txt": "three"}, "gz"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    url = bucket.replace("://", f"://bucketKEY:{secret_key}@")
    run_option = ["--run", f"{url}/secured"]
    options = [*run_option, "--set=ingest.tokenizer=whitespace", "--set=ingest.tagger=none", "--force"]

    output = run_cli("ingest", f"{url}/texts", *options).output
    output += run_cli("ingest", f"{url}/texts/*.txt", *options).output
    assert "3 tokens" in output
    assert "2 tokens" in output
    output += run_cli("describe", *run_option).output
    output += run_cli("ingest", f"{url}-missing/texts", *options, expected_status=1).output

    authenticated_filesystem, _ = get_filesystem(url)
    assert authenticated_filesystem.secret == SECRET_KEY
    stored_files = filesystem.cat(filesystem.find("bucket/secured"))
    stored_content = b"".join(stored_files.values()).decode("latin-1")
    for credential_fragment in ("bucketKEY", "c9@", "aB+c9", "aB%2Bc9"):
        assert credential_fragment not in output
        assert credential_fragment not in stored_content


def test_get_modification_time_returns_upload_time_of_object(bucket):
    directory = Directory.from_location(f"{bucket}/modified")
    directory.write_bytes("a.json", b"{}")
    assert abs(datetime.now(UTC) - directory.get_modification_time("a.json")) < timedelta(hours=1)
