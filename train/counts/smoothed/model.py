"""The tasks of the `smoothed` learner, and the SR rows that their results define.

An SR row is the sum of the word's band rows, each weighted by its discount mass. The mass beyond the end of the
sequence goes to the row of `<eos>`, as it does for the other learners. This is the return for λ = 1.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from ....store.serialization import Array
from ...ranges import convert_range_to_slice
from ...scratch_arrays import ScratchArrayStore
from ...settings import TrainSettings
from ...vocabulary import EOS_ID, MappedCorpus
from .band_counts import BandCounts
from .discounting import Discount, discount_counts, fit_discount
from .factorization import NEAR_BAND_COUNT, SUCCESSOR_DISCOUNT, fit_far_factors, fit_near_factors
from .lag_bands import BAND_COUNT, compute_band_weights

MIN_DEFAULT_RANK = 32
MAX_DEFAULT_RANK = 96


def get_member_rank(mapped_corpus: MappedCorpus, settings: TrainSettings) -> int:
    """Return the rank of each factorisation, which is at most the vocabulary size.

    Args:
        mapped_corpus: The corpus, whose length determines the rank for `train.smoothed_rank=auto`.
        settings: The training settings.
    """
    # `default_rank` is a multiple of 32, for which the compiled loops of the E step have no scalar remainder.
    scaled_rank = 32 * round((mapped_corpus.corpus.get_stream_length() / 5e6) ** 0.25)
    default_rank = min(max(scaled_rank, MIN_DEFAULT_RANK), MAX_DEFAULT_RANK)
    return min(settings.smoothed_rank or default_rank, mapped_corpus.vocabulary_size)


def get_member_count(rank: int) -> int:
    """Return the number of factorisations (members) whose mean is the low-rank model.

    The mean of several factorisations from different random starts predicts better than one of the same total rank.

    Args:
        rank: The rank of each member.
    """
    return 4 if rank <= MIN_DEFAULT_RANK else 2


@dataclass(frozen=True, kw_only=True)
class SmoothedLearner:
    """The learner of one matrix, whose intermediate arrays are in a scratch store.

    Once the blocks of `counts` are written, call `fit_member` for each member, and then `fit_band` for each band.

    Attributes:
        counts: The counts of the training text.
        rank: The rank of each member.
        seed: The random seed of the members' initial values.
        arrays: The scratch store of the factors and the discounts.
    """

    counts: BandCounts
    rank: int
    seed: int
    arrays: ScratchArrayStore

    @property
    def members(self) -> range:
        """The index of each member."""
        return range(get_member_count(self.rank))

    def fit_member(self, member: int) -> None:
        """Fit and store one factorisation of the near bands.

        Args:
            member: One of `members`.
        """
        rng = np.random.default_rng([self.seed, member])
        word_factors, near_factors = fit_near_factors(self.counts, self.rank, rng)
        self.arrays.save_array(f"words-member-{member}", word_factors)
        for band, successor_factors in enumerate(near_factors):
            self.arrays.save_array(f"successors-{band}-member-{member}", successor_factors)

    def _concatenate_members(self, name: str) -> Array:
        return np.hstack([self.arrays.load_array(f"{name}-member-{member}") for member in self.members])

    def _load_word_factors(self) -> Array:
        word_factors: Array = self._concatenate_members("words") / len(self.members)
        return word_factors

    def fit_band(self, band: int) -> None:
        """Store the successor factors and the discount of one band.

        Args:
            band: The index into `LAG_BANDS`.
        """
        word_factors = self._load_word_factors()
        if band < NEAR_BAND_COUNT:
            successor_factors = self._concatenate_members(f"successors-{band}")
        else:
            # The members share each count, so they also share SUCCESSOR_DISCOUNT.
            member_discount = SUCCESSOR_DISCOUNT / len(self.members)
            successor_factors = fit_far_factors(self.counts, band, word_factors, member_discount)
        discount = fit_discount(self.counts, band, word_factors, successor_factors)
        self.arrays.save_array(f"successors-{band}", successor_factors)
        self.arrays.save_array(f"discount-{band}", np.array(discount))

    def load_model(self) -> SmoothedModel:
        """Return the results of all `fit_band` tasks."""
        bands = range(BAND_COUNT)
        return SmoothedModel(
            counts=self.counts,
            word_factors=self._load_word_factors(),
            successor_factors=[self.arrays.load_array(f"successors-{band}") for band in bands],
            discounts=[Discount(*self.arrays.load_array(f"discount-{band}").tolist()) for band in bands],
        )


@dataclass(frozen=True, kw_only=True)
class SmoothedModel:
    """A fitted model, which computes SR rows for any discount factor.

    Attributes:
        counts: The counts of the training text.
        word_factors: W, with shape (vocabulary, rank).
        successor_factors: The H of each band, with shape (vocabulary, rank).
        discounts: The constants of each band.
    """

    counts: BandCounts
    word_factors: Array
    successor_factors: list[Array]
    discounts: list[Discount]

    def serialize_factors(self) -> bytes:
        """Return the factors and the discounts in safetensors format."""
        arrays = {
            "word_factors": self.word_factors,
            "successor_factors": np.stack(self.successor_factors),
            "discounts": np.array(self.discounts),
        }
        return safetensors.numpy.save(arrays)

    def _compute_band_rows(self, block: range, row_count: int) -> Array:
        """Return each band's distributions for the first rows of a block, shape (bands, row_count, vocabulary)."""
        word_factors = self.word_factors[convert_range_to_slice(block)][:row_count]
        band_rows = np.empty((BAND_COUNT, row_count, self.counts.vocabulary_size), np.float32)
        for band, rows in enumerate(band_rows):
            counts = self.counts.read_block("fitting", band, block) + self.counts.read_block("tuning", band, block)
            retained_part, low_rank_weights = discount_counts(counts[:row_count], self.discounts[band])
            np.matmul(word_factors * low_rank_weights[:, None], self.successor_factors[band].T, out=rows)
            cells = np.repeat(np.arange(0, rows.size, rows.shape[1]), np.diff(retained_part.indptr))
            cells += retained_part.indices
            np.add.at(rows.reshape(-1), cells, retained_part.data)
        return band_rows

    def compute_boundary_rows(self, gammas: Sequence[float]) -> Array:
        """Return the row of `<eos>` for each discount factor, with shape (gammas, vocabulary).

        Args:
            gammas: The discount factors.
        """
        band_rows = self._compute_band_rows(self.counts.blocks[0], EOS_ID + 1)[:, EOS_ID]
        weights = np.hstack([compute_band_weights(gamma, band_rows[:, [EOS_ID]]) for gamma in gammas])
        # The mass beyond the end of the sequence is distributed like the row itself, which normalises the weights.
        boundary_rows: Array = (weights / weights.sum(axis=0)).T @ band_rows
        return boundary_rows

    def iter_rows(self, block: range, gammas: Sequence[float], boundary_rows: Array) -> Iterator[Array]:
        """Yield the rows of a block for each discount factor, as float32 with shape (words, vocabulary).

        Each row sums to 1.

        Args:
            block: One of `counts.blocks`.
            gammas: The discount factors.
            boundary_rows: The result of `compute_boundary_rows(gammas)`.
        """
        band_rows = self._compute_band_rows(block, len(block))
        for gamma, boundary_row in zip(gammas, boundary_rows, strict=True):
            weights = compute_band_weights(gamma, band_rows[:, :, EOS_ID])
            boundary_weights = np.maximum(1 - weights.sum(axis=0), 0)
            rows = np.outer(boundary_weights, boundary_row)
            # Adding one row at a time keeps the product in the CPU cache.
            for index, row in enumerate(rows):
                row += weights[:, index] @ band_rows[:, index]
            yield rows
