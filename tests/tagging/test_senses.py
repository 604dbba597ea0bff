"""Sense induction on a language with known ambiguous words, and the lookups for a single sense."""

import numpy as np
import polars as pl
import pytest
from ambiguous_language import AMBIGUOUS_WORD_RANKS, generate_sentences, get_lexicon
from sklearn.metrics import v_measure_score
from toy import generate_toy_sentences, write_conllu

from srlex import study
from srlex.analyze.classes import ClassesSettings, corpus_view, find_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.progress import NULL_REPORTER
from srlex.study.embeddings import find_words_nearest_to_row
from srlex.study.word_senses import compute_sense_row
from srlex.train import TrainSettings, train

AMBIGUOUS_WORDS = list(AMBIGUOUS_WORD_RANKS)


def build_classified_run(directory, sentences, **class_settings):
    directory.mkdir(exist_ok=True)
    corpus_path = write_conllu(directory / "corpus.conllu", sentences)
    ingest(directory / "run", corpus_path, IngestSettings(tokenizer="whitespace", tagger="none", validation_share=0))
    find_classes(directory / "run", ClassesSettings(**class_settings))
    return directory / "run"


@pytest.fixture(scope="module")
def sr_run(tmp_path_factory):
    """A `Run` with classes and an exact SR for gamma 0 and 0.8."""
    run_path = build_classified_run(tmp_path_factory.mktemp("senses"), generate_sentences(5000), k=9)
    train(run_path, TrainSettings(learner="exact", gammas=(0, 0.8), min_count=3))
    return open_run(run_path)


def test_sense_induction_splits_all_and_only_ambiguous_words(classified_run):
    assert set(study.senses(classified_run)["word"]) == set(AMBIGUOUS_WORDS)


@pytest.mark.parametrize("class_settings", [{"seed": 1}, {"spelling": False, "k": 30}])
def test_sense_induction_splits_same_words_with_other_corpus_and_settings(tmp_path, class_settings):
    run_path = build_classified_run(tmp_path, generate_sentences(5000, seed=1), **class_settings)
    assert set(study.senses(run_path)["word"]) == set(AMBIGUOUS_WORDS)


def test_sense_induction_splits_no_word_in_unambiguous_language(tmp_path):
    assert study.senses(build_classified_run(tmp_path, generate_toy_sentences(2000))).is_empty()


def test_sense_induction_finds_ambiguous_words_in_subsample(tmp_path, monkeypatch, gold_tokens, tag_to_table):
    monkeypatch.setattr(corpus_view, "MAX_SAMPLED_CONTEXT_COUNT", 20_000)
    monkeypatch.setattr(corpus_view, "MAX_CORE_WORD_COUNT", 900)
    run_path = build_classified_run(tmp_path, generate_sentences(5000), k=9)
    split_words = set(study.senses(run_path)["word"])
    assert split_words >= {"wurk", "lite", "mai"}
    assert split_words <= set(AMBIGUOUS_WORDS)
    assert v_measure_score(gold_tokens["tag"], tag_to_table(run_path)["class"]) > 0.9


def test_ambiguous_tokens_are_assigned_class_of_their_gold_tag(classified_run, gold_tokens, tag_to_table):
    table = tag_to_table(classified_run).with_columns(gold=gold_tokens["tag"])
    table = table.with_columns(class_tag=pl.col("gold").mode().first().over("class"))
    for word in AMBIGUOUS_WORDS:
        word_tokens = table.filter(pl.col("word").str.to_lowercase() == word)
        assert (word_tokens["class_tag"] == word_tokens["gold"]).mean() > 0.85, word


def test_senses_table_matches_tagged_corpus_and_stored_file(classified_run, tag_to_table):
    table = tag_to_table(classified_run).with_columns(pl.col("word").str.to_lowercase())
    expected_counts = table.filter(pl.col("word").is_in(AMBIGUOUS_WORDS)).group_by("word", "sense", "class").len()
    senses = study.senses(classified_run)
    assert sorted(senses["word", "sense", "class", "count"].rows()) == sorted(expected_counts.rows())
    assert senses.group_by("word").agg(pl.sum("share"))["share"].to_list() == pytest.approx([1] * 5)
    for word_senses in senses.partition_by("word"):
        assert word_senses["count"].is_sorted(descending=True)
    for word, examples in senses["word", "examples"].rows():
        assert examples.lower().count(f"[{word}]") == 3
    stored_senses = pl.read_csv(classified_run / "analysis/senses.tsv", separator="\t", quote_char=None)
    assert stored_senses["word", "sense", "examples"].rows() == senses["word", "sense", "examples"].rows()


