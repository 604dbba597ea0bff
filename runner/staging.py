"""The staging area, in which a stage builds its files before they replace the current result."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..store.directory import Directory
from ..store.manifests import FileChecksums, compute_checksum

STAGING_DIRECTORY = ".staging"
_SCRATCH_DIRECTORY = "scratch"


class BuildResult(NamedTuple):
    """The output of a stage's build function.

    Attributes:
        files: The checksum of each staged file, by its final path in the run directory.
        summary: JSON-serialisable statistics of the result, which become the manifest's `summary`.
    """

    files: FileChecksums
    summary: Mapping[str, Any]


@dataclass(frozen=True)
class StagingArea:
    """The subdirectory in which the tasks of one build write.

    It is picklable, so it can be sent to Dask workers. Its files survive a crash, so a restarted build can resume.

    Attributes:
        run_directory: The run that is being built.
        prefix: The path of the staging area, relative to `run_directory`.
    """

    run_directory: Directory
    prefix: str

    @property
    def scratch_directory(self) -> Directory:
        """The directory for intermediate files, which are deleted when the stage finishes."""
        return self.run_directory / f"{self.prefix}/{_SCRATCH_DIRECTORY}"

    def write_file(self, name: str, data: bytes) -> FileChecksums:
        """Stage one output file.

        Args:
            name: The file's final path, relative to the run directory.
            data: The file's content.

        Returns:
            `{name: checksum}`, to be merged into `BuildResult.files`.
        """
        self.run_directory.write_bytes(f"{self.prefix}/{name}", data)
        return {name: compute_checksum(data)}

    def read_file(self, name: str) -> bytes:
        """Return the content of a staged file.

        Args:
            name: The path that was passed to `write_file`.
        """
        return self.run_directory.read_bytes(f"{self.prefix}/{name}")

    def has_result(self, name: str) -> bool:
        """Return whether the result of a step has been saved.

        Args:
            name: The name that was passed to `save_result` or `get_or_compute`.
        """
        return self.scratch_directory.exists(_get_result_path(name))

    def save_result(self, name: str, value: object) -> None:
        """Save the result of a step in the scratch directory.

        Args:
            name: A name for the step that is unique within the build.
            value: A JSON-serialisable value.
        """
        self.scratch_directory.write_bytes(_get_result_path(name), json.dumps(value).encode())

    def load_result(self, name: str) -> Any:
        """Return the saved result of a step, as deserialised from JSON.

        Args:
            name: The name that was passed to `save_result` or `get_or_compute`.
        """
        return json.loads(self.scratch_directory.read_bytes(_get_result_path(name)))

    def delete_result(self, name: str) -> None:
        """Delete the saved result of a step, if there is one.

        Args:
            name: The name that was passed to `save_result` or `get_or_compute`.
        """
        # Deleting through `run_directory` also removes the staging directories that become empty.
        self.run_directory.delete_file(f"{self.prefix}/{_SCRATCH_DIRECTORY}/{_get_result_path(name)}")

    def get_or_compute[T](self, name: str, compute: Callable[[], T]) -> T:
        """Return the saved result of a step, or compute and save it, so that a restarted build does not repeat it.

        Args:
            name: A name for the step that is unique within the build.
            compute: A function that performs the step, and returns a JSON-serialisable value.

        Returns:
            The value as deserialised from JSON, also on the first call. Tuples therefore become lists.
        """
        if not self.has_result(name):
            self.save_result(name, compute())
        result: T = self.load_result(name)
        return result


def _get_result_path(name: str) -> str:
    return f"done/{name}.json"
