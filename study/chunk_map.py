"""Applying a user-defined function to every chunk of rows of a run's SR matrices."""

from collections.abc import Callable
from functools import partial

from ..runner.client import wrap_client
from ..runner.tasks import Client, map_tasks
from ..store.directory import RunLocation
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import Chunk, Run, resolve_run

# Each task processes up to CHUNKS_PER_TASK chunks, to amortise the cost of deserialising the run and reading its
# vocabulary.
CHUNKS_PER_TASK = 8


def map_chunks[R](
    run: RunLocation,
    function: Callable[[Chunk], R],
    *,
    gamma: float | None = None,
    rows: int = 250,
    predecessors: bool = False,
    client: Client | None = None,
    reporter: Reporter = NULL_REPORTER,
) -> list[R]:
    """Apply a function to every chunk of rows of the successor representation (SR), and return the results.

    Use this to compute a custom measure for every word without loading the matrix. Only the results are retained,
    so memory use stays low as long as they are small.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        function: Called with each `Chunk`. `chunk.words` lists the words of the rows, `chunk.successors` the words
            of the columns, and `chunk.values` is the array of SR entries, with shape (words, successors).
            `chunk.gamma` is the discount factor, and `chunk.start` the index of the first row.
        gamma: One of the run's discount factors. By default, all of them are processed in turn.
        rows: The maximum number of rows in a chunk.
        predecessors: Read the predecessor representation instead. The run must have been trained with
            `train.predecessors`.
        client: A Dask client whose workers call `function`. By default, it is called in the current process.
        reporter: Receives progress updates.

    Returns:
        The result of `function` for each chunk, ordered by discount factor and then by row, as in `Run.chunks`.

    Raises:
        InputError: If the run was not trained with `gamma`, or `rows` is less than 1.

    Examples:
        >>> peaks = study.map_chunks("runs/default", lambda chunk: chunk.values.max(axis=1), gamma=0.2)
        >>> len(peaks[0])
        250
    """
    run = resolve_run(run)
    chunk_starts = run.list_chunk_starts(gamma, rows)
    batch_offsets = range(0, len(chunk_starts), CHUNKS_PER_TASK)
    batches = [chunk_starts[offset : offset + CHUNKS_PER_TASK] for offset in batch_offsets]
    process_batch = partial(_apply_function_to_chunks, run, function, rows, predecessors)
    with wrap_client(client, run.directory) as client:
        batch_results = map_tasks(client, process_batch, batches, label="Processing chunks", reporter=reporter)
    return [result for results in batch_results for result in results]


def _apply_function_to_chunks[R](
    run: Run, function: Callable[[Chunk], R], row_count: int, predecessors: bool, chunk_starts: list[tuple[float, int]]
) -> list[R]:
    """Read the chunk at each (gamma, first row) of `chunk_starts`, and return the result of `function` for it."""
    return [
        function(run.read_chunk(gamma, start, rows=row_count, predecessors=predecessors))
        for gamma, start in chunk_starts
    ]