def test_classes_table_has_one_row_per_word(classified_run):
    assert open_run(classified_run).table("classes")["word"].is_unique().all()


def test_gold_tags_do_not_affect_senses_classes_or_questions(tmp_path):
    rng = np.random.default_rng(0)
    gold_sentences = generate_sentences(1500)
    random_sentences = [[(form, rng.choice(["NOUN", "VERB"])) for form, _ in tokens] for tokens in gold_sentences]
    untagged_sentences = [[(form, "_") for form, _ in tokens] for tokens in gold_sentences]
    gold_run = build_classified_run(tmp_path / "gold", gold_sentences, k=9)
    random_run = build_classified_run(tmp_path / "random", random_sentences, k=9)
    untagged_run = build_classified_run(tmp_path / "untagged", untagged_sentences, k=9)

    gold_manifest = open_run(gold_run).get_manifest("classes")
    assert gold_manifest.summary["senses"] > 0
    assert open_run(random_run).get_manifest("classes").files == gold_manifest.files
    assert open_run(untagged_run).get_manifest("classes").files == gold_manifest.files
    assert study.questions(random_run, 20).equals(study.questions(gold_run, 20))


def test_word_row_equals_weighted_mean_of_sense_rows(sr_run):
    senses = study.senses(sr_run, "wurk")
    rows = [compute_sense_row(sr_run, "wurk", sense, 0.8, NULL_REPORTER)[0] for sense in senses["sense"]]
    assert [row.sum() for row in rows] == pytest.approx([5] * len(rows), rel=1e-3)
    np.testing.assert_allclose(senses["share"].to_numpy() @ rows, sr_run.row("wurk", 0.8), atol=2e-4)


def test_sense_successors_match_bigram_counts_at_gamma_zero(sr_run, tag_to_table):
    table = tag_to_table(sr_run).with_columns(pl.col("word").str.to_lowercase())
    next_words = table.with_columns(next_word=pl.col("word").shift(-1)).filter(word="tu", sense=2)["next_word"]
    successors = study.successors(sr_run, "tu", sense=2, n=3).filter(pl.col("word") != "<unk>")
    for word, occupancy, pair_count in successors["word", "occupancy", "pairs"].rows():
        assert occupancy == pytest.approx((next_words == word).mean())
        assert pair_count == pytest.approx((next_words == word).sum())


def test_sense_neighbors_share_gold_tag_of_sense(sr_run):
    common_tags = []
    for sense in (1, 2):
        neighbors = study.neighbours(sr_run, "wurk", sense=sense, n=5)["word"]
        common_tags.append([tag for tag in ("NOUN", "VERB") if neighbors.is_in(get_lexicon()[tag]).all()])
    assert sorted(common_tags) == [["NOUN"], ["VERB"]]


def test_find_words_nearest_to_row_returns_word_with_identical_row(sr_run):
    determiner = get_lexicon()["DET"][0]
    token_count = sr_run.word_counts[sr_run.get_word_id(determiner)]
    query_id = sr_run.get_word_id("wurk")
    word_ids, cosines = find_words_nearest_to_row(sr_run, query_id, sr_run.row(determiner), token_count, None, 1)
    assert sr_run.words[word_ids[0, 0]] == determiner
    assert cosines[0, 0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("command", ["successors", "neighbours"])
def test_lookup_command_reports_senses_only_for_ambiguous_query(sr_run, run_cli, command):
    noun = get_lexicon()["NOUN"][0]
    run_option = ("--run", sr_run.directory)
    assert "'wurk' has 2 senses" in run_cli(command, "Wurk", *run_option).output
    assert "senses" not in run_cli(command, "wurk", "--sense", 2, *run_option).output
    assert "senses" not in run_cli(command, noun, *run_option).output
    assert "must be from 1 to 2" in run_cli(command, "wurk", "--sense", 3, *run_option, expected_status=1).output


def test_unambiguous_word_has_one_sense_equal_to_word(sr_run):
    noun = get_lexicon()["NOUN"][0]
    assert study.successors(sr_run, noun, sense=1).equals(study.successors(sr_run, noun))
    assert study.senses(sr_run, noun)["sense", "share"].rows() == [(1, 1.0)]
