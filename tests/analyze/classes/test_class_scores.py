"""Tests of class files and of `srlex score`, with scikit-learn's per-token metrics as the reference."""

import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from toy import write_conllu

from srlex.analyze.agreement import compute_agreement
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.analyze.classes.scoring import read_corpus_classes, score_classes
from srlex.cli.main import main
from srlex.formats.class_files import read_class_file
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.errors import InputError

TEXT = "The/DET run/NOUN runs/VERB ./PUNCT dogs/NOUN run/VERB the/DET run/NOUN null/ADJ 007/NUM ./PUNCT ./PUNCT x/_"
TOKENS = [tuple(token.split("/")) for token in TEXT.split()]


def ingest_tokens(directory, tokens):
    corpus_path = write_conllu(directory / "corpus.conllu", [tokens])
    ingest(directory / "run", corpus_path, IngestSettings(tokenizer="whitespace", tagger="none"))
    return directory / "run"


def write_class_file(directory, text):
    path = directory / "classes.txt"
    path.write_bytes(text.encode())
    return path


@pytest.fixture(scope="module")
def tagged_run(tmp_path_factory):
    return ingest_tokens(tmp_path_factory.mktemp("tagged"), TOKENS)


@pytest.mark.parametrize(("class_count", "tag_count"), [(5, 3), (2, 7), (1, 3), (3, 1), (1, 1)])
def test_compute_agreement_matches_scikit_learn(class_count, tag_count):
    rng = np.random.default_rng(0)
    labels = rng.integers(class_count, size=300)
    tags = (labels + rng.integers(2, size=300)) % tag_count
    agreement = compute_agreement(metrics.cluster.contingency_matrix(labels, tags).astype(float))
    homogeneity, completeness, v_measure = metrics.homogeneity_completeness_v_measure(tags, labels)
    assert agreement.homogeneity == pytest.approx(homogeneity)
    assert agreement.completeness == pytest.approx(completeness)
    assert agreement.v_measure == pytest.approx(v_measure)
    assert agreement.ari == pytest.approx(metrics.adjusted_rand_score(tags, labels))


def test_compute_agreement_returns_many_to_one_and_one_to_one_accuracy():
    agreement = compute_agreement(np.array([[5.0, 4], [4, 0], [1, 0]]))
    assert agreement.many_to_one == 10 / 14
    assert agreement.one_to_one == 8 / 14


def test_score_classes_uses_tag_of_each_token(tagged_run):
    class_by_word = {"the": "a", ".": "a", "run": "b", "runs": "b", "dogs": "c", "unseen": "d"}
    classes = pl.DataFrame({"word": list(class_by_word), "class": list(class_by_word.values())})
    scores = score_classes(open_run(tagged_run).corpus, classes)
    # Exclude the last token, which has no tag and is therefore not scored.
    labels = [class_by_word.get(word.lower(), "none") for word, _ in TOKENS[:-1]]
    tags = [tag for _, tag in TOKENS[:-1]]
    assert scores.tokens.v_measure == pytest.approx(metrics.v_measure_score(labels, tags))
    assert scores.tokens.many_to_one == pytest.approx(7 / 12)
    assert scores.types.many_to_one == pytest.approx(4 / 7)
    assert scores.token_coverage == pytest.approx(10 / 12)
    assert scores.type_coverage == pytest.approx(5 / 7)
    assert scores.tagged == pytest.approx(12 / 13)


def test_score_classes_rescales_sampled_tags_to_corpus_counts(tagged_run):
    corpus = open_run(tagged_run).corpus
    corpus.manifest.summary["token_tags"] = False
    corpus.vocabulary = corpus.vocabulary.with_columns(count=pl.when(word="dogs").then(89).otherwise("count"))
    assert score_classes(corpus, pl.DataFrame({"word": ["dogs"], "class": [0]})).token_coverage == pytest.approx(0.89)


@pytest.mark.parametrize(
    "text",
    [
        'word\tclass\tcount\nnull\t01\t3\n"\t1\t2\n007\t01\t1\n',
        '\ufeffMy classes\r\n\r\nCluster;Word\r\n01;null\r\n1;""""\r\n01;007\r\n',
        '01\tnull\t3\n1\t"\t2\n01\t007\t1\n',
        'null\t01\n"\t1\n\n007\t01',
        'word class\nnull 01\n" 1\n007 01\n',
        'null,01\n"""",1\n007,01\n',
        '"01"\t"null"\t"3"\n"1"\t""""\t"2"\n"01"\t"007"\t"1"\n',
    ],
    ids=["srlex", "spreadsheet", "brown", "clustercat", "spaces", "commas", "quoted"],
)
def test_read_class_file_parses_supported_formats(tmp_path, text):
    rows = read_class_file(write_class_file(tmp_path, text)).select("word", "class").rows()
    assert rows == [("null", "01"), ('"', "1"), ("007", "01")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "contains no words"),
        ("My classes\nthe\t1\nrun\t2\n", "line 1: cannot parse 'My classes'"),
        ("the\t1\t30\nrun\t2\t20\n", "line 1: cannot parse"),
        ("the\t1\nrun\t2\nthe\t2\n", "line 3: the word 'the' has the class '2', but line 1 assigns it the class '1'"),
        ("word,class\nthe,1\nrun,\n", "line 3: the class cell is empty"),
        ("1\tthe\n1\trun\n", "cannot be the word column"),
        ("chien\t1\n", "none of its words, such as 'chien'"),
    ],
)
def test_read_corpus_classes_rejects_invalid_file(tmp_path, tagged_run, text, message):
    with pytest.raises(InputError, match=rf"classes\.txt.*{message}"):
        read_corpus_classes(open_run(tagged_run).corpus, write_class_file(tmp_path, text))


@pytest.mark.parametrize(("text", "expected_class"), [("0\tthe\t1\n1\tThe\t9\n", "1"), ("The\t1\nthe\t0\n", "0")])
def test_read_corpus_classes_keeps_one_class_for_conflicting_spellings(tmp_path, tagged_run, text, expected_class):
    classes, conflict_count = read_corpus_classes(open_run(tagged_run).corpus, write_class_file(tmp_path, text))
    assert classes.rows() == [("the", expected_class)]
    assert conflict_count == 1


def test_score_command_fails_without_classes_stage(tagged_run, capsys):
    assert main(["score", "--run", str(tagged_run)]) == 1
    assert "`srlex classes" in capsys.readouterr().err


def test_score_command_reports_same_scores_for_run_and_its_class_files(tmp_path, capsys):
    run_directory = str(ingest_tokens(tmp_path, TOKENS))
    find_classes(run_directory, ClassesSettings(k=3))
    run = open_run(run_directory)
    expected = score_classes(run.corpus, run.table("classes")).tokens
    assert main(["score", "--run", run_directory]) == 0
    assert f"{expected.v_measure:.3f}" in capsys.readouterr().out
    class_paths = [f"{run_directory}/analysis/classes.tsv", f"{run_directory}/analysis/classes.paths"]
    assert main(["score", "--run", run_directory, "--json", *class_paths]) == 0
    records = json.loads(capsys.readouterr().out)
    assert [record["tokens"] for record in records] == [pytest.approx(asdict(expected))] * 2


def test_score_command_fails_for_corpus_without_tags(tmp_path, capsys):
    assert main(["score", "--run", str(ingest_tokens(tmp_path, [("a", "_"), ("b", "_")]))]) == 1
    assert "no tags to score against" in capsys.readouterr().err
