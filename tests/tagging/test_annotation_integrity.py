"""An annotation either applies to the tokens that it was entered for, or is reported as not applying."""

import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from ambiguous_language import generate_sentences, get_lexicon
from toy import write_conllu

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store.errors import DamagedError, InputError

NOUN = get_lexicon()["NOUN"][2]
PROPER_NOUN = get_lexicon()["PROPN"][2]
DETERMINER = get_lexicon()["DET"][0]


def rebuild_run(run_path, sentences, *, lowercase):
    corpus_path = write_conllu(Path(run_path).with_suffix(".conllu"), sentences)
    ingest(run_path, corpus_path, IngestSettings(language="xx", lowercase=lowercase))
    find_classes(run_path, ClassesSettings(k=9))
    return run_path


def get_word_tags(run_path):
    """Return the (word, tag) pairs of the annotations that apply to tokens of the corpus."""
    annotations = study.answers(run_path).drop_nulls("word").filter(pl.col("count") > 0)
    return set(annotations["word", "tag"].rows())


def annotate_word_questions(run_path, tag_by_word):
    """Return the questions on the words of `tag_by_word`, with their tags filled in."""
    questions = study.questions(run_path, 2000).filter(pl.col("word").is_in(list(tag_by_word)))
    return questions.with_columns(tag=pl.col("word").replace_strict(tag_by_word))


def label_minor_sense(run_path):
    study.label(run_path, study.senses(run_path, "wurk").tail(1).with_columns(tag=pl.lit("MINOR")))


def write_table(path, text, *, age_seconds=0):
    Path(path).write_text(text, encoding="utf-8")
    modification_time = time.time() - age_seconds
    os.utime(path, (modification_time, modification_time))
    return path


@pytest.fixture(scope="module")
def case_sensitive_template(tmp_path_factory):
    return rebuild_run(tmp_path_factory.mktemp("case-sensitive") / "run", generate_sentences(5000), lowercase=False)


@pytest.fixture
def case_sensitive_run(case_sensitive_template, tmp_path):
    return shutil.copytree(case_sensitive_template, tmp_path / "case-sensitive")


@pytest.fixture
def annotated_run(run_path):
    """A run with annotations of classes, senses, entire words and out-of-vocabulary words, and one retraction."""
    study.label(run_path, study.class_questions(run_path).with_columns(tag=pl.format("class-{}", "class")))
    study.label(run_path, study.senses(run_path, "wurk").with_columns(tag=pl.Series(["first", "second"])))
    study.label(run_path, {"tu": "both", "lite": "whole", "xaritoo": "unseen", "n't": "#"})
    study.label(run_path, pl.DataFrame({"word": ["lite"], "sense": [2], "tag": ["_"]}))
    return run_path


@pytest.mark.parametrize("sentence_count", [0, 3000], ids=["no minor senses", "minor senses"])
def test_annotation_applies_to_no_other_word_if_example_form_is_absent(tmp_path, run_cli, sentence_count):
    old_sentences = [[("Rose", "X"), (word, "X"), (".", "X")] for word in ("sang", "ran", "sang")]
    run_path = rebuild_run(tmp_path / "run", old_sentences, lowercase=True)
    study.label(run_path, annotate_word_questions(run_path, {"rose": "PROPN"}))
    new_sentences = [[("sun", "X"), ("rose", "X"), (".", "X")], *generate_sentences(sentence_count)]
    rebuild_run(run_path, new_sentences, lowercase=False)
    assert get_word_tags(run_path) == set()
    assert "not in the corpus, and apply only to new text: Rose" in run_cli("label", "--run", run_path).output
    assert "apply only to new text: Rose" in run_cli("tag", "--run", run_path, "--out", "tagged.tsv").output


def test_lowercased_annotation_applies_to_capitalized_variants(run_path):
    study.label(run_path, annotate_word_questions(run_path, {PROPER_NOUN.lower(): "PROPN"}))
    study.label(run_path, {DETERMINER: "DET"})
    rebuild_run(run_path, generate_sentences(1500), lowercase=False)
    assert get_word_tags(run_path) == {(PROPER_NOUN, "PROPN"), (DETERMINER, "DET"), (DETERMINER.title(), "DET")}


