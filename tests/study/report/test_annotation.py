"""Round-trip tests of annotations: from the page's inputs, through a CSV file and `srlex label`, to a new report."""

import shutil

from browser import (
    download_file,
    get_table_cells,
    get_text_contents,
    get_visible_text,
    navigate_to_fragment,
    read_csv_rows,
    run_and_wait,
)
from playwright.sync_api import expect

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.store import open_run

SAVE_BUTTON = "button:has-text('Save answers')"
ANNOTATION_INPUT = "input.annotation-input"
BLOCK_LOCAL_STORAGE_SCRIPT = (
    "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('', 'SecurityError'); }})"
)
EXCEED_STORAGE_QUOTA_SCRIPT = "Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError'); }"
# This function moves the only draft of the current classes to the storage key of another class version.
MOVE_DRAFT_SCRIPT = """async (version) => {
    const { classesVersion } = (await import("data.js")).reportData.annotationData;
    const key = Object.keys(localStorage).find((key) => key.includes(` ${classesVersion} `));
    localStorage.setItem(key.replace(` ${classesVersion} `, ` ${version} `), localStorage.getItem(key));
    localStorage.removeItem(key);
}"""


def read_annotated_tags(run):
    """Return the run's current tags, by (word, sense number) or (class id, None)."""
    rows = study.answers(run).rows()
    return {(word or class_id, sense_number): tag for word, sense_number, class_id, tag, _ in rows}


def test_annotations_persist_after_reload_and_round_trip_through_label(open_report, run_copy, tmp_path, run_cli):
    class_name = '=my "name", <b>'
    page = open_report(run_copy, "view=label")
    questions = study.questions(run_copy, 100)
    assert get_text_contents(page, "#questions .word") == questions["word"].to_list()
    expect(page.locator(SAVE_BUTTON)).to_be_disabled()
    page.fill("#class-names input >> nth=2", class_name)
    page.fill("#questions input >> nth=0", "first")
    page.keyboard.press("Enter")
    page.keyboard.type("第二")
    navigate_to_fragment(page, "word=plai")
    page.fill(".sense input >> nth=1", "other")
    run_and_wait(page, page.reload)
    expect(page.locator(".sense input").nth(1)).to_have_value("other")
    assert "4 new annotations, 4 not saved to a file" in get_visible_text(page)
    navigate_to_fragment(page, "class=2")
    assert get_visible_text(page, "h1").startswith(f"Class 2 {class_name}: ")

    csv_path = download_file(page, SAVE_BUTTON, tmp_path)
    assert "4 new annotations, all saved" in get_visible_text(page)
    label_stderr = run_cli("label", csv_path, "--run", run_copy.directory).stderr
    assert "`srlex report`" in label_stderr
    first_sense, second_sense = questions["word", "sense"].rows()[:2]
    expected_tags = {(2, None): class_name, first_sense: "first", second_sense: "第二", ("plai", 2): "other"}
    assert read_annotated_tags(run_copy) == expected_tags

    run_cli("report", "--run", run_copy.directory)
    run_and_wait(page, page.reload)
    expect(page.locator(SAVE_BUTTON)).to_be_disabled()
    page.evaluate("localStorage.clear()")
    page = open_report(run_copy, "view=label")
    assert get_table_cells(page, "#class-names")[2][0] == f"2 {class_name}"
    next_question_words = study.questions(run_copy, 100)["word"].to_list()
    assert get_text_contents(page, "#questions .word") == next_question_words
    assert next_question_words != questions["word"].to_list()


def test_clearing_input_retracts_annotation(open_report, run_copy, tmp_path):
    study.label(run_copy, {"president": "N"})
    study.write_report(run_copy)
    page = open_report(run_copy, "word=president")
    expect(page.locator(ANNOTATION_INPUT)).to_have_value("N")
    page.fill(ANNOTATION_INPUT, "")
    navigate_to_fragment(page, "class=0")
    page.fill(ANNOTATION_INPUT, "typo")
    expect(page.locator("#tree text").first).to_contain_text("0 typo")
    study.label(run_copy, download_file(page, SAVE_BUTTON, tmp_path))
    assert read_annotated_tags(run_copy) == {(0, None): "typo"}

    navigate_to_fragment(page, "view=label")
    class_table_path = download_file(page, "#class-names button", tmp_path)
    assert study.label(run_copy, class_table_path) == 1
    page.fill(f"{ANNOTATION_INPUT} >> nth=0", "")
    run_and_wait(page, page.reload)
    study.label(run_copy, download_file(page, SAVE_BUTTON, tmp_path))
    assert read_annotated_tags(run_copy) == {}


def test_drafts_are_synchronized_between_tabs(open_report, reported_run, tmp_path):
    first_page = open_report(reported_run, "view=label")
    second_page = open_report(reported_run, "view=label")
    first_page.fill("#class-names input >> nth=0", "A")
    second_page.fill("#class-names input >> nth=1", "B")
    expect(first_page.locator("#class-names input").nth(1)).to_have_value("B")
    rows = read_csv_rows(download_file(first_page, SAVE_BUTTON, tmp_path))
    assert [(row["class"], row["tag"]) for row in rows] == [("0", "A"), ("1", "B")]


def test_page_warns_and_downloads_drafts_without_local_storage(open_report, reported_run, tmp_path):
    page = open_report(reported_run, "class=0", init_script=BLOCK_LOCAL_STORAGE_SCRIPT)
    page.fill(ANNOTATION_INPUT, "A")
    assert "Browser storage is unavailable" in get_visible_text(page, ".draft-status")
    rows = read_csv_rows(download_file(page, SAVE_BUTTON, tmp_path))
    assert [row["tag"] for row in rows] == ["A"]


