"""Spectral initialisation of the network, from a weighted low-rank factorisation of the target tables' logarithm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..ranges import convert_range_to_slice, split_range
from .network import ResidualBlock, SuccessorNetwork
from .target_table import TargetTable

# RATIO_SMOOTHING is added to each ratio of a successor's probability to its unigram probability, so that the
# factorisation does not fit the sampling noise of small counts.
RATIO_SMOOTHING = 6.0
# The initial embedding is scaled so that the root mean square of its factorised entries is EMBEDDING_SCALE.
EMBEDDING_SCALE = 0.3
# In the squared error of the factorisation, the row and column of a word have the weight count ** WEIGHT_EXPONENT.
WEIGHT_EXPONENT = 0.8

# A target table is read from disk in blocks of _READ_BLOCK_ROWS rows. The log ratios are computed on smaller blocks of
# _CACHE_BLOCK_ROWS rows, which fit in the CPU cache.
_READ_BLOCK_ROWS = 1000
_CACHE_BLOCK_ROWS = 32


def read_table_rows(table: TargetTable, word_ids: Tensor) -> Tensor:
    """Return rows of a target table, as bfloat16 with shape (words, vocabulary), on the device of `word_ids`.

    Args:
        table: The target table.
        word_ids: The words of the rows, in ascending order.
    """
    row_bits = table.read_rows(word_ids.cpu().numpy())
    return torch.from_numpy(row_bits).view(torch.bfloat16).to(word_ids.device)


def _orthonormalize_columns(matrix: Tensor) -> Tensor:
    basis: Tensor = torch.linalg.qr(matrix).Q
    return basis


@dataclass(frozen=True)
class _LogRatioMatrix:
    """The matrix W L W as a linear operator, which reads its table from disk for each product.

    L is log((table / unigram + RATIO_SMOOTHING) / (1 + RATIO_SMOOTHING)), and W is the diagonal matrix of `weights`.

    Attributes:
        table: The target table.
        weights: The weight of each row and column, with shape (vocabulary, 1).
        column_scales: 1 / (unigram × (1 + RATIO_SMOOTHING)), with shape (vocabulary,).
        dtype: The floating-point type of the products.
    """

    table: TargetTable
    weights: Tensor
    column_scales: Tensor
    dtype: torch.dtype

    def iter_log_blocks(self, columns: slice = slice(None)) -> Iterator[tuple[slice, Tensor]]:
        """Yield the row indices and the values of each block of L, without the weights.

        Args:
            columns: The columns to include, by default all.
        """
        for rows in split_range(_READ_BLOCK_ROWS, range(self.table.vocabulary_size)):
            word_ids = torch.arange(rows.start, rows.stop, device=self.weights.device)
            block = read_table_rows(self.table, word_ids)[:, columns].to(self.dtype)
            for cache_block in block.split(_CACHE_BLOCK_ROWS):
                ratios = cache_block * self.column_scales[columns]
                cache_block.copy_(ratios.add_(RATIO_SMOOTHING / (1 + RATIO_SMOOTHING)).log_())
            yield convert_range_to_slice(rows), block

    def multiply_matrix(self, matrix: Tensor) -> Tensor:
        """Return W L W times `matrix`, which has the shape of `matrix`.

        Args:
            matrix: A float32 tensor of shape (vocabulary, rank).
        """
        matrix = (matrix * self.weights).to(self.dtype)
        return torch.cat([block @ matrix for _, block in self.iter_log_blocks()]) * self.weights

    def multiply_transposed(self, matrix: Tensor) -> Tensor:
        """Return the transpose of W L W times `matrix`, which has the shape of `matrix`.

        Args:
            matrix: A float32 tensor of shape (vocabulary, rank).
        """
        product = matrix.new_zeros(matrix.T.shape)
        matrix = (matrix * self.weights).to(self.dtype)
        for rows, block in self.iter_log_blocks():
            product += matrix[rows].T @ block
        return product.T * self.weights


def _estimate_left_subspace(log_ratios: _LogRatioMatrix, rank: int) -> Tensor:
    """Return an orthonormal basis, with shape (vocabulary, rank), that approximates the leading left singular vectors.

    It is one step of subspace iteration, starting from the columns of the most frequent words.
    """
    basis = torch.cat([block.float() for _, block in log_ratios.iter_log_blocks(slice(rank))])
    basis = _orthonormalize_columns(basis * log_ratios.weights)
    basis = _orthonormalize_columns(log_ratios.multiply_transposed(basis))
    return _orthonormalize_columns(log_ratios.multiply_matrix(basis))


@torch.no_grad()
def initialize_from_tables(
    network: SuccessorNetwork, tables: Sequence[TargetTable], position_counts: Tensor, *, dtype: torch.dtype
) -> None:
    """Set a network's weights so that its output approximates the target tables.

    Each residual block becomes the identity, and each output bias the log unigram probability. The product of the
    embedding and an output matrix becomes a weighted least-squares fit to that head's smoothed log(table / unigram).

    Args:
        network: The network, with its random initial weights.
        tables: The target table of each head.
        position_counts: Each word's number of training positions, with shape (vocabulary,), on the network's device.
        dtype: The floating-point type of the products with the tables.
    """
    vocabulary_size, hidden_size = network.embedding.weight.shape
    rank = min(hidden_size, vocabulary_size)
    smoothed_counts = position_counts + 0.5
    unigram = (smoothed_counts / smoothed_counts.sum()).float()
    weights = ((unigram / unigram.mean()) ** (WEIGHT_EXPONENT / 2))[:, None]
    column_scales = 1 / unigram / (1 + RATIO_SMOOTHING)
    log_ratio_matrices = [_LogRatioMatrix(table, weights, column_scales, dtype) for table in tables]

    # All heads share one embedding. It is fitted to the table of `middle_head`, because the middle discount factor's
    # table is the most similar to the other tables.
    middle_head = len(tables) // 2
    basis = _estimate_left_subspace(log_ratio_matrices[middle_head], rank)
    middle_projection = log_ratio_matrices[middle_head].multiply_transposed(basis)
    eigenvalues, rotation = torch.linalg.eigh(middle_projection.T @ middle_projection)
    basis = basis @ rotation
    # `eigenvalues` holds the squared singular values. Each singular value is split evenly between the embedding and the
    # output weights, so `component_scales` is the fourth root of `eigenvalues`.
    component_scales = eigenvalues.clamp(min=float(eigenvalues.max()) * 1e-8 + 1e-12) ** 0.25
    embedding = basis * component_scales / weights
    embedding_factor = EMBEDDING_SCALE / embedding.square().mean().sqrt()
    # If `hidden_size` exceeds `rank`, the embedding columns from `rank` onwards keep their random values, times 0.01.
    network.embedding.weight.mul_(0.01)
    network.embedding.weight[:, :rank] = embedding * embedding_factor

    for head, output_layer in enumerate(network.outputs.children()):
        assert isinstance(output_layer, torch.nn.Linear)
        if head == middle_head:
            projection = middle_projection @ rotation
        else:
            projection = log_ratio_matrices[head].multiply_transposed(basis)
        output_layer.weight[:, :rank] = projection.div_(component_scales * embedding_factor).div_(weights)
        output_layer.bias.copy_(unigram.log())
    for module in network.modules():
        if isinstance(module, ResidualBlock):
            module.outer.weight.zero_()
            module.outer.bias.zero_()
