"""The study commands, compared with the functions that they call."""

import io

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from srlex import study


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("null na 007 yak\n")
    (tmp_path / "texts.csv").write_text("id,text\nx,null na\ny,=sum\n")
    (tmp_path / "words.tsv").write_text('id\tword\treward\nx\tnull\t1\nx\t"\t2\ny\t007\t3\n')
    (tmp_path / "total.csv").write_text("word,reward\nnull,1\nna,2\nTotal,3\n")
    (tmp_path / "both.csv").write_text("text,word\nnull na,na\n")


@pytest.mark.parametrize(
    ("command", "compute_expected"),
    [
        (
            "successors NULL --by pmi -n 4 --gamma 0.5",
            lambda run: study.successors(run, "null", by="pmi", n=4, gamma=0.5),
        ),
        ("predecessors 007", lambda run: study.predecessors(run, "007")),
        ("neighbours =sum --count 12", lambda run: study.neighbours(run, "=sum", n=12)),
        ("similarity null na", lambda run: study.similarity(run, "null", "na")),
        ("predictability text.txt --context 1", lambda run: study.score_text(run, "null na 007 yak", context=1)),
        ("predictability texts.csv", lambda run: study.score_texts(run, "texts.csv")),
        ("predictability words.tsv --in-order", lambda run: study.score_words(run, "words.tsv", in_order=True)),
        (
            "predictability text.txt --lines --gamma 0.5",
            lambda run: study.score_text(run, "null na 007 yak", lines=True, gamma=0.5),
        ),
        ("predictability words.tsv --by id", lambda run: study.score_words(run, "words.tsv", by="id")),
        ("predictability both.csv --texts text", lambda run: study.score_texts(run, "both.csv")),
        ("value words.tsv", lambda run: study.value(run, "words.tsv").sort("value_0.2", descending=True)),
        ("dissimilarities words.tsv", lambda run: study.dissimilarities(run, ["null", '"', "007"]).table()),
        ("export table clusters", lambda run: run.table("clusters")),
    ],
)
def test_command_output_matches_function_result(run_cli, special_words_run, command, compute_expected):
    expected = compute_expected(special_words_run)
    arguments = [*command.split(), "--run", special_words_run.directory]

    tsv_result = run_cli(*arguments, "--tsv")
    actual = pl.read_csv(io.StringIO(tsv_result.stdout), separator="\t", schema=expected.schema)
    assert_frame_equal(actual, expected)

    header, *rows = run_cli(*arguments).stdout.splitlines()
    assert header.split() == expected.columns
    assert len(rows) == len(expected)


@pytest.mark.parametrize(
    "command",
    [
        "export vectors --out output.txt",
        "export graph --k 6 --out output.graphml",
        "export table classes_summary --out output.csv",
        "dissimilarities words.tsv --out output.h5",
    ],
)
def test_export_command_overwrites_only_with_force(run_cli, special_words_run, tmp_path, command):
    arguments = [*command.split(), "--run", special_words_run.directory]
    run_cli(*arguments)
    run_cli(*arguments, expected_status=1)
    run_cli(*arguments, "--force")
    output_path = tmp_path / command.split()[-1]
    assert output_path.stat().st_size > 0


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("command", ["predictability", "value", "dissimilarities"])
def test_command_decodes_input_with_encoding_option(run_cli, special_words_run, tmp_path, command, encoding):
    for file_encoding in ("utf-8", encoding):
        (tmp_path / f"{file_encoding}.csv").write_text("word,reward\ncafé,1\nnull,2\n", file_encoding)
    arguments = [command, "--run", special_words_run.directory, "--tsv"]
    assert f"pass --encoding {encoding}" in run_cli(*arguments, f"{encoding}.csv", expected_status=1).stderr

    result = run_cli(*arguments, f"{encoding}.csv", "--encoding", encoding)
    assert result.stdout == run_cli(*arguments, "utf-8.csv").stdout


def test_compare_command_prints_agreement_and_changes(run_cli, special_words_run):
    result = run_cli("compare", special_words_run.directory, special_words_run.directory, "--permutations", 9)
    for substring in ("share 13 words", "0 of the 13", "ari", "sampling"):
        assert substring in result.stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("successors nul", "Close spellings: null"),
        ("predictability both.csv", "--texts COLUMN"),
        ("predictability texts.csv --texts text --by id", "Omit --by"),
        ("predictability missing.txt", "no such file"),
        ("predictability texts.csv --out ./texts.csv --force", "is also an input file"),
        ("value total.csv", "equals the sum of the other rows"),
        ("value words.tsv --encoding klingon", "must be a text encoding"),
        ("export table nothing", "clusters"),
    ],
)
def test_command_reports_invalid_input_in_one_line(run_cli, special_words_run, command, message):
    result = run_cli(*command.split(), "--run", special_words_run.directory, expected_status=1)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert message in result.stderr
