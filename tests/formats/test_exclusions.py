"""Test that `KEY!=VALUE` excludes every document with that value, in ingest and in studies of a stored run."""

import json

import polars as pl
import pytest

from srlex import study
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run

# Each value in `EXCLUSION_CASES` is a pair: a document's metadata, and a condition that must exclude the document.
EXCLUSION_CASES = {
    "list": ({"tags": ["a", " Private"]}, "tags!=private"),
    "long list": ({"tags": ["private", *["a" * 20] * 100]}, "tags!=private"),
    "mixed list": ({"tags": ["private", None, 3]}, "tags!=private"),
    "list of numbers": ({"tags": [1, 7]}, "tags!=7"),
    "list as text": ({"tags": "['a, b', 'private']"}, "tags!=private"),
    "escaped list as text": ({"tags": json.dumps(["privé", "x"])}, "tags!=privé"),
    "objects as text": ({"tags": json.dumps([{"name": "private"}])}, "tags!=private"),
    "object of numbers as text": ({"tags": json.dumps({"level": 7})}, "tags!=7"),
    "nested list as text": ({"tags": "[['x'], ['private', 'y']]"}, "tags!=private"),
    "tuple as text": ({"tags": "('x', 'private')"}, "tags!=private"),
    "R vector as text": ({"tags": 'c("private", "x")'}, "tags!=private"),
    "keys that differ in letter case": ({"tags": "private", "Tags": "x"}, "tags!=private"),
    "nested list": ({"tags": [["private"]]}, "tags!=private"),
    "list of objects": ({"tags": [{"name": "private"}]}, "tags.name!=private"),
    "object": ({"tags": {"level": "private"}}, "tags!=private"),
    "long value": ({"tags": "x " * 1000 + "private"}, "tags!=*private"),
    "key beyond the limit": ({**{f"k{index}": "x" for index in range(120)}, "tags": "private"}, "tags!=private"),
}


def ingest_records(directory, records, *conditions):
    """Ingest `records` as JSON Lines with `conditions` as `ingest.where`, and return the run's path."""
    path = directory / "a.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    ingest(directory / "run", path, IngestSettings(tokenizer="whitespace", tagger="none", where=conditions))
    return directory / "run"


def read_word_types(run_path):
    return set(open_run(run_path).corpus.vocabulary["word"]) - {"<eos>"}


@pytest.mark.parametrize(("metadata", "condition"), EXCLUSION_CASES.values(), ids=EXCLUSION_CASES)
def test_inequality_excludes_document_for_every_value_type(tmp_path, metadata, condition):
    public_tags = {"name": "open"} if "." in condition else ["open", "privateer"]
    records = [
        {"text": "the public", "tags": public_tags},
        {"text": "the secret", **metadata},
        {"text": "the untagged"},
    ]
    assert read_word_types(ingest_records(tmp_path, records, condition)) == {"the", "public", "untagged"}
    unfiltered_run_path = ingest_records(tmp_path, records)
    assert study.examples(unfiltered_run_path, "the", where=condition)["right"].to_list() == ["public", "untagged"]


def test_oversized_value_is_tested_by_ingest_and_reported_by_study(tmp_path, run_cli):
    records = [{"text": "the long", "note": "x " * 1000}, {"text": "the short", "note": "private"}]
    assert read_word_types(ingest_records(tmp_path, records, "note!=private")) == {"the", "long"}
    assert (
        "too large for the run to store"
        in run_cli("examples", "the", "--where", "note!=private", "--run", "run").output
    )


def test_equality_matches_any_list_item(tmp_path):
    records = [
        {"text": "first", "tags": ["a", "b"]},
        {"text": "second", "tags": ["c"]},
        {"text": "third", "tags": "b, c"},
    ]
    assert read_word_types(ingest_records(tmp_path, records, "tags=b")) == {"first"}
    unfiltered_run_path = ingest_records(tmp_path, records)
    assert study.documents(unfiltered_run_path, by="tags", where="tags=b")["group"].to_list() == ["a, b"]


def test_inequality_tests_parquet_column_of_bulk_data(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"text": ["public", "secret"], "ids": [[1], [2, 7]]}).write_parquet(path)
    ingest(tmp_path / "run", path, IngestSettings(tokenizer="whitespace", tagger="none", where=("ids!=7",)))
    assert read_word_types(tmp_path / "run") == {"public"}


def test_role_inequality_excludes_undeclared_speaker(tmp_path):
    path = tmp_path / "a.cha"
    path.write_text("@Begin\n@Participants:\tMOT Mother\n*MOT:\tmore .\n*CHI:\tjuice .\n@End\n")
    ingest(tmp_path / "run", path, IngestSettings(tagger="none", where=("role!=Target_Child",)))
    assert read_word_types(tmp_path / "run") == {"more", "."}


@pytest.mark.parametrize(
    ("condition", "expected_reason"),
    [
        ("genre=novle", "no document's genre is 'novle'"),
        ("year>2000", "no document has year>2000"),
        ("genre=essay", "the documents with genre=essay have no token of 'whale'"),
    ],
)
def test_examples_command_reports_reason_for_empty_result(tmp_path, run_cli, condition, expected_reason):
    ingest_records(tmp_path, [{"text": "whale", "genre": "novel", "year": 1851}, {"text": "man", "genre": "essay"}])
    output = run_cli("examples", "whale", "--where", condition, "--run", "run").output
    assert expected_reason in output
    assert "no document's genre is 'essay'" not in output
