"""The data loader of the `td` learner, which reads windows of the training stream in a seeded order.

The order depends only on the seed and the epoch. Loader workers produce complete batches in round-robin order, and the
ranks divide each batch among themselves. Every window therefore occurs once per epoch for any number of workers and
ranks, and a training can resume at any step.
"""

import math
import multiprocessing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ...store.corpus import Split
from ...store.serialization import Array
from ..vocabulary import MappedCorpus

# Shuffling has two levels. First, blocks of WINDOWS_PER_BLOCK consecutive windows are shuffled and grouped into pools
# of at most BLOCKS_PER_POOL blocks. Then the windows within each pool are shuffled. A pool has at most about 20 million
# tokens with the default window length, so memory usage does not grow with the corpus size.
WINDOWS_PER_BLOCK = 1 << 13
BLOCKS_PER_POOL = 32
# PADDING_INDEX fills the positions of the last window that lie beyond the end of the token stream.
PADDING_INDEX = -1

# `WindowReader.sample_windows` samples from _SAMPLE_REGION_COUNT evenly spaced regions of the token stream.
_SAMPLE_REGION_COUNT = 8


class WindowBatch(NamedTuple):
    """A batch of windows, with each distinct word stored once.

    Attributes:
        word_ids: The distinct word ids, with shape (distinct words,).
        word_indices: Each token's index in `word_ids`, or `PADDING_INDEX`, with shape (windows, window length).
        source_count: The number of positions that have a successor, summed over all ranks, as a scalar tensor.
    """

    word_ids: Tensor
    word_indices: Tensor
    source_count: Tensor


def build_window_batch(windows: Array, *, source_count: int | None = None, pad_to: int = 1) -> WindowBatch:
    """Convert windows of word ids into a batch.

    Args:
        windows: Word ids or `PADDING_INDEX`, with shape (windows, window length).
        source_count: The number of source positions on all ranks, by default the number in `windows`.
        pad_to: The length of `word_ids` is padded to a positive multiple of `pad_to`, with unused entries.

    Returns:
        The batch, on the CPU.
    """
    is_token = windows != PADDING_INDEX
    word_ids, token_indices = np.unique(windows[is_token], return_inverse=True)
    word_indices = np.full(windows.shape, PADDING_INDEX, np.int64)
    word_indices[is_token] = token_indices
    padding_length = -len(word_ids) % pad_to if len(word_ids) else pad_to
    word_ids = np.pad(word_ids, (0, padding_length)).astype(np.int64)
    if source_count is None:
        source_count = int(is_token[:, 1:].sum())
    return WindowBatch(torch.from_numpy(word_ids), torch.from_numpy(word_indices), torch.tensor(float(source_count)))


