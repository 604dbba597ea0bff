"""Test that each format, compression and encoding of a text gives the same tokens, and that invalid files fail."""

import bz2
import csv
import gzip
import importlib
import io
import json
import lzma
import tempfile
import unicodedata

import fsspec
import polars as pl
import pytest
from file_builders import build_workbook, build_zip, format_parameter_id
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from srlex.formats import text_files
from srlex.formats.corpus import sources, splits
from srlex.formats.corpus.readers import documents as document_records
from srlex.formats.corpus.readers import plain_text
from srlex.ingest import IngestSettings, ingest, sharding
from srlex.store import open_run
from srlex.store.errors import InputError

DOCUMENTS = ["Café isn't null, nan or NA.\n\nNone of 007's true \"words\"", "A second one;\nwith <eos> in it"]
EXPECTED_TOKENS = (
    "<eos> café isn't null, nan or na. none of 007's true \"words\" <eos> a second one; with \\<eos> in it <eos>"
)
JSONL = "".join(
    json.dumps({"id": index, "text": text}, ensure_ascii=False) + "\n" for index, text in enumerate(DOCUMENTS)
)
# Each function in `TEXT_VARIANTS` transforms a text in a way that must not change its tokens.
TEXT_VARIANTS = {
    "plain": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.rstrip("\n"),
    "blank lines": lambda text: "\n \n" + text + "\n\n",
    "unicode spaces": lambda text: text.replace(" or ", "\u00a0or  ").replace(" one", "\u2003one"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "curly apostrophes": lambda text: text.replace("'", "’"),
}


def build_csv(delimiter=",", header=("id", "text"), title_lines=""):
    """Return `DOCUMENTS` as delimited text, with two empty rows between them."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([header, (1, DOCUMENTS[0]), ("", ""), (), (2, DOCUMENTS[1])])
    return title_lines + buffer.getvalue()


def build_parquet(**columns):
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_parquet(buffer, row_group_size=1)
    return buffer.getvalue()


def build_conllu(*rows):
    """Return CoNLL-U text. A tuple gives the first four cells of a word line, and a string is an entire line."""
    lines = ["\t".join([*row, *["_"] * 6]) if isinstance(row, tuple) else row for row in rows]
    return "".join(f"{line}\n" for line in lines)


def compress_zstd(data):
    return importlib.import_module(sources.COMPRESSION_MODULES[".zst"]).compress(data)


@pytest.mark.parametrize("variant_name", TEXT_VARIANTS)
def test_readers_normalize_newlines_spaces_and_unicode(ingest_corpus, write_file, variant_name):
    apply_variant = TEXT_VARIANTS[variant_name]
    text_paths = [
        write_file(f"{index}.txt", apply_variant(text.replace("A ", "A\t") + "\n"))
        for index, text in enumerate(DOCUMENTS)
    ]
    assert ingest_corpus(*text_paths) == EXPECTED_TOKENS
    assert ingest_corpus(write_file("c.jsonl", apply_variant(JSONL))) == EXPECTED_TOKENS
    assert ingest_corpus(write_file("c.csv", apply_variant(build_csv().replace("\r\n", "\n")))) == EXPECTED_TOKENS


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("c.JSONL.GZ", gzip.compress(JSONL.encode(), mtime=0)),
        ("c.jsonl.bz2", bz2.compress(JSONL.encode())),
        ("c.ndjson.xz", lzma.compress(JSONL.encode())),
        ("c.jsonl.zst", compress_zstd(JSONL.encode())),
        ("c.zip", build_zip({"in/c.jsonl": JSONL, "__MACOSX/in/._c.jsonl": b"\0\5"})),
        ("my {1..2} [данные]::#?/c.jsonl", JSONL),
        ("c.parquet", build_parquet(Text=[DOCUMENTS[0], None, DOCUMENTS[1]])),
        ("c.json", json.dumps([{"text": text} for text in DOCUMENTS], indent=1)),
        ("one line.json", "\n" + json.dumps([{"text": text} for text in DOCUMENTS])),
        ("c.xlsx", build_workbook([["id", "Text"], *enumerate(DOCUMENTS)])),
        ("c.tsv", build_csv("\t")),
        ("c.csv", build_csv(";", (" ID ", " Text "), title_lines="My corpus, 2020;\n\n")),
    ],
    ids=format_parameter_id,
)
def test_ingest_selects_format_and_compression_by_suffix(ingest_corpus, write_file, file_name, content):
    assert ingest_corpus(write_file(file_name, content)) == EXPECTED_TOKENS


def test_ingest_expands_directories_globs_and_urls(ingest_corpus, write_file, tmp_path):
    corpus_directory = tmp_path / "data"
    path = write_file("sub/c.jsonl", JSONL)
    for ignored_name in (".DS_Store", "._c.jsonl", "__MACOSX/c.jsonl", "notes.pdf"):
        write_file(ignored_name, b"\0\1")
    link_path = tmp_path / "link.jsonl"
    link_path.symlink_to(path)
    # The files of a run inside the corpus directory must be neither read nor counted as skipped.
    ingest(corpus_directory / "run", corpus_directory, IngestSettings(tagger="none", tokenizer="whitespace"))
    assert ingest_corpus(corpus_directory, path, link_path) == EXPECTED_TOKENS
    assert ingest_corpus.summary["files"] == 1
    assert ingest_corpus.summary["skipped_files"] == 1
    assert ingest_corpus(f"{corpus_directory}/**/*.jsonl") == EXPECTED_TOKENS
    assert ingest_corpus(f"file://{path}") == EXPECTED_TOKENS
    fsspec.filesystem("memory").pipe("/corpus/c.jsonl", JSONL.encode())
    assert ingest_corpus("memory://corpus") == EXPECTED_TOKENS
    assert ingest_corpus("memory://corpus/*.jsonl") == EXPECTED_TOKENS


def test_settings_override_format_and_text_column(ingest_corpus, write_file):
    path = write_file("c.dat", JSONL.replace('"text"', '"body"'))
    assert ingest_corpus(path, format="jsonl", text_column="body") == EXPECTED_TOKENS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_ingest_decodes_file_with_encoding_setting(ingest_corpus, write_file, encoding):
    assert ingest_corpus(write_file("c.jsonl", JSONL.encode(encoding)), encoding=encoding) == EXPECTED_TOKENS


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "Bär"), ("cp1251", "мишка"), ("shift_jis", "くま")])
def test_ingest_rejects_utf8_file_when_encoding_differs(ingest_corpus, write_file, encoding, word):
    text = "plain " * 20_000 + word
    encoded_path = write_file("a.txt", text.encode(encoding))
    ascii_path = write_file("ascii.txt", "plain")
    assert ingest_corpus(encoded_path, ascii_path, encoding=encoding).endswith(f"{word.lower()} <eos> plain <eos>")
    with pytest.raises(InputError, match=r"b\.txt is UTF-8"):
        ingest_corpus(encoded_path, write_file("b.txt", text), encoding=encoding)


def test_summary_counts_empty_texts(ingest_corpus, write_file):
    jsonl_path = write_file("c.jsonl", JSONL + '{"text": null}\n{"text": " "}\n{"text": NaN}\n{"id": 1}')
    assert ingest_corpus(jsonl_path, write_file("e.txt", "")) == EXPECTED_TOKENS
    assert ingest_corpus.summary["counts"] == {"documents": 2, "empty_texts": 5}


@pytest.mark.parametrize(
    ("boundary", "expected_tokens"),
    [("document", "a b c"), ("paragraph", "a b <eos> c"), ("line", "a <eos> b <eos> c")],
)
def test_boundary_setting_determines_sequence_ends(ingest_corpus, write_file, boundary, expected_tokens):
    text = "a\r\nb\r\n \r\n\r\nc\r\n"
    for path in (write_file("c.txt", text), write_file("c.jsonl", json.dumps({"text": text}))):
        assert ingest_corpus(path, boundary=boundary) == f"<eos> {expected_tokens} <eos>"


def test_unquoted_tsv_preserves_quotation_marks(ingest_corpus, write_file):
    path = write_file("c.tsv", 'id\ttext\n1\t"\n2\t"Hi there\n3\tand "you"\n4\t"yes"\n')
    assert ingest_corpus(path) == '<eos> " <eos> "hi there <eos> and "you" <eos> "yes" <eos>'


WIKITEXT = (
    " \n = One = \n \n A 1 @,@ 000 well @-@ made <unk> . \n = x = \n \n = = Part = = \n \n B \n \n = Two = \n \n C \n"
)
WIKITEXT_TOKENS = "<eos> one a 1,000 well - made <unk> . = x = part b <eos> two c <eos>"


def test_wikitext_reader_splits_articles_and_removes_markup(ingest_corpus, write_file):
    assert ingest_corpus(write_file("wiki.valid.tokens", WIKITEXT), tokenizer="spacy") == WIKITEXT_TOKENS


def test_wikitext_corpus_reads_train_and_validation_parquet_files(ingest_corpus, write_file, tmp_path, monkeypatch):
    lines = [line if line.strip() else "" for line in WIKITEXT.splitlines(keepends=True)]
    write_file("hub/train-00000-of-00002.parquet", build_parquet(text=lines[:8]))
    write_file("hub/train-00001-of-00002.parquet", build_parquet(text=lines[8:]))
    write_file("hub/validation-00000-of-00001.parquet", build_parquet(text=["", " = Held = \n", "", " out \n"]))
    write_file("hub/test-00000-of-00001.parquet", build_parquet(text=["never"]))
    monkeypatch.setenv("SRLEX_WIKITEXT_URL", str(tmp_path / "data" / "hub"))
    assert ingest_corpus("wikitext-103", tokenizer="spacy", validation_share=0.01) == WIKITEXT_TOKENS
    assert ingest_corpus.summary["validation_tokens"] == 2


CONLLU = build_conllu(
    "# text = zum Haus",
    ("1-2", "zum", "_", "_"),
    ("1", "zu", "_", "ADP"),
    ("2", "dem", "_", "DET"),
    ("2.1", "ist", "_", "AUX"),
    ("3", "10 000", "_", "NUM"),
    "",
    ("1", "#", "_", "SYM"),
    ("2", "_", "_", "_"),
)


@pytest.mark.parametrize("variant_name", TEXT_VARIANTS)
def test_conllu_reader_preserves_tokens_and_gold_tags(ingest_corpus, write_file, variant_name):
    path = write_file("c.conllu", TEXT_VARIANTS[variant_name](CONLLU))
    assert ingest_corpus(path) == "<eos> zu dem 10 000 <eos> # _ <eos>"
    assert ingest_corpus.corpus.read_tokens(field="tags").tolist() == [0, 2, 6, 9, 0, 15, 0, 0]
    assert ingest_corpus.corpus.vocabulary.filter(word="10 000")["pos"].item() == "NUM"


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("c.txt", "one\r\ntwo\ncafé".encode("cp1252"), r"c\.txt, line 3: not valid UTF-8.*ingest\.encoding=cp1252"),
        ("c.txt", "text".encode("utf-16"), r"c\.txt, line 1.*ingest\.encoding=utf-16"),
        ("c.txt", "text".encode("utf-16-le"), r"UTF-16"),
        ("c.txt", b"word " * 500 + b"a\0b", r"c\.txt.*NUL"),
        ("c.pdf", b"%PDF-1.7 text", r"c\.pdf is a PDF"),
        ("c.docx", build_zip({"word/document.xml": "<w/>"}), r"c\.docx is a Word"),
        ("c.jsonl.gz", gzip.compress(JSONL.encode())[:-9], r"c\.jsonl\.gz is truncated"),
        ("c.jsonl.xz", lzma.compress(JSONL.encode())[:-30], r"truncated"),
        ("c.jsonl.zst", compress_zstd(JSONL.encode())[:-9], r"truncated"),
        ("c.zip", build_zip({"c.txt": "text"})[:-9], r"truncated"),
        ("c.parquet", build_parquet(text=["a"])[:-9], r"truncated"),
        ("c.7z", b"", r"Extract it"),
        ("c.jsonl", JSONL + '{"text": "cut', r"c\.jsonl, line 3, column 10: not valid JSON"),
        ("c.jsonl", '["text"]', r"item 1 of the array: not a JSON object"),
        ("c.jsonl", '"text"', r"line 1: not a JSON object"),
        ("c.json", '[\n{"text": "a"}\n{"text": "b"}]', r"a JSON array, line 3, column 1: not valid JSON"),
        ("c.xlsx", b"PK\3\4", r"cannot be read as a workbook"),
        ("c.jsonl", '{"text": 7}', r"line 1: the text is 7, not a string"),
        ("c.jsonl", '{"text": "a \\ud83d"}', r"surrogate"),
        ("c.jsonl", '{"id": 1, "body": "a"}', r"no column 'text'. The columns are: 'id', 'body'.*ingest\.text_column"),
        ("c.parquet", build_parquet(id=[1], body=["a"]), r"The columns are: 'id', 'body'"),
        ("c.csv", "id;body\n1;a\n", r"The columns are: 'id', 'body'"),
        ("c.csv", "id,text\n1,a, b\n", r"line 2: 3 cells"),
        ("c.csv", 'id,text\n1,"a\n2,b\n', r"line 2: invalid quoting"),
        ("c.conllu", "1 a _ DET\n", r"line 1: not a CoNLL-U word line"),
        ("c.txt", " \n", r"no words"),
        ("c.txt", "x" * 200_000, r"c\.txt: more than 100,000 characters"),
        ("c.txt", "x" * 3_000_000, r"c\.txt: more than 100,000 characters"),
    ],
    ids=format_parameter_id,
)
def test_ingest_rejects_invalid_file_and_keeps_previous_result(
    ingest_corpus, write_file, file_name, content, expected_message
):
    ingest_corpus(write_file("good.jsonl", JSONL))
    previous_manifest = open_run(ingest_corpus.run_path).get_manifest("ingest")
    with pytest.raises(InputError, match=expected_message):
        ingest_corpus(write_file(file_name, content))
    assert open_run(ingest_corpus.run_path).get_manifest("ingest") == previous_manifest


def test_ingest_rejects_line_longer_than_max_record_length(ingest_corpus, write_file, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_RECORD_LENGTH", 50)
    with pytest.raises(InputError, match="limit of 50 characters"):
        ingest_corpus(write_file("c.jsonl", JSONL))


def test_error_in_later_split_reports_line_number_in_file(ingest_corpus, write_file, monkeypatch):
    monkeypatch.setattr(splits, "MIN_GROUP_BYTES", 100)
    with pytest.raises(InputError, match="line 41,"):
        ingest_corpus(write_file("c.jsonl", JSONL * 20 + "{broken\n" + JSONL * 5))


WORD_STRATEGY = st.text("abé語'\"#=,", min_size=1, max_size=4)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(
    documents=st.lists(st.lists(WORD_STRATEGY, min_size=1, max_size=30), min_size=1, max_size=6),
    separator=st.sampled_from([" ", "  ", "\t", "\u00a0", " \u2003"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    size_limit=st.integers(12, 60),
)
def test_tokens_are_independent_of_split_block_and_shard_sizes(
    ingest_corpus, write_file, monkeypatch, tmp_path, documents, separator, newline, size_limit
):
    monkeypatch.setattr(splits, "MIN_GROUP_BYTES", size_limit)
    monkeypatch.setattr(plain_text, "BLOCK_LENGTH", size_limit)
    monkeypatch.setattr(document_records, "BLOCK_LENGTH", size_limit)
    monkeypatch.setattr(sharding, "SHARD_TOKENS", size_limit)

    def ingest_text(file_name, text, **ingest_settings):
        # In a shared run directory, each ingest would read the archived manifests of all earlier ones.
        ingest_corpus.run_path = tempfile.mkdtemp(dir=tmp_path)
        return ingest_corpus(write_file(file_name, text.replace("\n", newline)), **ingest_settings)

    expected_tokens = "".join(f"<eos> {' '.join(words)} " for words in documents) + "<eos>"
    texts = [separator.join(words) for words in documents]
    paragraphs = "\n\n".join(text.replace(separator, "\n", 1) for text in texts)
    assert ingest_text("p.txt", paragraphs, boundary="paragraph") == expected_tokens
    json_objects = [{"text": text} for text in texts]
    assert ingest_text("p.jsonl", "\n".join(map(json.dumps, json_objects))) == expected_tokens
    assert ingest_text("p.json", json.dumps(json_objects, indent=1)) == expected_tokens
    leipzig_text = "".join(f"{index}\t{text}\n" for index, text in enumerate(texts))
    assert ingest_text("p-sentences.txt", leipzig_text) == expected_tokens

    vertical_text = ""
    conllu_text = ""
    for words in documents:
        vertical_text += "<s>\n" + "".join(f"{word}\tX\n" for word in words) + "</s>\n"
        word_rows = [(str(token_id), word, "_", "X") for token_id, word in enumerate(words, 1)]
        conllu_text += build_conllu(*word_rows, "")
    assert ingest_text("p.vrt", vertical_text) == expected_tokens
    assert ingest_text("p.conllu", conllu_text) == expected_tokens

    articles = "".join(f" \n = t = \n \n x {' '.join(words)} \n" for words in documents)
    expected_article_tokens = "".join(f"<eos> t x {' '.join(words)} " for words in documents) + "<eos>"
    assert ingest_text("p.tokens", articles) == expected_article_tokens


def test_ingest_counts_all_tokens_of_long_line_and_of_large_document_count(ingest_corpus, write_file):
    long_line_path = write_file("line.txt", "word, another " * 400_000)
    short_documents_path = write_file("tiny.jsonl", '{"text": "a"}\n' * 100_000)
    ingest_corpus(long_line_path, short_documents_path)
    assert ingest_corpus.summary["tokens"] == 900_000
    assert ingest_corpus.summary["counts"]["documents"] == 100_001


def test_ingest_preserves_words_of_document_longer_than_block(ingest_corpus, write_file):
    path = write_file("c.jsonl", json.dumps({"text": "ab cde " * 300_000}))
    assert ingest_corpus(path).count("ab cde") == 300_000


def test_ingest_tokenizes_long_punctuation_string(ingest_corpus, write_file):
    tokens = ingest_corpus(write_file("c.txt", "wow" + "!?" * 30_000 + " end"), tokenizer="spacy")
    assert tokens == "<eos> wow " + "! ? " * 30_000 + "end <eos>"
