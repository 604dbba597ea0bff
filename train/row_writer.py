"""The tasks that take rows from a learner, score them on the validation split, and write them."""

from dataclasses import dataclass

import numpy as np

from ..runner.staging import StagingArea
from ..store.errors import InputError
from ..store.manifests import FileChecksums
from ..store.serialization import Array
from ..store.sr_zarr import CHUNK_ROWS, iter_row_chunks
from .counts.exact import ExactSolver
from .counts.position_index import PositionIndex
from .counts.smoothed.model import SmoothedLearner
from .neural.target_table import write_target_rows
from .ranges import split_range
from .scratch_arrays import ScratchArrayStore
from .settings import TrainSettings
from .task_results import RowsResult
from .validation_loss import sum_loss_by_band

# Each task writes about TASK_ROW_FRACTION of the matrix's rows, but at least MIN_TASK_ROWS rows, to amortise the cost
# of loading a model's weights in every task.
MIN_TASK_ROWS = 3 * CHUNK_ROWS
TASK_ROW_FRACTION = 1 / 24


@dataclass(frozen=True)
class RowWriter:
    """The writer of one matrix. Its `write_` methods are Dask tasks.

    Attributes:
        matrix_name: "sr" or "pr".
        settings: The training settings.
        vocabulary_size: The number of rows and of columns.
        first_word_id: The id of the first ordinary word.
        validation_index: The position index of the validation split.
        staging: The staging area that receives the chunks.
    """

    matrix_name: str
    settings: TrainSettings
    vocabulary_size: int
    first_word_id: int
    validation_index: PositionIndex
    staging: StagingArea

    @property
    def task_ranges(self) -> list[range]:
        """The word ids of each task. Each range starts at a multiple of `CHUNK_ROWS`."""
        chunk_count = round(self.vocabulary_size * TASK_ROW_FRACTION / CHUNK_ROWS)
        return split_range(max(MIN_TASK_ROWS, chunk_count * CHUNK_ROWS), range(self.vocabulary_size))

    def write_table_rows(
        self, solver: ExactSolver, gamma_index: int, target_table: ScratchArrayStore | None, word_ids: range
    ) -> RowsResult:
        """Score and write some rows of the exact table.

        Args:
            solver: The solver, after all its panels are solved.
            gamma_index: The index of its discount factor.
            target_table: The scratch store of the table that `fitted` is trained against, or None to write `sr.zarr`.
            word_ids: One of `task_ranges`.

        Returns:
            The staged chunks, the loss sums, and log-normalisers of 0.
        """
        return RowsResult.concatenate(
            [
                self._write_block(gamma_index, block_ids, solver.read_rows(block_ids), target_table=target_table)
                for block_ids in split_range(CHUNK_ROWS, word_ids)
            ]
        )

    def write_smoothed_rows(self, learner: SmoothedLearner, word_ids: range) -> list[RowsResult]:
        """Score and write the smoothed rows of some words, and return one result per discount factor.

        Args:
            learner: The learner, after all its bands are fitted.
            word_ids: One of `task_ranges`.
        """
        gammas = self.settings.gammas
        model = learner.load_model()
        boundary_rows = model.compute_boundary_rows(gammas)
        results_by_gamma: list[list[RowsResult]] = [[] for _ in gammas]
        for block_ids in split_range(CHUNK_ROWS, word_ids):
            for gamma_index, rows in enumerate(model.iter_rows(block_ids, gammas, boundary_rows)):
                results_by_gamma[gamma_index].append(self._write_block(gamma_index, block_ids, rows))
        return [RowsResult.concatenate(results) for results in results_by_gamma]

    def write_network_rows(self, weights_path: str, word_ids: range) -> list[RowsResult]:
        """Score and write the trained network's rows for some words, and return one result per discount factor.

        Args:
            weights_path: The path of the network's weights in the staging area.
            word_ids: One of `task_ranges`.
        """
        from .neural.tasks import compute_network_rows

        blocks_by_gamma = compute_network_rows(
            self.staging, weights_path, self.vocabulary_size, self.settings, word_ids
        )
        results = []
        for gamma_index, blocks in enumerate(blocks_by_gamma):
            block_results = [
                self._write_block(gamma_index, block_ids, rows, log_normalizers)
                for block_ids, (rows, log_normalizers) in zip(split_range(CHUNK_ROWS, word_ids), blocks, strict=True)
            ]
            results.append(RowsResult.concatenate(block_results))
        return results

    def _write_block(
        self,
        gamma_index: int,
        word_ids: range,
        rows: Array,
        log_normalizers: Array | None = None,
        *,
        target_table: ScratchArrayStore | None = None,
    ) -> RowsResult:
        """Score and write up to `CHUNK_ROWS` rows that sum to 1. Only a network's rows have `log_normalizers`."""
        gamma = self.settings.gammas[gamma_index]
        if log_normalizers is None:
            log_normalizers = np.zeros(len(word_ids))
        elif not np.isfinite(log_normalizers).all():
            setting_name = f"{self.settings.learner}_learning_rate"
            raise InputError(
                f"Training diverged: the network's output for γ = {gamma} is not finite. "
                f"Lower train.{setting_name}={getattr(self.settings, setting_name) or 'auto'}."
            )
        loss_sums = sum_loss_by_band(self.validation_index, gamma, word_ids, rows, first_word_id=self.first_word_id)
        files: FileChecksums = {}
        if target_table is None:
            rows *= np.float32(1 / (1 - gamma))
            for path, data in iter_row_chunks(self.matrix_name, gamma_index, word_ids.start, rows):
                files |= self.staging.write_file(path, data)
        else:
            write_target_rows(target_table, word_ids, rows)
        return RowsResult(files=files, sums=loss_sums.tolist(), normalisers=log_normalizers.tolist())
