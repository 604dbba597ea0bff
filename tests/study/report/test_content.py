"""Tests that the page's content agrees with the corpus, the run's tables and the functions of `srlex.study`."""

import itertools
import re
import shutil
from collections import Counter, defaultdict

import polars as pl
import pytest
from browser import (
    click_and_wait,
    decode_report_file,
    get_bounding_boxes,
    get_table_cells,
    get_text_contents,
    get_visible_text,
    navigate_to_fragment,
    read_report_markup,
    select_option,
    submit_search,
)
from fast_settings import FAST_ANALYZE_SETTINGS
from run_files import extract_released_run, read_corpus_words
from sklearn.metrics import v_measure_score
from toy import generate_toy_sentences, generate_toy_text, write_conllu

from srlex import study
from srlex.analyze import AnalyzeSettings, analyze
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.study.report import words as words_module
from srlex.train import TrainSettings, train

MINIMAL_ANALYZE_SETTINGS = {"control": False, "map": False, "figures": False, **FAST_ANALYZE_SETTINGS}
# `INJECTED_ELEMENT_SELECTOR` matches the elements that would appear if a word of `special_words_run` were parsed as
# HTML.
INJECTED_ELEMENT_SELECTOR = "main :is(img, b, i, script)"


@pytest.fixture(scope="module")
def token_table(reported_run, tmp_path_factory):
    """One row per token, with its surface form as `word`, its `sense`, its `class` and its `gold` tag."""
    output_path = tmp_path_factory.mktemp("tokens") / "tokens.parquet"
    table = pl.read_parquet(study.tag(reported_run, out=output_path))
    with open(reported_run.corpus.summary["corpus"][0], encoding="utf-8") as corpus_file:
        gold_tags = [line.split("\t")[3] for line in corpus_file if line.strip()]
    return table.with_columns(gold=pl.Series(gold_tags))


def get_class_id(run, word):
    return run.table("classes").filter(word=word)["class"].item()


def parse_percent(text):
    return 0 if text == "<0.1%" else float(text.removesuffix("%")) / 100


def count_adjacent_classes(run, class_id):
    """Count the class labels directly before and directly after the tokens of a class. Return both counters."""
    class_by_word = dict(run.table("classes")["word", "class"].rows())
    corpus_words = read_corpus_words(run.corpus)
    labels = [str(class_by_word.get(word, "boundary")) for word in corpus_words]
    bigrams = list(itertools.pairwise(labels))
    preceding_counts = Counter(left for left, right in bigrams if right == str(class_id))
    following_counts = Counter(right for left, right in bigrams if left == str(class_id))
    return preceding_counts, following_counts


def test_overview_shows_class_scores_and_majority_tags(open_report, reported_run, token_table):
    tag_counts_by_class = defaultdict(Counter)
    for class_id, gold_tag in token_table["class", "gold"].rows():
        tag_counts_by_class[class_id][gold_tag] += 1
    token_count = len(token_table)
    correct_count = sum(max(tag_counts.values()) for tag_counts in tag_counts_by_class.values())
    baseline_tag, baseline_count = Counter(token_table["gold"]).most_common(1)[0]

    page = open_report(reported_run)
    summary = get_visible_text(page, "#summary")
    assert f"{token_count:,} tokens" in summary
    assert "9 classes" in summary
    assert f"{correct_count / token_count:.0%} of the tokens get the tag that the corpus gives them" in summary
    assert f"all {baseline_tag} would get {baseline_count / token_count:.0%}" in summary
    assert f"it is {v_measure_score(token_table['gold'], token_table['class']):.2f}" in summary
    assert "ARI" not in summary

    rows = get_table_cells(page, "#classes")
    assert len(rows) == 9
    for class_id, row in enumerate(rows):
        tag_counts = tag_counts_by_class[class_id]
        majority_tag, majority_count = tag_counts.most_common(1)[0]
        assert row[0] == f"{class_id} {majority_tag}"
        assert parse_percent(row[2].split()[0]) == pytest.approx(majority_count / tag_counts.total(), abs=0.005)


