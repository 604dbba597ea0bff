"""Test reading tables, word lists and numbers in the dialects of spreadsheets and R."""

import math

import pytest
from file_builders import build_workbook

from srlex.formats.tables.headers import ColumnSpec
from srlex.formats.tables.numbers import parse_numbers
from srlex.formats.tables.reader import read_table, read_word_list
from srlex.store.errors import InputError

# `SPECIAL_WORDS` lists words that CSV readers commonly parse as missing values, numbers, quotation marks, delimiters or
# a header.
SPECIAL_WORDS = ["null", "nan", "NA", "None", "true", "007", '"', "word", ",", "it's"]


def read_data_frame(path, required_column="word"):
    table, _ = read_table(path, ColumnSpec([required_column])).to_data_frame()
    return table


def quote_cell(text):
    return '"' + text.replace('"', '""') + '"'


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(SPECIAL_WORDS),
        "\ufeff Word \r\n" + "\r\n".join(SPECIAL_WORDS).replace("'", "’") + "\r\n\r\n",
        "My list\n\nWORD\tn\n" + "".join(f"{word}\t1\n\t\n" for word in SPECIAL_WORDS),
        "n;word\n" + "".join(f"1;{quote_cell(word)}\n" for word in SPECIAL_WORDS),
        '"word"\n' + "".join(f"{quote_cell(word)}\n" for word in SPECIAL_WORDS),
    ],
)
def test_read_word_list_preserves_special_words(write_file, content):
    assert read_word_list(write_file("words.csv", content))["word"].to_list() == SPECIAL_WORDS


def test_read_word_list_rejects_table_without_word_column(write_file):
    with pytest.raises(InputError, match="The columns are: 'item', 'pos'"):
        read_word_list(write_file("t.csv", "item,pos\ncat,NOUN\n"))


def test_read_table_matches_column_name_case_insensitively(write_file):
    table = read_data_frame(write_file("t.csv", "item,pos\ncat,NOUN\n"), "POS")
    assert table.rows(named=True) == [{"item": "cat", "POS": "NOUN"}]


@pytest.mark.parametrize(
    "words",
    [["pen", "ink", "", "word", "name"], ["pen", "word"], ["ice cream", "", "word", "hot dog"], ["", "pen", "Word"]],
)
def test_read_word_list_keeps_entry_equal_to_column_name(write_file, words):
    text_path = write_file("t.csv", "\n".join(words))
    workbook_path = write_file("t.xlsx", build_workbook([[word] for word in words]))
    expected_words = list(filter(None, words))
    assert read_word_list(text_path)["word"].to_list() == expected_words
    assert read_word_list(workbook_path)["word"].to_list() == expected_words


@pytest.mark.parametrize(
    "content",
    [
        "item,rt\nthe,1\nword,2\n",
        "item\trt\nthe\t1\n\nword\t2\n",
        "item\nthe\nword\nof\n",
        "item\nword, he said\nof\n",
        '"x"\n"1" "word"\n',
    ],
)
def test_read_table_does_not_use_data_row_as_header(write_file, content):
    with pytest.raises(InputError, match=r"no column 'word'\. The columns are: '(item|x)'"):
        read_data_frame(write_file("t.csv", content))


@pytest.mark.parametrize("title_lines", ["", "Study 1, March\n", "# a,b,c\n", "Stimuli,\n,\n"])
def test_read_table_skips_title_and_repeated_header(write_file, title_lines):
    table = read_data_frame(write_file("t.csv", f"{title_lines}word,rt\nword,1\nword,rt\ntext,2\n"))
    assert table.rows() == [("word", "1"), ("text", "2")]


# `R_OUTPUT` is the output of write.table in R 4.2 for data.frame(id = 7:9, word = c('say "hi" now', '"', 'a\\b'), note
# = ""). The tests replace each | with a delimiter.
R_OUTPUT = '"id"|"word"|"note"\n"1"|7|"say \\"hi\\" now"|""\n"2"|8|"\\""|""\n"3"|9|"a\\b"|""\n'
R_ROWS = [("7", 'say "hi" now'), ("8", '"'), ("9", "a\\b")]