@dataclass(frozen=True, kw_only=True)
class WindowReader:
    """A split as a sequence of windows. `len` returns the number of windows.

    Each window starts at the last token of the previous one, so every position is a source in exactly one window.

    Attributes:
        mapped_corpus: The corpus.
        window_length: The number of tokens in a window.
        split: "train" or "validation".
    """

    mapped_corpus: MappedCorpus
    window_length: int
    split: Split = "train"

    def __len__(self) -> int:
        source_count = max(self.mapped_corpus.corpus.get_stream_length(self.split) - 1, 0)
        return math.ceil(source_count / (self.window_length - 1))

    def read_windows(self, first_window: int, count: int) -> Array:
        """Return consecutive windows of word ids, as a read-only array of shape (windows, window length).

        Args:
            first_window: The index of the first window.
            count: The number of windows. The result has fewer at the end of the stream.
        """
        count = min(count, len(self) - first_window)
        stride = self.window_length - 1
        start = first_window * stride
        token_count = count * stride + 1
        tokens = self.mapped_corpus.read_tokens(self.split, start, start + token_count)
        tokens = np.pad(tokens, (0, token_count - len(tokens)), constant_values=PADDING_INDEX)
        return np.lib.stride_tricks.sliding_window_view(tokens, self.window_length)[::stride]

    def iter_shuffled_pools(self, seed: int, epoch: int, *, skip_count: int = 0) -> Iterator[Array]:
        """Iterate over the shuffled windows of an epoch, one pool at a time.

        Args:
            seed: The random seed.
            epoch: The index of the epoch.
            skip_count: The number of leading windows to omit. Pools that are omitted completely are not read.

        Yields:
            Arrays of shape (windows, window length).
        """
        block_starts = np.random.default_rng([seed, epoch]).permutation(np.arange(0, len(self), WINDOWS_PER_BLOCK))
        pool_count = math.ceil(len(block_starts) / BLOCKS_PER_POOL)
        for pool_number, pool_starts in enumerate(np.array_split(block_starts, pool_count), 1):
            window_count = int(np.minimum(len(self) - pool_starts, WINDOWS_PER_BLOCK).sum())
            if skip_count < window_count:
                windows = np.concatenate([self.read_windows(start, WINDOWS_PER_BLOCK) for start in pool_starts])
                permutation = np.random.default_rng([seed, epoch, pool_number]).permutation(window_count)
                yield windows[permutation[skip_count:]]
            skip_count = max(skip_count - window_count, 0)

    def sample_windows(self, count: int) -> Array:
        """Return a deterministic sample of windows from the complete stream, with shape (windows, window length).

        Args:
            count: The maximum number of windows.
        """
        if len(self) <= count:
            return self.read_windows(0, count)
        region_starts = np.linspace(0, len(self), _SAMPLE_REGION_COUNT, endpoint=False).astype(int)
        region_length = min(len(self) // _SAMPLE_REGION_COUNT, WINDOWS_PER_BLOCK)
        samples = []
        for region_start in region_starts:
            windows = self.read_windows(region_start, region_length)
            stride = max(len(windows) * _SAMPLE_REGION_COUNT // count, 1)
            samples.append(windows[::stride][: count // _SAMPLE_REGION_COUNT])
        return np.concatenate(samples)


@dataclass(frozen=True, kw_only=True)
class BatchDataset(IterableDataset[WindowBatch]):
    """One rank's part of the batches for a range of training steps.

    Attributes:
        windows: The windows of the training split.
        batch_size: The number of windows in a batch, summed over all ranks. An epoch's last batch may be smaller.
        steps: The training steps, which are numbered consecutively across epochs.
        seed: The random seed of the order.
        rank: The index of this rank.
        rank_count: The number of ranks.
        pad_to: See `build_window_batch`.
    """

    windows: WindowReader
    batch_size: int
    steps: range
    seed: int
    rank: int = 0
    rank_count: int = 1
    pad_to: int = 1

    @property
    def steps_per_epoch(self) -> int:
        """The number of batches in an epoch."""
        return math.ceil(len(self.windows) / self.batch_size)

    def _iter_global_batches(self) -> Iterator[Array]:
        """Yield the windows of all ranks for each step from `steps.start` onwards, without end."""
        epoch, completed_steps = divmod(self.steps.start, self.steps_per_epoch)
        skip_count = completed_steps * self.batch_size
        while True:
            pending_windows = np.empty((0, self.windows.window_length), np.int32)
            for pool in self.windows.iter_shuffled_pools(self.seed, epoch, skip_count=skip_count):
                pending_windows = np.concatenate([pending_windows, pool])
                while len(pending_windows) >= self.batch_size:
                    yield pending_windows[: self.batch_size]
                    pending_windows = pending_windows[self.batch_size :]
            if len(pending_windows):
                yield pending_windows
            epoch += 1
            skip_count = 0

    def __iter__(self) -> Iterator[WindowBatch]:
        worker = get_worker_info()
        for batch_index, windows in zip(range(len(self.steps)), self._iter_global_batches(), strict=False):
            if worker is None or batch_index % worker.num_workers == worker.id:
                source_count = int((windows[:, 1:] != PADDING_INDEX).sum())
                rank_windows = windows[self.rank :: self.rank_count]
                yield build_window_batch(rank_windows, source_count=source_count, pad_to=self.pad_to)


def load_batches(batches: BatchDataset, *, worker_count: int, pin_memory: bool) -> Iterator[WindowBatch]:
    """Start a torch `DataLoader`, and return its iterator.

    Args:
        batches: The batches to load.
        worker_count: The number of loader processes. With 0, this process loads the batches.
        pin_memory: Whether to place the batches in page-locked memory, for asynchronous copies to a GPU.
    """
    loader = DataLoader(
        batches,
        batch_size=None,
        num_workers=worker_count,
        pin_memory=pin_memory,
        prefetch_factor=32 if worker_count else None,
        # Use "spawn", because forking a multi-threaded process, such as a Dask worker, can deadlock.
        multiprocessing_context="spawn" if worker_count else None,
    )
    # Clear `process.daemon` while the loader starts, because a Dask worker is a daemon process and `multiprocessing`
    # does not let daemon processes have children. This is safe, because loader processes exit with their parent.
    process = multiprocessing.current_process()
    was_daemon = process.daemon
    process.daemon = False
    try:
        return iter(loader)
    finally:
        process.daemon = was_daemon
