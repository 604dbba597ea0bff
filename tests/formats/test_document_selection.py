"""Test document metadata, and the settings `ingest.where`, `ingest.max_tokens` and `ingest.shuffle`."""

import datetime
import json

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_builders import build_workbook
from toy import generate_toy_sentences, write_conllu

from srlex import study
from srlex.formats.conditions import ConditionSet
from srlex.formats.corpus import splits
from srlex.ingest import IngestSettings, encode_task, ingest, preview_corpus, sharding
from srlex.store import open_run
from srlex.store.errors import InputError
from srlex.store.token_blocks import iter_token_blocks

BOOK_ROWS = [
    ("Austen", 1811, "one two"),
    ("Brontë", 1847, "three"),
    ("Austen", 1815, ""),
    (None, None, "four five six"),
]
BOOK_TABLE = pl.DataFrame(BOOK_ROWS, schema=["Author", "year", "text"], orient="row")
BOOK_WRITERS = {
    "books.csv": BOOK_TABLE.write_csv,
    "books.jsonl": BOOK_TABLE.write_ndjson,
    "books.parquet": BOOK_TABLE.write_parquet,
    "books.xlsx": lambda path: path.write_bytes(build_workbook([BOOK_TABLE.columns, *BOOK_ROWS])),
    "books.floats.csv": BOOK_TABLE.cast({"year": float}).write_csv,
}


def read_tagged_tokens(run_path):
    """Return a structured array of each token's surface `form` and `tag` id, over both splits in corpus order."""
    corpus = open_run(run_path).corpus
    tokens = []
    for block in iter_token_blocks(corpus, include_tags=corpus.has_token_tags):
        positions = np.arange(block.core_slice.start, block.core_slice.stop)
        tag_ids = np.zeros_like(positions) if block.tags is None else block.tags[positions]
        tokens += zip(block.get_surface_forms(positions, corpus.vocabulary["word"]), tag_ids.tolist(), strict=True)
    return np.array(tokens, dtype=[("form", "U20"), ("tag", "i4")])


@pytest.fixture
def small_size_limits(monkeypatch):
    """Limits under which a small corpus has many file splits, encoded blocks and shards."""
    monkeypatch.setattr(splits, "MIN_GROUP_BYTES", 2000)
    monkeypatch.setattr(encode_task, "BLOCK_TOKENS", 300)
    monkeypatch.setattr(sharding, "SHARD_TOKENS", 700)


@pytest.mark.parametrize("file_name", BOOK_WRITERS)
def test_table_formats_store_identical_metadata(ingest_corpus, tmp_path, file_name):
    path = tmp_path / file_name
    BOOK_WRITERS[file_name](path)
    run_path = ingest_corpus.run_path
    ingest_corpus(path)
    assert study.documents(run_path)["key"].to_list() == ["author", "file", "folder", "year"]
    assert study.documents(run_path, by="AUTHOR").rows() == [("Austen", 1, 2), ("Brontë", 1, 1)]
    assert ingest_corpus(path, where=("year=1847",)) == "<eos> three <eos>"
    assert study.examples(run_path, "three")["document"].to_list() == [2]
    assert ingest_corpus(path, where=("author!=brontë",)) == "<eos> one two <eos> four five six <eos>"
    assert ingest_corpus.summary["counts"]["documents"] == 2


def test_metadata_flattens_nested_objects_and_omits_bulk_data(ingest_corpus, write_file):
    record = {
        "text": "a",
        "meta": {"set": "web", "ok": True},
        "genres": ["x", "y"],
        "vector": [0.5],
        "html": "h" * 2000,
    }
    expected_metadata = {"genres": "x, y", "meta.ok": "true", "meta.set": "web", "folder": "."}

    parquet_path = write_file("a.pq", "")
    pl.DataFrame([record | {"day": datetime.date(1990, 1, 2), "image": b"\0"}]).write_parquet(parquet_path)
    ingest_corpus(parquet_path)
    parquet_metadata = dict(study.documents(ingest_corpus.run_path).rows())
    assert parquet_metadata == expected_metadata | {"file": "a.pq", "day": "1990-01-02"}

    ingest_corpus(write_file("a.jsonl", json.dumps(record)))
    jsonl_metadata = dict(study.documents(ingest_corpus.run_path).rows())
    assert jsonl_metadata == expected_metadata | {"file": "a.jsonl"}
    assert ingest_corpus.summary["counts"]["metadata_values_too_large_to_keep"] == 2


