"""Crash-safe replacement of a stage's result.

`commit_result` first writes a journal of all file operations, and then applies it. If it is interrupted, the next
`begin_transaction` applies the journal again. The stage has no manifest while its files are being moved, so a reader
never sees a mixture of two results.
"""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NotRequired, TypedDict

from ..store.directory import Directory
from ..store.manifests import (
    MARKER_FILE,
    Manifest,
    check_paths,
    get_manifest_path,
    list_stored_stages,
    read_manifest_if_intact,
    require_manifest,
)
from .lock import check_lock_held, lock_run
from .outdated import get_outdated_prefix, list_outdated_results
from .pending_settings import read_pending_settings
from .staging import STAGING_DIRECTORY

JOURNAL_PATH = f"{STAGING_DIRECTORY}/journal.json"

# A source path and a target path, both relative to the run directory.
type _FileMove = Sequence[str]


class _Journal(TypedDict):
    """The file operations of one commit, as stored at JOURNAL_PATH.

    Attributes:
        stage: The name of the stage whose result is replaced.
        departures: The moves of replaced results into `outdated/`. The key is removed once they are complete.
        moves: The moves of the new result's files and of `srlex.json` to their final paths.
        deletions: The paths of obsolete files.
    """

    stage: str
    departures: NotRequired[list[_FileMove]]
    moves: list[_FileMove]
    deletions: list[str]


@contextlib.contextmanager
def begin_transaction(run_directory: Directory) -> Iterator[None]:
    """Hold the run's lock for the block, after completing any interrupted commit.

    Args:
        run_directory: The run to modify. It is created if it does not exist.

    Raises:
        ResourceError: If another process holds the lock, or the directory is read-only.
    """
    with lock_run(run_directory):
        if run_directory.exists(JOURNAL_PATH):
            _apply_journal(run_directory)
        yield


def commit_result(
    run_directory: Directory,
    new_manifest: Manifest,
    source_paths: Mapping[str, str],
    *,
    old_manifest: Manifest | None,
    archive_old_result: bool,
    obsolete_paths: Iterable[str],
) -> list[Manifest]:
    """Make a result the current one of its stage, and move the results that depend on the old one to `outdated/`.

    Args:
        run_directory: The run, for which the caller must have called `begin_transaction`.
        new_manifest: The manifest of the new result.
        source_paths: The present path of each of the new result's files, by its final path.
        old_manifest: The manifest of the stage's current result, if it has one.
        archive_old_result: Whether the current result moves to `outdated/`. Otherwise it is overwritten.
        obsolete_paths: Further files to delete, such as scratch files.

    Returns:
        The manifests of the results that moved to `outdated/`.
    """
    check_lock_held(run_directory)
    dependent_manifests = _find_dependent_results(run_directory, new_manifest)
    old_manifests = [old_manifest] if old_manifest else []
    archived_manifests = old_manifests + dependent_manifests if archive_old_result else dependent_manifests

    pending_settings = read_pending_settings(run_directory)
    for manifest in old_manifests + dependent_manifests:
        pending_settings.restore_settings(manifest)
    pending_settings.drop_applied_settings(new_manifest)

    staged_marker_path = f"{STAGING_DIRECTORY}/{new_manifest.stage}/{MARKER_FILE}"
    staged_manifest_path = _get_staged_manifest_path(new_manifest.stage)
    moves: list[_FileMove] = [(source, target) for target, source in source_paths.items() if source != target]
    moves.append((staged_marker_path, MARKER_FILE))
    deletions = []
    if old_manifest and not archive_old_result:
        deletions += [path for path in old_manifest.files if path not in new_manifest.files]
    deletions += [path for path in obsolete_paths if path != staged_manifest_path]
    journal = _Journal(
        stage=new_manifest.stage, departures=_plan_archive_moves(archived_manifests), moves=moves, deletions=deletions
    )

    run_directory.write_bytes(staged_marker_path, pending_settings.to_bytes())
    run_directory.write_bytes(staged_manifest_path, new_manifest.to_bytes())
    run_directory.write_bytes(JOURNAL_PATH, json.dumps(journal).encode())
    _apply_journal(run_directory)
    return archived_manifests