def test_annotation_of_only_sense_applies_to_all_case_variants(run_path):
    assert len(study.senses(run_path, DETERMINER)) == 1
    study.label(run_path, annotate_word_questions(run_path, {DETERMINER: "DET"}))
    rebuild_run(run_path, generate_sentences(1500), lowercase=False)
    assert get_word_tags(run_path) == {(DETERMINER, "DET"), (DETERMINER.title(), "DET")}


def test_label_reports_case_variant_not_covered_by_sense_annotation(run_path, run_cli):
    study.label(run_path, study.senses(run_path, "mai").head(1).with_columns(tag=pl.lit("FIRST")))
    rebuild_run(run_path, generate_sentences(5000), lowercase=False)
    [(annotated_variant, _)] = get_word_tags(run_path)
    [other_variant] = {"mai", "Mai"} - {annotated_variant}
    assert f"These case variants have no annotation: {other_variant}." in run_cli("label", "--run", run_path).output


def test_minor_sense_annotation_applies_to_no_variant_after_disabling_lowercase(run_path, run_cli):
    label_minor_sense(run_path)
    sentences = [[("wurk", "X"), (".", "X")]] * 8 + [[("Wurk", "X"), (".", "X")]] * 3
    rebuild_run(run_path, sentences, lowercase=False)
    assert get_word_tags(run_path) == set()
    assert "no longer separate this sense" in run_cli("label", "--run", run_path).output


def test_backup_preserves_case_sensitivity_of_lowercase_words(case_sensitive_run, run_path):
    study.label(case_sensitive_run, {"mai": "AUX"})
    study.label(run_path, study.answers(case_sensitive_run, backup=True))
    assert len(study.senses(run_path, "mai")) > 1
    assert study.answers(run_path).height == 1


def test_label_imports_questions_written_before_lowercase_change(classified_run, case_sensitive_run):
    study.label(case_sensitive_run, annotate_word_questions(classified_run, {PROPER_NOUN.lower(): "PROPN"}))
    assert get_word_tags(case_sensitive_run) == {(PROPER_NOUN, "PROPN")}


@pytest.mark.parametrize("step", [1, -1], ids=["lowercase first", "capitalized first"])
def test_case_variant_annotations_map_to_separate_senses_after_lowercasing(
    case_sensitive_run, tag_to_table, gold_tokens, step
):
    for word, tag in [("mai", "AUX"), ("Mai", "PROPN")][::step]:
        study.label(case_sensitive_run, {word: tag})
    rebuild_run(case_sensitive_run, generate_sentences(5000), lowercase=True)
    table = tag_to_table(case_sensitive_run).with_columns(gold=gold_tokens["tag"])
    table = table.filter(pl.col("word").str.to_lowercase() == "mai")
    assert (table["tag"] == table["gold"]).mean() > 0.95


def test_label_reports_case_variant_merged_by_lowercasing(case_sensitive_run, run_cli):
    study.label(case_sensitive_run, {NOUN: "NOUN", PROPER_NOUN: "PROPN"})
    study.label(case_sensitive_run, {NOUN.title(): "PROPN"})
    rebuild_run(case_sensitive_run, generate_sentences(5000), lowercase=True)
    assert get_word_tags(case_sensitive_run) == {(NOUN, "NOUN"), (PROPER_NOUN.lower(), "PROPN")}
    output = run_cli("label", "--run", case_sensitive_run).output
    assert f"merges the word with its other case variants: {NOUN.title()!r} = PROPN" in output


def test_class_annotations_apply_to_same_words_after_lowercase_change(run_path, tag_to_table, gold_tokens):
    table = tag_to_table(run_path).with_columns(gold=gold_tokens["tag"])
    study.label(run_path, table.group_by("class").agg(tag=pl.col("gold").mode().first()))
    expected_tags = tag_to_table(run_path)["tag"]
    rebuild_run(run_path, generate_sentences(5000), lowercase=False)
    is_proper_noun = gold_tokens["tag"] == "PROPN"
    assert (tag_to_table(run_path)["tag"] == expected_tags).filter(is_proper_noun).mean() > 0.95