@pytest.mark.parametrize(
    ("fragment", "expected_terms"),
    [
        ("", ["Cluster.", "Word set.", "ARI.", "Tag."]),
        ("class=1", ["Class.", "Tokens and types."]),
        ("word=wurk", ["Class.", "Sense.", "Confidence.", "Occupancy.", "PMI.", "γ (gamma).", "Cluster.", "k."]),
        ("view=clusters", ["Cluster.", "Word set.", "γ (gamma).", "k.", "ARI.", "NMI and purity."]),
    ],
)
def test_report_view_contains_definitions_of_displayed_terms(open_report, reported_run, fragment, expected_terms):
    page = open_report(reported_run, fragment)
    assert set(expected_terms) <= set(get_text_contents(page, "dt:visible"))
    has_word_set_definition = "nva is the most frequent nouns, verbs and adjectives" in get_visible_text(page)
    assert has_word_set_definition == (fragment != "class=1")


def test_class_view_shows_members_adjacent_classes_examples_and_tree(open_report, reported_run):
    class_id = reported_run.table("classes_summary")["types"].arg_max()
    members = reported_run.table("classes").filter(pl.col("class") == class_id)["word"].to_list()
    page = open_report(reported_run)
    click_and_wait(page, f"#word-map .legend a[href='#class={class_id}']")
    assert get_visible_text(page, "h1").startswith(f"Class {class_id} NOUN: {members[0]}")
    assert 100 < len(get_text_contents(page, "#members .word")) < len(members)
    page.click("#members button:has-text('Show more')")
    assert get_text_contents(page, "#members .word") == members

    preceding_counts, following_counts = count_adjacent_classes(reported_run, class_id)
    for selector, counts in (("#before", preceding_counts), ("#after", following_counts)):
        fractions = {label.split()[0]: parse_percent(percent) for label, percent in get_table_cells(page, selector)}
        expected_fractions = {label: count / counts.total() for label, count in counts.most_common(8)}
        assert fractions == pytest.approx(expected_fractions, abs=0.005)

    example_words = {word.lower() for word in get_text_contents(page, "#examples mark")}
    assert len(example_words) >= 10
    assert example_words <= set(members)
    map_labels = get_text_contents(page, "#word-map text")
    assert members[0] in map_labels
    assert set(map_labels) <= set(members)
    assert [label.split()[0] for label in get_text_contents(page, "#tree text")] == list("012345678")
    assert page.text_content("#tree text[font-weight=bold]").startswith(f"{class_id} NOUN")


def test_word_view_shows_examples_of_each_sense(open_report, reported_run, token_table):
    page = open_report(reported_run, "word=wurk")
    senses = study.senses(reported_run, "wurk")
    assert len(senses) > 1
    assert get_text_contents(page, ".sense h2") == [f"Sense {sense_number}" for sense_number in senses["sense"]]
    surface_forms = token_table["word"].to_list()
    for sense_number, class_id, token_count in senses["sense", "class", "count"].rows():
        selector = f".sense:nth-child({sense_number})"
        assert f"{token_count:,} tokens" in get_visible_text(page, selector)
        assert page.get_attribute(f"{selector} a.group", "href") == f"#class={class_id}"
        token_indices = token_table.filter(pl.col("word").str.to_lowercase() == "wurk", sense=sense_number)["token"]
        contexts = "\n".join(" ".join(surface_forms[max(index - 6, 0) : index + 7]) for index in token_indices)
        examples = get_text_contents(page, f"{selector} .example")
        assert len(examples) >= 3
        for example in examples:
            assert example.strip() in contexts


