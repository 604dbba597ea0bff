"""Test finding a corpus's files in archives and directories, among files that are not part of its text."""

import gzip
import struct

import pytest
from file_builders import build_tar, build_zip, format_parameter_id

from srlex.formats.corpus import splits
from srlex.ingest import IngestSettings, ingest, preview_corpus
from srlex.store.errors import InputError

MEMBERS = {"./c/b.txt": "three", "./c/._b.txt": b"\0\5", "./c/a.txt.gz": gzip.compress(b"one two"), "./c/x.pdf": "?"}
WINDOWS_MEMBERS = {name.removeprefix("./").replace("/", "\\"): content for name, content in MEMBERS.items()}
EXPECTED_TOKENS = "<eos> one two <eos> three <eos>"
TREEBANK = "1\tBirds\t_\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2\tsing\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"
# The byte offsets of the flags field and the compression method field in an entry of a zip central directory.
ZIP_FLAGS_OFFSET = 8
ZIP_METHOD_OFFSET = 10


def build_patched_zip(field_offset, value):
    """Return a zip archive in which one 16-bit field of the member's central directory entry is set to `value`."""
    data = bytearray(build_zip({"a.txt": "text"}))
    struct.pack_into("<H", data, data.index(b"PK\1\2") + field_offset, value)
    return bytes(data)


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("c.zip", build_zip(MEMBERS)),
        ("windows.zip", build_zip(WINDOWS_MEMBERS)),
        ("c.tar", build_tar(MEMBERS)),
        ("c.TGZ", build_tar(MEMBERS, "gz")),
        ("c.tar.xz", build_tar(MEMBERS, "xz")),
        ("c.tar.bz2", build_tar(MEMBERS, "bz2")),
    ],
    ids=format_parameter_id,
)
def test_ingest_reads_archive_members_in_name_order(ingest_corpus, write_file, file_name, content):
    path = write_file(file_name, content)
    assert ingest_corpus(path) == EXPECTED_TOKENS
    assert ingest_corpus(path.parent) == EXPECTED_TOKENS
    assert ingest_corpus.summary["skipped_files"] == 1
    _, preview_tokens = preview_corpus(path, IngestSettings(tokenizer="whitespace"))
    assert preview_tokens == EXPECTED_TOKENS.split()[1:-1]


def test_tar_member_split_between_workers_equals_plain_file(write_file, tmp_path, monkeypatch, client):
    text = " ".join(map(str, range(3000)))
    settings = IngestSettings(tokenizer="whitespace", tagger="none")
    expected_manifest = ingest(tmp_path / "plain", write_file("a.txt", text), settings)
    monkeypatch.setattr(splits, "MIN_GROUP_BYTES", 2000)
    archive_path = write_file("c.tar.gz", build_tar({"x.pdf": "?", "a.txt": text}, "gz"))
    assert ingest(tmp_path / "run", archive_path, settings, client=client).files == expected_manifest.files
    assert not (tmp_path / "run/.staging").exists()


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("c.zip", build_patched_zip(ZIP_FLAGS_OFFSET, 1), r"c\.zip/a\.txt is encrypted"),
        ("c.zip", build_patched_zip(ZIP_METHOD_OFFSET, 9), "Deflate64"),
        ("c.tar", build_tar({"a.txt": "one", "b.txt": "two"})[:1024], "truncated"),
        ("c.tar", build_tar({"a.txt": "one " * 500})[:1024], "truncated"),
        ("c.tar.gz", build_tar({"a.txt": "one"}, "gz")[:-40], "truncated"),
        ("c.tgz", b"", "truncated"),
        ("c.zip", build_zip({}), "no corpus files"),
    ],
    ids=format_parameter_id,
)
def test_ingest_rejects_unreadable_archive(ingest_corpus, write_file, file_name, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        ingest_corpus(write_file(file_name, content))


def test_ingest_skips_duplicate_text_and_documentation_in_treebank_release(ingest_corpus, write_file):
    release_files = {
        "UD_X/x-ud-train.conllu": TREEBANK,
        "UD_X/x-ud-train.txt": "Birds sing",
        "UD_X/LICENSE.txt": "Free to use.",
        "UD_X/README.md": "# Summary",
        "UD_X/stats.xml": "<treebank/>",
        "UD_X/not-to-release/sources/1.conllu": TREEBANK,
    }
    paths = [write_file(name, content) for name, content in release_files.items()]
    release_directory = paths[0].parent
    archive_path = write_file("ud.tgz", build_tar(release_files, "gz"))
    expected_tokens = "<eos> birds sing <eos>"
    assert ingest_corpus(release_directory) == expected_tokens
    assert ingest_corpus(*paths[:-1]) == expected_tokens
    assert ingest_corpus(archive_path) == expected_tokens
    # `archive_path.parent` contains both the archive and its extracted files. The text must be read only once.
    assert ingest_corpus(archive_path.parent) == expected_tokens
    assert ingest_corpus(release_directory / "LICENSE.txt") == "<eos> free to use. <eos>"


def test_ingest_skips_readme_and_workbook_in_directory(ingest_corpus, write_file):
    write_file("00readme.txt", "About")
    write_file("index.xlsx", "?")
    path = write_file("changelog.jsonl", '{"text": "data"}')
    assert ingest_corpus(path.parent) == "<eos> data <eos>"
    assert ingest_corpus.summary["skipped_files"] == 2


def test_ingest_reads_only_sentence_file_of_leipzig_corpus(ingest_corpus, write_file):
    tables = {
        "sentences": "1\tBirds sing\n2\t12 do not\n",
        "words": "1\tBirds\t1\n",
        "inv_so": "1\t1\n",
        "meta": "1\ta",
    }
    archive = build_tar({f"eng_10K/eng_10K-{name}.txt": content for name, content in tables.items()}, "gz")
    assert ingest_corpus(write_file("eng_10K.tar.gz", archive)) == "<eos> birds sing <eos> 12 do not <eos>"


def test_ingest_reads_unnumbered_sentence_file_as_plain_text(ingest_corpus, write_file):
    path = write_file("my-sentences.txt", "Birds sing\n12 do not")
    assert ingest_corpus(path) == "<eos> birds sing 12 do not <eos>"


@pytest.mark.parametrize("suffix", ["txt", "jsonl", "csv", "conllu", "vrt", "cha", "tokens"])
def test_ingest_accepts_empty_first_file(ingest_corpus, write_file, suffix):
    write_file(f"a.{suffix}", "")
    path = write_file("b.txt", "one two")
    assert ingest_corpus(path.parent) == "<eos> one two <eos>"


def test_default_corpus_is_not_shadowed_by_run_directory_named_sotu(run_cli, tmp_path):
    (tmp_path / "sotu").mkdir()
    assert "249 files" in run_cli("ingest", "--dry-run").output
    (tmp_path / "sotu/srlex.json").write_text("{}")
    assert "249 files" in run_cli("ingest", "sotu", "--run", "sotu", "--dry-run").output


def test_ingest_command_rejects_empty_directory_or_glob(run_cli, tmp_path):
    (tmp_path / "empty").mkdir()
    for argument in ("empty", "empty/*.txt"):
        assert "no corpus files found" in run_cli("ingest", argument, expected_status=1).output
    assert not (tmp_path / "runs").exists()
