"""The implementation of `srlex describe` and `srlex verify`. All text uses the command-line wording."""

import json
import textwrap
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from ..runner.outdated import StageResult, list_outdated_results
from ..store.directory import Directory, format_size
from ..store.errors import DamagedError
from ..store.manifests import (
    Manifest,
    get_manifest_path,
    list_stored_stages,
    normalize_json,
    read_current_manifest,
    read_manifest,
    require_manifest,
)
from ..tagging.annotations import list_annotation_files, read_annotation_batch
from .stages import STAGES

METHODS_LINE_WIDTH = 100
VERIFY_THREAD_COUNT = 4


class VerificationResult(NamedTuple):
    """The result of `verify_run`.

    Attributes:
        file_count: The number of files that were checked, including annotation files.
        error_messages: One message for each file or manifest that is damaged, missing or inconsistent.
    """

    file_count: int
    error_messages: list[str]


def describe_run(run_directory: Directory) -> Iterator[str]:
    """Yield the paragraphs that describe a run: its path, a methods section, each stage, and the outdated results.

    Args:
        run_directory: A run whose ingest stage is built.

    Raises:
        StageNotBuiltError: If the ingest stage is not built.
    """
    require_manifest(run_directory, "ingest")
    manifests = {}
    for stage_name in STAGES:
        if manifest := read_current_manifest(run_directory, stage_name):
            manifests[stage_name] = manifest
    yield f"Run: {run_directory}"
    yield _format_methods_section(manifests)
    for stage_name in STAGES:
        yield _format_stage(manifests[stage_name]) if stage_name in manifests else f"{stage_name}: not built"
    outdated_lines = [_format_outdated_result(result) for result in list_outdated_results(run_directory)]
    if outdated_lines:
        yield "\n  ".join(["Outdated results, which `srlex clean` deletes", *outdated_lines])


def _format_methods_section(manifests: Mapping[str, Manifest]) -> str:
    sentences: list[str] = []
    for stage_name, manifest in manifests.items():
        sentences += STAGES[stage_name].describe_methods(manifest)
    unique_versions = dict.fromkeys(manifest.versions.get("srlex", "") for manifest in manifests.values())
    sentences.append(f"We used srlex {' and '.join(unique_versions)}.")
    paragraph = textwrap.fill(" ".join(sentences), METHODS_LINE_WIDTH, break_on_hyphens=False)
    return f"Methods\n{textwrap.indent(paragraph, '  ')}"


def _format_stage(manifest: Manifest) -> str:
    """Return a paragraph with a built stage's time, summary, settings and library versions."""
    stage = STAGES[manifest.stage]
    lines = [f"{stage.name}: finished {manifest.finished}, in {manifest.seconds:,.0f} s"]
    lines += [f"{clause}. Run `srlex {stage.name}` to rebuild it." for clause in stage.describe_revisions(manifest)]
    lines += stage.format_summary(manifest)
    lines += [_format_setting(manifest, name) for name in manifest.settings]
    lines.append("Versions: " + ", ".join(f"{library} {version}" for library, version in manifest.versions.items()))
    return "\n  ".join(lines)


def _format_outdated_result(result: StageResult) -> str:
    """Return one line with an outdated result's stage, time, size and non-default settings."""
    manifest = result.manifest
    stage = STAGES.get(manifest.stage)
    default_values = normalize_json(asdict(stage.settings_class())) if stage else {}
    non_default_settings = [
        _format_setting(manifest, name)
        for name, value in manifest.settings.items()
        if default_values.get(name) != value
    ]
    heading = f"{manifest.stage} result from {manifest.finished}: {format_size(result.get_total_bytes())}"
    return ", ".join([heading, *non_default_settings])


def _format_setting(manifest: Manifest, name: str) -> str:
    return f"{manifest.stage}.{name} = {json.dumps(manifest.settings[name], ensure_ascii=False)}"


def verify_run(run_directory: Directory) -> VerificationResult:
    """Verify the checksum of every annotation file, and of every current manifest and the files that it lists.

    Args:
        run_directory: The run to verify.

    Raises:
        StageNotBuiltError: If the directory has neither manifests nor annotations.
    """
    error_messages: list[str] = []
    file_readers: list[Callable[[], object]] = [
        partial(read_annotation_batch, run_directory, path) for path in list_annotation_files(run_directory)
    ]
    for stage_name in list_stored_stages(run_directory):
        try:
            manifest = read_manifest(run_directory, stage_name)
            if manifest is None:
                continue
            file_readers += [partial(manifest.read_file, run_directory, path) for path in manifest.files]
            if not read_current_manifest(run_directory, stage_name):
                error_messages.append(
                    f"{run_directory}/{get_manifest_path(stage_name)} was built from inputs that are no longer in "
                    f"the run. Run `srlex {stage_name}` to rebuild it."
                )
        except DamagedError as error:
            error_messages.append(error.format_for_shell())
    if not (file_readers or error_messages):
        require_manifest(run_directory, "ingest")

    with ThreadPoolExecutor(VERIFY_THREAD_COUNT) as executor:
        error_messages += filter(None, executor.map(_get_read_error, file_readers))
    # Duplicate messages are removed, because a damaged manifest causes the same error for each stage that depends on
    # it.
    unique_messages = list(dict.fromkeys(error_messages))
    return VerificationResult(len(file_readers), unique_messages)


def _get_read_error(read_file: Callable[[], object]) -> str | None:
    """Call `read_file`, and return the message of its `DamagedError`, or None if the file is intact."""
    try:
        read_file()
    except DamagedError as error:
        return error.format_for_shell()
    return None
