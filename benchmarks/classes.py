"""Compare the time, memory and scores of `srlex classes` with ClusterCat, and with word2vec followed by k-means."""

import functools
import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from uv import find_uv_bin

from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.analyze.classes.scoring import score_classes
from srlex.ingest import ingest
from srlex.runner.tasks import get_cpu_count
from srlex.store import open_run
from srlex.store.corpus import Corpus

from .measure import (
    SRLEX_EXECUTABLE,
    Measurement,
    compute_median,
    measure_call,
    measure_command,
    print_result,
    sum_measurements,
)
from .samples import TOKENIZED_OPTIONS, TOKENIZED_SETTINGS, Sample

CLASS_COUNT = 17
# On a corpus of fewer than SMALL_CORPUS_TOKENS tokens, word2vec trains for more epochs, and both word2vec and
# ClusterCat use a minimum word count of 1 so that their vocabularies cover the text.
SMALL_CORPUS_TOKENS = 1_000_000


class _SrlexMeasurements(NamedTuple):
    """The measurements of the two commands. The result of `classes` is the table of classes."""

    ingest: Measurement
    classes: Measurement


def train_word2vec(lines_path: Path, token_count: int, *, seed: int = 0) -> Measurement:
    """Train word2vec in its own environment.

    Args:
        lines_path: Tokenised text, with one sentence on each line.
        token_count: The number of tokens in that file.
        seed: gensim's random seed.

    Returns:
        The time of the training alone. The result is a table of each `word`, its `count` and its unit `vector`.
    """
    options = {"epochs": 20, "min_count": 1} if token_count < SMALL_CORPUS_TOKENS else {"epochs": 5, "min_count": 5}
    options |= {"workers": get_cpu_count(), "seed": seed}
    script_path = Path(__file__).with_name("word2vec.py")
    arrays_path = lines_path.with_suffix(".npz")
    process = measure_command(
        [find_uv_bin(), "run", "--script", script_path, lines_path, arrays_path, json.dumps(options)]
    )
    output = json.loads(process.result)
    arrays = np.load(arrays_path)
    table = pl.DataFrame({"word": output["words"], "count": arrays["counts"], "vector": arrays["vectors"]})
    return Measurement(output["seconds"], process.peak_bytes, table)


@functools.cache
def get_cached_word2vec(sample: Sample) -> Measurement:
    """Return the result of `train_word2vec`, which is trained once for all benchmarks.

    Args:
        sample: The text to train on.
    """
    return train_word2vec(sample.ensure_lines_file(), sample.token_count)


def cluster_word2vec(training: Measurement, *, seed: int = 0) -> Measurement:
    """Cluster word2vec's unit vectors by k-means, weighted by count.

    Args:
        training: The result of `train_word2vec`.
        seed: The seed of k-means.

    Returns:
        The time of training and clustering together. The result is a table of `word` and `class`.
    """
    table = training.result
    model = KMeans(CLASS_COUNT, n_init=1, random_state=seed)
    vectors = table["vector"].to_numpy()
    counts = table["count"].to_numpy()
    clustering = measure_call(lambda: model.fit_predict(vectors, sample_weight=counts))
    class_table = pl.DataFrame({"word": table["word"], "class": clustering.result})
    return replace(sum_measurements(training, clustering), result=class_table)


def _measure_srlex(executable: str, sample: Sample, class_count: int) -> _SrlexMeasurements:
    with tempfile.TemporaryDirectory(dir=sample.directory) as run_path:
        lines_path = sample.ensure_lines_file()
        ingestion = measure_command([executable, "ingest", lines_path, "--run", run_path, *TOKENIZED_OPTIONS])
        classes = measure_command([executable, "classes", "--run", run_path, "--k", str(class_count)])
        return _SrlexMeasurements(ingestion, replace(classes, result=open_run(run_path).table("classes")))


def _measure_clustercat(executable: str, sample: Sample) -> Measurement:
    output_path = sample.directory / "clustercat.tsv"
    min_count = 1 if sample.token_count < SMALL_CORPUS_TOKENS else 3
    options = ["--classes", str(CLASS_COUNT), "--threads", str(get_cpu_count()), "--min-count", str(min_count)]
    process = measure_command([executable, "--in", sample.ensure_lines_file(), "--out", output_path, *options])
    schema = {"word": pl.String, "class": pl.Int64}
    class_table = pl.read_csv(output_path, separator="\t", quote_char=None, has_header=False, schema=schema)
    return replace(process, result=class_table)


def _compute_v_measure(corpus: Corpus, class_table: pl.DataFrame) -> float:
    return score_classes(corpus, class_table.select("word", "class")).tokens.v_measure


def benchmark_classes(sample: Sample) -> None:
    """Give every program the same lowercased file, and score its classes by word.

    Args:
        sample: The text to classify.
    """
    corpus = open_run(sample.ensure_ingested()).corpus
    commands = _measure_srlex(SRLEX_EXECUTABLE, sample, CLASS_COUNT)
    total = sum_measurements(*commands)
    v_measure = _compute_v_measure(corpus, total.result)
    print(f"{sample.token_count:,} tokens. The classes command alone takes {commands.classes.seconds:.1f} s.")
    peers = {"word2vec": lambda: cluster_word2vec(get_cached_word2vec(sample))}
    if clustercat_executable := shutil.which("clustercat"):
        peers["ClusterCat"] = lambda: _measure_clustercat(clustercat_executable, sample)
    else:
        print("The fastest baseline, ClusterCat, is skipped because `clustercat` is not on the PATH.")
    if sample.earlier_executable:
        peers["the earlier srlex"] = lambda: sum_measurements(
            *_measure_srlex(sample.earlier_executable, sample, CLASS_COUNT)
        )
    for name, measure_peer in peers.items():
        baseline = measure_peer()
        note = f"V-measure {v_measure:.3f} against {_compute_v_measure(corpus, baseline.result):.3f}"
        print_result(f"ingest and classes --k {CLASS_COUNT}, against {name}", total, baseline, note=note)


def benchmark_warm_classes(sample: Sample) -> None:
    """Time `find_classes` in a warm Python session against ClusterCat's whole run, as the medians of alternating runs.

    Args:
        sample: The text to classify.
    """
    clustercat_executable = shutil.which("clustercat")
    measurements = []
    baselines = []
    with tempfile.TemporaryDirectory(dir=sample.directory) as run_path:
        ingest(run_path, sample.ensure_lines_file(), TOKENIZED_SETTINGS)
        build_classes = functools.partial(find_classes, run_path, ClassesSettings(k=CLASS_COUNT), force=True)
        build_classes()
        for _ in range(5):
            measurements.append(measure_call(build_classes))
            if clustercat_executable:
                baselines.append(_measure_clustercat(clustercat_executable, sample))
    baseline = compute_median(baselines) if baselines else None
    print_result(f"find_classes, k = {CLASS_COUNT}, against ClusterCat", compute_median(measurements), baseline)


def benchmark_many_classes(sample: Sample) -> None:
    """Time `classes --k 1000`.

    Args:
        sample: The text to classify.
    """
    measurements = [_measure_srlex(executable, sample, 1000).classes for executable in sample.executables]
    print_result(f"classes --k 1000, {sample.token_count:,} tokens", *measurements)
