"""Measure time and peak memory, and print the result lines of the benchmarks."""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil

SRLEX_EXECUTABLE = str(Path(sys.executable).with_name("srlex"))


@dataclass(frozen=True)
class Measurement:
    """The cost and the result of a call.

    Attributes:
        seconds: The wall-clock time.
        peak_bytes: The peak of the total resident memory of the measured processes.
        result: The call's return value.
    """

    seconds: float
    peak_bytes: int
    result: Any = None

    def scale_time(self, factor: float) -> Measurement:
        """Return this measurement with its time extrapolated.

        Args:
            factor: The ratio of the target workload to the measured one.
        """
        return replace(self, seconds=self.seconds * factor)


def measure_call(function: Callable[[], Any], *, children_only: bool = False) -> Measurement:
    """Call a function, and sample the memory of this process and its descendants meanwhile.

    Args:
        function: The workload.
        children_only: Whether to exclude the memory of this process.
    """
    current_process = psutil.Process()
    memory_samples = [0]
    stop_event = threading.Event()

    def sample_memory() -> None:
        # Delay the first memory sample, because between fork and exec a child process reports the memory of its parent.
        stop_event.wait(0.05)
        while True:
            total_bytes = 0
            for process in current_process.children(recursive=True) + ([] if children_only else [current_process]):
                with contextlib.suppress(psutil.Error):
                    total_bytes += process.memory_info().rss
            memory_samples.append(total_bytes)
            if stop_event.wait(0.25):
                return

    sampling_thread = threading.Thread(target=sample_memory)
    sampling_thread.start()
    try:
        start_time = time.perf_counter()
        result = function()
        seconds = time.perf_counter() - start_time
    finally:
        stop_event.set()
        sampling_thread.join()
    return Measurement(seconds, max(memory_samples), result)


def sum_measurements(*measurements: Measurement) -> Measurement:
    """Return the total time, the peak memory and the last result of consecutive workloads.

    Args:
        *measurements: The workloads, in execution order.
    """
    seconds = sum(measurement.seconds for measurement in measurements)
    peak_bytes = max(measurement.peak_bytes for measurement in measurements)
    return Measurement(seconds, peak_bytes, measurements[-1].result)


def compute_median(measurements: Sequence[Measurement]) -> Measurement:
    """Return the median time and the peak memory of repeats.

    Args:
        measurements: Repeats of one workload.
    """
    seconds = statistics.median(measurement.seconds for measurement in measurements)
    return Measurement(seconds, max(measurement.peak_bytes for measurement in measurements))


def measure_in_subprocess(function: Callable[[], Any]) -> Measurement:
    """Call a function in a new process, so that its memory excludes earlier allocations.

    Args:
        function: The workload, which must be picklable.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return measure_call(lambda: pool.submit(function).result(), children_only=True)


def measure_command(command: Sequence[str | os.PathLike[str]], **environment: str) -> Measurement:
    """Measure a process, including its start-up. The result is its standard output.

    Args:
        command: The executable and its arguments.
        **environment: Additional environment variables.
    """

    def run_command() -> str:
        process = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        if process.returncode:
            raise RuntimeError(f"{command} exited with status {process.returncode}:\n{process.stderr}")
        return process.stdout

    return measure_call(run_command, children_only=True)


def print_result(title: str, measurement: Measurement, baseline: Measurement | None = None, *, note: str = "") -> None:
    """Print one line of results.

    Args:
        title: The description of the workload.
        measurement: srlex's measurement.
        baseline: The measurement to compare it with, if any.
        note: Text for the end of the line.
    """
    line = f"{title:<58} {measurement.seconds:9.3f} s {measurement.peak_bytes / 1e9:5.1f} GB"
    if baseline:
        speedup = baseline.seconds / measurement.seconds
        line += f" | baseline {baseline.seconds:9.3f} s {baseline.peak_bytes / 1e9:5.1f} GB | {speedup:6.2f}x"
    print(f"{line}  {note}".rstrip(), flush=True)