def test_ranked_lists_match_lookups_and_omit_negative_pmi(open_report, reported_run):
    page = open_report(reported_run)
    submit_search(page, " President ")
    select_option(page, "list-gamma", "0.8")
    associates = study.successors(reported_run, "president", gamma=0.8, by="pmi")
    assert associates["pmi"].min() < 0
    for list_name, lookup_table, column, decimal_count in (
        ("neighbours", study.neighbours(reported_run, "president", gamma=0.8), "similarity", 2),
        ("successors", study.successors(reported_run, "president", gamma=0.8), "occupancy", 3),
        ("associates", associates, "pmi", 1),
    ):
        value_by_word = {word: float(text) for word, text in get_table_cells(page, f"#{list_name}")}
        expected_table = lookup_table.filter(pl.col(column).round(decimal_count) > 0)
        tolerance = 0.51 * 10**-decimal_count
        assert list(value_by_word) == expected_table["word"].to_list()
        assert list(value_by_word.values()) == pytest.approx(expected_table[column].to_list(), abs=tolerance)
    nearest_neighbor = get_table_cells(page, "#neighbours")[0][0]
    assert {"president", nearest_neighbor} <= set(get_text_contents(page, "#word-map text"))


def test_word_view_shows_count_and_class_of_rare_words_up_to_word_limit(open_report, run_copy, monkeypatch):
    page = open_report(run_copy, "word=Whale")
    assert "whale" not in run_copy
    expected_prefix = f"2 tokens, mostly tagged NOUN. Class {get_class_id(run_copy, 'whale')} "
    assert get_visible_text(page, "#word-summary").startswith(expected_prefix)
    assert get_text_contents(page, "mark") == ["whale", "whale"]

    monkeypatch.setattr(words_module, "MAX_CORE_WORD_COUNT", 700)
    monkeypatch.setattr(words_module, "MAX_WORD_COUNT", 900)
    study.write_report(run_copy, force=True)
    class_table = run_copy.table("classes")
    word, class_id, token_count = class_table["word", "class", "count"].row(850)
    page = open_report(run_copy)
    submit_search(page, word.upper())
    assert get_visible_text(page, "h1") == word
    assert get_visible_text(page, "#word-summary").startswith(f"{token_count} tokens")
    click_and_wait(page, "#word-summary a")
    assert get_visible_text(page, "h1").startswith(f"Class {class_id} ")
    assert "The page omits the least frequent words" in get_visible_text(page, "#members")
    submit_search(page, class_table["word"][-1])
    # The term `+ 2` adds the two special tokens, which count towards `MAX_WORD_COUNT` (900) but are not in
    # `class_table`.
    assert f"It omits the {len(class_table) + 2 - 900} least frequent types" in get_visible_text(page)


def test_search_suggests_spellings_tokens_and_completions_for_unknown_query(open_report, reported_run):
    page = open_report(reported_run)
    corrections = {"pressident": "president", "reciept": "receipt", "cafe": "café", "whalle": "whale"}
    for query, expected_word in corrections.items():
        submit_search(page, query)
        assert "This text does not occur in the corpus." in get_visible_text(page)
        assert get_text_contents(page, "#similar-spellings a")[0] == expected_word

    tokenizations = {"Don’t": ["do", "n't"], "United  States": ["united", "states"], "cannot": ["can", "not"]}
    for query, expected_tokens in tokenizations.items():
        submit_search(page, query)
        expected_counts = [int(reported_run.word_counts[reported_run.get_word_id(token)]) for token in expected_tokens]
        rows = get_table_cells(page, "#tokens > div:first-of-type")
        assert [row[0] for row in rows] == expected_tokens
        assert [row[1] for row in rows] == [str(count) for count in expected_counts]
        assert {phrase.lower() for phrase in get_text_contents(page, "#phrase mark")} == {" ".join(expected_tokens)}

    submit_search(page, "the pressident")
    assert get_table_cells(page, "#tokens")[1] == ["pressident", "0", "Similar spellings: president"]
    submit_search(page, "presi")
    assert get_text_contents(page, "#prefix-matches a") == ["president"]
    for query in ("qqxxzzqq", "receiptunited"):
        submit_search(page, query)
        assert get_visible_text(page) == f"{query} This text does not occur in the corpus."


