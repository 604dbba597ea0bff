"""Ingest rejects structured files that would otherwise be read as plain text."""

import pytest

from srlex.store.errors import InputError


@pytest.mark.parametrize(
    ("content", "format_pattern"),
    [
        ('<?xml version="1.0"?>\n<TEI><w pos="ART">The</w></TEI>', "XML"),
        ("\ufeff<!DOCTYPE html><title>A page</title>", "HTML"),
        ("<html>\n<body>A page", "HTML"),
        ('<doc id="12" title="Tea">\nTea is a drink.\n</doc>', "XML"),
        ("<p>One paragraph.</p>", "HTML"),
        ("1\r\n00:00:01,000 --> 00:00:04,000\r\nHello there.\r\n", "subtitle file"),
        ("WEBVTT\n\nHello", "subtitle file"),
        ('File type = "ooTextFile"\nObject class = "TextGrid"\n', "TextGrid"),
        ("@UTF8\n@Begin\n*CHI:\tmore .\n", "CHAT.*format=chat"),
        ("# text = a b\n1\ta\t_\tX\t_\t_\t0\troot\t_\t_\n2\tb\t_\tX\t_\t_\t1\tdep\t_\t_\n", "format=conllu"),
        ("<s>\nA\tDT\ncat\tNN\n</s>\n", "format=vertical"),
        ('{"text": "a cat"}\n', "format=jsonl"),
        ("A_AT0 cat_NN1 sat_VVD ._PUN", "tagged"),
        ("\n\tA/at cat's/nn$ tail/nn-hl ,/, too/rb ./.", "tagged"),
        ("( (S (NP (DT A) (NN cat))))", "trees"),
        ("\\documentclass{article}\nText", "LaTeX"),
        ("\\ref 1\n\\tx ku dem\n\\mb ku dem\n", "Toolbox"),
        ("1\tA cat sat.\n2\tA dog ran.\n", "table.*leipzig"),
        ("id,text\n1,A cat sat.\n", "table.*format=csv"),
    ],
)
def test_ingest_rejects_structured_content_unless_format_is_text(ingest_corpus, write_file, content, format_pattern):
    with pytest.raises(InputError, match=rf"c\.txt is .*{format_pattern}.*ingest\.format=text"):
        ingest_corpus(write_file("c.txt", content))
    tokens = ingest_corpus(write_file("c.txt", content), format="text").split()[1:-1]
    assert tokens == content.strip("\ufeff").lower().split()


@pytest.mark.parametrize("suffix", ["xml", "HTM", "srt", "TextGrid", "eaf"])
def test_ingest_rejects_structured_suffix_regardless_of_content(ingest_corpus, write_file, suffix):
    with pytest.raises(InputError, match="not plain text"):
        ingest_corpus(write_file(f"c.{suffix}", "words"))


@pytest.mark.parametrize(
    "content",
    [
        "<unk> is unknown , as <unk> is",
        "<i>Emma</i> is a novel.",
        "< 5 of them and/or more, 24/7",
        "\tAn indented line.\n\tAnother one.\n",
        "(A note) opens it.",
        "[Applause] Thank you.",
        "Text, as I said, is text.\n",
        "We met at 10:30, and left at 11:45.\n",
    ],
)
def test_ingest_accepts_prose_that_resembles_structured_format(ingest_corpus, write_file, content):
    assert ingest_corpus(write_file("c.txt", content)).split()[1:-1] == content.lower().split()