@pytest.mark.parametrize(
    "content",
    [
        *(R_OUTPUT.replace("|", delimiter) for delimiter in " \t,;"),
        R_OUTPUT.replace('|""\n', "|\n").replace("|", "\t"),
        '"id" "word"\n7 "say \\"hi\\" now"\n8 "\\""\n9 "a\\b"\n',
        '"","id","word"\n"1",7,"say ""hi"" now"\n"2",8,""""\n"3",9,"a\\b"\n',
        'id\tword\n1\t7\tsay "hi" now\n2\t8\t"\n3\t9\ta\\b\n',
    ],
)
def test_read_table_parses_r_output(write_file, content):
    assert read_data_frame(write_file("t.csv", content))["id", "word"].rows() == R_ROWS


def test_read_word_list_parses_single_r_column_with_row_names(write_file):
    path = write_file("t.csv", '"word"\n"1" "cat"\n"2" "NA"\n')
    assert read_word_list(path)["word"].to_list() == ["cat", "NA"]


def test_read_word_list_converts_r_missing_tag_to_null(write_file):
    path = write_file("t.csv", '"word" "pos"\n"1" "cat" NA\n')
    assert read_word_list(path).rows() == [("cat", None)]


def test_read_table_rejects_ambiguous_row_names(write_file):
    with pytest.raises(InputError, match="row names"):
        read_data_frame(write_file("t.csv", "id\tword\n1\t7\t\n2\t8\t\n"))


def test_read_table_keeps_backslash_when_quotes_are_doubled(write_file):
    table = read_data_frame(write_file("t.csv", '"word","n"\n"a\\","1"\n"b\\""c","2"\n'))
    assert table["word"].to_list() == ["a\\", 'b\\"c']


SHEET_ROWS = [["My items"], [], [None, "Word", "rt"], [None, "null", 301], [None, True, 1e-12], [], [None, "007", None]]


def test_read_table_selects_sheet_with_required_column(write_file):
    table = read_data_frame(write_file("t.xlsx", build_workbook([["notes"]], SHEET_ROWS)))
    assert table.to_dict(as_series=False) == {"word": ["null", "TRUE", "007"], "rt": ["301", "1e-12", ""]}


def test_read_table_rejects_workbook_with_two_matching_sheets(write_file):
    with pytest.raises(InputError, match=r"the sheets .* all have the required columns"):
        read_data_frame(write_file("t.xlsx", build_workbook(SHEET_ROWS, SHEET_ROWS)))


def test_decoding_error_contains_parameter_in_python_and_option_in_shell(write_file):
    with pytest.raises(InputError, match="pass encoding='cp1252'") as error_info:
        read_word_list(write_file("t.csv", "café".encode("cp1252")))
    assert "pass --encoding cp1252" in error_info.value.format_for_shell()


@pytest.mark.parametrize(
    ("cells", "expected_numbers"),
    [
        (["1.5", "−2", " ３ ", "1e3", "1.234"], [1.5, -2, 3, 1000, 1.234]),
        (["0,25", "1,234", "2 000,5"], [0.25, 1.234, 2000.5]),
        (["0.25", "1,234", "1,234,567.5"], [0.25, 1234, 1234567.5]),
        (["1,234", "2", "1.234"], [None, 2, 1.234]),
        (["-1.234,5", "1.500", "0,5"], [-1234.5, 1500, 0.5]),
        (["1.5", "2,5", "1,234", "1.234"], [1.5, 2.5, None, None]),
        (["0,123", "1234,567"], [0.123, 1234.567]),
    ],
)
def test_parse_numbers_infers_decimal_separator_from_unambiguous_cells(cells, expected_numbers):
    assert parse_numbers(cells) == expected_numbers


def test_parse_numbers_returns_nan_for_non_numeric_text():
    assert all(map(math.isnan, parse_numbers(["", "many", "nan", "12.34,5", "1,2,3"])))
