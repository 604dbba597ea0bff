"""Division of a training corpus into the blocks that the permutation test reassigns.

Tokens of one file or document are correlated, and so are adjacent documents. A block is therefore a contiguous range of
complete files or documents.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..store.corpus import Corpus
from ..store.documents import DocumentMetadata
from ..store.progress import Reporter
from ..store.run import Run
from ..store.serialization import Array
from ..store.token_blocks import has_surface_forms
from ..train.counts.position_index import add_successors, sort_positions
from ..train.lambda_returns import LambdaReturn
from .vocabulary import build_word_id_map

# The approximate number of blocks in the smaller corpus.
TARGET_BLOCK_COUNT = 50
# If a word occurs in more than MAX_BLOCKS_PER_WORD blocks, an evenly spaced sample of those blocks is used. The limit
# can be reached when one corpus is much larger than the other.
MAX_BLOCKS_PER_WORD = 400
# A corpus with fewer than MIN_DOCUMENT_COUNT documents of similar length is split at fixed intervals instead.
MIN_DOCUMENT_COUNT = 10


def compute_block_starts(corpora: Sequence[Corpus], reporter: Reporter) -> list[Array]:
    """Return the start positions of the blocks of each corpus. Blocks have about the same length in all corpora.

    Args:
        corpora: The corpora to compare. Positions refer to their training streams.
        reporter: Receives a note for each corpus whose documents must be split.
    """
    split_points_by_corpus = [_find_split_points(corpus) for corpus in corpora]
    min_stream_length = min(corpus.get_stream_length() for corpus in corpora)
    half_document_lengths = [np.median(np.diff(points)) / 2 for points in split_points_by_corpus if points is not None]
    block_length = math.ceil(max([min_stream_length / TARGET_BLOCK_COUNT, *half_document_lengths]))

    block_starts = []
    for corpus, split_points in zip(corpora, split_points_by_corpus, strict=True):
        if split_points is None:
            reporter.note(
                f"{corpus.directory} has too few documents (fewer than {MIN_DOCUMENT_COUNT} of similar length), so the "
                f"test permutes segments of {block_length:,} tokens instead of complete documents. A low p-value may "
                "then reflect only the differences between individual documents."
            )
            split_points = np.arange(0, corpus.get_stream_length(), block_length)
        _, first_indices = np.unique(split_points // block_length, return_index=True)
        block_starts.append(split_points[first_indices])
    return block_starts


def _find_split_points(corpus: Corpus) -> Array | None:
    """Return the start positions of the files, or of the documents if files are too few, or None if both are."""
    if has_surface_forms(corpus):
        candidates = DocumentMetadata(corpus).read_training_offsets()
    else:
        candidates = [np.flatnonzero(corpus.read_tokens()[:-1] == corpus.eos_id)]
    for starts in candidates:
        lengths = np.diff(starts, append=corpus.get_stream_length()).astype(float)
        # sum(lengths)² / sum(lengths²) is the effective number of documents, which is lower if their lengths vary.
        if lengths.sum() ** 2 >= (MIN_DOCUMENT_COUNT - 1) * np.square(lengths).sum():
            return starts
    return None


class BlockSuccessorCounter:
    """An in-memory index of a run's training stream that counts a word's successors in each block.

    Args:
        run: A trained run.
        bin_by_word_id: The bin in which each word is counted as a successor, shape (vocabulary,). Bin 0 must contain
            only `<eos>`.
        gamma: The discount factor.
        block_starts: The start position of each block, in ascending order.
    """

    def __init__(self, run: Run, bin_by_word_id: Array, gamma: float, block_starts: Array) -> None:
        word_id_map = build_word_id_map(run)
        token_ids = np.concatenate([word_id_map[shard] for shard in run.corpus.iter_shards()])
        self._positions, self._word_offsets = sort_positions(token_ids, len(token_ids) - 1, len(run.words))
        bin_dtype = np.min_scalar_type(bin_by_word_id.max())
        self._token_bins = bin_by_word_id.astype(bin_dtype)[token_ids]
        self._bin_count = int(bin_by_word_id.max()) + 1
        self._lag_weights = LambdaReturn(gamma, 1.0).lag_weights
        self._block_starts = block_starts.astype(np.uint32)

    @property
    def token_counts(self) -> Array:
        """Each word's number of tokens in the training stream, shape (vocabulary,)."""
        return np.diff(self._word_offsets)

    def count_successors(self, word_id: int) -> Array:
        """Return a word's discounted successor counts in each block that contains it, shape (blocks, bins).

        Args:
            word_id: The word's id in the run's vocabulary.
        """
        start, stop = self._word_offsets[word_id : word_id + 2]
        inner_offsets = start + np.searchsorted(self._positions[start:stop], self._block_starts[1:])
        block_offsets = np.unique(np.append(inner_offsets, [start, stop]))
        block_count = len(block_offsets) - 1
        sample_size = min(block_count, MAX_BLOCKS_PER_WORD)
        block_indices = np.linspace(0, block_count - 1, sample_size).round().astype(np.int64)
        counts = np.zeros((sample_size, self._bin_count))
        row_indices = np.arange(sample_size)
        add_successors(
            self._token_bins, self._positions, block_offsets, self._lag_weights, 1.0, block_indices, row_indices, counts
        )
        return counts
