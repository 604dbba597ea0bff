"""Time `srlex tag` against spaCy's English tagger, on one core and the same plain text."""

import os
import time
from functools import partial
from pathlib import Path

from srlex import study
from srlex.store import open_run

from .measure import SRLEX_EXECUTABLE, Measurement, measure_command, measure_in_subprocess, print_result
from .samples import Sample

ANNOTATION_COUNT = 300
TEXT_CHARACTERS = 20_000_000
# spaCy is timed on the first SPACY_CHARACTERS characters, and its time is extrapolated to the whole text.
SPACY_CHARACTERS = 300_000


def _time_spacy(text_path: Path) -> float:
    """Return spaCy's extrapolated seconds, excluding the loading of its model."""
    import spacy

    text = text_path.read_text("utf-8")
    measured_text = text[:SPACY_CHARACTERS]
    nlp = spacy.load("en_core_web_sm", enable=["tok2vec", "tagger"])
    start_time = time.perf_counter()
    for _ in nlp.pipe(measured_text.split("\n")):
        pass
    return (time.perf_counter() - start_time) * len(text) / len(measured_text)


def _time_study_tag(run_path: Path, text_path: Path, output_path: Path) -> float:
    """Return the seconds of `study.tag`, including its imports and the loading of its model."""
    start_time = time.perf_counter()
    study.tag(run_path, text_path, out=output_path, force=True)
    return time.perf_counter() - start_time


def benchmark_tagging(sample: Sample) -> None:
    """Annotate the most frequent words with their majority tags, and time the tagging of the text.

    Args:
        sample: The text of the run, of which up to `TEXT_CHARACTERS` characters are tagged.
    """
    run_path = sample.ensure_analyzed()
    text_path = sample.ensure_text_file(TEXT_CHARACTERS)
    output_path = sample.directory / "tagged.tsv"
    annotations = open_run(run_path).vocabulary.drop_nulls("pos").select("word", tag="pos").head(ANNOTATION_COUNT)
    study.label(run_path, annotations)
    original_affinity = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(original_affinity)})
    try:
        spacy_process = measure_in_subprocess(partial(_time_spacy, text_path))
        python_process = measure_in_subprocess(partial(_time_study_tag, run_path, text_path, output_path))
        command = measure_command(
            [SRLEX_EXECUTABLE, "tag", text_path, "--run", run_path, "--out", output_path, "--force"]
        )
    finally:
        os.sched_setaffinity(0, original_affinity)
    baseline = Measurement(spacy_process.result, spacy_process.peak_bytes)
    print_result("study.tag, with loading", Measurement(python_process.result, python_process.peak_bytes), baseline)
    print_result("srlex tag, the whole command", command, baseline, note=command.result.split(":")[0])