@pytest.mark.parametrize("transition_mode", ["mass", "per_word"])
def test_transition_table_shows_total_and_word_set_fractions_with_remainders(open_report, run_copy, transition_mode):
    settings = AnalyzeSettings(transitions=transition_mode, words=("nva",), cuts=(10,), **MINIMAL_ANALYZE_SETTINGS)
    analyze(run_copy, settings)
    study.write_report(run_copy)
    memberships = run_copy.table("clusters").filter(gamma=0.8)
    words_by_cluster = memberships.group_by("cluster").agg("word").sort("cluster")["word"].to_list()
    successor_distribution = run_copy.rows(words_by_cluster[1], 0.8).mean(axis=0) * (1 - 0.8)
    expected_masses = []
    for cluster_words in words_by_cluster:
        word_ids = [run_copy.get_word_id(word) for word in cluster_words]
        expected_masses.append(successor_distribution[word_ids].sum())
    expected_outside_mass = 1 - sum(expected_masses)
    stored_transitions = run_copy.table("transitions").filter(gamma=0.8, source=1)
    assert stored_transitions["outside"].to_list() == pytest.approx([expected_outside_mass] * 10, abs=1e-5)

    page = open_report(run_copy, "view=clusters&gamma=0.8&cluster=1")
    assert get_text_contents(page, "#outgoing th") == ["Cluster", "Of all its successors", "Of those within nva"]
    *cluster_rows, other_clusters_row, outside_row = get_table_cells(page, "#outgoing")
    for label, total_percent, internal_percent in cluster_rows:
        target_id = int(label.split()[0])
        assert parse_percent(total_percent) == pytest.approx(expected_masses[target_id], abs=0.005)
        assert parse_percent(internal_percent) == pytest.approx(stored_transitions["share"][target_id], abs=0.005)
    assert other_clusters_row[0] == "other clusters"
    assert parse_percent(other_clusters_row[1]) == pytest.approx(sum(sorted(expected_masses)[:4]), abs=0.005)
    assert outside_row[0] == "words outside nva"
    assert parse_percent(outside_row[1]) == pytest.approx(expected_outside_mass, abs=0.005)


def test_word_view_shows_cluster_or_links_to_other_word_set(open_report, reported_run):
    memberships = reported_run.table("clusters").filter(words="nva", gamma=0.2, k=30)
    word, cluster_id = memberships["word", "cluster"].row(40)
    page = open_report(reported_run, "view=clusters&words=nva&k=30")
    submit_search(page, word)
    assert f"This word is in cluster {cluster_id} " in get_visible_text(page, "#cluster")
    assert get_text_contents(page, "#cluster .word") == memberships.filter(cluster=cluster_id)["word"].to_list()
    submit_search(page, "the")
    expected_text = "This word has no cluster, because it is not in the word set nva. Try extended."
    assert expected_text in get_visible_text(page, "#cluster")
    assert page.locator("#cluster :is(.word, .group)").count() == 0
    click_and_wait(page, "#cluster a")
    assert "the" in get_text_contents(page, "#cluster .word")


def test_page_renders_words_with_markup_as_text(open_report, special_words_run):
    page = open_report(special_words_run)
    initial_title = page.title()
    regular_words = special_words_run.words[2:]
    for word in [*special_words_run.words, "<i>absent</i>", "constructor", "100%", "a&b=c#d"]:
        submit_search(page, word)
        assert page.text_content("h1") == word
        is_highlighted_on_map = word in get_text_contents(page, "#word-map text[font-weight=bold]")
        assert is_highlighted_on_map == (word in regular_words)
        assert page.locator(INJECTED_ELEMENT_SELECTOR).count() == 0
    class_members = []
    for fragment in ("class=0", "class=1", "class=2", "view=clusters", "view=label", "view=method", "class=<b>", ""):
        navigate_to_fragment(page, fragment)
        class_members += get_text_contents(page, "#members .word")
        assert page.locator(INJECTED_ELEMENT_SELECTOR).count() == 0
    assert sorted(class_members) == sorted(regular_words)
    assert page.title() == initial_title