def _get_staged_manifest_path(stage_name: str) -> str:
    return f"{STAGING_DIRECTORY}/{stage_name}/manifest.json"


def _find_dependent_results(run_directory: Directory, new_manifest: Manifest) -> list[Manifest]:
    """Return the manifests that depend, directly or not, on a different result of the stage of `new_manifest`.

    Each manifest follows the one through which it depends on that result.
    """
    stored_manifests = [read_manifest_if_intact(run_directory, name) for name in list_stored_stages(run_directory)]
    manifests = [manifest for manifest in stored_manifests if manifest]
    new_digest = new_manifest.content_digest
    dependents = [
        manifest for manifest in manifests if manifest.inputs.get(new_manifest.stage, new_digest) != new_digest
    ]
    # `dependents` grows during the loop, which makes this a breadth-first search.
    for dependent in dependents:
        dependents += [
            manifest for manifest in manifests if dependent.stage in manifest.inputs and manifest not in dependents
        ]
    return dependents


def _plan_archive_moves(manifests: Sequence[Manifest]) -> list[_FileMove]:
    """Return the moves that take the results of `manifests`, given in dependency order, to `outdated/`."""
    moves: list[_FileMove] = []
    # The manifests are moved before the other files, in reverse dependency order, so that no current manifest refers to
    # a missing file or input.
    for manifest in reversed(manifests):
        manifest_path = get_manifest_path(manifest.stage)
        moves.append((manifest_path, get_outdated_prefix(manifest) + manifest_path))
    for manifest in manifests:
        moves += [(path, get_outdated_prefix(manifest) + path) for path in manifest.files]
    return moves


def _apply_journal(run_directory: Directory) -> None:
    """Perform the journal's operations and delete it. This is idempotent, so it can be repeated after a crash."""
    journal: _Journal = json.loads(run_directory.read_bytes(JOURNAL_PATH))
    manifest_path = get_manifest_path(journal["stage"])
    staged_manifest_path = _get_staged_manifest_path(journal["stage"])
    archive_moves = journal.pop("departures", [])
    moved_paths = [path for move in archive_moves + journal["moves"] for path in move]
    check_paths(
        [manifest_path, staged_manifest_path, *journal["deletions"], *moved_paths], f"{run_directory}/{JOURNAL_PATH}"
    )
    if archive_moves:
        _move_existing_files(run_directory, archive_moves)
        # The journal is rewritten without `archive_moves`, because repeating them after a crash would archive the new
        # files, which have the same paths as the old files.
        run_directory.write_bytes(JOURNAL_PATH, json.dumps(journal).encode())
    if run_directory.exists(staged_manifest_path):
        run_directory.delete_file(manifest_path)
        _move_existing_files(run_directory, journal["moves"])
        for path in journal["deletions"]:
            run_directory.delete_file(path)
        run_directory.move_file(staged_manifest_path, manifest_path)
    run_directory.delete_file(JOURNAL_PATH)


def _move_existing_files(run_directory: Directory, moves: Sequence[_FileMove]) -> None:
    """Perform the moves whose source exists. An interrupted attempt has already performed the others."""
    for source, target in moves:
        if run_directory.exists(source):
            run_directory.move_file(source, target)


def clean_run(run_directory: Directory) -> int:
    """Delete all outdated results and all staged files, and return the number of bytes freed.

    Args:
        run_directory: The run to clean.

    Raises:
        StageNotBuiltError: If the directory is not a run.
    """
    if not run_directory.exists(MARKER_FILE):
        require_manifest(run_directory, "ingest")
    with begin_transaction(run_directory):
        staged_file_sizes = run_directory.get_file_sizes(STAGING_DIRECTORY)
        freed_bytes = sum(staged_file_sizes.values())
        for result in list_outdated_results(run_directory):
            freed_bytes += result.get_total_bytes()
            # The manifest is deleted last, so that after an interruption it still lists the remaining files.
            for path in reversed(result.relative_paths):
                run_directory.delete_file(result.prefix + path)
        for path in staged_file_sizes:
            run_directory.delete_file(path)
    return freed_bytes
