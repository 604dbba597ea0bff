"""Manifests, which record the files that a stage wrote and the inputs and settings that it used."""

import functools
import json
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import xxhash

from .directory import Directory
from .errors import DamagedError, InputError, Remedy, ReplacedError, StageNotBuiltError
from .legacy import fill_missing_summary_keys

FORMAT_VERSION = 1
# MARKER_FILE identifies a directory as a run directory, and stores the pending settings (see
# `runner.pending_settings`).
MARKER_FILE = "srlex.json"
# The MANAGED_DIRECTORIES are the only subdirectories of a run directory in which srlex may replace or delete files.
MANAGED_DIRECTORIES = ("corpus", "model", "sr.zarr", "analysis", "manifests", "outdated", ".staging")
# ANNOTATIONS_DIRECTORY holds the user's annotations. It is not in MANAGED_DIRECTORIES, so no manifest may list its
# files and no command deletes them.
ANNOTATIONS_DIRECTORY = "srlex-answers"
# A manifest records the installed version of each Python distribution in RECORDED_LIBRARIES.
RECORDED_LIBRARIES = ("srlex", "numpy", "torch", "spacy", "scikit-learn", "numba", "zarr", "dask", "umap-learn")

# Maps each stage name to the public function that builds the stage, for the `python` text of a `Remedy`.
_STAGE_FUNCTIONS = {
    "ingest": "srlex.ingest.ingest",
    "train": "srlex.train.train",
    "analyze": "srlex.analyze.analyze",
    "classes": "srlex.analyze.classes.find_classes",
    "report": "srlex.study.report.write_report",
}

# The checksum of each file, by its path relative to the run directory.
type FileChecksums = dict[str, str]


def compute_checksum(data: bytes) -> str:
    """Return the XXH3-64 checksum of some bytes, as 16 hexadecimal digits.

    Args:
        data: The content of a file.
    """
    return xxhash.xxh3_64_hexdigest(data)


def compute_digest(value: object) -> str:
    """Return the checksum of a value's JSON serialisation, which does not depend on the order of its keys.

    Args:
        value: Any JSON-serialisable value.
    """
    return compute_checksum(json.dumps(value, sort_keys=True).encode())


def normalize_json(value: object) -> Any:
    """Return a value after a JSON round trip, with lists for tuples and strings for keys.

    Args:
        value: Any JSON-serialisable value.
    """
    return json.loads(json.dumps(value))


def get_installed_versions() -> dict[str, str]:
    """Return the versions of Python and of the `RECORDED_LIBRARIES` that are installed, by name."""
    from importlib import metadata

    versions = {"python": platform.python_version()}
    for name in RECORDED_LIBRARIES:
        for distribution in metadata.distributions(name=name):
            versions.setdefault(name, distribution.version)
    return versions


def _format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The record of a finished stage, which is stored as `manifests/STAGE.json`.

    Attributes:
        stage: The name of the stage, such as "train".
        fingerprint: The digest of the settings, the inputs, any external files and the revision.
        settings: The values of the settings that the result depends on, by name.
        inputs: The `content_digest` of each stage that this stage read, by stage name.
        summary: The stage's counts and scores. The keys depend on the stage.
        versions: The versions of Python and the main libraries, and the stage's revision if it has one.
        finished: The UTC time at which the stage finished, in ISO 8601 format.
        seconds: The duration of the stage.
        files: The XXH3-64 checksum of each file of the stage, by its path in the run directory.
    """

    stage: str
    fingerprint: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    summary: dict[str, Any]
    versions: dict[str, str] = field(default_factory=get_installed_versions)
    finished: str = field(default_factory=_format_current_time)
    seconds: float
    files: FileChecksums = field(repr=False)

    @functools.cached_property
    def content_digest(self) -> str:
        """The digest of `files`, which identifies the stage's result."""
        return compute_digest(self.files)

    @property
    def revision(self) -> int:
        """The number of times that srlex had changed the stage's method when this result was built."""
        return int(self.versions.get("revision", 0))

    def to_bytes(self) -> bytes:
        """Return the content of the manifest file: all fields, the format version, and a checksum of both."""
        record = normalize_json({"format_version": FORMAT_VERSION, **asdict(self)})
        return json.dumps({**record, "checksum": compute_digest(record)}, indent=1).encode()

    def check_not_replaced(self, directory: Directory) -> None:
        """Check that a run directory still contains the result that this manifest describes.

        Args:
            directory: The run directory.

        Raises:
            ReplacedError: If the directory now has another result of this stage, or none.
        """
        try:
            stored_digest = _parse_content_digest(directory.read_bytes(get_manifest_path(self.stage)))
        except (FileNotFoundError, ValueError, KeyError):
            stored_digest = None
        if stored_digest != self.content_digest:
            raise ReplacedError(
                f"The {self.stage} stage of {directory} was replaced after the run was opened.",
                remedy=Remedy(python="Reopen the run with srlex.open_run.", shell="Run the command again."),
            )

    def read_file(self, directory: Directory, name: str) -> bytes:
        """Return the content of one of this stage's files, after verifying its checksum.

        Args:
            directory: The run directory.
            name: The path of the file, which must be a key of `files`.

        Raises:
            ReplacedError: If the file is missing or different because the stage was rebuilt.
            DamagedError: If the file is missing or different for any other reason.
        """
        try:
            data = directory.read_bytes(name)
            if compute_checksum(data) == self.files[name]:
                return data
            problem = "is damaged: its checksum does not match the manifest"
        except FileNotFoundError:
            problem = "is missing"
        self.check_not_replaced(directory)
        raise DamagedError(f"{directory}/{name} {problem}.", remedy=_create_rebuild_remedy(self.stage))


