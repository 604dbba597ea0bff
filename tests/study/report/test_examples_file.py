"""Tests that `report.html` contains running text only with `report.single_file`, and of the separate examples file."""

import shutil

from browser import decode_report_file, get_text_contents, get_visible_text, navigate_to_fragment

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.store import open_run

# `CORPUS_PHRASE` is a sequence of three tokens that occurs in the corpus of `reported_run`.
CORPUS_PHRASE = "sign the receipt"


def test_examples_are_in_separate_file_by_default(open_report, reported_run):
    assert CORPUS_PHRASE not in decode_report_file(reported_run, "report.html")
    page = open_report(reported_run)
    assert get_visible_text(page, "#contents") == (
        "This file contains the words and their counts, but no running text. "
        "Examples are loaded from a second file, report-examples.js, which is in the same directory."
    )
    navigate_to_fragment(page, "word=president")
    assert CORPUS_PHRASE in get_visible_text(page)


def test_page_renders_and_shows_notice_when_examples_file_is_missing(open_report, run_copy, tmp_path):
    (tmp_path / "run/analysis/report-examples.js").unlink()
    page = open_report(run_copy, is_examples_file_missing=True)
    assert "which is missing from this directory" in get_visible_text(page, "#contents")
    navigate_to_fragment(page, "word=wurk")
    assert len(get_text_contents(page, ".sense h2")) == 2
    expected_notice = "To display examples, put this report’s report-examples.js in the same directory as the page."
    assert expected_notice in get_visible_text(page)
    navigate_to_fragment(page, "view=label")
    assert page.locator(".annotation-input").count() == 9


def test_page_ignores_examples_file_of_another_report(open_report, reported_run, run_copy, tmp_path):
    find_classes(run_copy, ClassesSettings(k=3))
    study.write_report(run_copy, {"examples": 1})
    shutil.copy(f"{reported_run.directory}/analysis/report-examples.js", tmp_path / "run/analysis")
    page = open_report(open_run(run_copy), "word=president")
    assert CORPUS_PHRASE not in get_visible_text(page)
    assert "To display examples" in get_visible_text(page)


def test_single_file_setting_embeds_examples_in_page(open_report, run_copy, run_cli, tmp_path):
    result = run_cli("report", "--run", run_copy.directory, "--set=report.single_file=true")
    assert "The page contains examples, which quote the corpus." in result.stdout
    assert not (tmp_path / "run/analysis/report-examples.js").exists()
    assert CORPUS_PHRASE in decode_report_file(run_copy, "report.html")
    page = open_report(run_copy)
    assert get_visible_text(page, "#contents").startswith("This file quotes the corpus")
    navigate_to_fragment(page, "word=president")
    assert CORPUS_PHRASE in get_visible_text(page)
