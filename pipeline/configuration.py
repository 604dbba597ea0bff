"""The settings of a command.

Precedence, from lowest to highest: defaults, the run's saved settings, the config (`--config`), and individual
settings (`--set`).
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from ..formats.config_files import prefix_errors, read_config_file
from ..formats.text_files import FilePath
from ..ingest.corpus_copy import is_corpus_copy
from ..runner.pending_settings import CORPUS_KEY, get_recorded_settings, merge_saved_settings, read_pending_settings
from ..runner.settings.conversion import create_unknown_setting_error
from ..store.directory import Directory, RunLocation
from ..store.errors import InputError, Remedy
from ..store.manifests import Manifest, normalize_json, read_manifest_if_intact, require_manifest
from ..store.urls import redact_urls
from .stages import STAGES, list_upstream_stages

# A mapping from stage name to field name to the value of that setting.
type ValuesByStage = dict[str, dict[str, Any]]

PRESET_DIRECTORY = Path(__file__).with_name("presets")
# SEED_KEY is the only setting key without a stage prefix. It sets the `seed` of every stage that
# `Configuration._get_scope` returns.
SEED_KEY = "seed"


def list_setting_keys() -> list[str]:
    """Return every key that `--set` accepts: "seed", and then "<stage>.<field>" in the order of the stages."""
    keys = [SEED_KEY]
    for stage in STAGES.values():
        keys += [f"{stage.name}.{settings_field.name}" for settings_field in fields(stage.settings_class)]
    return keys


@dataclass(frozen=True)
class Command:
    """A request to build stages, from the command line or from `srlex.run`.

    Attributes:
        stage_names: The requested stages, in execution order.
        run_directory: The run to build.
        corpus: The paths, globs or URLs of the corpus. If it is empty, the run's saved corpus is used.
        origin: Another run, whose ingested corpus is copied instead of reading `corpus`.
        config: The name of a preset or the path of a TOML file.
        settings: Values that override `config`, by dotted key or as one mapping for each stage.
        force: Whether to rebuild the requested stages even if they are up to date.
    """

    stage_names: Sequence[str]
    run_directory: Directory
    corpus: Sequence[str] = ()
    origin: RunLocation | None = None
    config: FilePath | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    force: bool = False


class Configuration:
    """The settings of every stage for one command. Creating it reads the run, and writes nothing.

    Args:
        command: The command whose config and settings are applied on top of the run's saved settings.

    Attributes:
        pending_settings: The contents that `srlex.json` must have for the run to save this command's settings.
        configured_stages: The names of the stages for which the command assigns or reverts a setting.
        is_corpus_copied: Whether the corpus is a copy from another run, so that there are no source files to ingest.
        corpus: The corpus arguments of the command, or else the run's saved ones.

    Raises:
        InputError: If a setting is unknown or invalid, or changes the ingest settings of a copied corpus.
    """

    def __init__(self, command: Command) -> None:
        self._command = command
        self.pending_settings = read_pending_settings(command.run_directory)
        self.configured_stages: set[str] = set()
        self._manifests: dict[str, Manifest] = {}
        for stage_name in STAGES:
            if manifest := read_manifest_if_intact(command.run_directory, stage_name):
                self._manifests[stage_name] = manifest
        self._values: ValuesByStage = {}
        for stage_name in STAGES:
            self._load_saved_values(stage_name)

        self._apply_corpus_arguments()
        self.is_corpus_copied = self._has_copied_corpus()
        self.corpus: Sequence[str] = command.corpus or self._values["ingest"].get(CORPUS_KEY, ())
        copied_ingest_settings = self.build_settings("ingest") if self.is_corpus_copied else None
        self._apply_config_and_settings()
        if copied_ingest_settings and copied_ingest_settings != self.build_settings("ingest"):
            raise InputError(
                f"The corpus of {command.run_directory} is a copy from another run, so its ingest settings cannot "
                "change. Specify the corpus files to ingest them with the new settings."
            )

    def build_settings(self, stage_name: str) -> Any:
        """Return a stage's validated settings, as an instance of its `settings_class`.

        Args:
            stage_name: A key of STAGES.

        Raises:
            InputError: If a saved or assigned value is invalid.
        """
        values = {name: value for name, value in self._values[stage_name].items() if name != CORPUS_KEY}
        try:
            return STAGES[stage_name].build_settings(values)
        except InputError as error:
            if stage_name in self.configured_stages:
                raise
            raise self._create_saved_settings_error(stage_name, error) from None

    def _create_saved_settings_error(self, stage_name: str, error: InputError) -> InputError:
        """Return `error` extended with the explanation that the invalid value is saved in the run."""
        # force=True is advised only for a requested stage, because it does not discard the saved settings of other
        # stages.
        if stage_name in self._command.stage_names:
            python_remedy = f"Pass force=True to discard the saved {stage_name} settings."
        else:
            python_remedy = "Pass a valid value for that setting in the settings parameter."
        shell_remedy = f"Run `srlex {stage_name} --force` to discard the saved {stage_name} settings."
        if error.remedy:
            python_remedy = f"{error.remedy.python} {python_remedy}"
            shell_remedy = f"{error.remedy.shell} {shell_remedy}"
        return InputError(
            f"{error.message} The value comes from the run's saved settings.",
            remedy=Remedy(python=python_remedy, shell=shell_remedy),
        )

    def _load_saved_values(self, stage_name: str) -> None:
        """Load a stage's saved settings, or discard them if they are invalid and the command forces a rebuild."""
        pending_values = self.pending_settings.settings.setdefault(stage_name, {})
        self._values[stage_name] = merge_saved_settings(self._manifests.get(stage_name), pending_values)
        if self._command.force and stage_name in self._command.stage_names:
            try:
                self.build_settings(stage_name)
            except InputError:
                self._values[stage_name] = {}
                self.pending_settings.settings[stage_name] = {}

    def _apply_corpus_arguments(self) -> None:
        """Make the command's corpus, or the corpus and ingest settings of its origin, the pending ingest values."""
        command = self._command
        if command.corpus and command.origin:
            raise InputError(
                f"Both a corpus ({', '.join(map(redact_urls, command.corpus))}) and a run to copy the corpus from "
                f"({Directory.from_location(command.origin)}) were specified.",
                remedy=Remedy(
                    python="Pass either corpus or origin, not both.",
                    shell="Specify either CORPUS or --from, not both.",
                ),
            )
        ingest_values: dict[str, Any] = {}
        if command.origin:
            self.pending_settings.config.pop("ingest", None)
            origin_manifest = require_manifest(Directory.from_location(command.origin), "ingest")
            ingest_values = get_recorded_settings(origin_manifest)
        elif command.corpus:
            ingest_values = {CORPUS_KEY: [redact_urls(argument) for argument in command.corpus]}
        self.pending_settings.settings["ingest"] |= ingest_values
        self._values["ingest"] |= ingest_values

    def _has_copied_corpus(self) -> bool:
        """Return whether the command copies a corpus, or the run has a copied one and no other is pending."""
        if self._command.origin:
            return True
        if CORPUS_KEY in self.pending_settings.settings["ingest"]:
            return False
        return "ingest" in self._manifests and is_corpus_copy(self._manifests["ingest"])

    def _get_scope(self) -> set[str]:
        """Return the stages to which `seed` and a new config apply even though they do not name them.

        These are the requested stages, the stages that depend on them, and later stages that are not built. Any other
        stage is excluded, so that its result is not invalidated.
        """
        requested_names = set(self._command.stage_names)
        stage_names = list(STAGES)
        first_index = stage_names.index(self._command.stage_names[0])
        scope = set()
        for name in stage_names[first_index:]:
            is_affected = not requested_names.isdisjoint((name, *list_upstream_stages(name)))
            if is_affected or name not in self._manifests:
                scope.add(name)
        if self.is_corpus_copied:
            scope.discard("ingest")
        return scope

    def _apply_config_and_settings(self) -> None:
        config = self._command.config
        config_tables = read_config_file(config, PRESET_DIRECTORY) if config else {}
        with prefix_errors(config):
            config_values = self._group_by_stage(config_tables)
        assigned_values = self._group_by_stage(self._command.settings)
        scope = self._get_scope()
        for name in STAGES:
            replaces_config = config and (name in scope or name in config_values)
            stage_config_values = config_values.get(name, {}) if replaces_config else None
            self._apply_stage_values(name, stage_config_values, assigned_values.get(name, {}))

    def _apply_stage_values(
        self, stage_name: str, config_values: dict[str, Any] | None, assigned_values: dict[str, Any]
    ) -> None:
        """Apply a command's values to one stage, and record them in `pending_settings`.

        Args:
            stage_name: A key of STAGES.
            config_values: The values that replace those of the previous config, or None to keep those.
            assigned_values: The individual settings, which override any config.
        """
        saved_values = self._values[stage_name]
        config_history = self.pending_settings.config.setdefault(stage_name, {})
        reverted_values = {}
        if config_values is not None:
            for name, (previous_config_value, replaced_value) in config_history.items():
                # A setting is reverted only if it still has the value that the previous config assigned.
                if saved_values.get(name) == previous_config_value:
                    reverted_values[name] = replaced_value
            config_history.clear()
        new_values = reverted_values | (config_values or {}) | assigned_values
        if not new_values:
            return

        self.configured_stages.add(stage_name)
        self._values[stage_name] = saved_values | new_values
        settings = self.build_settings(stage_name)
        normalized_values = normalize_json(asdict(settings) | settings.to_manifest_dict())
        for name in new_values:
            if name not in saved_values or saved_values[name] != normalized_values[name]:
                self.pending_settings.settings[stage_name][name] = normalized_values[name]

        default_values = normalize_json(asdict(STAGES[stage_name].settings_class()))
        values_without_config = default_values | saved_values | reverted_values
        for name in config_values or ():
            config_history[name] = [normalized_values[name], values_without_config[name]]
        for name in assigned_values:
            config_history.pop(name, None)

    def _group_by_stage(self, entries: Mapping[str, Any]) -> ValuesByStage:
        """Group settings that are given by dotted key or as one table for each stage. An empty table is retained."""
        values_by_stage: ValuesByStage = {name: {} for name in STAGES if isinstance(entries.get(name), Mapping)}
        values_by_key = _flatten_tables(entries)
        valid_keys = list_setting_keys()
        # SEED_KEY is applied first, so that a stage's own seed overrides it.
        if SEED_KEY in values_by_key:
            seed = values_by_key.pop(SEED_KEY)
            for stage_name in self._get_scope():
                if f"{stage_name}.seed" in valid_keys:
                    values_by_stage.setdefault(stage_name, {})["seed"] = seed
        for key, value in values_by_key.items():
            if key not in valid_keys:
                raise create_unknown_setting_error(key, valid_keys)
            stage_name, _, field_name = key.partition(".")
            values_by_stage.setdefault(stage_name, {})[field_name] = value
        return values_by_stage


def _flatten_tables(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `{"train": {"seed": 1}}` to `{"train.seed": 1}`, and copy the entries that are not tables."""
    values_by_key = {}
    for key, entry in entries.items():
        if isinstance(entry, Mapping):
            values_by_key.update({f"{key}.{name}": value for name, value in entry.items()})
        else:
            values_by_key[key] = entry
    return values_by_key
