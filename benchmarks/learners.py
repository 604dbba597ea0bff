"""Time the learners: `exact` against dense solves, the others against another release, and their scaling."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg

from srlex.ingest import copy_corpus
from srlex.store import open_run
from srlex.store.directory import Directory
from srlex.store.progress import NULL_REPORTER, Reporter
from srlex.train import TrainSettings, train
from srlex.train.counts.position_index import PositionIndex
from srlex.train.lambda_returns import LambdaReturn
from srlex.train.scratch_arrays import ScratchArrayStore
from srlex.train.vocabulary import EOS_ID, select_vocabulary

from .ingest import NO_TAGGER_OPTION
from .measure import (
    SRLEX_EXECUTABLE,
    Measurement,
    measure_call,
    measure_command,
    measure_in_subprocess,
    print_result,
    sum_measurements,
)
from .samples import TOKENIZED_OPTIONS, Sample

WORKER_MEMORY_BYTES = 2_000_000_000


@contextlib.contextmanager
def _create_untrained_run(sample: Sample) -> Iterator[Path]:
    """Yield the path of a temporary run that has only the sample's ingested corpus."""
    with tempfile.TemporaryDirectory(dir=sample.directory) as directory:
        run_path = Path(directory, "run")
        copy_corpus(run_path, sample.ensure_ingested())
        yield run_path


def _measure_dense_solve(position_index: PositionIndex, position_counts: np.ndarray, gamma: float) -> Measurement:
    """Measure the dense solution of (I - B) m = O. The result is m, with shape (vocabulary, vocabulary)."""
    vocabulary_size = len(position_counts)
    weights = LambdaReturn(gamma, TrainSettings().td_lambda)
    observed = position_index.count_successors(
        range(vocabulary_size), vocabulary_size, weights.lag_weights, weights.tail_factor
    )
    observed *= (weights.observed_weight / np.maximum(position_counts[:, None], 1)).astype(np.float32)
    system = observed * np.float32(-weights.get_bootstrap_weight(is_last_lag=False) / weights.observed_weight)
    system[:, EOS_ID] = observed[:, EOS_ID] * -weights.get_bootstrap_weight(is_last_lag=True) / weights.observed_weight
    system.flat[:: vocabulary_size + 1] += 1
    return measure_call(
        partial(scipy.linalg.solve, system, observed, overwrite_a=True, overwrite_b=True, check_finite=False)
    )


def benchmark_exact(sample: Sample) -> None:
    """Time the whole `train` command against dense solves alone, which exclude counting and writing.

    Args:
        sample: The text.
    """
    with _create_untrained_run(sample) as run_path:
        measurement = measure_command([SRLEX_EXECUTABLE, "train", "--run", run_path, "--set=train.learner=exact"])
        run = open_run(run_path)
        _, mapped_corpus = select_vocabulary(run.corpus, TrainSettings(), [], NULL_REPORTER)
        scratch_arrays = ScratchArrayStore(Directory.from_location(run_path.with_name("scratch")))
        position_index = PositionIndex.from_corpus(mapped_corpus, "train", scratch_arrays)
        lag_count = len(LambdaReturn(max(run.gammas), 1).lag_weights)
        for segment_start in position_index.segment_starts:
            position_index.write_segment(segment_start, mapped_corpus, lookahead=lag_count)
        position_counts = position_index.count_positions()
        solves = []
        max_error = 0.0
        for gamma in run.gammas:
            solve = _measure_dense_solve(position_index, position_counts, gamma)
            for chunk in run.chunks(gamma):
                rows = slice(chunk.start, chunk.start + len(chunk.words))
                errors = np.abs(chunk.values * (1 - gamma) - solve.result[rows]).sum(axis=1)
                max_error = max(max_error, errors[position_counts[rows] > 0].max(initial=0))
            solves.append(replace(solve, result=None))
            # Free the dense solution before the next iteration allocates another one.
            del solve
    title = f"{mapped_corpus.vocabulary_size:,} words, against scipy.linalg.solve"
    print_result(title, measurement, sum_measurements(*solves), note=f"maximum row error {max_error:.1e}")


