"""Question selection, the import of annotation tables, and the precedence of annotations."""

import shutil

import numpy as np
import polars as pl
import pytest
from ambiguous_language import generate_sentences, get_lexicon
from toy import write_conllu

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.ingest import preview_corpus
from srlex.store import open_run
from srlex.store.errors import InputError
from srlex.tagging.gaussian_process import NOISE_VARIANCE
from srlex.tagging.question_selection import select_informative_points

NOUN = get_lexicon()["NOUN"][2]
OTHER_NOUN = get_lexicon()["NOUN"][3]


def select_tokens(table, word):
    return table.filter(pl.col("word").str.to_lowercase() == word)


def get_tags(table, word):
    return set(select_tokens(table, word)["tag"])


def read_annotation_files(run_path):
    return {path.name: path.read_bytes() for path in (run_path / "srlex-answers").iterdir()}


def test_questions_list_examples_of_their_sense(classified_run, tag_to_table):
    questions = study.questions(classified_run, 40)
    table = tag_to_table(classified_run)
    for word, sense, tag, examples, token_cell in questions.rows():
        example_tokens = table[[int(index) for index in token_cell.split()]]
        assert set(example_tokens["word"].str.to_lowercase()) == {word}
        assert set(example_tokens["sense"]) == {sense}
        assert tag is None
        assert examples.count("•") == len(example_tokens)
        assert examples.lower().count(f"[{word}]") == len(example_tokens)
        assert len(example_tokens) == min(5, len(select_tokens(table, word).filter(sense=sense)))


def test_questions_exclude_annotated_senses(run_path, annotate_questions):
    questions = study.questions(run_path, 40)
    assert study.label(run_path, annotate_questions(questions)) == 40
    assert questions.join(study.questions(run_path, 2000), on=["word", "sense"]).is_empty()


def test_question_selection_has_higher_accuracy_than_frequency_baseline(
    labeled_run, run_path, gold_tokens, tag_to_table
):
    words = gold_tokens.group_by(word=pl.col("form").str.to_lowercase()).agg(pl.col("tag").mode().first(), pl.len())
    study.label(run_path, words.sort("len", "word", descending=True).head(60).drop("len"))
    baseline_accuracy = (tag_to_table(run_path)["tag"] == gold_tokens["tag"]).mean()
    accuracy = (tag_to_table(labeled_run)["tag"] == gold_tokens["tag"]).mean()
    assert accuracy > baseline_accuracy
    assert accuracy > 0.97


def test_select_informative_points_matches_direct_conditioning():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 4))
    weights = rng.random(30)
    bonuses = rng.random(30)
    covariance = points @ points.T / 4 + np.eye(30) / 10

    def compute_objective(indices):
        inverse = np.linalg.inv(covariance[np.ix_(indices, indices)] + NOISE_VARIANCE * np.eye(len(indices)))
        conditioned_covariance = covariance - covariance[:, indices] @ inverse @ covariance[indices]
        return weights @ np.diag(conditioned_covariance) - bonuses[indices[-1]]

    expected_indices = []
    for _ in range(8):
        candidates = set(range(30)) - set(expected_indices)
        expected_indices.append(min(candidates, key=lambda index: compute_objective([*expected_indices, index])))
    assert select_informative_points(covariance, weights, bonuses, 8) == expected_indices


def test_annotations_persist_across_rebuilds_and_do_not_affect_classes(labeled_run, tmp_path, run_cli, tag_to_table):
    run_path = shutil.copytree(labeled_run, tmp_path / "run")
    expected_annotation_files = read_annotation_files(run_path)
    expected_checksums = open_run(run_path).get_manifest("classes").files
    run_cli("classes", "--run", run_path, "--force")
    assert open_run(run_path).get_manifest("classes").files == expected_checksums

    # Ingest a longer corpus in a different order, to change the ids of all tokens, words, senses and classes.
    sentences = generate_sentences(2000, seed=2) + generate_sentences(5000)[::-1]
    run_cli("ingest", write_conllu(tmp_path / "longer.conllu", sentences), "--run", run_path)
    run_cli("classes", "--run", run_path, "--k", 20, "--set=seed=3")
    run_cli("clean", "--run", run_path)
    assert "0 damaged" in run_cli("verify", "--run", run_path).output
    assert read_annotation_files(run_path) == expected_annotation_files

    table = tag_to_table(run_path).with_columns(gold=pl.Series(tag for sentence in sentences for _, tag in sentence))
    assert (table["tag"] == table["gold"]).mean() > 0.97
    ambiguous_tokens = table.filter(word="tu")
    assert (ambiguous_tokens["tag"] == ambiguous_tokens["gold"]).mean() > 0.9
    discovered_sources = preview_corpus(tmp_path)[0].train
    assert not any("answers" in source.name.removeprefix(str(tmp_path)) for source in discovered_sources)


def test_label_identifies_sense_by_examples_not_by_number(run_path, tag_to_table):
    senses = study.senses(run_path, "wurk").with_columns(tag=pl.Series(["first", "second"]))
    study.label(run_path, senses.with_columns(sense=3 - pl.col("sense")))
    assert set(tag_to_table(run_path).filter(word="wurk")["sense", "tag"].rows()) == {(1, "first"), (2, "second")}


