"""The public export functions. The file formats themselves are implemented in `formats`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..formats.output_files import open_output_file, write_output_file
from ..formats.output_paths import check_output_path
from ..formats.rsatoolbox import RDM_SUFFIXES, serialize_rdms
from ..formats.tables.stream_writer import write_table_stream
from ..formats.tables.writer import TABLE_SUFFIXES
from ..formats.text_files import FilePath
from ..formats.word2vec import serialize_word2vec
from ..store.directory import RunLocation
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import resolve_run
from .embeddings import get_adjusted_vectors, load_vectors

if TYPE_CHECKING:
    from .dissimilarity import Dissimilarities

DISSIMILARITY_SUFFIXES = (*RDM_SUFFIXES, *TABLE_SUFFIXES)


def export_table(table: pl.DataFrame, path: FilePath, *, plain: bool = False, force: bool = False) -> Path:
    """Write a table as a CSV, TSV or Parquet file.

    A spreadsheet program converts cells such as `=sum` and `007` to formulas and numbers. To prevent that, such cells
    are prefixed with a tab in CSV, and the file starts with a byte-order mark so that it is read as UTF-8.

    Args:
        table: A polars table, such as the result of a study function.
        path: The output file. Its suffix selects the format: .csv, .tsv or .parquet.
        plain: Write CSV without the tab prefixes and the byte-order mark. The other formats never have them.
        force: Overwrite the file if it exists.

    Returns:
        The path of the file.

    Raises:
        InputError: If the suffix is not supported, the file exists and `force` is false, the file belongs to a run
            directory, or it cannot be written.

    Examples:
        >>> study.export_table(study.successors("runs/default", "united"), "united.csv").name
        'united.csv'
    """
    output_path = check_output_path(path, force=force, suffixes=TABLE_SUFFIXES)
    with open_output_file(output_path) as file:
        write_table_stream([table], file, output_path.suffix.lower(), plain=plain)
    return output_path


def export_vectors(
    run: RunLocation,
    path: FilePath,
    *,
    gamma: float | None = None,
    adjusted: bool = False,
    force: bool = False,
    reporter: Reporter = NULL_REPORTER,
) -> Path:
    """Write the PCA vector of every word in word2vec's text format, which gensim and spaCy read.

    A space within a word is written as an underscore.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        path: The output file.
        gamma: One of the run's discount factors. The default is the first.
        adjusted: Write the frequency-adjusted unit vectors, whose cosines `neighbours` and `similarity` report,
            instead of the Hellinger PCA scores.
        force: Overwrite the file if it exists.
        reporter: Receives a note if the vectors must be computed first.

    Returns:
        The path of the file.

    Raises:
        InputError: If the run was not trained with `gamma`, the file exists and `force` is false, or the file belongs
            to the run or to its corpus.

    Examples:
        >>> study.export_vectors("runs/default", "vectors.txt").name
        'vectors.txt'
    """
    run = resolve_run(run)
    output_path = check_output_path(path, [run], force=force)
    get_vectors = get_adjusted_vectors if adjusted else load_vectors
    vectors = get_vectors(run, gamma, reporter=reporter)
    return write_output_file(output_path, serialize_word2vec(run.words, vectors))


def export_graph(
    run: RunLocation,
    path: FilePath,
    *,
    words: str | None = None,
    algorithm: str | None = None,
    gamma: float | None = None,
    k: int | None = None,
    all_edges: bool = False,
    force: bool = False,
) -> Path:
    """Write the transition graph of one clustering as a GraphML file, which `networkx.read_graphml` reads.

    Each node is a cluster, with the attributes `label` (its first three words), `words`, and `members` (its number of
    words). If the words have tags, it also has `pos` (its majority tag) and `purity`. Each edge has the attributes
    `mass` and `weight`, which are the columns `mass` and `share` of the run's `transitions` table.

    Args:
        run: The path or URL of an analysed run, or a `Run`.
        path: The output file.
        words: The name of an analysed word set. The default is the first.
        algorithm: The clustering algorithm, "kmeans" or "bgm". The default is the first that the analysis used.
        gamma: One of the run's discount factors. The default is the first.
        k: The number of clusters. The default is the number that the summary of the analysis shows for the word set.
        all_edges: Write every transition, instead of the three strongest from each cluster.
        force: Overwrite the file if it exists.

    Returns:
        The path of the file.

    Raises:
        StageNotBuiltError: If the analyze stage has not been run.
        InputError: If the analysis has no such clustering, the file exists and `force` is false, or the file belongs
            to the run or to its corpus.

    Examples:
        >>> study.export_graph("runs/default", "nva.graphml", words="nva", k=10).name
        'nva.graphml'
    """
    # `graphml` and `cuts` are imported here because they import networkx, which the other export functions do not need.
    from ..formats.graphml import serialize_graphml
    from .cuts import build_transition_graph, select_cut

    run = resolve_run(run)
    output_path = check_output_path(path, [run], force=force)
    cut = select_cut(run, word_set=words, algorithm=algorithm, gamma=gamma, k=k)
    graph = build_transition_graph(
        clusters=run.table("clusters").filter(**cut),
        composition=run.table("composition").filter(**cut),
        transitions=run.table("transitions").filter(**cut),
        all_edges=all_edges,
    )
    graph.graph.update(cut)
    return write_output_file(output_path, serialize_graphml(graph))


def export_dissimilarities(
    result: Dissimilarities, path: FilePath, *, plain: bool = False, force: bool = False
) -> Path:
    """Write dissimilarity matrices in rsatoolbox's HDF5 format, or as a table of word pairs.

    Args:
        result: The result of `dissimilarities`.
        path: The output file. The suffixes .h5 and .hdf5 select the format that `rsatoolbox.rdm.load_rdm` reads. The
            suffixes .csv, .tsv and .parquet select the table of `Dissimilarities.table`.
        plain: Write CSV without the escaping for spreadsheets that `export_table` describes.
        force: Overwrite the file if it exists.

    Returns:
        The path of the file.

    Raises:
        InputError: If the suffix is not supported, the file exists and `force` is false, the file belongs to a run
            directory, or it cannot be written.

    Examples:
        >>> result = study.dissimilarities("runs/default", ["war", "peace", "would"])
        >>> study.export_dissimilarities(result, "words.h5").name
        'words.h5'
    """
    output_path = check_output_path(path, force=force, suffixes=DISSIMILARITY_SUFFIXES)
    if output_path.suffix.lower() in TABLE_SUFFIXES:
        return export_table(result.table(), output_path, plain=plain, force=force)
    content = serialize_rdms(result.matrices, words=result.words, gammas=result.gammas, measure=result.distance)
    return write_output_file(output_path, content)
