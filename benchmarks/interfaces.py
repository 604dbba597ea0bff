"""Time the streaming of the store, and the main job through make, the command line and Python."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from srlex.runner.tasks import get_cpu_count
from srlex.store import open_run

from .measure import SRLEX_EXECUTABLE, Measurement, measure_call, measure_command, print_result, sum_measurements
from .samples import Sample

PYTHON_JOB_CODE = "import srlex, sys; srlex.run(sys.argv[2:], sys.argv[1])"


def _evict_from_page_cache(paths: Iterable[Path]) -> None:
    os.sync()
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _read_sequentially(path: Path) -> None:
    """Read a file into one reused buffer. This is faster than `np.load`, which also incurs page faults."""
    buffer = bytearray(20_000_000)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def benchmark_streaming(sample: Sample) -> None:
    """Time `Run.chunks` against reading a .npy file of the same values, both with a cold page cache.

    Args:
        sample: The text whose store is read.
    """
    run_path = sample.ensure_analyzed()
    run = open_run(run_path)
    with tempfile.TemporaryDirectory(dir=sample.directory) as directory:
        npy_path = Path(directory, "sr.npy")
        array = np.lib.format.open_memmap(npy_path, "w+", np.float32, run.to_zarr().shape)
        for chunk in run.chunks():
            array[run.get_gamma_index(chunk.gamma), chunk.start : chunk.start + len(chunk.words)] = chunk.values
        del array
        store_paths = [path for path in (run_path / "sr.zarr").rglob("*") if path.is_file()]
        _evict_from_page_cache([npy_path, *store_paths])
        measurement = measure_call(lambda: sum(chunk.values.nbytes for chunk in run.chunks()))
        baseline = measure_call(lambda: _read_sequentially(npy_path))
    print_result(f"streaming {measurement.result / 1e9:.1f} GB, cold, against a .npy file", measurement, baseline)


def _measure_stage_commands(executable: str, sample: Sample, **environment: str) -> Measurement:
    """Measure `ingest`, `train` and `analyze` as three processes on a new run. The result lists their times."""
    with tempfile.TemporaryDirectory(dir=sample.directory) as run_path:
        measurements = [
            measure_command([executable, *arguments, "--run", run_path], **environment)
            for arguments in (["ingest", *sample.corpus], ["train"], ["analyze"])
        ]
    times = " + ".join(f"{measurement.seconds:.1f}" for measurement in measurements)
    return replace(sum_measurements(*measurements), result=f"{times} s")


def benchmark_main_job(sample: Sample) -> None:
    """Time the main job through each interface. The last run is kept for the other benchmarks.

    Args:
        sample: The text.
    """
    run_path = sample.run_path
    make_variables = [f"CORPUS={' '.join(sample.corpus)}", f"RUN={run_path}"]
    commands = {
        "Python": [sys.executable, "-c", PYTHON_JOB_CODE, run_path, *sample.corpus],
        "the command line": [SRLEX_EXECUTABLE, "run", *sample.corpus, "--run", run_path],
        "make": ["make", "-C", Path(__file__).parents[1], "ingest", "train", "analyze", *make_variables],
    }
    baseline = _measure_stage_commands(sample.earlier_executable, sample) if sample.earlier_executable else None
    if baseline:
        print(f"The three commands of the earlier version take {baseline.result}.")
    for interface, command in commands.items():
        shutil.rmtree(run_path, ignore_errors=True)
        measurement = measure_command(command)
        manifests = open_run(run_path).get_manifests().values()
        note = ", ".join(f"{manifest.stage} {manifest.seconds:.0f} s" for manifest in manifests)
        print_result(f"{sample.token_count:,} tokens, through {interface}", measurement, baseline, note=note)


def benchmark_first_job(sample: Sample) -> None:
    """Time the main job with an empty numba cache, as it is after installation.

    Args:
        sample: The text.
    """
    measurements = []
    for executable in sample.executables:
        with tempfile.TemporaryDirectory() as cache_directory:
            measurements.append(_measure_stage_commands(executable, sample, NUMBA_CACHE_DIR=cache_directory))
    times = " against ".join(measurement.result for measurement in measurements)
    print_result("three commands, with an empty numba cache", *measurements, note=times)


def benchmark_busy_job(sample: Sample) -> None:
    """Time the main job while one busy process for each core competes with it, against its time without them.

    Args:
        sample: The text.
    """
    quiet_measurement = _measure_stage_commands(SRLEX_EXECUTABLE, sample)
    with contextlib.ExitStack() as exit_stack:
        for _ in range(get_cpu_count()):
            process = exit_stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            exit_stack.callback(process.kill)
        busy_measurement = _measure_stage_commands(SRLEX_EXECUTABLE, sample)
    print_result("three commands, without and with busy processes", quiet_measurement, busy_measurement)
