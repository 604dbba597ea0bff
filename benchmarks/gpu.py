"""Run all GPU measurements unattended: python -m benchmarks.gpu RUN --out DIRECTORY [--minutes 20].

It times a `td` step with and without compilation, and trains and scores the four learners. `td` gets the paper's ten
epochs, or as many steps as fit in --minutes. It also runs on a CPU, and needs only torch and gpu-wheels.txt.
"""

from __future__ import annotations

import argparse
import sys
import tomllib
import traceback
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from srlex.analyze import AnalyzeSettings, analyze
from srlex.ingest import copy_corpus
from srlex.runner.settings.conversion import build_settings
from srlex.store import open_run
from srlex.train import TrainSettings, train

from .measure import measure_call, print_result
from .td import benchmark_td_step

BENCHMARK_NAMES = ("step", "compiled", "smoothed", "exact", "fitted", "td")
PAPER_PRESET = tomllib.loads((files("srlex.pipeline") / "presets/paper.toml").read_text("utf-8"))
ANALYZE_SETTINGS = build_settings(
    AnalyzeSettings,
    PAPER_PRESET["analyze"] | {"algorithms": ["kmeans"], "control": False, "map": False, "figures": False},
)
# STEP_TIME_FRACTION of the time limit `--minutes` is allocated to optimisation steps, and the remainder to data loading
# and evaluation.
STEP_TIME_FRACTION = 0.85


def limit_td_steps(settings: TrainSettings, token_count: int, max_steps: int) -> TrainSettings:
    """Return `settings`, or a schedule of `max_steps` steps if its epochs would take more.

    Args:
        settings: Settings with `td_epochs`.
        token_count: The length of the training stream.
        max_steps: The number of steps that fit in the time limit.
    """
    steps_per_epoch = token_count / (settings.td_window - 1) / settings.td_batch
    if max_steps >= steps_per_epoch * settings.td_epochs:
        return settings
    return replace(settings, td_steps=max(max_steps, 1), td_learning_rate=None, td_warmup_steps=None, td_ema_decay=None)


def train_and_score(source_run: Path, output_run: Path, settings: TrainSettings) -> None:
    """Print a learner's time, held-out loss and cluster scores.

    Args:
        source_run: The run whose ingested corpus is copied.
        output_run: The run to train.
        settings: The training settings.
    """
    copy_corpus(output_run, source_run)
    training = measure_call(partial(train, output_run, settings, force=True))
    summary = training.result.summary
    losses = " / ".join(f"{loss:.3f}" for loss in summary["held_out"].values())
    note = f"held-out loss {losses or 'none'}"
    if settings.learner == "td":
        note += f"; {open_run(output_run).table('model/losses.parquet')['epoch'].max():.3f} epochs"
    print_result(f"{settings.learner}, {summary['words']:,} words, {summary['hardware']}", training, note=note)
    for row in analyze(output_run, ANALYZE_SETTINGS).summary["scores"]:
        if row["ari"] is not None:
            print(f"  {row['words']:<9} γ = {row['gamma']}  ARI {row['ari']:.3f}  NMI {row['nmi']:.3f}", flush=True)


def main() -> int:
    """Run the selected benchmarks, and return the number that failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="an ingested run, which is not modified")
    parser.add_argument("--out", type=Path, required=True, help="the directory for each learner's run")
    parser.add_argument("--minutes", type=float, default=20, help="td's training time limit (default: %(default)s)")
    parser.add_argument("--only", nargs="+", choices=BENCHMARK_NAMES, default=BENCHMARK_NAMES)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a train setting: hidden=64")
    arguments = parser.parse_args()
    corpus = open_run(arguments.run).corpus
    values = PAPER_PRESET["train"] | {"unknown": "pos" if corpus.has_token_tags else "single"}
    overrides = dict(assignment.split("=", 1) for assignment in arguments.set)
    settings = build_settings(TrainSettings, values | overrides)
    if settings.unknown == "single":
        print("Using train.unknown=single. For the paper's train.unknown=pos, ingest with --config paper.")
    # `step_seconds` maps each value of `td_compile` to the measured duration of one `td` step.
    step_seconds: dict[bool, float] = {}

    def time_step(use_compile: bool) -> None:
        step_seconds[use_compile] = benchmark_td_step(arguments.run, settings, use_compile=use_compile)

    def train_td() -> None:
        if not step_seconds:
            time_step(False)
        use_compile = min(step_seconds, key=step_seconds.get)
        max_steps = int(arguments.minutes * 60 * STEP_TIME_FRACTION / step_seconds[use_compile])
        td_settings = replace(settings, td_compile=use_compile)
        td_settings = limit_td_steps(td_settings, corpus.get_stream_length("train"), max_steps)
        train_and_score(arguments.run, arguments.out / "td", td_settings)

    benchmarks = {"step": partial(time_step, False), "compiled": partial(time_step, True), "td": train_td}
    for learner in ("smoothed", "exact", "fitted"):
        learner_settings = replace(settings, learner=learner)
        benchmarks[learner] = partial(train_and_score, arguments.run, arguments.out / learner, learner_settings)
    failed_names = []
    for name in arguments.only:
        try:
            benchmarks[name]()
        except Exception:
            # Print the traceback and continue with the remaining benchmarks, because GPU time is limited.
            traceback.print_exc()
            failed_names.append(name)
    print(f"Failed benchmarks: {', '.join(failed_names)}." if failed_names else "All benchmarks completed.")
    return len(failed_names)


if __name__ == "__main__":
    sys.exit(main())
