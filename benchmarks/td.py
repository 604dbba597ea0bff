"""Time a `td` step against the dense reference, on the same real batches and in the same precision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from srlex.store import open_run
from srlex.store.progress import NULL_REPORTER
from srlex.train import TrainSettings
from srlex.train.neural.hardware import select_hardware
from srlex.train.neural.loader import BatchDataset, WindowReader
from srlex.train.neural.td_step import TdLearner
from srlex.train.vocabulary import select_vocabulary

from .dense_td import DenseTdLearner
from .measure import Measurement, measure_call, print_result

STEP_OPTIONS = {"learning_rate": 1e-4, "ema_decay": 0.999}
PAPER_SETTINGS = TrainSettings(learner="td", min_count=1)
# On a CPU, the dense step is timed on DENSE_CPU_WINDOWS windows, and its time is extrapolated to the whole batch.
DENSE_CPU_WINDOWS = 16


def _measure_step(run_step: Callable[[Any], None], batches: Sequence[Any], *, warmup: Sequence[Any]) -> Measurement:
    """Return the mean time of `run_step` over `batches`, after calling it on the `warmup` batches."""

    def run_steps(step_batches: Sequence[Any]) -> None:
        for batch in step_batches:
            run_step(batch)
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    run_steps(warmup)
    return measure_call(lambda: run_steps(batches)).scale_time(1 / len(batches))


def benchmark_td_step(run_path: Path, settings: TrainSettings = PAPER_SETTINGS, *, use_compile: bool = False) -> float:
    """Print the step times in the hardware's selected precision, and without `use_compile` also in float32.

    Args:
        run_path: An ingested run.
        settings: The training settings.
        use_compile: The value of `train.td_compile`.

    Returns:
        The seconds of one step in the selected precision.
    """
    hardware = select_hardware(settings)
    is_gpu = hardware.device.type == "cuda"
    _, mapped_corpus = select_vocabulary(open_run(run_path).corpus, settings, [], NULL_REPORTER)
    vocabulary_size = mapped_corpus.vocabulary_size
    dataset = BatchDataset(
        windows=WindowReader(mapped_corpus=mapped_corpus, window_length=settings.td_window),
        batch_size=settings.td_batch,
        steps=range(100 if is_gpu else 1),
        seed=0,
        pad_to=128 if is_gpu else 1,
    )
    batches = list(dataset)
    window_count = len(batches[0].word_indices)
    dense_window_count = window_count if is_gpu else min(DENSE_CPU_WINDOWS, window_count)
    dense_batches = [
        batch.word_ids[batch.word_indices[:dense_window_count]].to(hardware.device) for batch in batches[:20]
    ]
    dense_warmup = [dense_batches[0][: dense_window_count if is_gpu else 1]]
    mean_distinct_words = sum(len(batch.word_ids) for batch in batches) // len(batches)

    def benchmark_precision(dtype: torch.dtype) -> float:
        dense_learner = DenseTdLearner(vocabulary_size, settings, hardware.device, dtype)
        baseline = _measure_step(partial(dense_learner.run_step, **STEP_OPTIONS), dense_batches, warmup=dense_warmup)
        learner_hardware = replace(hardware, dtype=dtype)
        learner = TdLearner(vocabulary_size, replace(settings, td_compile=use_compile), learner_hardware)
        measurement = _measure_step(partial(learner.run_step, **STEP_OPTIONS), batches, warmup=batches)
        print_result(
            f"td step, {learner_hardware}{', compiled' if use_compile else ''}",
            measurement,
            baseline.scale_time(window_count / dense_window_count),
            note=f"{measurement.seconds * 1000:.1f} ms, {mean_distinct_words} distinct words of {vocabulary_size:,}",
        )
        return measurement.seconds

    if not use_compile and hardware.dtype != torch.float32:
        benchmark_precision(torch.float32)
    return benchmark_precision(hardware.dtype)
