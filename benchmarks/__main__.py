"""Time every command, and each stage against its baseline: make bench [BENCH='CORPUS --only exact classes']."""

import argparse
import tempfile
import time
from pathlib import Path

from srlex.formats.corpus.discovery import resolve_corpus_argument

from . import chimaera, classes, clustering, commands, ingest, interfaces, learners, studies, tagging_speed, td
from .samples import Sample, create_small_sample

BOTH_SIZES = ("small", "large")
LARGE_ONLY = ("large",)
SMALL_ONLY = ("small",)
# BENCHMARKS maps each benchmark's name to a function that takes a `Sample`, and to the sample sizes on which the
# benchmark runs by default.
BENCHMARKS = {
    "main-job": (interfaces.benchmark_main_job, BOTH_SIZES),
    "first-job": (interfaces.benchmark_first_job, SMALL_ONLY),
    "busy-job": (interfaces.benchmark_busy_job, LARGE_ONLY),
    "commands": (commands.benchmark_commands, BOTH_SIZES),
    "tokenising": (ingest.benchmark_tokenization, BOTH_SIZES),
    "ingest-tagging": (ingest.benchmark_pos_tagging, SMALL_ONLY),
    "train": (learners.benchmark_default_training, BOTH_SIZES),
    "exact": (learners.benchmark_exact, BOTH_SIZES),
    "fitted": (learners.benchmark_fitted, SMALL_ONLY),
    "td": (lambda sample: td.benchmark_td_step(sample.ensure_ingested()), LARGE_ONLY),
    "trials": (clustering.benchmark_trials, LARGE_ONLY),
    "route": (clustering.benchmark_text_to_clusters, BOTH_SIZES),
    "large-set": (clustering.benchmark_large_word_set, LARGE_ONLY),
    "classes": (classes.benchmark_classes, BOTH_SIZES),
    "warm-classes": (classes.benchmark_warm_classes, SMALL_ONLY),
    "many-classes": (classes.benchmark_many_classes, SMALL_ONLY),
    "tag": (tagging_speed.benchmark_tagging, BOTH_SIZES),
    "streaming": (interfaces.benchmark_streaming, LARGE_ONLY),
    "studies": (studies.benchmark_studies, LARGE_ONLY),
    "ingest-workers": (ingest.benchmark_ingest_workers, LARGE_ONLY),
    "train-workers": (learners.benchmark_train_workers, LARGE_ONLY),
    "growth": (learners.benchmark_corpus_growth, LARGE_ONLY),
    "chimaera": (lambda _: chimaera.main(), SMALL_ONLY),
}


def main() -> None:
    """Run the selected benchmarks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="*", default=["sotu"], help="English text (default: the State of the Union)")
    parser.add_argument("--only", nargs="+", choices=list(BENCHMARKS), default=list(BENCHMARKS))
    parser.add_argument("--size", choices=BOTH_SIZES, help="use only the whole corpus, or only 200,000 words of it")
    parser.add_argument("--earlier", metavar="SRLEX", help="another srlex version's executable, to use as a baseline")
    parser.add_argument("--work-directory", type=Path, help="where to keep the runs (default: a temporary directory)")
    arguments = parser.parse_args()
    start_time = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="srlex-bench-") as temporary_directory:
        work_directory = (arguments.work_directory or Path(temporary_directory)).absolute()
        corpus = tuple(map(resolve_corpus_argument, arguments.corpus))
        large_sample = Sample("large", corpus, work_directory / "large", arguments.earlier)
        samples = {"large": large_sample, "small": create_small_sample(large_sample, work_directory / "small")}
        for name in arguments.only:
            run_benchmark, default_sizes = BENCHMARKS[name]
            for size in [arguments.size] if arguments.size else default_sizes:
                print(f"\n{name}, {size}", flush=True)
                run_benchmark(samples[size])
    print(f"\nTotal time: {(time.perf_counter() - start_time) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