def test_annotation_of_merged_minor_sense_is_reported_and_not_applied(run_path, run_cli):
    label_minor_sense(run_path)
    sentences = [
        [("plum", "VERB") if token == ("wurk", "VERB") else token for token in sentence]
        for sentence in generate_sentences(5000)
    ]
    rebuild_run(run_path, sentences, lowercase=True)
    assert len(study.senses(run_path, "wurk")) == 1
    assert get_word_tags(run_path) == set()
    assert "no longer separate this sense" in run_cli("label", "--run", run_path).output
    study.label(run_path, {"wurk": "NOUN"})
    assert get_word_tags(run_path) == {("wurk", "NOUN")}


@pytest.mark.parametrize("file_name", ["backup.csv", "backup.tsv"])
@pytest.mark.parametrize("k", [5, 12])
def test_backup_import_changes_no_tag_after_k_changes(annotated_run, run_cli, tag_to_table, file_name, k):
    run_cli("label", "--out", file_name, "--run", annotated_run)
    find_classes(annotated_run, ClassesSettings(k=k))
    expected_tags = tag_to_table(annotated_run)["tag"]
    assert " that the run already has." in run_cli("label", file_name, "--run", annotated_run).output
    assert tag_to_table(annotated_run)["tag"].equals(expected_tags)


@pytest.mark.parametrize("k", [None, 4], ids=["same classes", "fewer classes"])
def test_backup_import_restores_deleted_annotations(annotated_run, run_cli, tag_to_table, k):
    if k:
        find_classes(annotated_run, ClassesSettings(k=k))
    expected_table = tag_to_table(annotated_run)
    expected_annotations = study.answers(annotated_run)
    run_cli("label", "--out", "backup.tsv", "--run", annotated_run)
    shutil.rmtree(annotated_run / "srlex-answers")
    run_cli("label", "backup.tsv", "--run", annotated_run)
    assert tag_to_table(annotated_run).equals(expected_table)
    assert study.answers(annotated_run).equals(expected_annotations)


@pytest.mark.parametrize("cell", ['["tu", "wurk"', 'note ["tu"]', "[]", '[""]', "7"])
def test_label_rejects_malformed_word_list_in_backup(run_path, cell):
    with pytest.raises(InputError, match="not a JSON list of words"):
        study.label(run_path, pl.DataFrame({"class": [None], "tag": ["T"], "words": [cell]}))


def test_backup_without_examples_column_annotates_only_listed_sense(run_path):
    label_minor_sense(run_path)
    backup = study.answers(run_path, backup=True).drop("examples")
    shutil.rmtree(run_path / "srlex-answers")
    study.label(run_path, backup)
    assert study.answers(run_path)["word", "sense"].rows() == [("wurk", 2)]


@pytest.mark.parametrize("backup", [False, True])
def test_label_rejects_class_numbers_from_earlier_build(annotated_run, backup):
    table = study.answers(annotated_run, backup=backup)
    shutil.rmtree(annotated_run / "srlex-answers")
    find_classes(annotated_run, ClassesSettings(k=12))
    with pytest.raises(InputError, match=r"the classes have changed.*srlex\.study\.class_questions"):
        study.label(annotated_run, table)
    assert study.answers(annotated_run).is_empty()


def test_label_rejects_sense_numbers_with_mismatched_counts(run_path):
    table = study.senses(run_path, "wurk").select("word", "sense", "class", tag=pl.lit("T"), count=pl.col("count") + 9)
    with pytest.raises(InputError, match="the senses have changed"):
        study.label(run_path, table)