def _measure_training(sample: Sample, executable: str, *options: str) -> Measurement:
    """Measure `train`. The result is the held-out losses, as text."""
    with tempfile.TemporaryDirectory(dir=sample.directory) as run_path:
        # Every version trains on a corpus that `ingest_executable` ingested, because different versions would sample
        # different validation text.
        ingest_executable = sample.earlier_executable or SRLEX_EXECUTABLE
        measure_command([ingest_executable, "ingest", *sample.corpus, "--run", run_path, NO_TAGGER_OPTION])
        training = measure_command([executable, "train", "--run", run_path, *options])
        losses = open_run(run_path).train_manifest.summary["held_out"].values()
    return replace(training, result=" / ".join(f"{loss:.3f}" for loss in losses) or "none")


def _compare_training(sample: Sample, title: str, *options: str) -> None:
    measurements = [_measure_training(sample, executable, *options) for executable in sample.executables]
    losses = " against ".join(measurement.result for measurement in measurements)
    print_result(title, *measurements, note=f"held-out loss {losses}")


def benchmark_default_training(sample: Sample) -> None:
    """Time `train` with each version's default settings.

    Args:
        sample: The text.
    """
    _compare_training(sample, "train")


def benchmark_fitted(sample: Sample) -> None:
    """Time `fitted` in float32, as most laptops run it.

    Args:
        sample: The text.
    """
    _compare_training(sample, "fitted in float32", "--set=train.learner=fitted", "--set=train.precision=float32")


def _measure_cluster_training(sample: Sample, worker_count: int) -> Measurement:
    """Measure `train` on single-threaded workers, excluding their start-up. The result is the train manifest."""
    from distributed import Client, LocalCluster

    options = {"security": True, "protocol": "tls://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        _create_untrained_run(sample) as run_path,
        LocalCluster(
            n_workers=worker_count, threads_per_worker=1, memory_limit=WORKER_MEMORY_BYTES, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        return measure_call(partial(train, run_path, TrainSettings(), client=client), children_only=True)


def benchmark_train_workers(sample: Sample) -> None:
    """Time the default learner on two workers against one, and compare the checksums of both stores.

    Args:
        sample: The text.
    """
    two_workers = _measure_cluster_training(sample, 2)
    one_worker = _measure_cluster_training(sample, 1)
    checksums = one_worker.result.files
    differing_paths = [path for path, checksum in two_workers.result.files.items() if checksum != checksums[path]]
    note = "identical stores"
    if differing_paths:
        note = f"{len(differing_paths)} FILES DIFFER: {', '.join(differing_paths[:10])}"
    title = f"train, {two_workers.result.summary['words']:,} words, two workers against one"
    print_result(title, two_workers, one_worker, note=note)


class _TimingReporter(Reporter):
    """A reporter that records the time of the last progress update of each label."""

    def __init__(self) -> None:
        self.start_time = time.perf_counter()
        self.seconds_by_label: dict[str, float] = {}

    def progress(self, label: str, done: int, total: int) -> None:
        self.seconds_by_label[label] = time.perf_counter() - self.start_time


def _time_counting(run_path: Path) -> float:
    """Train `exact` at one γ, and return the seconds until its counting is complete."""
    reporter = _TimingReporter()
    train(run_path, TrainSettings(learner="exact", gammas=(0.2,), min_count=1), reporter=reporter)
    return reporter.seconds_by_label["Counting, γ = 0.2"]


def benchmark_corpus_growth(sample: Sample) -> None:
    """Time ingest and counting on one copy of the text, and on ten copies.

    Args:
        sample: The text.
    """
    for copy_count in (1, 10):
        with tempfile.TemporaryDirectory(dir=sample.directory) as directory:
            corpus_directory = Path(directory, "texts")
            corpus_directory.mkdir()
            for index in range(copy_count):
                os.link(sample.ensure_lines_file(), corpus_directory / f"{index}.txt")
            run_path = Path(directory, "run")
            ingest = measure_command(
                [SRLEX_EXECUTABLE, "ingest", corpus_directory, "--run", run_path, *TOKENIZED_OPTIONS]
            )
            token_count = open_run(run_path).corpus.summary["tokens"]
            print_result(f"ingest, {token_count:,} tokens, already tokenised", ingest)
            training = measure_in_subprocess(partial(_time_counting, run_path))
            note = f"sorting and counting {training.result:.1f} s"
            print_result(f"exact at γ = 0.2, {token_count:,} tokens", training, note=note)
