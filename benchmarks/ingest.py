"""Time ingest against spaCy's tokenizer and tagger, and one compressed file with one worker and with two."""

import gzip
import itertools
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from srlex.runner.tasks import get_cpu_count

from .measure import SRLEX_EXECUTABLE, Measurement, measure_call, measure_command, print_result
from .samples import Sample, read_paragraphs

NO_TAGGER_OPTION = "--set=ingest.tagger=none"


def _measure_spacy_rate(texts: list[str], use_tagger: bool) -> float:
    """Return spaCy's tokens per second on one thread."""
    import spacy

    nlp = spacy.load("en_core_web_sm", exclude=["parser", "ner", "lemmatizer"]) if use_tagger else spacy.blank("en")
    with threadpool_limits(1):
        start_time = time.perf_counter()
        token_count = sum(map(len, nlp.pipe(texts)))
        return token_count / (time.perf_counter() - start_time)


def measure_spacy(sample: Sample, *, use_tagger: bool) -> Measurement:
    """Extrapolate the time of `nlp.pipe` on all cores from a part of the text, excluding start-up and file reading.

    Args:
        sample: The text.
        use_tagger: Whether to run the tagger after the tokenizer.
    """
    cpu_count = get_cpu_count()
    texts = read_paragraphs(sample.corpus, (1_000_000 if use_tagger else 10_000_000) * cpu_count)
    text_groups = [texts[index::cpu_count] for index in range(cpu_count)]
    with ProcessPoolExecutor(cpu_count, get_context("spawn")) as pool:
        total_rate = measure_call(
            lambda: sum(pool.map(_measure_spacy_rate, text_groups, itertools.repeat(use_tagger))), children_only=True
        )
    return Measurement(sample.token_count / total_rate.result, total_rate.peak_bytes)


def _measure_ingest(sample: Sample, corpus: Sequence[str], *options: str) -> Measurement:
    with tempfile.TemporaryDirectory(dir=sample.directory) as run_path:
        return measure_command([SRLEX_EXECUTABLE, "ingest", *corpus, "--run", run_path, *options])


def benchmark_tokenization(sample: Sample) -> None:
    """Time ingest without a tagger against spaCy's tokenizer.

    Args:
        sample: The text.
    """
    measurement = _measure_ingest(sample, sample.corpus, NO_TAGGER_OPTION)
    print_result("ingest with no tags, against spaCy's tokenizer", measurement, measure_spacy(sample, use_tagger=False))


def benchmark_pos_tagging(sample: Sample) -> None:
    """Time ingest with `ingest.tag_all` against spaCy's pipeline.

    Args:
        sample: The text.
    """
    measurement = _measure_ingest(sample, sample.corpus, "--set=ingest.tag_all=true")
    baseline = measure_spacy(sample, use_tagger=True)
    print_result("ingest with every token tagged, against nlp.pipe", measurement, baseline)


def benchmark_ingest_workers(sample: Sample) -> None:
    """Time the ingest of one gzip file with two workers against one.

    Args:
        sample: The text, of which up to 200M characters are used.
    """
    gzip_path = sample.directory / "one.txt.gz"
    gzip_path.write_bytes(gzip.compress(sample.ensure_text_file(200_000_000).read_bytes(), 1))
    one_worker = _measure_ingest(sample, [str(gzip_path)], NO_TAGGER_OPTION, "--workers=1")
    two_workers = _measure_ingest(sample, [str(gzip_path)], NO_TAGGER_OPTION, "--workers=2")
    title = f"one .gz file of {gzip_path.stat().st_size / 1e6:.0f} MB, two workers against one"
    print_result(title, two_workers, one_worker)
