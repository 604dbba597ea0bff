"""Consistency of the manual with the source and with itself."""

import re

import pytest
from manual_pages import REPOSITORY_ROOT, read_commands

from docs.generate_reference import render_pages
from srlex.cli.main import build_parser

PAGE_PATHS = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/**/*.md")])


def read_prose(page_path):
    """Return the text of the page without its code blocks."""
    return re.sub(r"^```.*?^```", "", page_path.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def list_anchors(page_path):
    """Return the anchors that GitHub derives from the page's headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page_path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_generated_reference_pages_match_source():
    for page_path, expected_text in render_pages().items():
        assert page_path.read_text("utf-8") == expected_text, "Run `make docs`."


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: str(path.relative_to(REPOSITORY_ROOT)))
def test_relative_links_resolve_to_file_and_heading(page_path):
    for link in re.findall(r"\]\((?!https://)([^)\s]+)\)", read_prose(page_path)):
        relative_path, _, anchor = link.partition("#")
        target_path = page_path.parent / relative_path if relative_path else page_path
        assert target_path.exists(), link
        if anchor:
            assert anchor in list_anchors(target_path), link


def test_parser_accepts_every_documented_command():
    commands = [arguments for page_path in PAGE_PATHS for arguments in read_commands(page_path)]
    assert len(commands) > 40
    parser = build_parser()
    for arguments in commands:
        parser.parse_args(arguments)


def test_readme_links_to_every_manual_page():
    readme = (REPOSITORY_ROOT / "README.md").read_text("utf-8")
    relative_paths = [path.relative_to(REPOSITORY_ROOT).as_posix() for path in REPOSITORY_ROOT.glob("docs/**/*.md")]
    assert [path for path in relative_paths if f"({path})" not in readme] == []
