"""Execution of a command: which stages it runs, and in which order."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..ingest.corpus_copy import copy_corpus
from ..runner.builder import StageBuilder, check_inputs_of_new_run, run_stage
from ..runner.stage import Job
from ..runner.tasks import Client, get_cpu_count, select_client
from ..runner.transaction import begin_transaction
from ..store.directory import Directory
from ..store.errors import InputError, StageNotBuiltError
from ..store.manifests import MARKER_FILE, Manifest, read_current_manifest, read_manifest_if_intact, require_manifest
from ..store.progress import NULL_REPORTER, Reporter
from .background_build import build_in_background
from .configuration import Command, Configuration
from .stages import STAGES, list_upstream_stages


def execute_command(command: Command, *, client: Client | None, reporter: Reporter) -> None:
    """Run the upstream stages that a command changes, then its requested stages, and then their downstream stages.

    The command's settings are saved in the run. They are rolled back if it fails on invalid input before any result
    has changed.

    Args:
        command: The requested stages, the run and the settings.
        client: The Dask client for the stages' tasks, or None to run them in this process.
        reporter: The receiver of notes, progress and each stage's summary.
    """
    run_directory = command.run_directory
    if not run_directory.exists(MARKER_FILE):
        _CommandExecutor(command, client, reporter).check_new_run()
    with begin_transaction(run_directory):
        executor = _CommandExecutor(command, client, reporter)
        old_marker_content = run_directory.read_bytes(MARKER_FILE)
        old_manifests = _read_manifests(run_directory)
        # The settings are saved before any stage runs, so that a killed command can be resumed without its options.
        run_directory.write_bytes(MARKER_FILE, executor.configuration.pending_settings.to_bytes())
        try:
            executor.run_stages()
        except (InputError, StageNotBuiltError):
            if _read_manifests(run_directory) == old_manifests:
                run_directory.write_bytes(MARKER_FILE, old_marker_content)
            raise


def _read_manifests(run_directory: Directory) -> list[Manifest | None]:
    return [read_manifest_if_intact(run_directory, stage_name) for stage_name in STAGES]


def _reads_stage(stage_name: str, input_name: str) -> bool:
    stage = STAGES[stage_name]
    return input_name in stage.dependencies + stage.optional_dependencies


class _CommandExecutor:
    """Runs the stages of one command with the settings of its `Configuration`."""

    def __init__(self, command: Command, client: Client | None, reporter: Reporter) -> None:
        self.configuration = Configuration(command)
        self._command = command
        self._run_directory = command.run_directory
        self._client = client
        self._reporter = reporter
        self._background_builds: dict[str, Callable[[], Manifest]] = {}

    def check_new_run(self) -> None:
        """Raise an error for a mistyped corpus or run path before locking creates the run directory."""
        if "ingest" in self._command.stage_names and not self.configuration.is_corpus_copied:
            check_inputs_of_new_run(STAGES["ingest"], self._create_job("ingest"))
        elif not self._command.origin:
            require_manifest(self._run_directory, "ingest")

    def run_stages(self) -> None:
        """Run all stages of the command. The run must be locked."""
        if self._command.origin:
            manifest = copy_corpus(
                self._run_directory, self._command.origin, client=self._client, reporter=self._reporter
            )
            self._report_result(manifest)
        self._run_upstream_stages()
        *earlier_names, last_name = self._command.stage_names
        for stage_name in earlier_names:
            self._run_stage(stage_name, force=self._command.force)
        with contextlib.ExitStack() as exit_stack:
            for stage_name in self._select_background_stages(last_name):
                background_build = build_in_background(stage_name, self._create_job(stage_name))
                self._background_builds[stage_name] = exit_stack.enter_context(background_build)
            self._run_stage(last_name, force=self._command.force)
            self._run_downstream_stages(last_name)

    def _run_upstream_stages(self) -> None:
        # `has_upstream_change` becomes true once the command has copied the corpus, or has configured or rebuilt
        # `stage_name` or an earlier stage.
        has_upstream_change = bool(self._command.origin)
        for stage_name in list_upstream_stages(self._command.stage_names[0]):
            has_upstream_change = has_upstream_change or stage_name in self.configuration.configured_stages
            manifest = read_current_manifest(self._run_directory, stage_name)
            if manifest:
                should_run = self._should_rebuild_upstream_stage(manifest)
            else:
                # An unbuilt ingest stage is never run implicitly, because it might read the default corpus by mistake.
                should_run = has_upstream_change and not STAGES[stage_name].reads_corpus
            if should_run:
                self._run_stage(stage_name)
                has_upstream_change = True

    def _select_background_stages(self, last_name: str) -> list[str]:
        """Return the downstream stages to build while the stage `last_name` is being built."""
        downstream_names = self._list_downstream_stages(last_name)
        independent_names = [name for name in downstream_names if not _reads_stage(name, last_name)]
        if not (independent_names and self._run_directory.is_local and get_cpu_count() > 1):
            return []
        # A cluster that the user requested executes all stages.
        if select_client(self._client, 0) is not None:
            return []
        if self._has_matching_result(last_name) and not self._command.force:
            return []
        return [name for name in independent_names if not self._has_matching_result(name)]

    def _has_matching_result(self, stage_name: str) -> bool:
        job = replace(self._create_job(stage_name), reporter=NULL_REPORTER)
        return StageBuilder(STAGES[stage_name], job).has_matching_result()

    def _list_downstream_stages(self, last_name: str) -> Sequence[str]:
        return STAGES[last_name].get_downstream_stages(self.configuration.build_settings(last_name))

    def _run_downstream_stages(self, last_name: str) -> None:
        for stage_name in self._list_downstream_stages(last_name):
            stage = STAGES[stage_name]
            if all(read_current_manifest(self._run_directory, dependency) for dependency in stage.dependencies):
                self._run_stage(stage_name, force=self._command.force and _reads_stage(stage_name, last_name))

    def _should_rebuild_upstream_stage(self, manifest: Manifest) -> bool:
        """Return whether the command's settings or an edited input file, such as a word list, change a built stage.

        A stage that is out of date for any other reason is kept, with a note. The note uses the command-line wording,
        because `srlex.run` starts at ingest and so has no upstream stages.
        """
        stage = STAGES[manifest.stage]
        try:
            setting_changes = stage.describe_setting_changes(manifest, self.configuration.build_settings(stage.name))
            if setting_changes and stage.name in self.configuration.configured_stages:
                return True
            reasons = stage.describe_revisions(manifest) + setting_changes
            # The corpus files are not checked: later stages do not read them, and they may be on another machine.
            if not reasons and not stage.reads_corpus:
                return not StageBuilder(stage, self._create_job(stage.name)).has_same_inputs(manifest)
        except InputError as error:
            reasons = [error.format_for_shell().removesuffix(".")]
        if reasons:
            remedy_text = f"Run the {stage.name} stage to rebuild it."
            self._reporter.note(f"Using the existing {stage.name} result: {'; '.join(reasons)}. {remedy_text}")
        return False

    def _create_job(self, stage_name: str) -> Job[Any]:
        settings = self.configuration.build_settings(stage_name)
        return Job(self._run_directory, settings, self._client, self._reporter, self.configuration.corpus)

    def _run_stage(self, stage_name: str, *, force: bool = False) -> None:
        """Bring a stage up to date and report its result, unless it would read a corpus that is a copy."""
        stage = STAGES[stage_name]
        if stage.reads_corpus and self.configuration.is_corpus_copied:
            return
        wait_for_manifest = self._background_builds.get(stage_name)
        staged_manifest = wait_for_manifest() if wait_for_manifest else None
        manifest = run_stage(stage, self._create_job(stage_name), force=force, staged_manifest=staged_manifest)
        self._report_result(manifest)

    def _report_result(self, manifest: Manifest) -> None:
        stage = STAGES[manifest.stage]
        heading = f"{stage.name} ({manifest.seconds:,.0f} s): {self._run_directory}/{stage.output_path}"
        self._reporter.result("\n  ".join([heading, *stage.format_summary(manifest)]))
