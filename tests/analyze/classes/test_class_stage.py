"""End-to-end tests of the classes stage on artificial languages whose classes are known."""

import csv
import itertools
import subprocess
import sys
from collections import Counter

import numpy as np
import polars as pl
import pytest
from reporters import RecordingReporter
from sklearn.metrics import adjusted_rand_score
from toy import LEXICON, generate_toy_sentences, write_conllu

from srlex.analyze.classes import ClassesSettings, corpus_view, find_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.errors import InputError, StageNotBuiltError

# Verbs and prepositions have the same neighbours in the toy language, so TAG_BY_WORD maps ADP to VERB, which leaves
# five distinguishable classes.
TAG_BY_WORD = {word: tag.replace("ADP", "VERB") for tag, words in LEXICON.items() for word in words}
SENTENCES = generate_toy_sentences(2000)
STEMS = ["".join(letters) for letters in itertools.product("bdfgk", "aeiou", "lm")]


def ingest_sentences(directory, sentences):
    directory.mkdir(exist_ok=True)
    corpus_path = write_conllu(directory / "corpus.conllu", sentences)
    ingest(directory / "run", corpus_path, IngestSettings(tokenizer="whitespace", tagger="none"))
    return directory / "run"


def build_untagged_sentences(lines):
    return [[(word, "_") for word in line.split()] for line in lines]


def list_bigrams(sentences):
    """Return all pairs of adjacent words. None is the boundary."""
    bigrams = []
    for sentence in sentences:
        bigrams += itertools.pairwise([None, *(word for word, _ in sentence), None])
    return bigrams


def read_class_by_word(run_directory):
    return dict(open_run(run_directory).table("classes").select("word", "class").rows())


def induce_class_by_word(run_directory, **settings):
    find_classes(run_directory, ClassesSettings(**settings))
    return read_class_by_word(run_directory)


def read_classes_tsv(run_directory):
    return list(csv.DictReader((run_directory / "analysis/classes.tsv").read_text().splitlines(), delimiter="\t"))


def compute_ari(class_by_word):
    return adjusted_rand_score([TAG_BY_WORD[word] for word in class_by_word], list(class_by_word.values()))


@pytest.fixture(scope="module")
def classified_run(tmp_path_factory):
    run_directory = ingest_sentences(tmp_path_factory.mktemp("classes"), SENTENCES)
    find_classes(run_directory, ClassesSettings(k=5, spelling=False))
    return run_directory


def test_find_classes_recovers_toy_classes_without_spelling(classified_run):
    assert compute_ari(read_class_by_word(classified_run)) == 1


def test_classes_tsv_lists_every_word_with_count_and_scores(classified_run):
    rows = read_classes_tsv(classified_run)
    assert list(rows[0]) == ["word", "class", "count", "confidence", "typicality", "path"]
    count_by_word = {row["word"]: int(row["count"]) for row in rows}
    assert count_by_word == Counter(word for sentence in SENTENCES for word, _ in sentence)
    assert {"null", "007", '"'} <= count_by_word.keys()
    for row in rows:
        assert 0.5 < float(row["confidence"]) <= 1
        assert 0.5 < float(row["typicality"]) <= 1


def test_paths_file_matches_tsv_and_forms_complete_prefix_code(classified_run):
    path_rows = [line.split("\t") for line in (classified_run / "analysis/classes.paths").read_text().splitlines()]
    expected_rows = [[row["path"], row["word"], row["count"]] for row in read_classes_tsv(classified_run)]
    assert sorted(path_rows) == sorted(expected_rows)
    bit_strings = [bits for bits, _ in itertools.groupby(row[0] for row in path_rows)]
    assert len(bit_strings) == 5
    assert sum(2 ** -len(bits) for bits in bit_strings) == 1
    assert not any(first.startswith(second) for first, second in itertools.permutations(bit_strings, 2))


