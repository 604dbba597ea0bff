"""How `srlex predictability` groups and orders rows into texts, and which tables it rejects as ambiguous."""

import io
import re

import polars as pl
import pytest
from file_builders import build_workbook

from srlex import study

SENTENCES = ["the text of the law", "we read the word"]


@pytest.fixture(scope="module")
def run(create_run):
    return create_run("\n".join(SENTENCES * 3), gammas=(0, 0.5))


@pytest.fixture
def run_predictability(run_cli, run, tmp_path):
    """A function that writes a stimulus file, runs the command on it with --tsv, and returns the `CommandResult`."""

    def write_and_score_stimuli(content, *options, file_name="stimuli.csv", expected_status=0):
        path = tmp_path / file_name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run_cli(
            "predictability", path, "--run", run.directory, "--tsv", *options, expected_status=expected_status
        )

    return write_and_score_stimuli


def parse_output(result):
    """Return the table that a successful command printed."""
    return pl.read_csv(io.StringIO(result.stdout), separator="\t")


def compute_surprisals(run, text):
    return study.score_text(run, text)["surprisal_0.5"].to_list()


@pytest.mark.parametrize("file_name", ["stimuli.csv", "stimuli.txt", "stimuli.xlsx"])
def test_predictability_scores_every_row_of_word_table(run_predictability, run, file_name):
    text = " ".join(SENTENCES)
    rows = [("word", "rt"), *((word, 300 + index) for index, word in enumerate(text.split()))]
    if file_name.endswith(".xlsx"):
        content = build_workbook(rows)
    else:
        content = "".join(f"{word}\t{reading_time}\n" for word, reading_time in rows)

    result = run_predictability(content, file_name=file_name)
    table = parse_output(result)
    assert table["word"].to_list() == text.split()
    assert table["surprisal_0.5"].to_list() == pytest.approx(compute_surprisals(run, text))
    assert "one running text of 9 rows" in result.stderr
    assert "Rows without a score: 0 of 9 (0.0%)" in result.stderr


def test_predictability_skips_header_line_of_text_file(run_predictability):
    result = run_predictability("Word\r\nwe\r\nread\r\n", file_name="stimuli.txt")
    assert parse_output(result)["word"].to_list() == ["we", "read"]


def test_lines_option_scores_each_line_separately(run_predictability):
    options = ["--lines", "--gamma", "0.5", "--quick"]
    result = run_predictability("we read\n\nwe read\n", *options, file_name="stimuli.txt")
    table = parse_output(result)
    assert table.columns == ["line", "position", "token", "known", "surprisal_0.5", "pmi_0.5"]
    assert table["line", "position"].rows() == [(1, 1), (1, 2), (3, 1), (3, 2)]
    assert table["surprisal_0.5"][:2].equals(table["surprisal_0.5"][2:])
    assert "2 texts, one for each line" in result.stderr


def test_predictability_suggests_lines_option_for_multiline_document(create_run, run_cli, tmp_path):
    document_run = create_run("we read " * 3, boundary="document")
    text_path = tmp_path / "stimuli.txt"
    text_path.write_text("we read\n\nwe read\n")
    result = run_cli("predictability", text_path, "--run", document_run.directory)
    assert "one running text. To score each line separately, pass --lines" in result.stderr


def test_context_column_scores_each_target_after_its_context(run_predictability, run):
    content = "cue,answer\nwe read the ____.,word\nthe text of the,law\n,we\nwe read,the word\nthe yak,text\nthe,\n"
    texts_with_target_lengths = [
        ("we read the word", 1),
        ("the text of the law", 1),
        ("we", 1),
        ("we read the word", 2),
        ("the yak text", 1),
    ]
    expected = [sum(compute_surprisals(run, text)[-length:]) for text, length in texts_with_target_lengths]

    result = run_predictability(content, "--context-column", "cue", "--target", "answer")
    assert parse_output(result)["surprisal_0.5"].to_list() == pytest.approx([*expected, None])
    assert "6 texts: each row's 'answer' after its 'cue'" in result.stderr
    assert "Rows without a score: 1 of 6 (16.7%)" in result.stderr