@pytest.mark.parametrize(
    ("conditions", "expected_names"),
    [
        (["n<10"], "a"),
        (["n>=2.5", "n<=10"], "ab"),
        (["name=ANN", "name = Cy"], "ac"),
        (["name!=ann", "name!=Cy"], "bd"),
        (["name=B[1]?", "n>0"], "b"),
        (["name=*y"], "c"),
        (["day>=1990"], "ab"),
        (["day<=1990-06"], "ac"),
    ],
)
def test_condition_set_selects_matching_documents(conditions, expected_names):
    documents = {
        "a": {"n": ["2,5"], "name": ["Ann"], "day": ["1990-06-30"]},
        "b": {"n": ["10.0"], "name": ["B[1]?"], "day": ["1990-07-01 12:00"]},
        "c": {"n": ["NA"], "name": ["Cy"], "day": ["1989-12-31"]},
        "d": {},
    }
    condition_set = ConditionSet(conditions)
    selected_names = [name for name, values in documents.items() if condition_set.is_satisfied_by(values)]
    assert "".join(selected_names) == expected_names


@pytest.mark.parametrize(
    ("condition", "expected_message"),
    [
        ("autor!=Austen", "No document has the metadata key 'autor'. .* are: author, file, folder, year"),
        ("Austen", "is not a valid condition"),
        ("year<2;6", "needs a number"),
        ("author>3", "author='Austen', which is not a number"),
        ("year>1811-06", "does not have the date format of 1811-06"),
        ("author=Eliot", r"no words to train on.*documents outside ingest\.where \(4\)"),
    ],
)
def test_ingest_rejects_invalid_condition(ingest_corpus, write_file, condition, expected_message):
    with pytest.raises(InputError, match=expected_message):
        ingest_corpus(write_file("books.csv", BOOK_TABLE.write_csv()), where=(condition,))


def test_commands_report_condition_that_matches_no_document(run_cli, write_file):
    path = write_file("books.csv", BOOK_TABLE.write_csv())
    ingest_output = run_cli("ingest", path, "--where", "author!=Austin", "--set=ingest.tagger=none").output
    assert "no document's author is 'Austin'" in ingest_output
    assert "no document's year is '1'" in run_cli("documents", "--where", "year=1", "--where", "year=1811").output
    assert "No document matches" in run_cli("documents", "--where", "year=1", expected_status=1).output


def test_file_conditions_apply_to_every_split_of_a_file(ingest_corpus, write_file, small_size_limits, tmp_path):
    write_file("old/1890-a.txt", "a " * 5000)
    write_file("new/1990-b.txt", "b " * 5000)
    write_file("new/1995-c.txt", "c " * 5000)
    corpus_directory = tmp_path / "data"
    assert ingest_corpus(corpus_directory, where=("folder=new", "file!=*c.txt")) == f"<eos>{' b' * 5000} <eos>"
    _, preview_tokens = preview_corpus(corpus_directory, IngestSettings(where=("folder=old",), max_tokens=3))
    assert preview_tokens == ["a"] * 3
    ingest_corpus(corpus_directory)
    assert study.documents(ingest_corpus.run_path, by="folder").rows() == [("new", 2, 10_000), ("old", 1, 5000)]


def test_metadata_alignment_is_preserved_across_splits_blocks_and_shards(write_file, small_size_limits, tmp_path):
    lengths = np.random.default_rng(0).choice([0, 1, 5, 900], 200, p=[0.1, 0.3, 0.55, 0.05]).tolist()
    records = [{"n": index, "odd": index % 2, "text": f"w{index} " * length} for index, length in enumerate(lengths)]
    path = write_file("a.jsonl", "\n".join(map(json.dumps, records)))
    settings = IngestSettings(tokenizer="whitespace", tagger="none", validation_share=0.3, where=("odd=1",))
    summary = ingest(tmp_path / "run", path, settings).summary
    expected_rows = [(str(index), 1, length) for index, length in enumerate(lengths) if length and index % 2]
    assert study.documents(tmp_path / "run", by="n").rows() == expected_rows
    assert summary["counts"]["documents"] == len(expected_rows)
    assert summary["validation_tokens"] > 0