def test_neighbor_table_matches_direct_bigram_count(classified_run):
    class_by_word = read_class_by_word(classified_run)
    expected = Counter()
    for first_word, second_word in list_bigrams(SENTENCES):
        if first_word:
            expected[class_by_word[first_word], "after", class_by_word.get(second_word)] += 1
        if second_word:
            expected[class_by_word[second_word], "before", class_by_word.get(first_word)] += 1
    table = open_run(classified_run).table("classes_neighbours")
    assert {row[:3]: row[3] for row in table.rows()} == expected
    assert table.group_by("class", "side").agg(pl.sum("share"))["share"].to_list() == pytest.approx([1] * 10)


def test_class_summary_table_matches_direct_count(classified_run):
    verb_class = read_class_by_word(classified_run)["verba"]
    row = open_run(classified_run).table("classes_summary").row(verb_class, named=True)
    class_words = {*LEXICON["VERB"], *LEXICON["ADP"]}
    bigrams = [(word, successor) for word, successor in list_bigrams(SENTENCES) if word in class_words]
    token_counts = Counter(word for word, _ in bigrams)
    successor_counts = Counter(successor for _, successor in bigrams)
    assert row["types"] == 30
    assert row["tokens"] == token_counts.total()
    assert [token_counts[word] for word in row["frequent"]] == sorted(token_counts.values(), reverse=True)[:12]
    assert set(row["typical"]) < class_words
    assert row["words_after"] == [word for word, _ in successor_counts.most_common()]
    assert set(row["words_before"]) < set(LEXICON["NOUN"])


def test_automatic_k_selects_true_class_count_and_matches_explicit_k(tmp_path):
    run_directory = ingest_sentences(tmp_path, SENTENCES)
    reporter = RecordingReporter()
    summary = find_classes(run_directory, ClassesSettings(spelling=False), reporter=reporter).summary
    assert summary["k"] == 5
    assert summary["automatic"] is True
    assert "k = 5 maximises the held-out likelihood minus a penalty" in "".join(reporter.notes)
    assert open_run(run_directory).table("classes_curve").filter("chosen")["k"].to_list() == [5]
    automatic_tsv = (run_directory / "analysis/classes.tsv").read_bytes()
    find_classes(run_directory, ClassesSettings(k=5, spelling=False))
    assert (run_directory / "analysis/classes.tsv").read_bytes() == automatic_tsv
    assert not (run_directory / "analysis/classes_curve.parquet").exists()


def test_find_classes_classifies_words_outside_core_vocabulary_and_bigram_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_view, "MAX_CORE_WORD_COUNT", 80)
    monkeypatch.setattr(corpus_view, "MAX_SAMPLED_BIGRAM_COUNT", 8000)
    class_by_word = induce_class_by_word(ingest_sentences(tmp_path, SENTENCES), k=5, spelling=False)
    assert class_by_word.keys() == TAG_BY_WORD.keys()
    assert compute_ari(class_by_word) == 1


def test_suffix_determines_class_when_neighbors_are_uninformative(tmp_path):
    lines = [line for stem in STEMS for line in [f"the {stem}tion fell", f"we {stem}ize it"] * 3]
    sentences = build_untagged_sentences([*lines, "zuption", "zupize"])
    class_by_word = induce_class_by_word(ingest_sentences(tmp_path, sentences), k=6)
    assert class_by_word["baltion"] != class_by_word["balize"]
    assert class_by_word["zuption"] == class_by_word["baltion"]
    assert class_by_word["zupize"] == class_by_word["balize"]


def test_prefix_determines_class_when_neighbors_are_uninformative(tmp_path):
    lines = [line for stem in STEMS for line in [f"the ama{stem} fell", f"we uku{stem} it"] * 3]
    lines += [f"so {prefix}{stem} so" for stem in [*STEMS, "zup"] for prefix in ("ama", "uku")]
    class_by_word = induce_class_by_word(ingest_sentences(tmp_path, build_untagged_sentences(lines)), k=7)
    assert class_by_word["amabal"] != class_by_word["ukubal"]
    assert class_by_word["amazup"] == class_by_word["amabal"]
    assert class_by_word["ukuzup"] == class_by_word["ukubal"]


