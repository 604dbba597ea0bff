"""Test that pandas, polars and R read every row of srlex's TSV files with their default quoting."""

import shutil
import subprocess

import pandas as pd
import polars as pl
import pytest

from srlex import study
from srlex.analyze.classes import ClassesSettings, find_classes
from srlex.formats.tables.headers import ColumnSpec
from srlex.formats.tables.reader import read_table
from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run

WORDS = ['"', "a", "n't", "b", "#", '"c', "'", 'd"e', "f,g", "h\\", "''"]


def read_words_with_r(path, r_expression):
    """Return the column `word` of the table that `r_expression` reads, in which PATH is replaced by `path`."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not on the PATH")
    script = f"writeLines({r_expression}$word)".replace("PATH", repr(str(path)))
    process = subprocess.run(["Rscript", "-"], input=script, check=True, capture_output=True, text=True)
    return process.stdout.splitlines()


def read_words_with_srlex(path):
    table, _ = read_table(path, ColumnSpec(["word"])).to_data_frame()
    return table["word"].to_list()


WORD_READERS = {
    "pandas": lambda path: pd.read_csv(path, sep="\t")["word"].tolist(),
    "polars": lambda path: pl.read_csv(path, separator="\t")["word"].to_list(),
    "read.delim": lambda path: read_words_with_r(path, "read.delim(PATH)"),
    "read.table": lambda path: read_words_with_r(path, r"read.table(PATH, sep = '\t', header = TRUE)"),
    "srlex": read_words_with_srlex,
}


@pytest.fixture(scope="module")
def run_path(tmp_path_factory):
    """A run in which `"` has two senses, so that senses.tsv has rows."""
    directory = tmp_path_factory.mktemp("quotes")
    lines = [" ".join(WORDS)]
    for index in range(400):
        lines += [
            f'x{index % 5} " y{index % 7}',
            f'p{index % 4} " q{index % 3}',
            f"x{index % 5} m{index % 6} y{index % 7}",
            f"p{index % 4} n{index % 6} q{index % 3}",
        ]
    (directory / "a.txt").write_text("\n".join(lines))
    settings = IngestSettings(tokenizer="whitespace", tagger="none", boundary="line", format="text")
    ingest(directory / "run", directory / "a.txt", settings)
    find_classes(directory / "run", ClassesSettings(k=6))
    return directory / "run"


@pytest.mark.parametrize("reader_name", WORD_READERS)
@pytest.mark.parametrize("table_name", ["classes", "senses"])
def test_stored_tsv_round_trips_special_words(run_path, reader_name, table_name):
    expected_words = open_run(run_path).table(table_name)["word"].to_list()
    assert '"' in expected_words
    assert WORD_READERS[reader_name](run_path / f"analysis/{table_name}.tsv") == expected_words


@pytest.mark.parametrize("reader_name", WORD_READERS)
def test_exported_tsv_round_trips_special_words(tmp_path, reader_name):
    table = pl.DataFrame({"word": WORDS, "it's": [None, *WORDS[1:]], "count": range(len(WORDS))})
    path = study.export_table(table, tmp_path / "a.tsv")
    assert WORD_READERS[reader_name](path) == WORDS


def test_exported_tsv_preserves_empty_cells_in_single_column(tmp_path):
    path = study.export_table(pl.DataFrame({"word": ["a", None, "", "b"]}), tmp_path / "a.tsv")
    assert len(pd.read_csv(path, sep="\t")) == 4
