"""Validation of an export's output path, which must not be an input file or a file that a run manages."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ..store.directory import Directory, RunLocation
from ..store.errors import InputError
from ..store.manifests import (
    ANNOTATIONS_DIRECTORY,
    MARKER_FILE,
    Manifest,
    compute_digest,
    get_manifest_path,
    list_stored_stages,
    read_manifest,
    read_manifest_if_intact,
)
from .text_files import FilePath

if TYPE_CHECKING:
    from ..store.corpus import CorpusSummary


def check_output_path(
    path: FilePath,
    runs: Iterable[RunLocation] = (),
    *,
    force: bool,
    suffixes: Sequence[str] = (),
    inputs: Iterable[FilePath] = (),
) -> Path:
    """Check that an export may be written to a path.

    Args:
        path: The output file.
        runs: The runs whose corpus files and word lists must not be overwritten, even with `force`.
        force: Whether an existing file may be overwritten. Input files and files that a run manages never are.
        suffixes: The permitted suffixes, in lower case. If empty, any suffix is permitted.
        inputs: The input files of the study, which must not be overwritten either.

    Returns:
        `path`, with `~` expanded.

    Raises:
        InputError: The path is a directory, has another suffix, or is a file that must not be overwritten.
    """
    output_path = Path(path).expanduser()
    if output_path.is_dir():
        raise InputError(f"The output path {path} is a directory. Specify a file name.")
    if output_path.is_file():
        for run_directory in map(Directory.from_location, runs):
            if _is_run_input(run_directory, output_path.resolve()):
                raise InputError(f"{path} is an input of the run {run_directory}. Choose another output path.")
    if suffixes and output_path.suffix.lower() not in suffixes:
        raise InputError(
            f"The output path {path} has the unsupported suffix {output_path.suffix!r}. "
            f"The suffix selects the output format, and must be one of {', '.join(suffixes)}."
        )
    if output_path.exists():
        input_paths = (Path(input_path).expanduser() for input_path in inputs)
        if any(input_path.exists() and input_path.samefile(output_path) for input_path in input_paths):
            raise InputError(f"The output path {path} is also an input file. Choose another output path.")
        if _is_managed_by_run(output_path.resolve()):
            raise InputError(f"The output path {path} is a file that a run manages. Choose another output path.")
        Directory.from_location(output_path.parent).check_no_overwrite([output_path.name], force=force)
    return output_path


def _is_managed_by_run(path: Path) -> bool:
    """Return whether `path` is the marker, an annotation file, a manifest or a result of the nearest run above it."""
    run_path = next((parent for parent in path.parents if (parent / get_manifest_path("ingest")).is_file()), None)
    if run_path is None:
        return False
    run_directory = Directory.from_location(run_path)
    stages = list_stored_stages(run_directory)
    relative_path = path.relative_to(run_path).as_posix()
    if relative_path == MARKER_FILE or relative_path.startswith(f"{ANNOTATIONS_DIRECTORY}/"):
        return True
    for stage in stages:
        manifest = read_manifest(run_directory, stage)
        if manifest and relative_path in (*manifest.files, get_manifest_path(manifest.stage)):
            return True
    return False


def _is_run_input(run_directory: Directory, resolved_path: Path) -> bool:
    """Return whether the existing file `resolved_path` is a corpus file or a word list of any stage of the run."""
    for stage in list_stored_stages(run_directory):
        manifest = read_manifest_if_intact(run_directory, stage)
        if manifest is None:
            continue
        if manifest.stage == "ingest" and _is_corpus_file(manifest, resolved_path):
            return True
        word_lists = filter(None, [manifest.settings.get("keep_words"), *manifest.settings.get("words", ())])
        if any(Path(word_list).resolve() == resolved_path for word_list in word_lists):
            return True
    return False


def _is_corpus_file(manifest: Manifest, resolved_path: Path) -> bool:
    """Return whether the ingest stage of `manifest` read the existing file `resolved_path`, under any name."""
    from .corpus.listing import format_version_stamp

    summary = cast("CorpusSummary", manifest.summary)
    arguments = [Path(argument).resolve() for argument in summary["corpus"] + manifest.settings["validation"]]
    if resolved_path in arguments:
        return True
    digest_by_name = summary.get("sources")
    if digest_by_name is None:
        # The manifest does not list the corpus files, so treat every file that is below a directory in `arguments`, or
        # that matches a glob in `arguments`, as a corpus file.
        candidates = (resolved_path, *resolved_path.parents)
        return any(candidate.full_match(argument) for candidate in candidates for argument in arguments)
    # Compare the digest of the size and timestamps, which identifies the file even if a parent directory was renamed.
    file_status = resolved_path.stat()
    if compute_digest([file_status.st_size, format_version_stamp(file_status)]) in digest_by_name.values():
        return True
    return any(Path(name).resolve() == resolved_path for name in digest_by_name if resolved_path.name in name)