@pytest.mark.parametrize("max_tokens", [1, 7, 8, 1234, 3499, 3500, 9999])
def test_max_tokens_keeps_exact_prefix_of_corpus(ingest_corpus, write_file, small_size_limits, max_tokens):
    document_length = 7
    document_count = 500
    lines = []
    expected_documents = []
    for index in range(document_count):
        words = [f"d{index}w{position}" for position in range(document_length)]
        lines += [json.dumps({"text": " ".join(words)}), '{"text": ""}']
        remaining_token_count = max_tokens - index * document_length
        if remaining_token_count > 0:
            expected_documents.append(" ".join(words[:remaining_token_count]))
    tokens = ingest_corpus(write_file("a.jsonl", "\n".join(lines)), max_tokens=max_tokens)
    assert tokens == f"<eos> {' <eos> '.join(expected_documents)} <eos>"
    # An empty record follows each document. The last empty record is not read if reading stops at `max_tokens`.
    is_limit_reached = max_tokens <= document_count * document_length
    assert ingest_corpus.summary["counts"] == {
        "documents": len(expected_documents),
        "empty_texts": len(expected_documents) - is_limit_reached,
    }


def test_shuffle_permutes_tokens_only_within_sentences(tmp_path, small_size_limits):
    sentences = []
    for sentence in generate_toy_sentences(600):
        sentences.append([(word.title(), tag) for word, tag in sentence])
    # Each sequence has two sentences, so that a shuffle of entire sequences would fail the test.
    sequences = [first + second for first, second in zip(sentences[::2], sentences[1::2], strict=True)]
    path = write_conllu(tmp_path / "toy.conllu", sequences)

    def ingest_tokens(run_name, **settings):
        ingest(tmp_path / run_name, path, IngestSettings(validation_share=0.3, **settings))
        return read_tagged_tokens(tmp_path / run_name)

    original_tokens = ingest_tokens("original")
    shuffled_tokens = ingest_tokens("shuffled", shuffle=True)
    reseeded_tokens = ingest_tokens("reseeded", shuffle=True, seed=1)
    end_positions = np.flatnonzero(np.isin(original_tokens["form"], [".", "<eos>"]))
    original_sentences = np.split(original_tokens, end_positions)
    for tokens in (shuffled_tokens, reseeded_tokens):
        assert (tokens[end_positions] == original_tokens[end_positions]).all()
        for sentence, original_sentence in zip(np.split(tokens, end_positions), original_sentences, strict=True):
            assert (np.sort(sentence) == np.sort(original_sentence)).all()
    assert (shuffled_tokens != original_tokens).mean() > 0.6
    assert (shuffled_tokens != reseeded_tokens).mean() > 0.6
    original_corpus = open_run(tmp_path / "original").corpus
    shuffled_corpus = open_run(tmp_path / "shuffled").corpus
    assert original_corpus.vocabulary.equals(shuffled_corpus.vocabulary)
    assert sorted(original_corpus.read_tokens("validation")) == sorted(shuffled_corpus.read_tokens("validation"))


def test_parquet_reader_accepts_temporal_dictionary_map_and_null_columns(ingest_corpus, tmp_path):
    columns = {
        "far": pa.array([10**8], pa.date32()),
        "when": pa.array([1], pa.timestamp("ns", "Europe/Paris")),
        "time": pa.array([1], pa.time64("ns")),
        "span": pa.array([5], pa.duration("s")),
        "a.b": pa.array(["x"]).dictionary_encode(),
        "map": pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string())),
        "none": pa.nulls(1),
        "text": ["word"],
    }
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(columns), path)
    assert ingest_corpus(path, where=("when>=1970-01-01", "a.b=x")) == "<eos> word <eos>"
