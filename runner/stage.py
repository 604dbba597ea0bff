"""The definition of a stage. `pipeline.stages` lists all stages."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..store.directory import Directory
from ..store.manifests import FileChecksums, Manifest, normalize_json, read_current_manifest, require_manifest
from ..store.progress import Reporter
from .outdated import StageResult
from .settings.base import StageSettings
from .settings.conversion import build_settings
from .staging import BuildResult, StagingArea
from .tasks import Client


@dataclass(frozen=True)
class Job[S: StageSettings]:
    """The arguments of one invocation of a stage.

    Attributes:
        run_directory: The run in which to build the stage.
        settings: The stage's complete settings.
        client: The Dask client for the stage's tasks, or None to run them in this process.
        reporter: The receiver of notes and progress.
        corpus: The paths, globs or URLs to read, for a stage that has `reads_corpus`.
    """

    run_directory: Directory
    settings: S
    client: Client | None
    reporter: Reporter
    corpus: Sequence[str] = ()


@dataclass(frozen=True)
class BuildPlan:
    """How a stage builds its result for one job, after it has located its inputs from outside the run.

    Attributes:
        build: Writes the stage's files to the staging area. It is not called if an existing result is up to date.
        external_inputs: A JSON-serialisable value that changes whenever the inputs from outside the run change, such
            as the contents of a word list. It enters the fingerprint.
        input_summary: Entries of the manifest's summary that describe those inputs but do not affect the result. They
            are updated even when the stage is skipped.
        describe_input_changes: Returns clauses that say how those inputs differ from the inputs of a manifest.
        adapt_result: Makes an existing result valid for this job by staging replacements for some of its files.
            Returns the checksums of those files, or None if the result cannot be adapted.
    """

    build: Callable[[StagingArea], BuildResult]
    external_inputs: object = None
    input_summary: Mapping[str, Any] = field(default_factory=dict)
    describe_input_changes: Callable[[Manifest], Iterable[str]] = lambda _: ()
    adapt_result: Callable[[StageResult, StagingArea], FileChecksums | None] = lambda *_: None


@dataclass(frozen=True, kw_only=True)
class Stage[S: StageSettings]:
    """A step of the pipeline that reads earlier results from the run directory and adds files to it.

    To add a stage:

    1. Define its settings as a frozen dataclass that derives from `StageSettings`.
    2. Write a function that takes a `Job` and returns a `BuildPlan`. It runs on every invocation, so leave heavy
       imports and all computation to the plan's `build`. The files that `build` writes must be in one of the
       `store.manifests.MANAGED_DIRECTORIES`, such as `analysis/`.
    3. Create the `Stage`, and add it to `pipeline/stages.py` after its dependencies.
    4. For Python users, write a public function that calls `runner.stage_calls.call_stage`.

    The stage then has a command, settings keys, locking, skipping, restoring from `outdated/`, and entries in
    `srlex describe` and `srlex verify`.

    Attributes:
        name: The name of the command and of the manifest, and the prefix of the settings keys. It must be a Python
            identifier.
        help_text: One lower-case line for the list of commands in `srlex --help`.
        description: Whole sentences for the command's help and the manual. By default `help_text` is used.
        dependencies: The stages that must be built before this one.
        optional_dependencies: The stages that this one reads if they are built.
        settings_class: The dataclass of the stage's settings.
        plan_build: Validates a job's external inputs, and returns its plan. It must not write to the run directory.
        output_path: The stage's main file or directory, relative to the run directory.
        format_summary: Returns the lines of statistics that commands print for a manifest.
        describe_methods: Returns the sentences that `srlex describe` puts in a methods section for a manifest.
        get_downstream_stages: Returns, for the given settings, the stages that a command runs after this one if their
            dependencies are built.
        revisions: One clause for each change of srlex after which the same settings and inputs give a different
            result. Appending a clause causes existing results to be rebuilt.
        reads_corpus: Whether the stage's command takes corpus arguments.
        keep_partial_results: Whether the partial results of builds with other settings are kept after a successful
            build. Set it where they can represent hours of computation.

    Examples:
        A stage that writes the `n` most frequent word types of the corpus:

        >>> from dataclasses import dataclass
        >>> from srlex.runner.settings.base import StageSettings
        >>> from srlex.runner.stage import BuildPlan, Stage
        >>> from srlex.runner.staging import BuildResult
        >>> from srlex.store import open_run
        >>> @dataclass(frozen=True)
        ... class TopWordsSettings(StageSettings):
        ...     n: int = 10
        >>> def plan_top_words(job):
        ...     def build_top_words(staging):
        ...         vocabulary = open_run(job.run_directory).corpus.vocabulary
        ...         words = vocabulary.sort("count", descending=True)["word"].head(job.settings.n)
        ...         files = staging.write_file("analysis/top-words.txt", " ".join(words).encode())
        ...         return BuildResult(files, {"word_count": len(words)})
        ...     return BuildPlan(build_top_words)
        >>> TOP_WORDS = Stage(
        ...     name="top_words",
        ...     help_text="list the most frequent words",
        ...     dependencies=("ingest",),
        ...     settings_class=TopWordsSettings,
        ...     plan_build=plan_top_words,
        ...     output_path="analysis/top-words.txt",
        ...     format_summary=lambda manifest: [f"{manifest.summary['word_count']} words"],
        ... )
    """

    name: str
    help_text: str
    description: str = ""
    dependencies: tuple[str, ...] = ()
    optional_dependencies: tuple[str, ...] = ()
    settings_class: type[S]
    plan_build: Callable[[Job[S]], BuildPlan]
    output_path: str
    format_summary: Callable[[Manifest], Iterable[str]] = lambda _: ()
    describe_methods: Callable[[Manifest], Iterable[str]] = lambda _: ()
    get_downstream_stages: Callable[[S], Sequence[str]] = lambda _: ()
    revisions: tuple[str, ...] = ()
    reads_corpus: bool = False
    keep_partial_results: bool = False

    def build_settings(self, values: Mapping[str, Any]) -> S:
        """Return the stage's validated settings, with absolute paths.

        Args:
            values: Values by field name. Absent fields keep their defaults.

        Raises:
            InputError: If a name is unknown or a value is invalid.
        """
        return build_settings(self.settings_class, values, prefix=f"{self.name}.").resolve_paths()

    def describe_setting_changes(self, manifest: Manifest, settings: S) -> list[str]:
        """Return one clause for each setting that differs from the value in a manifest.

        Args:
            manifest: The manifest of an existing result. A setting that it lacks counts as having its default value.
            settings: The requested settings.
        """
        default_values = normalize_json(self.settings_class().to_manifest_dict())
        old_values = default_values | manifest.settings
        new_values = normalize_json(settings.to_manifest_dict())
        return [
            f"{self.name}.{name} changed from {json.dumps(old_values[name])} to {json.dumps(new_value)}"
            for name, new_value in new_values.items()
            if old_values.get(name, new_value) != new_value
        ]

    def describe_revisions(self, manifest: Manifest) -> list[str]:
        """Return a clause that says how the stage's algorithm differs from the one that built a result.

        Args:
            manifest: The manifest of an existing result.

        Returns:
            A list with that clause, or an empty list if the algorithm is the same.
        """
        if manifest.revision == len(self.revisions):
            return []
        changes = "; ".join(self.revisions[manifest.revision :]) or "the installed srlex is older"
        return [f"srlex {manifest.versions.get('srlex')} built it with a different algorithm ({changes})"]

    def read_input_digests(self, run_directory: Directory) -> dict[str, str]:
        """Return the content digest of each dependency and of each built optional dependency, by stage name.

        Args:
            run_directory: The run whose manifests are read.

        Raises:
            StageNotBuiltError: If one of `dependencies` is not built.
        """
        optional_digests = {}
        for name in self.optional_dependencies:
            if manifest := read_current_manifest(run_directory, name):
                optional_digests[name] = manifest.content_digest
        required_digests = {name: require_manifest(run_directory, name).content_digest for name in self.dependencies}
        return required_digests | optional_digests
