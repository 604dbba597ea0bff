"""Runs with classes and annotations on the language of `ambiguous_language`."""

import functools
import shutil

import polars as pl
import pytest
from ambiguous_language import generate_sentences
from annotators import fill_majority_tags
from toy import write_conllu

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.formats.corpus.readers import plain_text
from srlex.ingest import IngestSettings, ingest, sharding
from srlex.tagging import token_streams


@pytest.fixture(scope="session")
def gold_tokens():
    """The `form` and gold `tag` of each token of `classified_run`."""
    rows = [token for sentence in generate_sentences(5000) for token in sentence]
    return pl.DataFrame(rows, ["form", "tag"], orient="row")


@pytest.fixture(scope="session")
def classified_run(tmp_path_factory):
    """A run with classes, several shards and a validation split sampled from them. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("classified")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sharding, "SHARD_TOKENS", 10_000)
        corpus_path = write_conllu(directory / "synthetic.conllu", generate_sentences(5000))
        ingest(directory / "run", corpus_path, IngestSettings(language="xx", validation_share=0.1))
    find_classes(directory / "run", ClassesSettings(k=9))
    return directory / "run"


@pytest.fixture(scope="session")
def annotate_questions(gold_tokens):
    """A function that fills in a table of questions with the most frequent gold tag of each row's examples."""
    return functools.partial(fill_majority_tags, gold_tags=gold_tokens["tag"])


@pytest.fixture(scope="session")
def labeled_run(tmp_path_factory, classified_run, annotate_questions):
    """A copy of `classified_run` after two imports of 30 annotations. Tests must not modify it."""
    run_path = shutil.copytree(classified_run, tmp_path_factory.mktemp("labeled") / "run")
    for _ in range(2):
        study.label(run_path, annotate_questions(study.questions(run_path, 30)))
    return run_path


@pytest.fixture
def run_path(tmp_path, classified_run):
    """The path of a copy of `classified_run` that the test may modify."""
    return shutil.copytree(classified_run, tmp_path / "run")


@pytest.fixture
def tag_to_table(tmp_path):
    """A function that calls `study.tag` with a Parquet output, and returns the table."""

    def tag_and_read_table(run_path, *texts, **options):
        return pl.read_parquet(study.tag(run_path, texts, out=tmp_path / "tagged.parquet", force=True, **options))

    return tag_and_read_table


@pytest.fixture
def reduce_task_size(monkeypatch):
    """A function that shrinks the reader's blocks and the tagger's tasks, so that they end within sentences."""

    def patch_task_size():
        monkeypatch.setattr(plain_text, "HEAD_LENGTH", 50)
        monkeypatch.setattr(plain_text, "BLOCK_LENGTH", 200)
        monkeypatch.setattr(token_streams, "TASK_CHARACTERS", 100)

    return patch_task_size
