"""Bring one stage of a run up to date: skip it, reuse an existing result, or build a new one."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..store.directory import format_size
from ..store.manifests import (
    MARKER_FILE,
    FileChecksums,
    Manifest,
    compute_digest,
    get_installed_versions,
    get_manifest_path,
    normalize_json,
    read_manifest,
    read_manifest_if_intact,
)
from .client import wrap_client
from .outdated import OUTDATED_DIRECTORY, StageResult, list_outdated_results
from .pending_settings import read_pending_settings
from .settings.base import StageSettings
from .stage import Job, Stage
from .staging import STAGING_DIRECTORY, StagingArea
from .transaction import begin_transaction, commit_result


def compute_fingerprint(
    settings: Mapping[str, Any], input_digests: Mapping[str, str], external_inputs: object, revision: int
) -> str:
    """Return the digest of everything that determines a stage's result.

    Args:
        settings: The settings as the manifest records them.
        input_digests: The content digest of each stage that is read, by stage name.
        external_inputs: The value of `BuildPlan.external_inputs`.
        revision: The number of entries in `Stage.revisions`. Zero is omitted from the digest, so that manifests
            without a revision keep their fingerprints.
    """
    components = [settings, input_digests, external_inputs]
    if revision:
        components.append(revision)
    return compute_digest(components)


def run_stage[S: StageSettings](
    stage: Stage[S], job: Job[S], *, force: bool = False, staged_manifest: Manifest | None = None
) -> Manifest:
    """Lock the run, rebuild a stage if its settings, inputs or algorithm have changed, and return its manifest.

    Args:
        stage: The stage to bring up to date.
        job: The run, the complete settings, the Dask client and the reporter.
        force: Whether to rebuild a result that is up to date or has a damaged manifest, and to overwrite files that
            no manifest lists.
        staged_manifest: The value of `StageBuilder.build_result` for this job, if it has been called in advance.
    """
    # `build_settings` normalises the values, so that Python calls and shell commands produce the same fingerprint.
    job = replace(job, settings=stage.build_settings(vars(job.settings)))
    check_inputs_of_new_run(stage, job)
    with begin_transaction(job.run_directory), wrap_client(job.client, job.run_directory) as client:
        return StageBuilder(stage, replace(job, client=client)).update_stage(
            force=force, staged_manifest=staged_manifest
        )


def check_inputs_of_new_run[S: StageSettings](stage: Stage[S], job: Job[S]) -> None:
    """Validate a job's inputs if its run does not exist, so that a mistyped path fails before the directory is created.

    Args:
        stage: The stage that is about to be built.
        job: The job whose inputs are located.
    """
    if not job.run_directory.exists(MARKER_FILE):
        StageBuilder(stage, job)


def _is_duplicate(old_manifest: Manifest, new_manifest: Manifest) -> bool:
    """Return whether the old result can be deleted, because it is from the same job or is identical to the new one."""
    if old_manifest.fingerprint == new_manifest.fingerprint:
        return True
    return old_manifest.settings == new_manifest.settings and old_manifest.files == new_manifest.files


class StageBuilder[S: StageSettings]:
    """Locates the inputs of a job, compares existing results with them, and builds a new result if none matches.

    Args:
        stage: The stage to build.
        job: The run, the complete settings, the Dask client and the reporter.
    """

    def __init__(self, stage: Stage[S], job: Job[S]) -> None:
        self._stage: Stage[Any] = stage
        self._job: Job[Any] = job
        self._run_directory = job.run_directory
        self._input_digests = stage.read_input_digests(job.run_directory)
        self._plan = stage.plan_build(job)
        self._recorded_settings = normalize_json(job.settings.to_manifest_dict())
        self._fingerprint = compute_fingerprint(
            self._recorded_settings, self._input_digests, self._plan.external_inputs, len(stage.revisions)
        )
        self._staging = StagingArea(job.run_directory, f"{STAGING_DIRECTORY}/{stage.name}/{self._fingerprint}")

    def has_same_inputs(self, manifest: Manifest) -> bool:
        """Return whether a result was built from this job's inputs, regardless of its settings and revision.

        Args:
            manifest: The manifest of an existing result of the stage.
        """
        expected_fingerprint = compute_fingerprint(
            manifest.settings, self._input_digests, self._plan.external_inputs, manifest.revision
        )
        return manifest.fingerprint == expected_fingerprint

    def has_matching_result(self) -> bool:
        """Return whether the current result or an outdated one was built by an identical job."""
        manifests = [result.manifest for result in list_outdated_results(self._run_directory, self._stage.name)]
        current_manifest = read_manifest_if_intact(self._run_directory, self._stage.name)
        if current_manifest:
            manifests.append(current_manifest)
        return any(manifest.fingerprint == self._fingerprint for manifest in manifests)

    def update_stage(self, *, force: bool, staged_manifest: Manifest | None = None) -> Manifest:
        """Skip the stage, reuse a result or build one, and return the current manifest. The run must be locked.

        Args:
            force: Whether to build a new result in any case.
            staged_manifest: The value of `build_result`, if it has been called in advance.
        """
        read_old_manifest = read_manifest_if_intact if force else read_manifest
        old_manifest = read_old_manifest(self._run_directory, self._stage.name)
        if old_manifest:
            differences = self._describe_differences(old_manifest)
            if not (force or differences):
                self._report_note("up to date, skipped.")
                return self._keep_current_result(old_manifest)
            self._report_note(f"{'; '.join(differences) or 'rebuild forced'}.")

        outdated_results = list_outdated_results(self._run_directory, self._stage.name)
        if not force:
            reused_manifest = self._reuse_result(old_manifest, outdated_results)
            if reused_manifest:
                return reused_manifest

        new_manifest = staged_manifest or self.build_result()
        self._install_result(
            new_manifest,
            self._get_staged_paths(new_manifest.files),
            old_manifest=old_manifest,
            archive_old_result=old_manifest is not None and not _is_duplicate(old_manifest, new_manifest),
            obsolete_results=[result for result in outdated_results if _is_duplicate(result.manifest, new_manifest)],
            force=force,
        )
        return new_manifest

    def _describe_differences(self, manifest: Manifest) -> list[str]:
        """Return the reasons why an existing result differs from the one that this job would build."""
        differences = self._stage.describe_revisions(manifest)
        differences += self._stage.describe_setting_changes(manifest, self._job.settings)
        if self.has_same_inputs(manifest):
            return differences
        differences += self._plan.describe_input_changes(manifest)
        return differences or ["its input has changed"]

    def _report_note(self, message: str) -> None:
        self._job.reporter.note(f"{self._stage.name}: {message}")

    def _get_staged_paths(self, files: FileChecksums) -> dict[str, str]:
        """Return the path of each file in the staging area, by its final path."""
        return {path: f"{self._staging.prefix}/{path}" for path in files}

    def build_result(self) -> Manifest:
        """Run the plan's build function, and return the manifest of the staged files."""
        start_time = time.perf_counter()
        files, summary = self._plan.build(self._staging)
        versions = get_installed_versions()
        if self._stage.revisions:
            versions = versions | {"revision": str(len(self._stage.revisions))}
        return Manifest(
            stage=self._stage.name,
            fingerprint=self._fingerprint,
            settings=self._recorded_settings,
            inputs=self._input_digests,
            summary=normalize_json({**summary, **self._plan.input_summary}),
            versions=versions,
            seconds=round(time.perf_counter() - start_time, 2),
            files=dict(sorted(files.items())),
        )

    def _update_input_summary(self, manifest: Manifest) -> Manifest:
        """Return `manifest` with this job's values for the entries of `BuildPlan.input_summary` that it has."""
        entries = {key: value for key, value in self._plan.input_summary.items() if key in manifest.summary}
        return replace(manifest, summary=manifest.summary | entries)

    def _keep_current_result(self, old_manifest: Manifest) -> Manifest:
        """Update the input summary of an up-to-date result, and remove its settings from the pending ones."""
        new_manifest = self._update_input_summary(old_manifest)
        pending_settings = read_pending_settings(self._run_directory)
        if new_manifest != old_manifest:
            self._run_directory.write_bytes(get_manifest_path(new_manifest.stage), new_manifest.to_bytes())
        old_marker_content = pending_settings.to_bytes()
        pending_settings.drop_applied_settings(new_manifest)
        new_marker_content = pending_settings.to_bytes()
        if new_marker_content != old_marker_content:
            self._run_directory.write_bytes(MARKER_FILE, new_marker_content)
        return new_manifest

    def _reuse_result(self, old_manifest: Manifest | None, outdated_results: list[StageResult]) -> Manifest | None:
        """Install the first existing result that matches this job or can be adapted to it, and return its manifest."""
        current_results = [StageResult(self._run_directory, "", old_manifest)] if old_manifest else []
        for candidate in current_results + outdated_results:
            manifest = candidate.manifest
            if self._stage.describe_revisions(manifest) or not candidate.is_complete():
                continue
            source_paths = {path: candidate.prefix + path for path in manifest.files}
            if self._describe_differences(manifest):
                adapted_files = self._plan.adapt_result(candidate, self._staging)
                if adapted_files is None:
                    continue
                source_paths |= self._get_staged_paths(adapted_files)
                manifest = replace(
                    manifest,
                    fingerprint=self._fingerprint,
                    settings=self._recorded_settings,
                    inputs=self._input_digests,
                    files=manifest.files | adapted_files,
                )
            is_outdated = bool(candidate.prefix)
            if is_outdated:
                self._report_note(f"restored from {candidate.prefix}.")
            else:
                self._report_note("the existing result is not affected and is kept.")
            manifest = self._update_input_summary(manifest)
            self._install_result(
                manifest,
                source_paths,
                old_manifest=old_manifest,
                archive_old_result=is_outdated,
                obsolete_results=[candidate] if is_outdated else [],
                force=False,
            )
            return manifest
        return None

    def _install_result(
        self,
        new_manifest: Manifest,
        source_paths: dict[str, str],
        *,
        old_manifest: Manifest | None,
        archive_old_result: bool,
        obsolete_results: list[StageResult],
        force: bool,
    ) -> None:
        """Commit a result, and delete the stage's remaining staged files and the `obsolete_results` in `outdated/`."""
        managed_files = old_manifest.files if old_manifest else ()
        self._run_directory.check_no_overwrite(new_manifest.files, managed_files=managed_files, force=force)

        if self._stage.keep_partial_results:
            obsolete_staging_path = self._staging.prefix
        else:
            obsolete_staging_path = f"{STAGING_DIRECTORY}/{self._stage.name}"
        obsolete_paths = set(self._run_directory.get_file_sizes(obsolete_staging_path))
        for result in obsolete_results:
            obsolete_paths.update(result.prefix + path for path in result.relative_paths)
        obsolete_paths.difference_update(source_paths.values())

        archived_manifests = commit_result(
            self._run_directory,
            new_manifest,
            source_paths,
            old_manifest=old_manifest,
            archive_old_result=archive_old_result,
            obsolete_paths=obsolete_paths,
        )
        if archived_manifests:
            stage_names = ", ".join(manifest.stage for manifest in archived_manifests)
            outdated_bytes = sum(self._run_directory.get_file_sizes(OUTDATED_DIRECTORY).values())
            self._job.reporter.note(
                f"The previous results of {stage_names} were moved to {OUTDATED_DIRECTORY}/, and are restored if their "
                f"settings and inputs are used again. The command `srlex clean` deletes the results in that "
                f"directory, which frees {format_size(outdated_bytes)}."
            )
