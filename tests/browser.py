"""Playwright helpers for the tests of the HTML report."""

import base64
import csv
import gzip
import re
from pathlib import Path

MOBILE_CONTEXT_OPTIONS = {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True}
# "H4sI" is the base64 encoding of the first three bytes of a gzip stream.
GZIP_PAYLOAD_PATTERN = re.compile(r'[>"](H4sI[A-Za-z0-9+/=]*)')


def decode_report_file(run, file_name):
    """Return the source of a file in `analysis/`, followed by the decompressed text of all its JSON payloads."""
    source = run.read_file(f"analysis/{file_name}").decode()
    json_texts = [gzip.decompress(base64.b64decode(text)).decode() for text in GZIP_PAYLOAD_PATTERN.findall(source)]
    assert json_texts
    return source + "".join(json_texts)


def read_report_markup(run):
    """Return the report's HTML without its script elements, with whitespace collapsed to single spaces."""
    html = run.read_file("analysis/report.html").decode()
    markup = re.sub(r"<script.*?</script>", "", html, flags=re.DOTALL)
    return " ".join(markup.split())


def wait_until_idle(page):
    """Wait until the page has rendered the current view."""
    page.wait_for_selector("body[aria-busy=false]")


def run_and_wait(page, action):
    """Call `action`, which changes the view, and wait until the new view is rendered."""
    page.evaluate("document.body.ariaBusy = null")
    action()
    wait_until_idle(page)


def navigate_to_fragment(page, fragment):
    run_and_wait(page, lambda: page.evaluate("fragment => location.hash = fragment", fragment))


def click_and_wait(page, selector):
    run_and_wait(page, page.locator(selector).first.click)


def select_option(page, element_id, value):
    run_and_wait(page, lambda: page.select_option(f"#{element_id}", value))


def submit_search(page, query):
    page.fill("#search", query)
    run_and_wait(page, lambda: page.press("#search", "Enter"))


def get_visible_text(page, selector="main"):
    """Return the rendered text of the first matching element, with whitespace collapsed to single spaces."""
    return " ".join(page.locator(selector).first.inner_text().split())


def get_text_contents(page, selector):
    return page.locator(selector).all_text_contents()


def get_table_cells(page, selector):
    """Return the text of each body cell of the matching table, as a list of rows."""
    rows = page.locator(f"{selector} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def get_bounding_boxes(page, selector):
    elements = page.locator(selector)
    return elements.evaluate_all("elements => elements.map(element => element.getBoundingClientRect().toJSON())")


def download_file(page, selector, output_directory):
    """Click a download button, save the file under its suggested name, and return its path."""
    with page.expect_download() as download:
        page.locator(selector).first.click()
    path = Path(output_directory, download.value.suggested_filename)
    download.value.save_as(path)
    return path


def read_csv_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
