"""The base class of every stage's settings."""

import dataclasses
from typing import Any, Self


@dataclasses.dataclass(frozen=True)
class StageSettings:
    """Base class of the frozen dataclass that holds a stage's settings.

    A subclass gives every field a default, documents it under `Attributes:`, and validates it in `__post_init__`.
    """

    def resolve_paths(self) -> Self:
        """Return these settings with absolute paths, so that they are valid in any working directory."""
        return self

    def to_manifest_dict(self) -> dict[str, Any]:
        """Return the settings that affect the stage's result, in the form that its manifest records.

        They enter the stage's fingerprint. A subclass omits the fields that do not affect the result, and redacts
        credentials.
        """
        return dataclasses.asdict(self)
