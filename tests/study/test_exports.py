"""The export functions, checked with the programs and libraries that read their files."""

import csv
import json
import shutil
import subprocess

import networkx as nx
import numpy as np
import polars as pl
import pytest
from rsatoolbox.rdm import RDMs, load_rdm
from sklearn.metrics.pairwise import cosine_similarity
from spacy.training.initialize import read_vectors
from toy import write_conllu

from srlex import study
from srlex.ingest import IngestSettings, ingest
from srlex.store.errors import InputError
from srlex.store.serialization import deserialize_array
from srlex.train import TrainSettings, train

# Unless they are escaped, a spreadsheet converts ESCAPED_WORDS to formulas, numbers, dates, booleans or error values.
ESCAPED_WORDS = [
    *("=sum", "=1+1", "+1", "-", "@x", "007", "1e5", "3.10"),
    *("1/2", "1,000", "50%", "mar-3", "true", "'s", "#n/a"),
]
UNESCAPED_WORDS = ["null", "NA", "nan", '"', "café", "1990", "a,b", "3rd"]
ALL_WORDS = ESCAPED_WORDS + UNESCAPED_WORDS
TABLE = pl.DataFrame({"word": ALL_WORDS}).with_columns(rt=pl.lit("-312.50"), value=0.25)


def test_export_vectors_round_trips_through_spacy(special_words_run, tmp_path):
    path = study.export_vectors(special_words_run, tmp_path / "vectors.txt", gamma=0.5)
    vectors, words, _ = read_vectors(path, 0)
    assert words == special_words_run.words
    np.testing.assert_array_equal(vectors, deserialize_array(special_words_run.read_file("analysis/vectors-1.npy")))


def test_export_vectors_adjusted_cosines_match_neighbours(special_words_run, tmp_path):
    path = study.export_vectors(special_words_run, tmp_path / "vectors.txt", adjusted=True)
    vectors, words, _ = read_vectors(path, 0)
    cosine_by_word = dict(zip(words, cosine_similarity(vectors)[words.index("=sum")], strict=True))
    for word, _, similarity in study.neighbours(special_words_run, "=sum").rows():
        assert cosine_by_word[word] == pytest.approx(similarity, abs=1e-5)


def test_export_vectors_replaces_spaces_without_key_collisions(tmp_path):
    sentence = [(word, "NOUN") for word in ("new york", "new_york", "city")]
    corpus_path = write_conllu(tmp_path / "corpus.conllu", [sentence] * 10)
    ingest(tmp_path / "run", corpus_path, IngestSettings(tokenizer="whitespace"))
    train(tmp_path / "run", TrainSettings(learner="exact", gammas=(0.5,)))
    _, words, _ = read_vectors(study.export_vectors(tmp_path / "run", tmp_path / "vectors.txt"), 0)
    assert words[2:] == ["city", "new_york_", "new_york"]


def test_export_graph_round_trips_through_networkx(special_words_run, tmp_path):
    graph = nx.read_graphml(study.export_graph(special_words_run, tmp_path / "graph.graphml", gamma=0.5, k=6))
    assert len(graph) == 6
    assert graph.graph["gamma"] == 0.5

    vocabulary = special_words_run.words
    word_ids_by_node = {}
    for node, words in graph.nodes(data="words"):
        word_ids_by_node[node] = [vocabulary.index(word) for word in words.split()]
    all_word_ids = [word_id for word_ids in word_ids_by_node.values() for word_id in word_ids]
    assert sorted(all_word_ids) == list(range(2, len(vocabulary)))

    matrix = special_words_run.to_zarr()[1]
    for source in graph:
        masses = {target: matrix[np.ix_(word_ids_by_node[source], word_ids_by_node[target])].sum() for target in graph}
        top_targets = sorted(masses, key=masses.get)[-3:]
        expected_weights = {target: masses[target] / sum(masses.values()) for target in top_targets}
        actual_weights = {target: edge["weight"] for target, edge in graph[source].items()}
        assert actual_weights == pytest.approx(expected_weights, rel=1e-4)


def test_export_graph_rejects_unavailable_k(special_words_run, tmp_path):
    with pytest.raises(InputError, match="Choose from 3, 6"):
        study.export_graph(special_words_run, tmp_path / "graph.graphml", k=4)


