"""Fixtures for the report's browser tests: a run with a report, and a function that opens a report in Chromium."""

import shutil
from pathlib import Path

import ambiguous_language
import pytest
from browser import wait_until_idle
from playwright.sync_api import sync_playwright
from toy import write_conllu

from srlex import study
from srlex.analyze import AnalyzeSettings, analyze
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.train import TrainSettings, train

ENGLISH_SENTENCES = [
    *["The/DET president/NOUN do/AUX n't/ADV sign/VERB the/DET receipt/NOUN ./PUNCT"] * 12,
    *["The/DET United/PROPN States/PROPN can/AUX not/ADV sign/VERB the/DET café/NOUN ./PUNCT"] * 12,
    *["The/DET whale/NOUN can/AUX sign/VERB ./PUNCT"] * 2,
]
DESKTOP_CONTEXT_OPTIONS = {"viewport": {"width": 1300, "height": 800}}
MISSING_FILE_ERROR = "Failed to load resource: net::ERR_FILE_NOT_FOUND"


def parse_tagged_sentence(line):
    return [tuple(token.split("/")) for token in line.split()]


@pytest.fixture(scope="session")
def reported_run(tmp_path_factory):
    """A run with gold tags, senses, rare words, a map and a report. Tests must not modify it."""
    # A test in test_content.py asserts that the directory name "private" does not appear in the page.
    parent_directory = tmp_path_factory.mktemp("private")
    sentences = [*ambiguous_language.generate_sentences(5000), *map(parse_tagged_sentence, ENGLISH_SENTENCES)]
    corpus_path = write_conllu(parent_directory / "made up.conllu", sentences)
    run_directory = parent_directory / "run"
    ingest(run_directory, corpus_path, IngestSettings(language="xx", validation_share=0))
    train(run_directory, TrainSettings(learner="exact", gammas=(0.2, 0.8)))
    analyze(run_directory, AnalyzeSettings(trial_ks=(3, 11, 31), repeats=2, cuts=(3, 10, 30), figures=False))
    find_classes(run_directory, ClassesSettings(k=9))
    study.write_report(run_directory)
    return open_run(run_directory)


@pytest.fixture
def run_copy(reported_run, tmp_path):
    """A copy of `reported_run` in `tmp_path / "run"`, which the test may modify."""
    return open_run(shutil.copytree(str(reported_run.directory), tmp_path / "run"))


@pytest.fixture(scope="module")
def chromium_browser():
    executable_path = shutil.which("chromium")
    if not executable_path:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def open_report(chromium_browser):
    """A function that opens a run's report offline in a new tab, and returns the Playwright page.

    All tabs of a test use the browser context that the first call creates, and therefore one localStorage. The test
    fails on any script error, any console error, and any request for a file other than the report's two files.
    """
    context = None
    errors = []
    allowed_url_prefixes = ["data:", "blob:"]

    def check_request(request):
        if not request.url.startswith(tuple(allowed_url_prefixes)):
            errors.append(request.url)

    def open_tab(run, fragment="", *, init_script="", is_examples_file_missing=False, **context_options):
        nonlocal context
        if context is None:
            context = chromium_browser.new_context(offline=True, **DESKTOP_CONTEXT_OPTIONS | context_options)
        page_url = Path(str(run.directory), "analysis/report.html").as_uri()
        examples_url = Path(str(run.directory), "analysis/report-examples.js").as_uri()
        allowed_url_prefixes.extend([page_url, examples_url])

        def check_console_message(message):
            is_expected = is_examples_file_missing and message.text == MISSING_FILE_ERROR
            if message.type == "error" and not is_expected:
                errors.append(message.text)

        page = context.new_page()
        page.set_default_timeout(20_000)
        page.add_init_script(init_script)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", check_console_message)
        page.on("request", check_request)
        page.goto(f"{page_url}#{fragment}" if fragment else page_url)
        wait_until_idle(page)
        return page

    yield open_tab
    if context is not None:
        context.close()
    assert errors == []
