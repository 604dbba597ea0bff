"""The sequence of training tasks, which the client submits. Only the tasks themselves import torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..runner.resources import (
    GPU_RESOURCE,
    MEMORY_RESOURCE,
    get_max_worker_memory,
    map_with_memory_limit,
    register_resource,
)
from ..runner.staging import BuildResult, StagingArea
from ..runner.tasks import Client, run_task
from ..store.corpus import Corpus
from ..store.manifests import FileChecksums
from ..store.progress import Reporter
from ..store.run import MODEL_VOCABULARY_PATH
from ..store.serialization import Array, serialize_table
from ..store.sr_zarr import serialize_labels, serialize_normalizers
from .counts.exact import APPROXIMATE_TOLERANCES, EXACT_TOLERANCES, ExactSolver
from .counts.position_index import PositionIndex
from .counts.smoothed.band_counts import BandCounts
from .counts.smoothed.lag_bands import BAND_COUNT, MAX_LAG
from .counts.smoothed.low_rank import get_factors_path
from .counts.smoothed.model import SmoothedLearner, get_member_rank
from .lambda_returns import LambdaReturn
from .memory import check_memory, estimate_network_memory, estimate_scratch_space, estimate_task_memory
from .row_writer import RowWriter
from .scratch_arrays import ScratchArrayStore
from .settings import TrainSettings
from .summary import TrainSummary
from .task_results import HeldOutLoss, LearnerResult, RowsResult, get_or_compute_result
from .validation_loss import average_loss_by_band
from .vocabulary import MappedCorpus, select_vocabulary

_HELD_OUT_SCHEMA = {
    "matrix": pl.String,
    "learner": pl.String,
    "gamma": pl.Float64,
    "band": pl.String,
    "loss": pl.Float64,
}


class _VocabularyResult(NamedTuple):
    """The result of `_stage_vocabulary`.

    Attributes:
        mapped_corpus: The corpus in the ids of the selected vocabulary.
        files: The checksums of the vocabulary table and of the labels of `sr.zarr`.
        unknown_fraction: The fraction of the corpus's tokens that are outside the vocabulary.
    """

    mapped_corpus: MappedCorpus
    files: FileChecksums
    unknown_fraction: float


def build_model(
    staging: StagingArea, settings: TrainSettings, keep_words: Sequence[str], client: Client | None, reporter: Reporter
) -> BuildResult:
    """Run all training tasks, skipping those that an interrupted attempt completed.

    Args:
        staging: The staging area that receives the files.
        settings: The training settings.
        keep_words: The normalised words of `train.keep_words`.
        client: The Dask client that runs the tasks, or None to run them in this process.
        reporter: The receiver of notes and progress updates.

    Returns:
        The staged files, and a `TrainSummary`.

    Raises:
        ResourceError: If there is not enough memory or disk space. Both are checked before any counting or training.
    """
    matrix_names = ["sr", "pr"] if settings.predecessors else ["sr"]
    vocabulary_task = partial(_stage_vocabulary, staging, settings, keep_words, matrix_names)
    mapped_corpus, files, unknown_fraction = run_task(client, vocabulary_task, reporter=reporter)
    network_resources = _select_network_resources(mapped_corpus, settings, client)
    _check_disk_space(staging, mapped_corpus, settings, len(matrix_names))

    results: list[LearnerResult] = []
    for matrix_name in matrix_names:
        matrix_corpus = mapped_corpus.reverse_streams() if matrix_name == "pr" else mapped_corpus
        builder = _MatrixBuilder(matrix_name, matrix_corpus, settings, staging, client, reporter)
        build_matrix = partial(builder.build_matrix, network_resources)
        results += get_or_compute_result(staging, f"{matrix_name}-matrix", build_matrix, LearnerResult)
        builder.scratch_arrays.delete_arrays()

    files |= _merge_files(results)
    held_out_table = pl.DataFrame([row for result in results for row in result.held_out], schema=_HELD_OUT_SCHEMA)
    files |= staging.write_file("model/held_out.parquet", serialize_table(held_out_table))
    loss_points = [point for result in results for point in result.curves]
    if loss_points:
        files |= staging.write_file("model/losses.parquet", serialize_table(pl.DataFrame(loss_points)))
    overall_losses = held_out_table.filter(matrix="sr", learner=settings.learner, band="all")
    summary = TrainSummary(
        words=mapped_corpus.vocabulary_size,
        unknown_share=unknown_fraction,
        hardware=next((result.hardware for result in results if result.hardware), "CPU, float32"),
        held_out={str(gamma): loss for gamma, loss in overall_losses.select("gamma", "loss").iter_rows()},
    )
    return BuildResult(files, summary)


def _merge_files(results: Iterable[LearnerResult]) -> FileChecksums:
    files: FileChecksums = {}
    for result in results:
        files |= result.files
    return files


def _stage_vocabulary(
    staging: StagingArea,
    settings: TrainSettings,
    keep_words: Sequence[str],
    matrix_names: Sequence[str],
    reporter: Reporter,
) -> _VocabularyResult:
    """Select the vocabulary, and stage its table and the labels of `sr.zarr`."""
    vocabulary, mapped_corpus = select_vocabulary(Corpus(staging.run_directory), settings, keep_words, reporter)
    files: FileChecksums = {}
    for path, data in serialize_labels(vocabulary["word"].to_list(), settings.gammas, matrix_names).items():
        files |= staging.write_file(path, data)
    files |= staging.write_file(MODEL_VOCABULARY_PATH, serialize_table(vocabulary))
    # `counts[0]` is excluded, because `<eos>` does not count as a token. The unknown-word tokens have the ids from 1 to
    # `first_word_id - 1`.
    counts = vocabulary["count"].to_numpy()
    unknown_fraction = float(counts[1 : mapped_corpus.first_word_id].sum() / counts[1:].sum())
    return _VocabularyResult(mapped_corpus, files, unknown_fraction)


def _check_disk_space(
    staging: StagingArea, mapped_corpus: MappedCorpus, settings: TrainSettings, matrix_count: int
) -> None:
    matrix_bytes = 4 * mapped_corpus.vocabulary_size**2 * matrix_count * len(settings.gammas)
    required_bytes = matrix_bytes + estimate_scratch_space(mapped_corpus, settings)
    # Subtract `staged_bytes`, because `required_bytes` includes the files that an interrupted attempt already wrote.
    staged_bytes = sum(staging.run_directory.get_file_sizes(staging.prefix).values())
    staging.run_directory.check_disk_space(required_bytes - staged_bytes, "sr.zarr")


def _select_network_resources(
    mapped_corpus: MappedCorpus, settings: TrainSettings, client: Client | None
) -> dict[str, float]:
    """Return the Dask resources of the task that trains the network, after checking that every task fits a worker."""
    vocabulary_size = mapped_corpus.vocabulary_size
    available_bytes = get_max_worker_memory(client)
    on_cluster = client is not None
    task_bytes = estimate_task_memory(mapped_corpus, settings)
    check_memory(task_bytes, available_bytes, vocabulary_size, settings, on_cluster=on_cluster)
    if not settings.has_network:
        return {}
    network_bytes = estimate_network_memory(vocabulary_size, settings)
    if settings.device != "cpu":
        # `resource_name` includes `network_bytes`, because a GPU that has enough memory for one network may have too
        # little for another.
        resource_name = f"{GPU_RESOURCE}-{network_bytes}"
        count_gpus = partial(_count_usable_gpus, vocabulary_size, settings)
        gpu_counts = [count_gpus(None)] if client is None else register_resource(client, resource_name, count_gpus)
        if any(gpu_counts):
            return {resource_name: 1}
    check_memory(network_bytes, available_bytes, vocabulary_size, settings, on_cluster=on_cluster)
    if settings.device == "cuda":
        run_task(client, partial(_check_gpu, vocabulary_size, settings))
    return {MEMORY_RESOURCE: network_bytes}


# `_count_usable_gpus`, `_check_gpu` and `_run_network_training` import the `neural` modules lazily, so that only the
# Dask workers import torch, and the client process does not.


def _count_usable_gpus(vocabulary_size: int, settings: TrainSettings, _worker: object) -> float:
    """Return 1 if this process has a GPU that can train the network, and otherwise 0."""
    from .neural.hardware import diagnose_gpu, has_gpu

    return float(has_gpu() and diagnose_gpu(vocabulary_size, settings) is None)


def _check_gpu(vocabulary_size: int, settings: TrainSettings, _reporter: Reporter) -> None:
    """Raise the `ResourceError` that explains why `train.device=cuda` cannot be satisfied in this process."""
    from .neural.hardware import select_hardware

    select_hardware(settings, vocabulary_size)


def _run_network_training(*arguments: Any) -> LearnerResult:
    from .neural.tasks import train_network

    return train_network(*arguments)


def _stage_factors(staging: StagingArea, matrix_name: str, learner: SmoothedLearner) -> FileChecksums:
    return staging.write_file(get_factors_path(matrix_name), learner.load_model().serialize_factors())


def _count_positions(position_index: PositionIndex, _reporter: Reporter) -> Array:
    return position_index.count_positions()


@dataclass(frozen=True)
class _MatrixBuilder:
    """The builder of the successor or the predecessor matrices. Each task's result is stored for a resumed training.

    Attributes:
        matrix_name: "sr" or "pr".
        mapped_corpus: The corpus, which is reversed for "pr".
        settings: The training settings.
        staging: The staging area that receives the files and the tasks' results.
        client: The Dask client that runs the tasks, or None to run them in this process.
        reporter: The receiver of notes and progress updates.
    """

    matrix_name: str
    mapped_corpus: MappedCorpus
    settings: TrainSettings
    staging: StagingArea
    client: Client | None
    reporter: Reporter

    @property
    def scratch_arrays(self) -> ScratchArrayStore:
        """The store of this matrix's intermediate arrays."""
        return ScratchArrayStore(self.staging.scratch_directory / self.matrix_name)

    def build_matrix(self, network_resources: dict[str, float]) -> list[LearnerResult]:
        """Learn and stage the matrix of every discount factor.

        Args:
            network_resources: The Dask resources of the task that trains the network.

        Returns:
            A result for each exact table, then one for the network, then one for each matrix that the network wrote.
        """
        settings = self.settings
        mapped_corpus = self.mapped_corpus
        training_index = PositionIndex.from_corpus(mapped_corpus, "train", self.scratch_arrays)
        validation_index = PositionIndex.from_corpus(mapped_corpus, "validation", self.scratch_arrays, max_segments=1)
        writer = RowWriter(
            self.matrix_name,
            settings,
            mapped_corpus.vocabulary_size,
            mapped_corpus.first_word_id,
            validation_index,
            self.staging,
        )
        if settings.learner == "td":
            self._write_position_indexes([validation_index])
            return self._build_network(writer, None, network_resources)

        self._write_position_indexes([validation_index, training_index])
        if settings.learner == "smoothed":
            return self._build_smoothed_model(training_index, writer)

        position_counts = run_task(self.client, partial(_count_positions, training_index))
        results = []
        for gamma_index in range(len(settings.gammas)):
            solve_table = partial(self._solve_table, gamma_index, training_index, position_counts, writer)
            result_name = f"{self.matrix_name}/table-{gamma_index}"
            results.append(get_or_compute_result(self.staging, result_name, solve_table, LearnerResult))
            self._get_solver_arrays(gamma_index).delete_arrays()
        if settings.learner == "fitted":
            results += self._build_network(writer, position_counts, network_resources)
        return results

    def _get_solver_arrays(self, gamma_index: int) -> ScratchArrayStore:
        return self.scratch_arrays / f"solving-{gamma_index}"

    def _get_target_table(self, gamma_index: int) -> ScratchArrayStore:
        return self.scratch_arrays / f"table/{gamma_index}"

    def _map_tasks[T](
        self,
        progress_label: str,
        step_name: str,
        task: Callable[[Any], T],
        items: Iterable[Any],
        record_type: type | None = None,
    ) -> list[T]:
        """Run `task` on each item that has no stored result under `step_name`, and return all results in order."""
        result_prefix = f"{self.matrix_name}/{step_name}"
        resumable_tasks = (
            partial(get_or_compute_result, self.staging, f"{result_prefix}-{index}", partial(task, item), record_type)
            for index, item in enumerate(items)
        )
        task_bytes = estimate_task_memory(self.mapped_corpus, self.settings)
        return map_with_memory_limit(
            self.client, call, resumable_tasks, task_bytes=task_bytes, label=progress_label, reporter=self.reporter
        )

    def _write_position_indexes(self, indexes: Sequence[PositionIndex]) -> None:
        # `lookahead` must cover the lag bands and the longest λ-return, which is that of the held-out loss (λ = 1) at
        # the largest γ.
        lookahead = max(MAX_LAG, len(LambdaReturn(max(self.settings.gammas), 1).lag_weights))
        tasks = [
            partial(index.write_segment, segment_start, self.mapped_corpus, lookahead=lookahead)
            for index in indexes
            for segment_start in index.segment_starts
        ]
        self._map_tasks("Sorting the text", "text", call, tasks)

    def _build_smoothed_model(self, training_index: PositionIndex, writer: RowWriter) -> list[LearnerResult]:
        """Fit `smoothed` and write its rows. Return the result for its factors, followed by one per discount factor."""
        vocabulary_size = self.mapped_corpus.vocabulary_size
        stream_length = self.mapped_corpus.corpus.get_stream_length()
        counts = BandCounts(training_index, stream_length, vocabulary_size, self.scratch_arrays / "counts")
        learner = SmoothedLearner(
            counts=counts,
            rank=get_member_rank(self.mapped_corpus, self.settings),
            seed=self.settings.seed,
            arrays=self.scratch_arrays / "factors",
        )
        self._map_tasks("Counting pairs", "pairs", counts.write_block, counts.blocks)
        self._map_tasks("Fitting factors", "member", learner.fit_member, learner.members)
        # The last bands have the most pairs, so they start first.
        self._map_tasks("Fitting lag bands", "band", learner.fit_band, reversed(range(BAND_COUNT)))
        stage_factors = partial(_stage_factors, self.staging, self.matrix_name)
        [factor_files] = self._map_tasks("", "factors", stage_factors, [learner])
        write_rows = partial(writer.write_smoothed_rows, learner)
        return [LearnerResult(files=factor_files), *self._write_all_gammas(write_rows, writer.task_ranges)]

    def _solve_table(
        self, gamma_index: int, training_index: PositionIndex, position_counts: Array, writer: RowWriter
    ) -> LearnerResult:
        """Solve one exact table, and write it to `sr.zarr` for `exact` or to its target table for `fitted`."""
        gamma = self.settings.gammas[gamma_index]
        is_final_result = self.settings.learner == "exact"
        solver = ExactSolver.from_index(
            training_index,
            position_counts,
            LambdaReturn(gamma, self.settings.td_lambda),
            EXACT_TOLERANCES if is_final_result else APPROXIMATE_TOLERANCES,
            self._get_solver_arrays(gamma_index),
        )
        self._map_tasks(f"Counting, γ = {gamma}", f"count-{gamma_index}", solver.count_block, solver.row_blocks)
        [sweep_count] = self._map_tasks("", f"plan-{gamma_index}", ExactSolver.plan_sweeps, [solver])
        solve_panel = partial(solver.solve_panel, sweep_count=sweep_count)
        self._map_tasks(f"Solving, γ = {gamma}", f"solve-{gamma_index}", solve_panel, solver.column_panels)

        target_table = None if is_final_result else self._get_target_table(gamma_index)
        write_rows = partial(writer.write_table_rows, solver, gamma_index, target_table)
        progress_label = f"Writing matrix rows, γ = {gamma}" if is_final_result else ""
        row_results = self._map_tasks(progress_label, f"rows-{gamma_index}", write_rows, writer.task_ranges, RowsResult)
        return self._merge_row_results("exact", gamma_index, row_results)

    def _build_network(
        self, writer: RowWriter, position_counts: Array | None, resources: dict[str, float]
    ) -> list[LearnerResult]:
        """Train the network and write its rows. Return its result, followed by one for each discount factor."""
        settings = self.settings
        target_tables = [self._get_target_table(gamma_index) for gamma_index in range(len(settings.gammas))]
        training_task = partial(
            _run_network_training,
            self.matrix_name,
            self.mapped_corpus,
            settings,
            self.staging,
            target_tables,
            position_counts,
        )
        run_training = partial(run_task, self.client, training_task, reporter=self.reporter, resources=resources)
        network_result = get_or_compute_result(self.staging, f"{self.matrix_name}-trained", run_training, LearnerResult)
        (self.scratch_arrays / "table").delete_arrays()

        [weights_path] = network_result.files
        write_rows = partial(writer.write_network_rows, weights_path)
        return [network_result, *self._write_all_gammas(write_rows, writer.task_ranges)]

    def _write_all_gammas(
        self, write_rows: Callable[[range], list[RowsResult]], task_ranges: list[range]
    ) -> list[LearnerResult]:
        """Run tasks that each write some rows for every discount factor, and return one result per discount factor."""
        results_by_task = self._map_tasks("Writing matrix rows", "model-rows", write_rows, task_ranges, RowsResult)
        return [
            self._merge_row_results(self.settings.learner, gamma_index, row_results)
            for gamma_index, row_results in enumerate(zip(*results_by_task, strict=True))
        ]

    def _merge_row_results(self, learner: str, gamma_index: int, row_results: Sequence[RowsResult]) -> LearnerResult:
        """Combine the results for all rows of one matrix, and stage its log-normalisers if it is the final result."""
        all_rows = RowsResult.concatenate(row_results)
        files = all_rows.files
        if learner == self.settings.learner:
            log_normalizers = np.array(all_rows.normalisers)
            path, data = serialize_normalizers(self.matrix_name, gamma_index, log_normalizers)
            files |= self.staging.write_file(path, data)
        gamma = self.settings.gammas[gamma_index]
        loss_by_band = average_loss_by_band([all_rows.sums])
        held_out = [
            HeldOutLoss(matrix=self.matrix_name, learner=learner, gamma=gamma, band=band, loss=loss)
            for band, loss in loss_by_band.items()
        ]
        return LearnerResult(files=files, held_out=held_out)
