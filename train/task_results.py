"""The results of training tasks, and their storage in the staging area, from which an interrupted training resumes.

The field names of the records are the keys of the stored JSON.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self, TypedDict, cast

import numpy as np

from ..runner.staging import StagingArea
from ..store.manifests import FileChecksums


class LossPoint(TypedDict):
    """One point of a network's loss curve.

    Attributes:
        step: The number of completed training steps.
        epoch: The number of completed epochs, which may be fractional.
        split: "train" or "validation".
        gamma: The discount factor of the head.
        kl: The mean KL divergence between the targets and the network's output, in nats.
        cross_entropy: The mean cross-entropy between the targets and the network's output, in nats.
    """

    step: int
    epoch: float
    split: str
    gamma: float
    kl: float
    cross_entropy: float


class MatrixLossPoint(LossPoint):
    """A row of `model/losses.parquet`.

    Attributes:
        matrix: "sr" or "pr".
    """

    matrix: str


class HeldOutLoss(TypedDict):
    """A row of `model/held_out.parquet`.

    Attributes:
        matrix: "sr" or "pr".
        learner: The learner that produced the rows. A `fitted` run also scores its target table, as "exact".
        gamma: The discount factor.
        band: "all", or a key of `FREQUENCY_BANDS`.
        loss: The mean cross-entropy in nats.
    """

    matrix: str
    learner: str
    gamma: float
    band: str
    loss: float


@dataclass(frozen=True, kw_only=True)
class RowsResult:
    """The result of writing and scoring a range of rows for one discount factor.

    Attributes:
        files: The checksums of the staged chunks.
        sums: The result of `sum_loss_by_band` for these rows, as nested lists.
        normalisers: The log-normaliser of each row.
    """

    files: FileChecksums
    sums: list[list[float]]
    normalisers: list[float]

    @classmethod
    def concatenate(cls, results: Sequence[Self]) -> Self:
        """Combine the results of consecutive ranges of rows.

        Args:
            results: At least one result, in row order.
        """
        return cls(
            files={path: checksum for result in results for path, checksum in result.files.items()},
            sums=np.sum([result.sums for result in results], axis=0).tolist(),
            normalisers=[value for result in results for value in result.normalisers],
        )


@dataclass(frozen=True, kw_only=True)
class LearnerResult:
    """The result of training a network, or of writing the complete matrix of one discount factor.

    Attributes:
        files: The checksums of the staged files.
        held_out: The validation losses of a matrix.
        curves: The loss curves of a network.
        hardware: The device and the floating-point type that trained a network.
    """

    files: FileChecksums
    held_out: list[HeldOutLoss] = field(default_factory=list)
    curves: list[MatrixLossPoint] = field(default_factory=list)
    hardware: str | None = None


def get_or_compute_result[T](
    staging: StagingArea, name: str, compute: Callable[[], T], record_type: type | None = None
) -> T:
    """Return a task's stored result, or compute and store it.

    Args:
        staging: The staging area that stores the result.
        name: The name of the result, which is unique within the stage.
        compute: The task.
        record_type: The dataclass of the result, or of its items if it is a list. None for a plain JSON value.
    """
    if record_type is None:
        return staging.get_or_compute(name, compute)
    stored_value = staging.get_or_compute(name, lambda: _convert_to_json(compute()))
    if isinstance(stored_value, list):
        return cast(T, [record_type(**fields) for fields in stored_value])
    return cast(T, record_type(**stored_value))


def _convert_to_json(result: Any) -> Any:
    return [asdict(record) for record in result] if isinstance(result, list) else asdict(result)