def test_page_explains_missing_scores_for_untagged_corpus(open_report, special_words_run):
    page = open_report(special_words_run)
    assert "the classes are not scored" in get_visible_text(page, "#summary")
    assert "Most frequent tag" not in get_text_contents(page, "th")
    navigate_to_fragment(page, "view=clusters")
    assert "ARI, NMI and purity are missing for frequent" in get_visible_text(page, "#scores")


def test_score_table_lists_all_cuts_without_negative_zero(open_report, reported_run):
    page = open_report(reported_run, "view=clusters")
    expected_rows = []
    for metrics_row in reported_run.table("metrics").rows():
        cut_cells = [str(value) for value in metrics_row[:4]]
        score_cells = [f"{score:z.3f}" for score in metrics_row[4:7]]
        expected_rows.append(cut_cells + score_cells)
    assert [row[:7] for row in get_table_cells(page, "#scores details")] == expected_rows
    # The learner of `reported_run` has no network, so there is no column for the untrained control.
    assert get_text_contents(page, "#scores details th")[-2:] == ["Purity", "ARI, successors alone"]
    assert page.evaluate("async () => (await import('formatting.js')).formatDecimal(-0.0002, 3)") == "0.000"


def test_clusters_view_shows_ari_range_of_selected_cut(open_report, reported_run):
    page = open_report(reported_run, "view=clusters&k=10")
    [row] = reported_run.table("metrics").filter(words="nva", gamma=0.2, k=10).to_dicts()
    assert f"the ARI ranges from {row['ari_min']:.3f} to {row['ari_max']:.3f}" in get_visible_text(page, "#cut")


def test_write_report_supports_run_without_classes_and_rebuilds_after_classes(open_report, writable_run, client):
    train(writable_run, TrainSettings(learner="exact", unknown="pos", gammas=(0.5,)))
    analyze(writable_run, AnalyzeSettings(cuts=(3,), **MINIMAL_ANALYZE_SETTINGS))
    run = open_run(writable_run)
    first_manifest = study.write_report(writable_run, client=client)
    page = open_report(run)
    overview_text = get_visible_text(page)
    assert "train.unknown=pos is set" in overview_text
    assert "no classes yet" in overview_text
    assert "analyze.map=true" in overview_text
    submit_search(page, "UNK_NOUN")
    assert "This is a special token" in get_visible_text(page)
    submit_search(page, "nounb")
    assert get_text_contents(page, "mark") == ["nounb"] * 3
    assert len(get_table_cells(page, "#successors")) == 10
    # The loop needs no assertion, because `open_report` fails the test if a view raises a script error.
    for view_name in ("clusters", "figures", "label", "method"):
        navigate_to_fragment(page, f"view={view_name}")

    assert study.write_report(writable_run) == first_manifest
    find_classes(writable_run, ClassesSettings(k=4))
    study.write_report(writable_run)
    assert "<strong>4 classes</strong>" in read_report_markup(run)


def test_class_table_shows_majority_tag_that_is_absent_from_vocabulary(open_report, tmp_path):
    # Each PROPN word occurs five times, which is below the minimum count for the SR vocabulary.
    sentences = [
        [*sentence[:-1], ("called", "X"), (f"Name{index // 5}", "PROPN"), sentence[-1]]
        for index, sentence in enumerate(generate_toy_sentences(500))
    ]
    run_directory = tmp_path / "run"
    ingest(run_directory, write_conllu(tmp_path / "names.conllu", sentences), IngestSettings(language="xx"))
    train(run_directory, TrainSettings(learner="exact", gammas=(0.5,)))
    analyze(run_directory, AnalyzeSettings(cuts=(3,), **MINIMAL_ANALYZE_SETTINGS))
    find_classes(run_directory, ClassesSettings(k=10))
    study.write_report(run_directory)
    run = open_run(run_directory)
    assert "PROPN" not in run.vocabulary["pos"]
    page = open_report(run)
    assert "PROPN" in [row[0].split()[1] for row in get_table_cells(page, "#classes")]


