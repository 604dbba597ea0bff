"""Checks of the workers of a Dask cluster that srlex did not start."""

from __future__ import annotations

import contextlib
import uuid
from functools import partial
from typing import TYPE_CHECKING

from ..store.directory import Directory
from ..store.errors import ResourceError
from ..store.manifests import get_manifest_path
from .staging import STAGING_DIRECTORY
from .tasks import call_with_retry

if TYPE_CHECKING:
    from distributed import Client


def check_workers(client: Client, run_directory: Directory | None) -> None:
    """Check that every connected worker has this version of srlex, and sees the same run directory as this process.

    Args:
        client: A client that is connected to the cluster.
        run_directory: The run that the workers must be able to read, or None to check only their versions.

    Raises:
        ResourceError: If a worker fails either check.
    """

    # `probe_worker` is nested so that it is pickled by value and can run on a worker without srlex. For the same
    # reason, it returns a plain tuple: the worker's srlex version, and whether `path` exists on the worker.
    def probe_worker(location: str | None, path: str) -> tuple[str | None, bool]:
        import importlib
        from importlib import metadata

        try:
            importlib.import_module("srlex")
            version = metadata.version("srlex")
        except ImportError:
            return None, False
        try:
            # `srlex.store.directory` may not exist in another srlex version. The except clause then still returns
            # `version`.
            directory_module = importlib.import_module("srlex.store.directory")
            return version, location is None or directory_module.Directory(location).exists(path)
        except Exception:
            return version, False

    probe_path = f"{STAGING_DIRECTORY}/probe-{uuid.uuid4().hex}"
    with contextlib.ExitStack() as exit_stack:
        if run_directory:
            try:
                run_directory.write_bytes(probe_path, b"")
                exit_stack.callback(run_directory.delete_file, probe_path)
            except OSError:
                # The run may be read-only, which the `study` functions allow. The workers then look for the ingest
                # manifest, which proves only that they have some run at the same path.
                probe_path = get_manifest_path("ingest")
        run_location = run_directory.location if run_directory else None
        probe_all_workers = partial(client.run, probe_worker, run_location, probe_path, on_error="ignore")
        probe_results = call_with_retry(client, probe_all_workers)

    expected_version, _ = probe_worker(None, probe_path)
    for address, (version, can_read_run) in probe_results.items():
        if version != expected_version:
            problem = f"has srlex {version}" if version else "does not have srlex"
            raise ResourceError(
                f"The Dask worker at {address} {problem}. Install srlex {expected_version} there, and restart it."
            )
        if not can_read_run:
            raise ResourceError(
                f"The Dask worker at {address} cannot read the run directory {run_directory}. Store the run on a "
                "shared disk, or use an s3:// URL for which the workers have credentials."
            )
