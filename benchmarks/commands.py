"""Time every command that reads a complete run, both as a process and as a function in a warm Python session."""

import shlex
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

from srlex import study
from srlex.store import open_run
from srlex.store.run import Run

from .measure import SRLEX_EXECUTABLE, measure_call, measure_command, print_result
from .samples import Sample

# STAGE_COMMANDS are timed by the benchmarks `main-job` and `classes` instead of by this module.
STAGE_COMMANDS = ("ingest", "train", "analyze", "run", "classes")
INPUT_WORD_COUNT = 200

# COMMANDS maps each command line to its Python equivalent, or to None if it has none. `_write_inputs` creates the input
# files of the commands.
COMMANDS: dict[str, Callable[[Run], Any] | None] = {
    "--help": None,
    "train --run RUN": None,
    "describe --run RUN": None,
    "verify --run RUN": None,
    "clean --run RUN": None,
    "report --force --run RUN": lambda run: study.write_report(run, force=True),
    "score --run RUN": lambda run: study.score(run),
    "senses --run RUN": lambda run: study.senses(run),
    "examples that --run RUN": lambda run: study.examples(run, "that"),
    "label --ask 100 --out questions.csv --run RUN": lambda run: study.questions(run, 100),
    "label tags.tsv --run RUN": lambda run: study.label(run, "tags.tsv"),
    "tag text.txt --out tagged.conllu --run RUN": lambda run: study.tag(run, "text.txt", out="t.conllu", force=True),
    "successors would --run RUN": lambda run: study.successors(run, "would"),
    "predecessors would --run RUN": lambda run: study.predecessors(run, "would"),
    "neighbours would --run RUN": lambda run: study.neighbours(run, "would"),
    "similarity would will --run RUN": lambda run: study.similarity(run, "would", "will"),
    "predictability text.txt --out scores.tsv --run RUN": lambda run: study.score_text(
        run, Path("text.txt").read_text("utf-8")
    ),
    "value rewards.tsv --run RUN": lambda run: study.value(run, "rewards.tsv"),
    "dissimilarities rewards.tsv --out rdm.h5 --run RUN": lambda run: study.dissimilarities(run, "rewards.tsv"),
    "export vectors --out vectors.txt --run RUN": lambda run: study.export_vectors(run, "v.txt", force=True),
    "documents --by folder --run RUN": lambda run: study.documents(run, by="folder"),
    "curve --out curve.tsv --run RUN": lambda run: study.export_curve(study.curve(run), "c.tsv", force=True),
    "compare RUN other": lambda run: study.compare(run, "other"),
    "chimaera --out simulations": None,
}


def _write_inputs(run: Run, sample: Sample) -> None:
    tagged_words = run.vocabulary.drop_nulls("pos").head(INPUT_WORD_COUNT)
    study.export_table(tagged_words.select("word", tag="pos"), "tags.tsv")
    study.export_table(tagged_words.select("word", reward="id"), "rewards.tsv")
    Path("text.txt").write_bytes(sample.ensure_text_file(100_000).read_bytes())
    options = ["--config", "fast", "--set=analyze.figures=false"]
    measure_command([SRLEX_EXECUTABLE, "run", "text.txt", "--run", "other", *options])


def benchmark_commands(sample: Sample) -> None:
    """Print the time of each entry of `COMMANDS`.

    Args:
        sample: The text of the run that the commands read.
    """
    run = open_run(sample.ensure_analyzed())
    print_result("import srlex", measure_command([sys.executable, "-c", "import srlex"]))
    with tempfile.TemporaryDirectory(dir=sample.directory) as directory, chdir(directory):
        _write_inputs(run, sample)
        for command_line, function in COMMANDS.items():
            if command_line.startswith("chimaera") and sample.name != "small":
                continue
            arguments = [str(sample.run_path) if word == "RUN" else word for word in shlex.split(command_line)]
            measurement = measure_command([SRLEX_EXECUTABLE, *arguments])
            note = ""
            if function:
                # Two calls are timed, because the first call also imports modules and fills the caches of `run`.
                first_call = measure_call(partial(function, run))
                second_call = measure_call(partial(function, run))
                note = f"Python: first call {first_call.seconds:.3f} s, second call {second_call.seconds:.3f} s"
            print_result(f"srlex {command_line.removesuffix(' --run RUN')}", measurement, note=note)