@pytest.fixture
def shuffled_table():
    """The words of `SENTENCES` in random row order, with the columns `item`, `zone` and `word`."""
    rows = []
    for item, sentence in enumerate(SENTENCES):
        rows += [(item, zone, word) for zone, word in enumerate(sentence.split(), 8)]
    return pl.DataFrame(rows, ["item", "zone", "word"], orient="row").sample(fraction=1, shuffle=True, seed=0)


def test_predictability_rejects_shuffled_rows_without_order_option(run_predictability, shuffled_table):
    result = run_predictability(shuffled_table.write_csv(), "--by", "item", expected_status=1)
    assert "--order COLUMN" in result.stderr


def test_order_option_sorts_rows_for_scoring_and_preserves_output_order(run_predictability, run, shuffled_table):
    result = run_predictability(shuffled_table.write_csv(), "--by", "item", "--order", "zone")
    table = parse_output(result)
    assert table[shuffled_table.columns].equals(shuffled_table)
    expected = compute_surprisals(run, SENTENCES[0]) + compute_surprisals(run, SENTENCES[1])
    assert table.sort("item", "zone")["surprisal_0.5"].to_list() == pytest.approx(expected)
    assert "2 texts, one for each 'item', in the order of the column 'zone'" in result.stderr


@pytest.mark.parametrize(
    ("content", "options", "pattern"),
    [
        (
            "context,word,p\nwe read the,word,0.9\nof the,law,0.2\n",
            "",
            "'context' may contain contexts.*--context-column",
        ),
        ("frame,word\nof the,word\nof the,law\n", "", "'frame' may contain contexts"),
        ("trial,word\n7,word\n2,law\n", "", "'trial' may identify texts or trials"),
        ("Satz,word\n1,we\n1,read\n2,the\n2,law\n", "", "'Satz' may identify.*--by COLUMN"),
        ("id,word\n7,word\n2,law\n", "", "'id' decreases within a text"),
        ("kind,word\nhigh,word\nlow,law\n", "", "'kind' may identify"),
        ("word\nwe\nread\n\nthe\nlaw\n", "", "empty row follows line 3"),
        ("word\n" + "law\n" * 15 + "of\n" * 15, "", "alphabetical order"),
        ("list,cue,word\n1,of the,law\n1,we read the,word\n", "--by list", "'cue' may contain contexts"),
        ("subject,item,word\na,1,we\nb,1,we\n", "--by item --by item", "Add --by subject"),
    ],
)
def test_predictability_rejects_ambiguous_table_without_in_order_option(run_predictability, content, options, pattern):
    result = run_predictability(content, *options.split(), expected_status=1)
    assert re.search(pattern, result.stderr), result.stderr

    data_lines = [line for line in content.splitlines()[1:] if line]
    table = parse_output(run_predictability(content, *options.split(), "--in-order"))
    assert len(table) == len(data_lines)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "item,word\n1,we\n,read\n2,the\n ,law\n",
            "--by item",
            "2 cells of the column 'item' are blank, the first on line 3",
        ),
        ("n,word\n1,we\n1,the\n", "--order n", "lines 2 and 3 have the same position 1 in the order column 'n'"),
        ("n,word\n1,we\nlast,the\n", "--order n", "line 3: 'n' is 'last'"),
        ("s,word\nWe read.,read\nthe law,law\n", "--context-column s", "end in their row's target word"),
        ("s,word\nwe,read\n", "--context-column s --by s", "Omit --by"),
        ("text\nwe\nread\n", "", "each cell of its column 'text' is a single word"),
        ("item,rt\nthe,1\ntext,2\nof,3\n", "", "no column 'text' or 'word'. The columns are: 'item', 'rt'"),
        ("<html><p>we read</p></html>", "", "HTML"),
        ("word\nwe\n", "--gamma 0.3", "gamma=0.3"),
    ],
)
def test_predictability_rejects_invalid_stimuli(run_predictability, content, options, message):
    result = run_predictability(content, *options.split(), expected_status=1)
    assert message in result.stderr


def test_predictability_reports_infinite_surprisals(run_predictability):
    result = run_predictability("text\nlaw law\n")
    assert parse_output(result)["surprisal_0.0"].is_infinite().all()
    assert "2 rows have a surprisal of inf" in result.stderr
