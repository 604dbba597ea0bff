"""Removing credentials and parent directories from URLs and paths."""

import pytest

from srlex.store.urls import get_file_name, redact_urls


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3://key:se/cret@bucket/run", "s3://bucket/run"),
        ("see https://me:pw@host/a.txt?sig=1 now", "see https://host/a.txt now"),
        ("http://host:8000/a@b.txt", "http://host:8000/a@b.txt"),
        ("hf://datasets/a/b@main/c", "hf://datasets/a/b@main/c"),
    ],
)
def test_redact_urls_removes_only_credentials_and_query(text, expected):
    assert redact_urls(text) == expected


@pytest.mark.parametrize(
    ("location", "expected_name"),
    [("/home/me/texts/", "texts"), ("/home/me/texts/**/*.txt", "texts/**/*.txt"), ("s3://ours/a/b.txt", "b.txt")],
)
def test_get_file_name_removes_parent_directories(location, expected_name):
    assert get_file_name(location) == expected_name