def test_export_dissimilarities_round_trips_through_rsatoolbox(special_words_run, tmp_path):
    # Use three words and three discount factors, because rsatoolbox cannot then tell square matrices from condensed
    # distance vectors by their size.
    result = study.dissimilarities(special_words_run, ["null", "Café", "007"])
    rdms = load_rdm(str(study.export_dissimilarities(result, tmp_path / "rdms.h5")))
    assert list(rdms.pattern_descriptors["word"]) == ["null", "café", "007"]
    assert list(rdms.rdm_descriptors["gamma"]) == [0.2, 0.5, 0.8]
    np.testing.assert_allclose(rdms.get_matrices(), result.matrices)
    np.testing.assert_allclose(RDMs(result.matrices).get_vectors().ravel(), result.table()["dissimilarity"])


def test_export_table_escapes_only_auto_converted_csv_cells(tmp_path):
    path = study.export_table(TABLE, tmp_path / "table.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        _, *rows = csv.reader(file)
    expected_words = ["\t" + word for word in ESCAPED_WORDS] + UNESCAPED_WORDS
    assert rows == [[word, "-312.50", "0.25"] for word in expected_words]


@pytest.mark.parametrize(("file_name", "delimiter"), [("table.csv", ","), ("table.tsv", "\t")])
def test_export_table_plain_writes_cells_unchanged(tmp_path, file_name, delimiter):
    path = study.export_table(TABLE, tmp_path / file_name, plain=True)
    with path.open(encoding="utf-8", newline="") as file:
        assert [row["word"] for row in csv.DictReader(file, delimiter=delimiter)] == ALL_WORDS


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not on the PATH")
def test_export_table_round_trips_through_r(tmp_path):
    escaped_path = study.export_table(TABLE, tmp_path / "escaped.csv")
    plain_path = study.export_table(TABLE, tmp_path / "plain.csv", plain=True)
    script = f"""
    writeLines(trimws(read.csv({json.dumps(str(escaped_path))}, na.strings = "", fileEncoding = "UTF-8-BOM")$word))
    writeLines(read.csv({json.dumps(str(plain_path))}, na.strings = "", encoding = "UTF-8")$word)"""
    process = subprocess.run(["Rscript", "-"], input=script, check=True, capture_output=True, encoding="utf-8")
    assert process.stdout.splitlines() == ALL_WORDS * 2


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on the PATH")
def test_export_table_round_trips_through_libreoffice(tmp_path):
    output_directory = tmp_path / "converted"

    def read_converted_words(path):
        return pl.read_csv(output_directory / path.name, infer_schema=False)["word"].str.strip_chars().to_list()

    escaped_path = study.export_table(TABLE, tmp_path / "escaped.csv")
    plain_path = study.export_table(TABLE, tmp_path / "plain.csv", plain=True)
    command = [
        "soffice",
        f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
        "--headless",
        # The --infilter options make LibreOffice convert quoted cells too, and detect dates and formulas, as Excel
        # does.
        "--infilter=CSV:44,34,76,1,,1033,false,true",
        *("--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76"),
        *("--outdir", output_directory),
    ]
    subprocess.run([*command, escaped_path, plain_path], check=True)
    assert read_converted_words(escaped_path) == ALL_WORDS
    assert {"=1+1", "007"}.isdisjoint(read_converted_words(plain_path))


def test_export_table_overwrites_only_with_force(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("original content")
    with pytest.raises(InputError, match="force=True") as exception_info:
        study.export_table(TABLE, path)
    assert "--force" in exception_info.value.format_for_shell()
    assert path.read_text() == "original content"

    study.export_table(TABLE, path, force=True)
    assert "café" in path.read_text(encoding="utf-8")


def test_export_table_rejects_path_managed_by_run(special_words_run):
    with pytest.raises(InputError, match="a file that a run manages"):
        study.export_table(TABLE, f"{special_words_run.directory}/analysis/classes.tsv", force=True)


def test_export_table_rejects_unsupported_suffix(tmp_path):
    with pytest.raises(InputError, match="suffix"):
        study.export_table(TABLE, tmp_path / "table.xlsx")


def test_export_table_rejects_path_whose_parent_is_a_file(tmp_path):
    (tmp_path / "table.csv").touch()
    with pytest.raises(InputError, match="cannot be written"):
        study.export_table(TABLE, tmp_path / "table.csv" / "child.csv")