def _get_function_name(stage: str) -> str:
    return _STAGE_FUNCTIONS.get(stage, f"the function of the {stage} stage")


def _create_rebuild_remedy(stage: str) -> Remedy:
    """Return the corrective action for a damaged file of `stage`."""
    return Remedy(
        python=f"Restore it from a backup, or call {_get_function_name(stage)} with force=True.",
        shell=f"Restore it from a backup, or run `srlex {stage} --force`.",
    )


# The digest is cached, because every look-up calls `check_not_replaced`, and parsing a manifest takes longer than most
# look-ups.
@functools.lru_cache(maxsize=4)
def _parse_content_digest(manifest_bytes: bytes) -> str:
    return compute_digest(json.loads(manifest_bytes)["files"])


def get_manifest_path(stage: str) -> str:
    """Return the path of a stage's manifest, relative to the run directory.

    Args:
        stage: The name of the stage.
    """
    return f"manifests/{stage}.json"


def list_stored_stages(directory: Directory) -> list[str]:
    """Return the names of the stages that have a manifest file, whether or not they are up to date.

    Args:
        directory: The run directory.
    """
    paths = map(PurePosixPath, directory.list_children("manifests"))
    return [path.stem for path in paths if path.suffix == ".json" and path.stem.isidentifier()]


def check_paths(paths: Iterable[str], listing_location: str) -> None:
    """Check that the paths in a manifest or journal are managed by srlex, since a run may come from untrusted sources.

    Args:
        paths: Paths relative to the run directory.
        listing_location: The location of the file that lists them, for the error message.

    Raises:
        DamagedError: If a path is neither `MARKER_FILE` nor inside one of the `MANAGED_DIRECTORIES`.
    """
    for path in paths:
        components = PurePosixPath(path).parts
        is_managed = bool(components) and components[0] in (*MANAGED_DIRECTORIES, MARKER_FILE)
        if not is_managed or ".." in components or "\\" in path:
            raise DamagedError(
                f"{listing_location} lists the path {path!r}, which is outside the run's managed directories. "
                "Restore the file from a trusted copy."
            )


def read_manifest(directory: Directory, stage: str) -> Manifest | None:
    """Read and verify a stage's manifest, and complete its summary if an older version of srlex wrote it.

    Args:
        directory: The run directory.
        stage: The name of the stage.

    Returns:
        The manifest, whether or not it is up to date, or None if the file does not exist.

    Raises:
        DamagedError: If the file cannot be parsed, does not match its checksum or lists an unmanaged path.
        InputError: If its format version is newer than `FORMAT_VERSION`.
    """
    location = f"{directory}/{get_manifest_path(stage)}"
    damaged_error = DamagedError(
        f"{location} is damaged: it is not a manifest with a valid checksum.", remedy=_create_rebuild_remedy(stage)
    )
    try:
        record = json.loads(directory.read_bytes(get_manifest_path(stage)))
        format_version = int(record["format_version"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise damaged_error from None
    if format_version > FORMAT_VERSION:
        raise InputError(
            f"{location} has format version {format_version}, but this version of srlex supports at most "
            f"{FORMAT_VERSION}. Upgrade srlex to open this run."
        )
    stored_checksum = record.pop("checksum", None)
    if stored_checksum != compute_digest(record):
        raise damaged_error
    del record["format_version"]
    check_paths(record["files"], location)
    record["summary"] = fill_missing_summary_keys(stage, record["summary"])
    return Manifest(**record)


def read_manifest_if_intact(directory: Directory, stage: str) -> Manifest | None:
    """Return a stage's manifest, or None if it is missing or damaged.

    Args:
        directory: The run directory.
        stage: The name of the stage.
    """
    try:
        return read_manifest(directory, stage)
    except DamagedError:
        return None


def read_current_manifest(directory: Directory, stage: str) -> Manifest | None:
    """Return a stage's manifest, or None if it is missing or any stage that it read has changed since.

    Args:
        directory: The run directory.
        stage: The name of the stage.
    """
    manifest = read_manifest(directory, stage)
    if manifest is None:
        return None
    for input_stage, expected_digest in manifest.inputs.items():
        input_manifest = read_current_manifest(directory, input_stage)
        if input_manifest is None or input_manifest.content_digest != expected_digest:
            return None
    return manifest


def require_manifest(directory: Directory, stage: str) -> Manifest:
    """Return the manifest of a stage that must be up to date.

    Args:
        directory: The run directory.
        stage: The name of the stage.

    Raises:
        StageNotBuiltError: If the stage is missing or out of date. The error names ingest if there is no corpus either.
    """
    manifest = read_current_manifest(directory, stage)
    if manifest is not None:
        return manifest
    if stage != "ingest":
        require_manifest(directory, "ingest")
    raise StageNotBuiltError(
        f"{directory} has no finished {stage} stage.",
        remedy=Remedy(
            python=f"Call {_get_function_name(stage)} first.", shell=f"Run `srlex {stage} --run {directory}` first."
        ),
    )
