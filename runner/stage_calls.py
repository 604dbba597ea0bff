"""The implementation of each stage's public Python function.

As on the command line, a setting that the caller omits keeps the run's saved value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..store.directory import Directory, RunLocation
from ..store.manifests import MARKER_FILE, Manifest, normalize_json
from ..store.progress import Reporter
from .builder import run_stage
from .pending_settings import CORPUS_KEY, read_pending_settings, read_saved_settings
from .settings.base import StageSettings
from .stage import Job, Stage
from .tasks import Client
from .transaction import begin_transaction

# The `settings` argument of a stage's function: a dataclass instance specifies every setting, a mapping overrides the
# saved settings that it names, and None keeps all saved settings.
type SettingsArgument[S] = S | Mapping[str, Any] | None


def call_stage[S: StageSettings](
    stage: Stage[S],
    run: RunLocation,
    settings: SettingsArgument[S],
    *,
    corpus: Sequence[str] = (),
    client: Client | None,
    force: bool,
    reporter: Reporter,
) -> Manifest:
    """Bring a stage up to date with the caller's settings on top of the run's saved ones, and return its manifest.

    Args:
        stage: The stage to build.
        run: The run's path or URL, or a `Run`.
        settings: All settings as the stage's dataclass, some as a mapping, or None. The keys of a mapping may have
            the stage's name as a prefix.
        corpus: The corpus arguments. If it is empty, the run's saved corpus is used.
        client: The Dask client for the stage's tasks, or None to run them in this process.
        force: Whether to rebuild a result that is up to date.
        reporter: The receiver of notes and progress.
    """
    run_directory = Directory.from_location(run)
    values = read_saved_settings(run_directory, stage.name)
    saved_corpus = values.pop(CORPUS_KEY, ())
    if isinstance(settings, StageSettings):
        values = vars(settings)
    elif settings is not None:
        values |= {key.removeprefix(f"{stage.name}."): value for key, value in settings.items()}
    job = Job(run_directory, stage.build_settings(values), client, reporter, corpus or saved_corpus)
    manifest = run_stage(stage, job, force=force)
    _save_unrecorded_settings(stage, job)
    return manifest


def _save_unrecorded_settings[S: StageSettings](stage: Stage[S], job: Job[S]) -> None:
    """Save the settings that the manifest omits because they do not affect the result, such as `train.device`."""
    default_values = normalize_json(asdict(stage.settings_class()))
    saved_values = default_values | read_saved_settings(job.run_directory, stage.name)
    recorded_values = job.settings.to_manifest_dict()
    changed_values = {
        name: value
        for name, value in normalize_json(asdict(job.settings)).items()
        if name not in recorded_values and value != saved_values[name]
    }
    if not changed_values:
        return
    with begin_transaction(job.run_directory):
        pending_settings = read_pending_settings(job.run_directory)
        pending_settings.settings.setdefault(stage.name, {}).update(changed_values)
        job.run_directory.write_bytes(MARKER_FILE, pending_settings.to_bytes())
