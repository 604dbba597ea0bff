"""The λ-return targets of a batch, summed by distinct word as O + B m, without a (tokens, vocabulary) tensor."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ..lambda_returns import LambdaReturn
from ..vocabulary import EOS_ID
from .loader import PADDING_INDEX, WindowBatch

# `_subtract_sparse_product` reads the dense matrix in column panels of about PANEL_BYTES, which fit in the CPU cache.
PANEL_BYTES = 1 << 23
_PANEL_COLUMN_MULTIPLE = 64


def _subtract_sparse_product(
    row_starts: Tensor, columns: Tensor, values: Tensor, dense: Tensor, *, out: Tensor
) -> None:
    """Compute `out -= sparse @ dense`, where `row_starts`, `columns` and `values` are the CSR arrays of `sparse`."""
    values = values.to(dense.dtype)
    column_bytes = len(dense) * dense.element_size()
    panel_width = max(PANEL_BYTES // column_bytes // _PANEL_COLUMN_MULTIPLE, 1) * _PANEL_COLUMN_MULTIPLE
    for start in range(0, dense.shape[1], panel_width):
        panel = dense[:, start : start + panel_width].contiguous()
        product = embedding_bag(
            columns, panel, row_starts, mode="sum", per_sample_weights=values, include_last_offset=True
        )
        out[:, start : start + panel_width].add_(product, alpha=-1)


class TdTargets:
    """The targets of all heads.

    On a GPU, every tensor shape depends only on the shapes of the batch, so that a CUDA graph can capture the work.

    Args:
        lambda_returns: The weights of the target for each head.
        device: The device of the network.
    """

    def __init__(self, lambda_returns: Sequence[LambdaReturn], device: torch.device) -> None:
        self.lambda_returns = lambda_returns
        self.lag_weights = [
            torch.tensor(lambda_return.lag_weights, dtype=torch.float32, device=device)
            for lambda_return in lambda_returns
        ]

    def subtract_targets(
        self,
        out: Tensor,
        batch: WindowBatch,
        head: int,
        *,
        estimates: Tensor,
        row_indices: Tensor,
        scale: Tensor | float = 1.0,
    ) -> None:
        """Subtract the target of each source position from a row of `out`, in place.

        Args:
            out: A tensor of shape (rows, vocabulary).
            batch: The batch, on the device of `out`.
            head: The index of the discount factor.
            estimates: The current estimate m for `batch.word_ids`, with shape (distinct words, vocabulary).
            row_indices: The row of `out` for each source position, with shape (windows, window length - 1).
            scale: The factor by which the targets are multiplied.
        """
        lambda_return = self.lambda_returns[head]
        lag_weights = self.lag_weights[head][: batch.word_indices.shape[1] - 1]
        lag_count = len(lag_weights)
        distinct_count = len(batch.word_ids)
        # `lookahead` holds the tokens after each source position, with shape (windows, window length - 1, lags + 1).
        lookahead = pad(batch.word_indices[:, 1:], (0, lag_count), value=PADDING_INDEX).unfold(1, lag_count + 1, 1)
        is_token = lookahead[..., :-1] != PADDING_INDEX
        successor_indices = lookahead[..., :-1].clamp(min=0)
        # A return ends at the first `<eos>`, at the end of the window, or at the last lag.
        is_last_lag = (batch.word_ids[successor_indices] == EOS_ID) | (lookahead[..., 1:] == PADDING_INDEX)
        is_last_lag[..., -1] = True
        is_within_return = is_last_lag.cumsum(dim=2) - is_last_lag.long() == 0
        weights = (is_token & is_within_return) * lag_weights * scale
        observed_weights = (weights * lambda_return.observed_weight).flatten()
        bootstrap_factors = torch.where(
            is_last_lag,
            lambda_return.get_bootstrap_weight(is_last_lag=True),
            lambda_return.get_bootstrap_weight(is_last_lag=False),
        )
        bootstrap_weights = (weights * bootstrap_factors).flatten()
        # `cells` holds flat indices into the matrices O and B, which have shape (rows, distinct words).
        cells = (row_indices[..., None] * distinct_count + successor_indices).flatten()

        def sum_by_index(values: Tensor, indices: Tensor, length: int) -> Tensor:
            """Return a tensor of shape (length,) with the sum of the `values` that have each index."""
            return values.new_zeros(length).index_add_(0, indices, values).to(out.dtype)

        if out.is_cuda:
            # On a GPU, build B and O as dense matrices, because the dense product is faster than the sparse product.
            # Neither matrix is assigned to a variable, so that only one is in memory at a time.
            cell_count = len(out) * distinct_count
            out.addmm_(sum_by_index(bootstrap_weights, cells, cell_count).view(-1, distinct_count), estimates, alpha=-1)
            out.index_add_(
                1, batch.word_ids, sum_by_index(observed_weights, cells, cell_count).view(-1, distinct_count), alpha=-1
            )
            return
        unique_cells, entry_indices = cells.unique(return_inverse=True)
        entry_rows = unique_cells // distinct_count
        entry_columns = unique_cells % distinct_count
        row_starts = torch.searchsorted(entry_rows, torch.arange(len(out) + 1))
        bootstrap_values = sum_by_index(bootstrap_weights, entry_indices, len(unique_cells))
        _subtract_sparse_product(row_starts, entry_columns, bootstrap_values, estimates, out=out)
        observed_values = sum_by_index(observed_weights, entry_indices, len(unique_cells))
        out.index_put_((entry_rows, batch.word_ids[entry_columns]), -observed_values, accumulate=True)
