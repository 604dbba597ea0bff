"""Estimates of the memory and the disk space that training requires, in bytes."""

from ..runner.resources import compute_required_memory_limit
from ..store.directory import format_size
from ..store.errors import ResourceError
from ..store.sr_zarr import CHUNK_ROWS
from .counts.exact import PANEL_COLUMNS
from .counts.smoothed.lag_bands import BAND_COUNT, MAX_LAG
from .counts.smoothed.model import get_member_count, get_member_rank
from .settings import TrainSettings
from .vocabulary import SEGMENT_LENGTH, MappedCorpus

# Importing torch increases the memory usage of a process by about TORCH_BYTES.
TORCH_BYTES = 250_000_000

# The remedy that `check_memory` appends to its error message, as a format string for each value of `train.learner`.
_MEMORY_REMEDIES = {
    "smoothed": "Lower train.vocabulary_size={settings.vocabulary_size}.",
    "exact": "Lower train.vocabulary_size={settings.vocabulary_size}.",
    "fitted": "Lower train.vocabulary_size={settings.vocabulary_size}, or use train.learner=exact.",
    "td": "Lower train.vocabulary_size={settings.vocabulary_size} or train.td_batch={settings.td_batch}.",
}


def _count_parameters(vocabulary_size: int, settings: TrainSettings) -> int:
    """Return the number of weights in the network, without biases and layer norms."""
    head_count = len(settings.gammas)
    block_count = settings.trunk_blocks + head_count * settings.head_blocks
    return (head_count + 1) * vocabulary_size * settings.hidden + 2 * block_count * settings.hidden**2


def estimate_task_memory(mapped_corpus: MappedCorpus, settings: TrainSettings) -> int:
    """Return the peak memory in bytes of any task other than the one that trains the network.

    Args:
        mapped_corpus: The corpus, with its vocabulary size.
        settings: The training settings.
    """
    vocabulary_size = mapped_corpus.vocabulary_size
    sorting_bytes = 20 * min(SEGMENT_LENGTH, mapped_corpus.corpus.get_stream_length())
    if settings.learner == "smoothed":
        # A task holds at most the factors of all bands twice, and dense and sparse band rows for `CHUNK_ROWS` words.
        rank = get_member_rank(mapped_corpus, settings)
        factor_count = 2 * (BAND_COUNT + 1) * get_member_count(rank) * rank
        return max(sorting_bytes, 4 * vocabulary_size * (factor_count + 3 * BAND_COUNT * CHUNK_ROWS))
    solving_bytes = 0
    if settings.learner != "td":
        solving_bytes = 26 * vocabulary_size * min(vocabulary_size, PANEL_COLUMNS)
    writing_bytes = 0
    if settings.has_network:
        writing_bytes = TORCH_BYTES + 8 * _count_parameters(vocabulary_size, settings) + 4000 * vocabulary_size
    return max(sorting_bytes, solving_bytes, writing_bytes)


def estimate_network_memory(vocabulary_size: int, settings: TrainSettings) -> int:
    """Return the peak memory in bytes on the device that trains the network.

    Args:
        vocabulary_size: The number of words.
        settings: The training settings, with the learner `fitted` or `td`.
    """
    parameter_count = _count_parameters(vocabulary_size, settings)
    if settings.learner == "td":
        distinct_word_count = min(vocabulary_size, settings.td_batch * settings.td_window // 2)
        return 32 * parameter_count + 16 * vocabulary_size * distinct_word_count
    batch_size = min(vocabulary_size, settings.fitted_batch)
    return TORCH_BYTES + 28 * parameter_count + 16 * vocabulary_size * batch_size


def estimate_scratch_space(mapped_corpus: MappedCorpus, settings: TrainSettings) -> int:
    """Return the disk space in bytes that training requires in addition to `sr.zarr`.

    Args:
        mapped_corpus: The corpus, with its vocabulary size.
        settings: The training settings.
    """
    vocabulary_size = mapped_corpus.vocabulary_size
    # `network_bytes` covers the final weights and two checkpoints, because the old checkpoint still exists while the
    # new one is written.
    network_bytes = 36 * _count_parameters(vocabulary_size, settings) if settings.has_network else 0
    if settings.learner == "td":
        return network_bytes
    stream_length = mapped_corpus.corpus.get_stream_length()
    position_index_bytes = 8 * stream_length
    if settings.learner == "smoothed":
        # A non-zero count takes 8 bytes, and at most about a tenth of the cells of all bands are non-zero.
        return position_index_bytes + 8 * min(BAND_COUNT * vocabulary_size**2 // 10, MAX_LAG * stream_length)
    # `solution_bytes` and `count_bytes` cover one discount factor, because the solver processes one at a time. The
    # estimate excludes the target tables of `fitted`, which are deleted before `sr.zarr` is written.
    solution_bytes = 4 * vocabulary_size**2
    count_bytes = min(3 * vocabulary_size**2, 100 * stream_length)
    return network_bytes + position_index_bytes + solution_bytes + count_bytes


def check_memory(
    required_bytes: int, available_bytes: float, vocabulary_size: int, settings: TrainSettings, *, on_cluster: bool
) -> None:
    """Check that a task fits in memory.

    Args:
        required_bytes: The estimated peak memory of the task.
        available_bytes: The memory that is available to a task on this machine or on the largest worker.
        vocabulary_size: The number of words, for the error message.
        settings: The training settings, for the error message.
        on_cluster: Whether the task runs on a Dask worker.

    Raises:
        ResourceError: If `required_bytes` exceeds `available_bytes`.
    """
    if required_bytes <= available_bytes:
        return
    host = "the largest Dask worker (--memory-limit)" if on_cluster else "this machine"
    required_limit = format_size(compute_required_memory_limit(required_bytes))
    available_limit = format_size(compute_required_memory_limit(available_bytes))
    raise ResourceError(
        f"train.learner={settings.learner} needs about {required_limit} of memory for {vocabulary_size:,} words, "
        f"but {host} has {available_limit}. {_MEMORY_REMEDIES[settings.learner].format(settings=settings)}"
    )
