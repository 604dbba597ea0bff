"""The only task of the classes stage, which induces the classes and writes the result files to the staging area."""

from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from ...formats.tables.writer import format_tsv, format_unquoted_rows
from ...runner.staging import BuildResult, StagingArea
from ...runner.tasks import prefetch_items
from ...store.corpus import Corpus
from ...store.progress import Reporter
from ...store.serialization import Array, serialize_table
from ...store.token_blocks import TokenBlock
from .corpus_view import CorpusView
from .examples import ExampleSampler
from .induction import ClassInducer
from .model_selection import CLASS_PENALTY
from .neighbor_counts import NeighborCounter, NeighborCounts
from .sense_statistics import InducedClasses
from .settings import ClassesSettings
from .stored_classes import CLASS_MODEL_PATH, serialize_class_model
from .summary import ClassesSummary
from .tables import build_class_table, build_neighbor_table, build_sense_table, build_word_table
from .token_contexts import TokenContexts

EXAMPLES_PER_SENSE = 3


class _CorpusStatistics(NamedTuple):
    """Each word's neighbours by word class, the token count of each sense id, and the example cells by sense id."""

    neighbor_counts: NeighborCounts
    sense_token_counts: Array
    examples: pl.DataFrame


class _ClassifiedBlock(NamedTuple):
    """A block with the positions, contexts and sense ids of its tokens."""

    block: TokenBlock
    positions: Array
    contexts: TokenContexts
    sense_ids: Array


def build_classes(staging: StagingArea, settings: ClassesSettings, reporter: Reporter) -> BuildResult:
    """Induce the classes and senses, and return the staged files and the `ClassesSummary`.

    Args:
        staging: The staging area of the classes stage.
        settings: The settings of the classes stage.
        reporter: Receives notes and progress.
    """
    corpus_view = CorpusView(Corpus(staging.run_directory), reporter)
    tables: dict[str, pl.DataFrame] = {}
    # Limit BLAS to one thread. The rounding of its sums depends on the thread count, so the classes would otherwise
    # differ between machines.
    with threadpool_limits(1):
        inducer = ClassInducer(corpus_view, use_spelling=settings.spelling, seed=settings.seed)
        requested_k = settings.k
        if requested_k is None:
            curve = inducer.compute_likelihood_curve()
            tables["classes_curve"] = curve
            requested_k = int(curve.filter("chosen")["k"].item())
            reporter.note(_describe_selection(curve, requested_k))
        classes = inducer.fit_classes(requested_k)
    class_count = len(classes.paths)
    if class_count < requested_k:
        reporter.note(
            f"classes: using k = {class_count:,} instead of {requested_k:,}, because the {corpus_view.word_count:,} "
            f"word types of the corpus cannot be separated into {requested_k:,} distinguishable classes."
        )

    statistics = _collect_corpus_statistics(corpus_view, classes, settings.seed)
    sense_table = build_sense_table(classes, statistics.sense_token_counts, statistics.examples)
    word_table = build_word_table(corpus_view.types, classes)
    tables["senses"] = sense_table
    tables["classes"] = word_table
    tables["classes_summary"] = build_class_table(word_table, statistics.neighbor_counts)
    tables["classes_neighbours"] = build_neighbor_table(classes, statistics.neighbor_counts)
    # `path_table` has the format of a `paths` file of Brown clustering: bit string, word and count, sorted by class.
    path_table = word_table.sort("class", maintain_order=True).select("path", "word", "count")

    files = staging.write_file("analysis/classes.tsv", format_tsv(word_table, decimals=4).encode())
    files |= staging.write_file("analysis/classes.paths", format_unquoted_rows(path_table).encode())
    files |= staging.write_file("analysis/senses.tsv", format_tsv(sense_table, decimals=4).encode())
    files |= staging.write_file(CLASS_MODEL_PATH, serialize_class_model(classes, statistics.sense_token_counts))
    for name, table in tables.items():
        files |= staging.write_file(f"analysis/{name}.parquet", serialize_table(table))
    summary = ClassesSummary(
        k=class_count,
        automatic=settings.k is None,
        types=corpus_view.word_count,
        tokens=int(corpus_view.token_counts.sum()),
        requested_k=requested_k,
        ambiguous_types=len(classes.senses.ambiguous_word_ids),
        senses=len(sense_table),
    )
    return BuildResult(files, summary)


def _collect_corpus_statistics(corpus_view: CorpusView, classes: InducedClasses, seed: int) -> _CorpusStatistics:
    """Assign a sense to every token of the corpus in one pass, counting neighbours and sampling examples."""
    senses = classes.senses
    sense_count = len(senses.word_ids)
    sense_token_counts = np.zeros(sense_count, np.int64)
    neighbor_counter = NeighborCounter(corpus_view.word_count, classes.word_assignment.labels)
    sampler = ExampleSampler(corpus_view, sense_count, sample_size=EXAMPLES_PER_SENSE, seed=seed)
    # Examples are sampled only for the senses of ambiguous words. All other senses get the group id -1, which
    # `ExampleSampler` skips.
    is_ambiguous = senses.row_by_word_id[senses.word_ids] >= 0
    group_by_sense_id = np.where(is_ambiguous, np.arange(sense_count, dtype=np.int32), -1)

    def classify_block(block: TokenBlock) -> _ClassifiedBlock:
        positions = block.find_token_positions()
        contexts = corpus_view.get_contexts(block, positions)
        return _ClassifiedBlock(block, positions, contexts, senses.predict_sense_ids(contexts))

    blocks = corpus_view.iter_blocks("Counting senses", margin=sampler.context_width)
    for block, positions, contexts, sense_ids in prefetch_items(map(classify_block, blocks)):
        neighbor_counter.add_contexts(contexts)
        np.add.at(sense_token_counts, sense_ids, 1)
        sampler.add_tokens(block, positions, group_by_sense_id[sense_ids], sense_ids)
    return _CorpusStatistics(neighbor_counter.get_counts(), sense_token_counts, sampler.format_cells())


def _describe_selection(curve: pl.DataFrame, selected_k: int) -> str:
    """Return the note that explains the automatic selection of k, with some points of the likelihood curve."""
    if curve["gain"].max() == 0:
        return (
            f"classes: using k = {selected_k}, because no k up to {len(curve)} gives a higher held-out likelihood than "
            "a single class."
        )
    listed_ks = {2, 4, 8, 16, 32, selected_k, len(curve)}
    gains = ", ".join(f"{gain:.2f} at k = {k}" for k, gain in curve.select("k", "gain").rows() if k in listed_ks)
    return (
        f"classes: k = {selected_k} maximises the held-out likelihood minus a penalty per class of "
        f"1/{1 / CLASS_PENALTY:.0f} of the largest log-likelihood gain. Gains over a single class, in bits per token "
        f"and before the penalty: {gains}."
    )
