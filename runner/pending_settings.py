"""The contents of `srlex.json`: the requested settings that no manifest records.

These are the settings of stages that have not yet been built with them, and the settings that do not affect a stage's
result. A build removes from this file the settings that its manifest records, so the two never conflict.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from ..store.directory import Directory
from ..store.errors import DamagedError
from ..store.legacy import convert_marker
from ..store.manifests import MARKER_FILE, Manifest, read_manifest_if_intact

# The corpus arguments are saved with the ingest settings under CORPUS_KEY, although IngestSettings has no such field.
CORPUS_KEY = "corpus"


@dataclass
class PendingSettings:
    """The parsed `srlex.json`. The field names are its JSON keys.

    Attributes:
        settings: The pending value of each setting, by stage name and then by field name.
        config: For each setting that the last config assigned, by stage name and then by field name, a list of the
            assigned value and the value that it replaced.
    """

    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    config: dict[str, dict[str, list[Any]]] = field(default_factory=dict)

    def restore_settings(self, manifest: Manifest) -> None:
        """Make the settings of a result pending again, unless other values are already pending.

        Args:
            manifest: The manifest of a result that is about to be replaced or moved to `outdated/`.
        """
        self.settings[manifest.stage] = merge_saved_settings(manifest, self.settings.get(manifest.stage, {}))

    def drop_applied_settings(self, manifest: Manifest) -> None:
        """Remove the pending settings that a manifest records.

        Args:
            manifest: The manifest of a stage's current result.
        """
        recorded_values = get_recorded_settings(manifest)
        pending_values = self.settings.get(manifest.stage, {})
        self.settings[manifest.stage] = {
            name: value for name, value in pending_values.items() if name not in recorded_values
        }

    def to_bytes(self) -> bytes:
        """Return the contents of `srlex.json`, without empty objects."""
        document = {}
        for section, values_by_stage in asdict(self).items():
            nonempty_values = {stage_name: values for stage_name, values in values_by_stage.items() if values}
            if nonempty_values:
                document[section] = nonempty_values
        return json.dumps(document, indent=1).encode()


def get_recorded_settings(manifest: Manifest) -> dict[str, Any]:
    """Return the settings with which a result was built, including the corpus arguments of an ingest result.

    Args:
        manifest: The manifest of a result of any stage.
    """
    if CORPUS_KEY in manifest.summary:
        return manifest.settings | {CORPUS_KEY: manifest.summary[CORPUS_KEY]}
    return dict(manifest.settings)


def merge_saved_settings(manifest: Manifest | None, pending_values: dict[str, Any]) -> dict[str, Any]:
    """Return a stage's saved settings: those of its manifest, overridden by its pending ones.

    Args:
        manifest: The stage's manifest, or None if the stage is not built.
        pending_values: The stage's pending settings, by field name.
    """
    recorded_values = get_recorded_settings(manifest) if manifest else {}
    return recorded_values | pending_values


def read_saved_settings(run_directory: Directory, stage_name: str) -> dict[str, Any]:
    """Return a stage's saved settings by field name, which is an empty dict for a new run.

    Args:
        run_directory: The run whose manifest and `srlex.json` are read.
        stage_name: The name of the stage.
    """
    manifest = read_manifest_if_intact(run_directory, stage_name)
    pending_values = read_pending_settings(run_directory).settings.get(stage_name, {})
    return merge_saved_settings(manifest, pending_values)


def read_pending_settings(run_directory: Directory) -> PendingSettings:
    """Read `srlex.json`. If the file does not exist, no settings are pending.

    Args:
        run_directory: The run that holds the file.

    Raises:
        DamagedError: If the file cannot be parsed.
    """
    try:
        document = json.loads(run_directory.read_bytes(MARKER_FILE))
        legacy_settings = convert_marker(document)
        if legacy_settings is None:
            return PendingSettings(dict(document.get("settings", {})), dict(document.get("config", {})))
    except (FileNotFoundError, NotADirectoryError):
        return PendingSettings()
    except (ValueError, TypeError, AttributeError):
        raise DamagedError(
            f"{run_directory}/{MARKER_FILE} is damaged. Delete it: built stages keep their settings in their manifests."
        ) from None
    # A legacy `srlex.json` lists all settings of every stage, so the settings that a manifest records are removed.
    pending_settings = PendingSettings(legacy_settings)
    for stage_name in legacy_settings:
        if manifest := read_manifest_if_intact(run_directory, stage_name):
            pending_settings.drop_applied_settings(manifest)
    return pending_settings