def test_renaming_word_types_changes_classes_only_when_spelling_is_enabled(tmp_path):
    # Appending "!1" changes the shape and suffixes of every word, but preserves the vocabulary order of words with
    # equal counts.
    respelled_sentences = [[(word.upper() + "!1", tag) for word, tag in sentence] for sentence in SENTENCES[:300]]
    original_run = ingest_sentences(tmp_path / "original", SENTENCES[:300])
    respelled_run = ingest_sentences(tmp_path / "respelled", respelled_sentences)

    def induce_labels(run_directory, spelling):
        return list(induce_class_by_word(run_directory, k=12, spelling=spelling).values())

    assert induce_labels(original_run, spelling=False) == induce_labels(respelled_run, spelling=False)
    assert induce_labels(original_run, spelling=True) != induce_labels(respelled_run, spelling=True)


def test_ambiguous_word_has_lowest_confidence_and_typicality(tmp_path):
    rng = np.random.default_rng(0)
    replacement_probabilities = {"NOUN": 0.02, "ADJ": 0.04}

    def sample_word(word, tag):
        return "both" if rng.random() < replacement_probabilities.get(tag, 0) else word

    sentences = [[(sample_word(word, tag), tag) for word, tag in sentence] for sentence in SENTENCES]
    run_directory = ingest_sentences(tmp_path, sentences)
    find_classes(run_directory, ClassesSettings(k=5, spelling=False))
    table = open_run(run_directory).table("classes")
    assert table.sort("confidence")["word"][0] == "both"
    assert table.sort("typicality")["word"][0] == "both"


def test_find_classes_checksums_are_independent_of_tags_and_client(tmp_path, client):
    untagged_sentences = [[(word, "_") for word, _ in sentence] for sentence in SENTENCES[:300]]
    tagged_run = ingest_sentences(tmp_path / "tagged", SENTENCES[:300])
    untagged_run = ingest_sentences(tmp_path / "untagged", untagged_sentences)
    assert find_classes(tagged_run).files == find_classes(untagged_run, client=client).files


@pytest.mark.parametrize(
    ("lines", "k", "expected_k"),
    [(["hello"], 17, 1), (["hello"], None, 1), (["a b"], None, 2), (["a b c", "c b a d"], 17, 4)],
)
def test_find_classes_limits_k_to_word_count_of_tiny_corpus(tmp_path, lines, k, expected_k):
    run_directory = ingest_sentences(tmp_path, build_untagged_sentences(lines))
    reporter = RecordingReporter()
    assert find_classes(run_directory, ClassesSettings(k=k), reporter=reporter).summary["k"] == expected_k
    table = open_run(run_directory).table("classes")
    assert set(table["class"]) == set(range(expected_k))
    assert table["confidence"].is_between(0, 1).all()
    assert (f"{expected_k} instead of 17" in "".join(reporter.notes)) == (k == 17)


@pytest.mark.parametrize("k", [2, 40, 80])
def test_find_classes_returns_exactly_k_classes(tmp_path, k):
    class_by_word = induce_class_by_word(ingest_sentences(tmp_path, SENTENCES[:500]), k=k)
    assert set(class_by_word.values()) == set(range(k))


def test_up_to_date_stage_is_skipped_without_importing_large_libraries(classified_run):
    script = (
        "import sys; from srlex.analyze.classes import *; "
        "find_classes(sys.argv[1], ClassesSettings(k=5, spelling=False)); "
        "print([name for name in ('scipy', 'sklearn', 'polars', 'dask') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, classified_run], text=True).strip() == "[]"


def test_classes_settings_reject_k_below_two():
    with pytest.raises(InputError, match=r"classes\.k=1 is invalid: it must be from 2 to 1000"):
        ClassesSettings(k=1)


def test_find_classes_raises_without_ingest_stage(tmp_path):
    with pytest.raises(StageNotBuiltError, match="ingest stage"):
        find_classes(tmp_path / "missing")