def test_report_of_version_0_1_run_has_all_views_except_annotation(open_report, tmp_path):
    extract_released_run("format-1", tmp_path)
    study.write_report(tmp_path)
    page = open_report(open_run(tmp_path), "word=cat")
    assert get_text_contents(page, "mark") == ["cat", "cat"]
    click_and_wait(page, "#word-summary a")
    assert "cat" in get_text_contents(page, "#members .word")
    assert page.locator(".annotation-input").count() == 0
    navigate_to_fragment(page, "view=clusters")
    assert len(get_bounding_boxes(page, "#graph circle")) == len(get_table_cells(page, "#cluster-table"))


def test_page_omits_corpus_directory_and_omits_examples_when_disabled(open_report, run_copy, run_cli):
    assert "made up.conllu" in read_report_markup(run_copy)
    for file_name in ("report.html", "report-examples.js"):
        assert "private" not in decode_report_file(run_copy, file_name)
    run_cli("report", "--run", run_copy.directory, "--set=report.examples=0")
    run_cli("classes", "--run", run_copy.directory, "--k", 8)
    page = open_report(run_copy, "word=wurk")
    assert len(get_text_contents(page, ".sense h2")) > 1
    payload_names = page.locator("[data-payload]").evaluate_all("nodes => nodes.map(node => node.dataset.payload)")
    assert {name.split("-")[0] for name in payload_names} == {"run", "cut", "lists"}
    navigate_to_fragment(page, "view=label")
    assert page.locator(".annotation-input").count() == 8


def test_phrase_search_lowercases_turkish_examples_with_dotless_i(open_report, tmp_path):
    corpus_path = tmp_path / "corpus.txt"
    corpus_path.write_text(generate_toy_text(200) + "IŞIK VAR .\n" * 20, "utf-8")
    run_directory = tmp_path / "run"
    ingest(run_directory, corpus_path, IngestSettings(language="tr", tokenizer="whitespace", tagger="none"))
    train(run_directory, TrainSettings(learner="exact", gammas=(0.5,)))
    analyze(run_directory, AnalyzeSettings(cuts=(3,), **MINIMAL_ANALYZE_SETTINGS))
    study.write_report(run_directory)
    page = open_report(open_run(run_directory))
    submit_search(page, "ışık var")
    assert set(get_text_contents(page, "mark")) == {"IŞIK VAR"}


def test_overview_defines_ari_if_only_word_list_has_tags(special_words_run, tmp_path):
    run = open_run(shutil.copytree(str(special_words_run.directory), tmp_path / "run"))
    overview_pattern = re.compile(r'<template id="overview-view">.*?</template>')
    assert "adjusted rand index" not in overview_pattern.search(read_report_markup(run))[0].lower()
    word_list_path = tmp_path / "words.tsv"
    word_list_path.write_text("word\tpos\nnull\tN\nna\tN\n007\tN\ncafé\tV\n__proto__\tV\n", "utf-8")
    analyze(run, AnalyzeSettings(words=(str(word_list_path),), cuts=(3,), **MINIMAL_ANALYZE_SETTINGS))
    study.write_report(run)
    assert "adjusted rand index" in overview_pattern.search(read_report_markup(run))[0].lower()


def test_page_shows_error_if_payload_is_truncated(open_report, reported_run):
    page = open_report(reported_run, "view=method")
    payloads = page.locator("[data-payload^=cut]")
    payloads.evaluate_all("nodes => nodes.forEach(node => node.textContent = node.textContent.slice(0, 40))")
    navigate_to_fragment(page, "view=clusters")
    assert get_visible_text(page, "h1") == "This view cannot be displayed"