def test_word_and_sense_annotations_override_class_annotation_until_retracted(run_path, tag_to_table):
    noun_class = study.senses(run_path, NOUN)["class"][0]
    study.label(run_path, pl.DataFrame({"class": [noun_class], "tag": ["tur"]}))
    table = tag_to_table(run_path)
    assert table["tag"].to_list() == ["tur" if label == noun_class else None for label in table["class"]]

    study.label(run_path, {NOUN.upper(): "mbir", "wurk": "jëf", "Xaritoo": "bees"})
    study.label(run_path, pl.DataFrame({"word": ["wurk"], "sense": [2], "tag": ["ñaar"]}))
    table = tag_to_table(run_path)
    assert get_tags(table, NOUN) == {"mbir"}
    assert get_tags(table, OTHER_NOUN) == {"tur"}
    assert get_tags(table, "wurk") == {"jëf", "ñaar"}
    assert study.tag_texts(run_path, "xaritoo")["tag", "confidence"].rows() == [("bees", 1)]

    study.label(run_path, {NOUN: "_", "wurk": "jëf"})
    table = tag_to_table(run_path)
    assert get_tags(table, NOUN) == {"tur"}
    assert get_tags(table, "wurk") == {"jëf"}
    assert sorted(study.answers(run_path)["tag"]) == ["bees", "jëf", "jëf", "tur"]


def test_class_annotations_apply_to_same_words_after_k_changes(run_path, gold_tokens, tag_to_table, run_cli):
    table = tag_to_table(run_path).with_columns(gold=gold_tokens["tag"])
    class_tags = table.group_by("class").agg(tag=pl.col("gold").mode().first())
    run_cli("label", "--classes", "--out", "classes.csv", "--run", run_path)
    annotations = pl.read_csv("classes.csv").drop("tag").join(class_tags.cast({"class": int}), on="class")
    annotations.write_csv("classes.csv")
    assert "9 annotations imported" in run_cli("label", "classes.csv", "--run", run_path).output
    expected_tags = tag_to_table(run_path)["tag"]
    find_classes(run_path, ClassesSettings(k=25, seed=1))
    assert (tag_to_table(run_path)["tag"] == expected_tags).mean() > 0.98
    output = run_cli("label", "classes.csv", "--run", run_path, expected_status=1).output
    assert "the classes have changed" in output
    assert "`srlex label --classes`" in output


@pytest.mark.parametrize(("file_name", "separator"), [("questions.tsv", "\t"), ("questions.csv", ",")])
def test_label_command_writes_questions_and_imports_them_once(
    run_path, run_cli, annotate_questions, file_name, separator
):
    run_cli("label", "--ask", 12, "--out", file_name, "--run", run_path)
    questions = pl.read_csv(file_name, separator=separator, infer_schema=False)
    assert "contains no annotations" in run_cli("label", file_name, "--run", run_path, expected_status=1).output

    annotations = annotate_questions(questions).with_columns(pl.when(pl.int_range(12) < 10).then("tag"))
    annotations.write_csv(file_name, separator=separator)
    assert (
        "already exists"
        in run_cli("label", "--ask", 12, "--out", file_name, "--run", run_path, expected_status=1).output
    )
    assert "Annotations per tag: " in run_cli("label", file_name, "--run", run_path).output

    output = run_cli("label", file_name, "--ask", 5, "--out", "next.tsv", "--run", run_path).output
    assert "Skipped 2 rows without a tag" in output
    assert "10 annotations imported" in output
    assert "5 rows" in output
    assert len(read_annotation_files(run_path)) == 1
    assert len(run_cli("label", "--tsv", "--run", run_path).output.splitlines()) == 11


@pytest.mark.parametrize(
    "text",
    [
        "word\ttag\nwurk\tV\ntu\tP\n",
        "\ufeffMy tags\r\n\r\nTag;Word;Note\r\n V ;WURK;hm\r\nP;tu;\r\n;mai;later\r\n",
        '"","word","sense","tag"\n"1","wurk",NA,"V"\n"2","tu",NA,"P"\n"3","mai",1,NA\n',
        "word,sense,tag\nwurk,1.0,V\nwurk,2E+00,V\ntu,,P\ntu,,P\n",
        'word\ttag\ttokens\nwurk\tV\t"\t1 2"\n"\ttu"\tP\t3\n',
    ],
    ids=["TSV", "spreadsheet", "R", "pandas", "tab-prefixed cells in TSV"],
)
def test_label_reads_table_dialects(run_path, tmp_path, text):
    path = tmp_path / "annotations.txt"
    path.write_bytes(text.encode())
    study.label(run_path, path)
    assert sorted(study.answers(run_path)["word", "tag"].rows()) == [("tu", "P")] * 2 + [("wurk", "V")] * 2


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("word,pos\ntu,P\n", "no column 'tag'"),
        ("word,tag\ntu,P\nmai,N\nTu,Q\n", "line 4: 'tu' has the tag 'Q', but line 2 assigns it the tag 'P'"),
        ("word,sense,tag\nmai,1,N\ntu,3,P\n", "line 3: 'tu' has no sense 3"),
        ("word,sense,tag\ntu,first,P\n", "sense='first' is invalid: it must be a non-negative integer"),
        ("class,tag\n0,N\n9,P\n", "line 3: there is no class 9"),
        ("word,tag\ntu,P\n,N\n", "line 3: the tag 'N' has no word or class"),
        ("word,tag,examples\n7,N,• agent [007] left\n", "word='7' differs from the bracketed word"),
    ],
)
def test_label_imports_nothing_from_invalid_table(run_path, tmp_path, text, expected_message):
    path = tmp_path / "annotations.csv"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=expected_message):
        study.label(run_path, path)
    assert study.answers(run_path).is_empty()
