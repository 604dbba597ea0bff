"""The lease that locks a run on an object store, tested against an S3 server on loopback."""

import http.client
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import fsspec
import pytest
from processes import serve_http

from srlex.ingest import IngestSettings, ingest
from srlex.runner import lease
from srlex.runner.lock import LOCK_FILE, check_lock_held, lock_run
from srlex.store import directory as directory_module
from srlex.store.directory import Directory
from srlex.store.errors import ResourceError
from srlex.store.progress import Reporter

S3_ERROR_CODES = {409: "ConditionalRequestConflict", 412: "PreconditionFailed", 501: "NotImplemented"}


def create_remote_lease(remaining_seconds):
    """Return the lock file of a process on another host, whose lease expires after `remaining_seconds`."""
    record = {"host": "other-host", "pid": 1, "token": "other-token", "until": time.time() + remaining_seconds}
    return json.dumps(record).encode()


@pytest.fixture
def injected_statuses(bucket, monkeypatch):
    """For each precondition header, a queue of error statuses that a proxy returns for the next PUT requests."""
    queues = {"If-None-Match": [], "If-Match": []}
    upstream_address = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

    class ProxyHandler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward_request(self):
            request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            queue = next((queue for header, queue in queues.items() if queue and header in self.headers), None)
            if queue and self.command == "PUT":
                status = queue.pop(0)
                body = f"<Error><Code>{S3_ERROR_CODES[status]}</Code><Message>Rejected</Message></Error>".encode()
                headers = [("Content-Length", len(body))]
            else:
                connection = http.client.HTTPConnection(upstream_address)
                connection.request(self.command, self.path, request_body, dict(self.headers))
                response = connection.getresponse()
                status = response.status
                headers = response.getheaders()
                body = response.read()
                connection.close()
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_DELETE = forward_request

    monkeypatch.setattr(directory_module, "CONFLICT_DELAYS_SECONDS", (0, 0, 0))
    with serve_http(ProxyHandler) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        yield queues
    fsspec.get_filesystem_class("s3").clear_instance_cache()


def test_lock_run_retries_conflicts_on_acquisition_and_renewal(bucket, injected_statuses):
    injected_statuses["If-None-Match"] += [409, 409]
    run_directory = Directory.from_location(f"{bucket}/conflict")
    with lock_run(run_directory):
        injected_statuses["If-Match"] += [409, 409]
        check_lock_held(run_directory)
    assert injected_statuses == {"If-None-Match": [], "If-Match": []}
    assert not run_directory.exists(LOCK_FILE)


@pytest.mark.parametrize(
    ("header", "status", "expected_message"),
    [
        ("If-None-Match", 501, "cannot acquire the run's lock.*501.*does not implement"),
        ("If-Match", 501, "cannot renew the run's lock.*501.*does not implement"),
        ("If-Match", 412, "cannot renew the run's lock.*412.*the current ETag"),
        ("If-None-Match", 409, "keep conflicting"),
    ],
)
def test_lock_run_fails_on_entry_if_server_rejects_conditional_writes(
    bucket, injected_statuses, header, status, expected_message
):
    injected_statuses[header] += [status] * 100
    run_directory = Directory.from_location(f"{bucket}/{header}-{status}")
    with pytest.raises(ResourceError, match=expected_message), lock_run(run_directory):
        pytest.fail("lock_run entered its block without holding the lease.")
    assert not run_directory.exists(LOCK_FILE)


@pytest.mark.parametrize("existing_lease", [None, create_remote_lease(-1)], ids=["unlocked", "expired"])
def test_lease_acquisition_succeeds_for_only_one_of_two_concurrent_writers(bucket, monkeypatch, existing_lease):
    run_directory = Directory.from_location(f"{bucket}/race-{existing_lease is None}")
    if existing_lease:
        run_directory.write_bytes(LOCK_FILE, existing_lease)
    filesystem = run_directory._filesystem
    pipe_file = filesystem.pipe_file
    barrier = threading.Barrier(2, timeout=20)

    def delay_write(*arguments, **options):
        # Both writers have read the lock file when they pass the barrier. One of them then waits for 0.5 seconds.
        time.sleep(0.5 * barrier.wait())
        return pipe_file(*arguments, **options)

    monkeypatch.setattr(filesystem, "pipe_file", delay_write)
    leases = [lease.Lease(run_directory, LOCK_FILE) for _ in range(2)]
    with ThreadPoolExecutor() as executor:
        results = list(executor.map(lease.Lease.acquire, leases))
    assert sorted(results) == [False, True]
    acquired_lease = leases[results.index(True)]
    assert json.loads(run_directory.read_bytes(LOCK_FILE))["token"] == acquired_lease.holder["token"]


def test_lock_run_renews_lease_and_releases_it_on_exit(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)
    run_directory = Directory.from_location(f"{bucket}/renewed")
    with lock_run(run_directory):
        time.sleep(2)
        assert not lease.Lease(run_directory, LOCK_FILE).acquire()
    assert not run_directory.exists(LOCK_FILE)


def test_stage_does_not_commit_after_another_process_acquires_its_lease(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    run_directory = Directory.from_location(f"{bucket}/lost")
    remote_lease = create_remote_lease(60)
    corpus_path = tmp_path / "corpus.txt"
    corpus_path.write_text("one two")

    class LeaseReplacingReporter(Reporter):
        def progress(self, label, completed_count, total_count):
            if label == "Tokenising":
                run_directory.write_bytes(LOCK_FILE, remote_lease)
                time.sleep(0.2)

    settings = IngestSettings(tokenizer="whitespace", tagger="none")
    with pytest.raises(ResourceError, match="another srlex process acquired the lock"):
        ingest(run_directory, corpus_path, settings, reporter=LeaseReplacingReporter())
    assert run_directory.read_bytes(LOCK_FILE) == remote_lease
    assert run_directory.list_children("manifests") == []
    with pytest.raises(ResourceError, match="locked by another srlex process"), lock_run(run_directory):
        pass
