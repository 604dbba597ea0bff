"""The directory `outdated/`, which keeps each replaced result until it is restored or `srlex clean` deletes it."""

from dataclasses import dataclass

from ..store.directory import Directory
from ..store.legacy import OUTDATED_DIRECTORY_0_1
from ..store.manifests import Manifest, get_manifest_path, list_stored_stages, read_manifest_if_intact

OUTDATED_DIRECTORY = "outdated"


@dataclass(frozen=True)
class StageResult:
    """The manifest and the files of one build of a stage, either current or outdated.

    Attributes:
        run_directory: The run to which the result belongs.
        prefix: The subdirectory that holds the result in the layout of a run, with a trailing slash. It is empty for
            the current result.
        manifest: The result's manifest.
    """

    run_directory: Directory
    prefix: str
    manifest: Manifest

    @property
    def directory(self) -> Directory:
        """The directory to which the manifest's paths are relative."""
        return Directory(f"{self.run_directory.location}/{self.prefix}".rstrip("/"))

    @property
    def relative_paths(self) -> list[str]:
        """The path of the manifest, followed by those of the files, relative to `directory`."""
        return [get_manifest_path(self.manifest.stage), *self.manifest.files]

    def get_total_bytes(self) -> int:
        """Return the total size of the manifest and of those files that exist."""
        file_sizes = self.directory.get_file_sizes()
        return sum(file_sizes.get(path, 0) for path in self.relative_paths)

    def is_complete(self) -> bool:
        """Return whether every file that the manifest lists exists. Checksums are not verified."""
        return self.directory.get_file_sizes().keys() >= self.manifest.files.keys()


def get_outdated_prefix(manifest: Manifest) -> str:
    """Return the subdirectory to which a result moves when it is replaced, with a trailing slash.

    Args:
        manifest: The result's manifest, whose stage and fingerprint name the subdirectory.
    """
    return f"{OUTDATED_DIRECTORY}/{manifest.stage}-{manifest.fingerprint}/"


def list_outdated_results(run_directory: Directory, stage_name: str | None = None) -> list[StageResult]:
    """Return the outdated results whose manifests are intact, the most recently built first.

    Args:
        run_directory: The run to search.
        stage_name: The stage whose results are listed, or None for all stages.
    """
    subdirectories = [f"{OUTDATED_DIRECTORY}/{name}" for name in run_directory.list_children(OUTDATED_DIRECTORY)]
    results = []
    for subdirectory in (OUTDATED_DIRECTORY_0_1, *subdirectories):
        result_directory = run_directory / subdirectory
        stage_names = [stage_name] if stage_name else list_stored_stages(result_directory)
        for name in stage_names:
            if manifest := read_manifest_if_intact(result_directory, name):
                results.append(StageResult(run_directory, f"{subdirectory}/", manifest))
    return sorted(results, key=lambda result: result.manifest.finished, reverse=True)