def test_draft_whose_write_failed_persists_after_change_in_other_tab(open_report, reported_run, tmp_path):
    first_page = open_report(reported_run, "view=label", init_script=EXCEED_STORAGE_QUOTA_SCRIPT)
    second_page = open_report(reported_run, "view=label")
    first_page.fill("#class-names input >> nth=0", "A")
    second_page.fill("#class-names input >> nth=1", "B")
    expect(first_page.locator("#class-names input").nth(1)).to_have_value("B")
    rows = read_csv_rows(download_file(first_page, SAVE_BUTTON, tmp_path))
    assert {row["class"]: row["tag"] for row in rows} == {"0": "A", "1": "B"}


def test_outdated_drafts_of_all_class_versions_are_offered_until_downloaded(open_report, run_copy, tmp_path):
    page = open_report(run_copy, "word=president")
    # The version of the newer draft sorts first, so its file is imported first, and only its time can give it priority.
    for minute, (classes_version, tag) in enumerate([("z", "older"), ("a", "newer")]):
        page.clock.set_fixed_time(f"2020-01-02T03:0{minute}:00Z")
        page.fill(ANNOTATION_INPUT, tag)
        page.evaluate(MOVE_DRAFT_SCRIPT, classes_version)
    page = open_report(run_copy, "view=label")
    for button_index in range(2):
        study.label(run_copy, download_file(page, f"text=Save 1 earlier answer >> nth={button_index}", tmp_path))
    assert read_annotated_tags(run_copy) == {("president", 1): "newer"}
    run_and_wait(page, page.reload)
    assert "earlier answer" not in get_visible_text(page)


def test_rebuilding_classes_invalidates_class_names_and_preserves_word_tags(open_report, run_copy, tmp_path, run_cli):
    page = open_report(run_copy, "class=0")
    page.fill(ANNOTATION_INPUT, "old")
    stale_csv_path = download_file(page, SAVE_BUTTON, tmp_path)
    navigate_to_fragment(page, "word=president")
    page.fill(ANNOTATION_INPUT, "N")
    find_classes(run_copy, ClassesSettings(k=3))
    study.write_report(run_copy)
    page = open_report(run_copy, "view=label")
    expect(page.locator("#class-names input").first).to_have_value("")
    earlier_csv_path = download_file(page, "text=Save 1 earlier answer", tmp_path)
    file_pattern = get_visible_text(page, "pre").split()[2]
    assert earlier_csv_path.match(file_pattern)
    study.label(run_copy, earlier_csv_path)
    assert read_annotated_tags(run_copy) == {("president", 1): "N"}
    label_stderr = run_cli("label", stale_csv_path, "--run", run_copy.directory, expected_status=1).stderr
    assert "the classes have changed" in label_stderr


def test_special_characters_round_trip_through_annotation_csv(open_report, special_words_run, tmp_path):
    run = open_run(shutil.copytree(str(special_words_run.directory), tmp_path / "run"))
    page = open_report(run, "view=label")
    question_words = get_text_contents(page, "#questions .word")
    for word, tag_input in zip(question_words, page.locator("#questions input").all(), strict=True):
        tag_input.fill(f"{word}!")
    expected_tags = {word: f"{word}!" for word in special_words_run.words[2:]}
    for button_selector in (SAVE_BUTTON, "#questions button"):
        csv_path = download_file(page, button_selector, tmp_path)
        assert study.label(run, csv_path) == len(question_words)
        assert {word: tag for (word, _), tag in read_annotated_tags(run).items()} == expected_tags


def test_stale_draft_does_not_revert_tag_edited_in_downloaded_file(open_report, run_copy, tmp_path):
    page = open_report(run_copy, "word=president")
    page.fill(ANNOTATION_INPUT, "typo")
    downloaded_text = download_file(page, SAVE_BUTTON, tmp_path).read_text("utf-8")
    corrected_path = tmp_path / "corrected.csv"
    corrected_path.write_text(downloaded_text.replace('"typo"', '"N"'), "utf-8")
    study.label(run_copy, corrected_path)

    navigate_to_fragment(page, "class=0")
    page.fill(ANNOTATION_INPUT, "A")
    study.label(run_copy, download_file(page, SAVE_BUTTON, tmp_path))
    assert read_annotated_tags(run_copy) == {("president", 1): "N", (0, None): "A"}
    study.write_report(run_copy)
    page = open_report(run_copy, "word=president")
    expect(page.locator(ANNOTATION_INPUT)).to_have_value("N")
    expect(page.locator(SAVE_BUTTON)).to_be_disabled()


def test_downloads_have_timestamped_names_and_older_file_does_not_override_newer(
    open_report, run_copy, tmp_path, run_cli
):
    page = open_report(run_copy, "class=0")
    csv_paths = []
    for minute, tag in enumerate(["first", "second"]):
        page.clock.set_fixed_time(f"2020-01-02T03:0{minute}:00Z")
        page.fill(ANNOTATION_INPUT, tag)
        csv_paths.append(download_file(page, SAVE_BUTTON, tmp_path))
    older_path, newer_path = csv_paths
    assert older_path.name == "made-up-answers-20200102-030000.csv"
    assert newer_path.name == "made-up-answers-20200102-030100.csv"
    # Give `older_path` the later modification time and pass it last, to check that neither the modification time nor
    # the argument order determines which annotation is newer.
    older_path.touch()
    label_stderr = run_cli("label", newer_path, older_path, "--run", run_copy.directory).stderr
    assert "class 0: first (overridden by second)" in label_stderr
    assert read_annotated_tags(run_copy) == {(0, None): "second"}