def test_edited_backup_row_is_not_reverted_by_unedited_copy(annotated_run, run_cli):
    run_cli("label", "--out", "backup.csv", "--run", annotated_run)
    write_table("edited.csv", Path("backup.csv").read_text("utf-8").replace('"second"', '"third"'))
    assert "'wurk' (sense 2): second → third" in run_cli("label", "edited.csv", "--run", annotated_run).output
    output = run_cli("label", shutil.copy("backup.csv", "copy.csv"), "--run", annotated_run).output
    assert "Newer annotations override 1 of the skipped annotations: 'wurk' = second." in output
    assert study.answers(annotated_run).filter(word="wurk")["tag"].to_list() == ["first", "third"]


@pytest.mark.parametrize(("column", "cell", "subject"), [("word", NOUN, repr(NOUN)), ("class", 3, "class 3")])
def test_older_file_does_not_override_newer_file(run_path, run_cli, column, cell, subject):
    for tag, age_seconds in (("old", 200), ("new", 100)):
        write_table(f"{tag}.csv", f"{column},tag\n{cell},{tag}\n", age_seconds=age_seconds)
    run_cli("label", "old.csv", "--run", run_path)
    assert (
        f"1 annotation replaces an earlier one: {subject}: old → new"
        in run_cli("label", "new.csv", "--run", run_path).output
    )
    assert f"do not apply: {subject}: old (overridden by new)" in run_cli("label", "old.csv", "--run", run_path).output
    assert study.answers(run_path)["tag"].to_list() == ["new"]
    run_cli("label", write_table("old.csv", Path("old.csv").read_text()), "--run", run_path)
    assert study.answers(run_path)["tag"].to_list() == ["old"]


def test_label_rejects_future_entry_time(run_path):
    entry_time = datetime.now(UTC) + timedelta(days=1)
    with pytest.raises(InputError, match="in the future"):
        study.label(run_path, pl.DataFrame({"word": ["tu"], "tag": ["T"], "entered": [f"{entry_time.isoformat()} T"]}))


@pytest.mark.parametrize(
    "dropped_columns",
    [[], ["token"], ["token", "source", "document", "sentence"], ["token", "sense", "class", "confidence", "document"]],
)
def test_label_rejects_row_of_tag_output(run_path, tag_to_table, dropped_columns):
    row = tag_to_table(run_path).drop(dropped_columns, strict=False).head(1).with_columns(tag=pl.lit("EDITED"))
    with pytest.raises(InputError, match="a row for each token"):
        study.label(run_path, row)
    assert study.answers(run_path).is_empty()


def test_label_rejects_row_of_concordance(run_path):
    row = study.examples(run_path, "wurk", n=1).drop("token").with_columns(tag=pl.lit("EDITED"))
    with pytest.raises(InputError, match="a row for each token"):
        study.label(run_path, row)


def test_modified_annotation_file_fails_verify_and_tagging(run_path, run_cli):
    study.label(run_path, {"tu": "ADP"})
    [path] = (run_path / "srlex-answers").iterdir()
    path.write_text(path.read_text().replace("ADP", "AUX"))
    assert f"{path.name} is damaged" in run_cli("verify", "--run", run_path, expected_status=1).output
    with pytest.raises(DamagedError, match=path.name):
        study.tag_texts(run_path, "tu")


def test_truncated_annotation_file_raises_damaged_error(run_path):
    study.label(run_path, {"tu": "P"})
    [path] = (run_path / "srlex-answers").iterdir()
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(DamagedError, match=path.name):
        study.tag_texts(run_path, "tu")


def test_tag_rejects_output_path_in_annotations_directory(run_path):
    study.label(run_path, {"tu": "P"})
    [path] = (run_path / "srlex-answers").iterdir()
    copy_path = shutil.copy(path, path.with_name("copy.tsv"))
    with pytest.raises(InputError, match="is a file that a run manages"):
        study.tag(run_path, out=copy_path, force=True)


def test_label_fsyncs_annotation_file_and_parent_directories(run_path, monkeypatch):
    synced_inodes = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced_inodes.add(os.fstat(descriptor).st_ino))
    study.label(run_path, {"tu": "ADP"})
    [file_path] = (run_path / "srlex-answers").iterdir()
    assert synced_inodes == {path.stat().st_ino for path in (file_path, file_path.parent, run_path)}
