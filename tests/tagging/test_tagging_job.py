"""`study.tag`, `study.tag_texts` and `srlex tag`: token tables, input handling and the protection of input files."""

import json
import shutil
import unicodedata
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from ambiguous_language import format_text, generate_sentences, get_lexicon
from toy import write_conllu

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.ingest import IngestSettings, ingest, sharding
from srlex.store.errors import InputError
from srlex.tagging import token_streams

SENTENCES = generate_sentences(300, seed=5)
DETERMINER = get_lexicon()["DET"][2]
VERB = get_lexicon()["VERB"][2]


def build_run(run_path, corpus, **ingest_settings):
    ingest(run_path, corpus, IngestSettings(language="xx", **ingest_settings))
    find_classes(run_path, ClassesSettings(k=5))
    return run_path


def write_jsonl(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def read_lines_without_confidence(conllu_path):
    return [line.split("Confidence=")[0] for line in conllu_path.read_text().split("\n")]


@pytest.fixture
def text_path(tmp_path):
    """A raw text file with the content of `SENTENCES`."""
    path = tmp_path / "new.txt"
    path.write_text(format_text(SENTENCES))
    return path


def test_tagged_corpus_is_in_order_and_matches_tagged_source_file(labeled_run, gold_tokens, tag_to_table, tmp_path):
    table = tag_to_table(labeled_run)
    assert table["token"].to_list() == list(range(len(gold_tokens)))
    assert table["word"].to_list() == gold_tokens["form"].to_list()
    source_path = write_conllu(tmp_path / "a.conllu", generate_sentences(5000))
    assert table.drop("source").equals(tag_to_table(labeled_run, source_path).drop("source"))


def test_tagged_corpus_preserves_order_and_context_across_shards_and_splits(
    tmp_path, text_path, tag_to_table, monkeypatch
):
    monkeypatch.setattr(sharding, "SHARD_TOKENS", 700)
    paths = [text_path, write_jsonl(tmp_path / "b.jsonl", ["A b.", "", "McX  c"])]
    run_path = tmp_path / "run"
    manifest = ingest(run_path, paths, IngestSettings(language="xx", validation_share=0.5))
    assert manifest.summary["validation_tokens"] > 0
    find_classes(run_path, ClassesSettings(k=9))

    table = tag_to_table(run_path)
    text_forms = [form for sentence in SENTENCES for form, _ in sentence]
    assert table["word"].to_list() == [*text_forms, "A", "b.", "McX", "c"]
    documents = table["source", "document"].unique(maintain_order=True)
    assert documents.rows() == [("new.txt", 1), ("b.jsonl", 1), ("b.jsonl", 3)]
    assert table.drop("source").equals(tag_to_table(run_path, *paths).drop("source"))


def test_tag_texts_predicts_oov_words_from_context_with_lower_confidence(labeled_run):
    texts = []
    for sentence_index, sentence in enumerate(SENTENCES):
        tokens = []
        for token_index, (form, tag) in enumerate(sentence):
            is_oov = tag in ("NOUN", "VERB") and (sentence_index + token_index) % 4 == 0
            tokens.append((form + "x" if is_oov else form, tag))
        texts.append(format_text([tokens]))
    gold_tags = pl.Series(tag for sentence in SENTENCES for _, tag in sentence)

    table = study.tag_texts(labeled_run, texts).with_columns(is_correct=pl.col("tag") == gold_tags)
    oov_tokens = table.filter(pl.col("word").str.ends_with("x"))
    assert table["is_correct"].mean() > 0.95
    assert oov_tokens["is_correct"].mean() > 0.8
    assert table["confidence"].is_between(0, 1).all()
    assert oov_tokens["confidence"].mean() < table["confidence"].mean() - 0.1


def test_tag_outputs_classes_but_no_tags_without_annotations(classified_run, text_path, run_cli):
    output = run_cli("tag", text_path, "--run", classified_run).output
    assert output.startswith("token\tword\tsense\tclass\ttag\tconfidence\tsource\tdocument\tsentence\n0\t")
    assert "no annotations" in output
    table = study.tag_texts(classified_run, text_path.read_text())
    assert table["class"].null_count() == 0
    assert table["tag"].null_count() == sum(map(len, SENTENCES))


def test_tag_result_is_independent_of_task_size_and_workers(
    labeled_run, text_path, tag_to_table, reduce_task_size, client, tmp_path
):
    expected_table = tag_to_table(labeled_run, text_path)
    expected_path = study.tag(labeled_run, text_path, out=tmp_path / "one-task.conllu")
    reduce_task_size()
    for table in (tag_to_table(labeled_run, text_path), tag_to_table(labeled_run, text_path, client=client)):
        assert table.drop("confidence").equals(expected_table.drop("confidence"))
        assert table["confidence"].to_list() == pytest.approx(expected_table["confidence"].to_list(), abs=2e-4)
    output_path = study.tag(labeled_run, text_path, out=tmp_path / "many-tasks.conllu")
    assert read_lines_without_confidence(output_path) == read_lines_without_confidence(expected_path)


def test_tag_texts_outputs_verbatim_forms_and_classifies_normalized_words(labeled_run):
    wurk_variants = ["WURK", "wu\u00adrk", "ｗｕｒｋ"]
    forms = [*wurk_variants, unicodedata.normalize("NFD", "café"), "l’ami", "ﬁn", "部狸辽互" * 3]
    table = study.tag_texts(labeled_run, [f"{DETERMINER} {form}, {VERB}" for form in forms])
    assert table["word"].to_list() == [word for form in forms for word in (DETERMINER, form, ",", VERB)]
    assert table.filter(pl.col("word").is_in(wurk_variants))["class"].n_unique() == 1


def test_tsv_matches_parquet_and_csv_escapes_auto_converted_cells(labeled_run, tag_to_table, tmp_path, monkeypatch):
    monkeypatch.setattr(token_streams, "TASK_CHARACTERS", 1)
    input_path = write_jsonl(tmp_path / "a.jsonl", ["=sum null", '" 007', "tu"])
    table = tag_to_table(labeled_run, input_path)
    tsv_path = study.tag(labeled_run, input_path, out=tmp_path / "a.tsv")
    assert pl.read_csv(tsv_path, separator="\t", schema=table.schema).equals(table)
    csv_path = study.tag(labeled_run, input_path, out=tmp_path / "a.csv")
    expected_cells = [f"\t{word}" if word[0] in "=0" else word for word in table["word"]]
    assert pl.read_csv(csv_path)["word"].to_list() == expected_cells


def test_token_of_invisible_characters_has_output_row(tmp_path, tag_to_table):
    sentences = [[("\u200f", "PUNCT"), *SENTENCES[0]], [("\u00ad", "X")], *SENTENCES]
    corpus_path = write_conllu(tmp_path / "a.conllu", sentences)
    run_path = build_run(tmp_path / "run", corpus_path)
    table = tag_to_table(run_path)
    expected_rows = [(form, number) for number, sentence in enumerate(sentences, 1) for form, _ in sentence]
    assert table["word", "sentence"].rows() == expected_rows
    assert table.equals(tag_to_table(run_path, corpus_path))


@pytest.mark.parametrize(("boundary", "sentences_per_number"), [("line", 2), ("document", 1)])
def test_sentence_numbers_restart_in_each_file(
    tmp_path, tag_to_table, reduce_task_size, monkeypatch, boundary, sentences_per_number
):
    monkeypatch.setattr(sharding, "SHARD_TOKENS", 700)
    reduce_task_size()
    paths = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for path in paths:
        path.write_text("\n".join(format_text(SENTENCES[start : start + 2]) for start in range(0, 300, 2)))
    run_path = build_run(tmp_path / "run", paths, boundary=boundary)
    expected_numbers = [index // sentences_per_number + 1 for index, tokens in enumerate(SENTENCES) for _ in tokens]
    assert tag_to_table(run_path)["sentence"].to_list() == expected_numbers * 2
    assert tag_to_table(run_path, *paths)["sentence"].to_list() == expected_numbers * 2


def test_source_column_contains_no_absolute_path(tmp_path, tag_to_table):
    paths = [tmp_path / "home/ann/private/texts/a.txt", tmp_path / "mnt/disk/texts/b.txt"]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(format_text(SENTENCES))
    run_path = build_run(tmp_path / "run", [path.parent for path in paths])
    assert set(tag_to_table(run_path, paths[0])["source"]) == {"a.txt"}
    for table in (tag_to_table(run_path), tag_to_table(run_path, *paths), study.examples(run_path, "tu", n=1000)):
        assert set(table["source"]) == {"texts/a.txt", "texts/b.txt"}


def test_tag_command_neither_creates_nor_overwrites_output_on_error(labeled_run, text_path, tmp_path, run_cli):
    (tmp_path / "z.txt").write_bytes(f"{DETERMINER} café".encode("cp1252"))
    (tmp_path / "empty.txt").write_text(" \n")
    options = ("--run", labeled_run, "--out", "out.tsv")
    assert "cp1252" in run_cli("tag", text_path, "z.txt", *options, expected_status=1).output
    assert "no tokens to tag" in run_cli("tag", "empty.txt", *options, expected_status=1).output
    assert (
        "cannot be set for tagging"
        in run_cli("tag", text_path, "--set=ingest.lowercase=false", *options, expected_status=1).output
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.txt", "new.txt", "z.txt"]
    assert "2 tokens" in run_cli("tag", "z.txt", "--encoding", "cp1252", *options).output
    assert "already exists" in run_cli("tag", text_path, *options, expected_status=1).output


def test_tag_rejects_input_file_as_output_path(labeled_run, tmp_path):
    input_path = write_conllu(tmp_path / "input.conllu", SENTENCES)
    with pytest.raises(InputError, match="is also an input file"):
        study.tag(labeled_run, input_path, out=input_path, force=True)


@pytest.mark.parametrize("scenario", ["same path", "symlink", "renamed directory", "modified file"])
def test_tag_rejects_corpus_file_as_output_path(tmp_path, run_cli, scenario):
    (tmp_path / "project/texts").mkdir(parents=True)
    treebank_path = write_conllu(tmp_path / "project/texts/a.conllu", SENTENCES)
    run_path = build_run(tmp_path / "run", treebank_path.parent)
    if scenario == "symlink":
        Path("link").symlink_to(treebank_path.parent)
        treebank_path = Path("link/a.conllu")
    elif scenario == "renamed directory":
        treebank_path = Path(shutil.move("project", "renamed"), "texts/a.conllu")
    elif scenario == "modified file":
        write_conllu(treebank_path, SENTENCES[1:])
    expected_content = treebank_path.read_bytes()
    assert (
        "is an input of the run"
        in run_cli("tag", "--run", run_path, "--out", treebank_path, "--force", expected_status=1).output
    )
    assert treebank_path.read_bytes() == expected_content
    # The second iteration overwrites a file that is in the corpus directory, but was not ingested.
    for _ in range(2):
        run_cli("tag", "--run", run_path, "--out", treebank_path.with_name("tagged.conllu"), "--force")


@pytest.mark.parametrize("command", [["examples", "tu"], ["label"], ["export", "table", "types"], ["curve"]])
def test_study_command_rejects_corpus_table_as_output_path(tmp_path, run_cli, command):
    pl.DataFrame({"text": [format_text(SENTENCES)]}).write_csv("corpus.csv")
    run_path = build_run(tmp_path / "run", "corpus.csv")
    assert (
        "is an input of the run"
        in run_cli(*command, "--run", run_path, "--out", "corpus.csv", "--force", expected_status=1).output
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_tag_texts_accepts_column_and_rejects_data_frame(labeled_run, library):
    frame = library.DataFrame({"text": ["tu wurk", None, "mai"]})
    table = study.tag_texts(labeled_run, frame["text"])
    assert table["word", "document"].rows() == [("tu", 1), ("wurk", 1), ("mai", 3)]
    with pytest.raises(InputError, match="Pass a column of a data frame"):
        study.tag_texts(labeled_run, frame)


@pytest.mark.parametrize(
    ("texts", "expected_message"), [({"a": "tu"}, "is a dict"), ([["tu", "mai"]], "Item 1 of texts")]
)
def test_tag_texts_rejects_mapping_and_nested_list(labeled_run, texts, expected_message):
    with pytest.raises(InputError, match=expected_message):
        study.tag_texts(labeled_run, texts)
