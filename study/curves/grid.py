"""Planning the cells of a curve, and evaluating them with checkpoints."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from importlib import metadata
from typing import NamedTuple

import numpy as np

from ...runner.staging import STAGING_DIRECTORY, StagingArea
from ...runner.tasks import Client, iter_task_results, select_client
from ...store.errors import InputError, Remedy
from ...store.manifests import compute_digest
from ...store.messages import format_truncated_list
from ...store.progress import Reporter
from ...tagging.document_groups import DocumentGrouper
from .evaluator import CurveEvaluator, MethodResult
from .samples import read_first_tokens, sample_sentences

# The estimated CPU time of a cell is CELL_OVERHEAD_SECONDS + tokens / TOKENS_PER_SECOND.
CELL_OVERHEAD_SECONDS = 0.4
TOKENS_PER_SECOND = 100_000
# The maximum number of excluded groups that a note lists.
MAX_LISTED_GROUP_COUNT = 5


class Cell(NamedTuple):
    """One combination of a document group and a sample size.

    Attributes:
        group_id: The id that the `DocumentGrouper` assigned. Each band of a group has a separate id.
        group_name: The name of the group, which is the same in all its bands.
        band_name: The name of the band, or "" if the curve has no bands.
        sample_size: The number of tokens.
    """

    group_id: int
    group_name: str
    band_name: str
    sample_size: int

    @property
    def result_name(self) -> str:
        """The name of the cell's checkpoint in the staging area."""
        return f"{self.group_id}-{self.sample_size}"


def plan_cells(
    grouper: DocumentGrouper, group_sizes: list[int], sample_sizes: list[int], reporter: Reporter
) -> list[Cell]:
    """Return the cells whose group has enough tokens, ordered by group name, band and sample size.

    Args:
        grouper: A grouper that has processed the entire corpus.
        group_sizes: The number of tokens of each group, by group id.
        sample_sizes: The requested token counts, in ascending order.
        reporter: Receives a note for each sample size from which groups are excluded.

    Raises:
        InputError: If every group has fewer tokens than the smallest sample size.
    """
    if max(group_sizes) < sample_sizes[0]:
        raise InputError(
            f"The smallest sample size is {sample_sizes[0]:,} tokens, but the largest group has only "
            f"{max(group_sizes):,} tokens.",
            remedy=Remedy(
                python=f"Pass a lower value for tokens than {sample_sizes[0]}.",
                shell=f"Pass a lower value for --tokens than {sample_sizes[0]}.",
            ),
        )
    group_names = grouper.get_group_names()
    band_names = grouper.bands.names if grouper.bands else [""]
    band_indices = [group_key.band_index for group_key in grouper.group_ids]
    group_ids = sorted(range(len(group_sizes)), key=lambda group_id: (group_names[group_id], band_indices[group_id]))

    cells = []
    excluded_names_by_size: dict[int, list[str]] = {sample_size: [] for sample_size in sample_sizes}
    for group_id in group_ids:
        group_name = group_names[group_id]
        band_name = band_names[band_indices[group_id]]
        for sample_size in sample_sizes:
            if group_sizes[group_id] >= sample_size:
                cells.append(Cell(group_id, group_name, band_name, sample_size))
            else:
                excluded_names_by_size[sample_size].append(f"{group_name} {band_name}".strip())
    for sample_size, excluded_names in excluded_names_by_size.items():
        if excluded_names:
            reporter.note(_format_exclusion_note(excluded_names, len(group_sizes), sample_size))
    return cells


def _format_exclusion_note(excluded_names: list[str], group_count: int, sample_size: int) -> str:
    name_list = format_truncated_list(excluded_names, MAX_LISTED_GROUP_COUNT)
    return (
        f"{len(excluded_names):,} of {group_count:,} groups have fewer than {sample_size:,} tokens and are excluded at "
        f"that sample size: {name_list}."
    )


def evaluate_cells(
    grouper: DocumentGrouper, cells: list[Cell], evaluator: CurveEvaluator, client: Client | None, reporter: Reporter
) -> dict[Cell, list[MethodResult]]:
    """Evaluate every cell, resuming from the checkpoints of an interrupted call with the same inputs.

    Each completed cell is saved in a staging area of the run directory. The checkpoints are deleted once all cells are
    complete.

    Args:
        grouper: A grouper that has processed the entire corpus.
        cells: The cells to evaluate.
        evaluator: The scored words, the methods and their parameters.
        client: A Dask client, or None to evaluate in the current process.
        reporter: Receives progress updates, and a note if checkpoints are reused.

    Returns:
        The results of each cell, in the order of `cells`.
    """
    staging = _create_staging_area(grouper, evaluator)
    results_by_cell = {}
    for cell in cells:
        if staging.has_result(cell.result_name):
            results_by_cell[cell] = [MethodResult(**fields) for fields in staging.load_result(cell.result_name)]
    if results_by_cell:
        reporter.note(f"Resuming: {len(results_by_cell):,} of {len(cells):,} samples are already evaluated.")

    pending_cells = [cell for cell in cells if cell not in results_by_cell]
    new_results = _iter_cell_results(grouper, pending_cells, evaluator, client, reporter)
    for cell, results in zip(pending_cells, new_results, strict=True):
        results_by_cell[cell] = results
        # Ignore the OSError that a read-only run directory raises. The curve is then computed without checkpoints, and
        # cannot be resumed.
        with contextlib.suppress(OSError):
            staging.save_result(cell.result_name, [asdict(result) for result in results])
        reporter.progress("Evaluating samples", len(results_by_cell), len(cells))

    with contextlib.suppress(OSError):
        for cell in cells:
            staging.delete_result(cell.result_name)
    return {cell: results_by_cell[cell] for cell in cells}


def _create_staging_area(grouper: DocumentGrouper, evaluator: CurveEvaluator) -> StagingArea:
    """Return a staging area whose path is a fingerprint of the inputs, so that changed inputs reuse no checkpoint."""
    corpus = grouper.corpus
    parameters = [grouper.by, str(grouper.condition_set), str(grouper.bands), asdict(evaluator)]
    fingerprint = compute_digest([metadata.version("srlex"), corpus.manifest.content_digest, parameters])
    return StagingArea(corpus.directory, f"{STAGING_DIRECTORY}/curve/{fingerprint}")


def _iter_cell_results(
    grouper: DocumentGrouper, cells: list[Cell], evaluator: CurveEvaluator, client: Client | None, reporter: Reporter
) -> Iterator[list[MethodResult]]:
    """Read each group's largest sample once, and yield the results of each cell for a prefix of that sample."""
    max_sample_sizes = np.zeros(len(grouper.group_ids), np.int64)
    for cell in cells:
        max_sample_sizes[cell.group_id] = max(max_sample_sizes[cell.group_id], cell.sample_size)
    if grouper.bands:
        samples_by_group = sample_sentences(grouper, max_sample_sizes, evaluator.seed, reporter)
    else:
        samples_by_group = read_first_tokens(grouper, max_sample_sizes, reporter)
    samples = (samples_by_group[cell.group_id].head(cell.sample_size) for cell in cells)

    cpu_seconds = sum(CELL_OVERHEAD_SECONDS + cell.sample_size / TOKENS_PER_SECOND for cell in cells)
    client = select_client(client, cpu_seconds)
    if client is None:
        yield from map(evaluator.evaluate_sample, samples)
    else:
        yield from iter_task_results(client, evaluator.evaluate_sample, samples)
