"""A block permutation test of whether a word's successors differ between two corpora."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..runner.resources import map_threads
from ..store.progress import Reporter
from ..store.serialization import Array
from .corpus_blocks import BlockSuccessorCounter

# An exceedance is a permutation whose distance is at least the observed distance. The test of a word stops early after
# MIN_EXCEEDANCES exceedances (Besag and Clifford 1991).
MIN_EXCEEDANCES = 20
# If `max_permutations` is None, the first round of tests runs at most INITIAL_PERMUTATION_LIMIT permutations per word.
INITIAL_PERMUTATION_LIMIT = 999
# Later rounds raise the permutation limit until the words without an exceedance have a q-value of about
# TARGET_FALSE_DISCOVERY_RATE or less.
TARGET_FALSE_DISCOVERY_RATE = 0.01
# The bounds on the number of permutations that are evaluated in one matrix product.
MIN_BATCH_SIZE = 100
MAX_BATCH_SIZE = 2000
# A permuted distance within DISTANCE_TOLERANCE of the observed distance counts as equal to it, to allow for float32
# rounding error.
DISTANCE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class PermutationTestResult:
    """The result of the test for one word.

    Attributes:
        observed_distance: The Hellinger distance between the word's successors in the two corpora.
        expected_distance: The mean of that distance over the permutations.
        p_value: (exceedances + 1) / (permutations + 1).
        exceedance_count: The number of permutations whose distance is at least `observed_distance`.
    """

    observed_distance: float
    expected_distance: float
    p_value: float
    exceedance_count: int


def compute_hellinger_distance(weights_a: Array, weights_b: Array) -> Array:
    """Return the Hellinger distance, from 0 to 1, after scaling both arrays to sum to 1 along the last axis.

    Args:
        weights_a: Non-negative weights, shape (..., bins).
        weights_b: Non-negative weights of the same shape.
    """
    roots_a = np.sqrt(weights_a / weights_a.sum(axis=-1, keepdims=True))
    roots_b = np.sqrt(weights_b / weights_b.sum(axis=-1, keepdims=True))
    distance: Array = np.sqrt(np.square(roots_a - roots_b).sum(axis=-1) / 2)
    return distance


def run_permutation_test(
    counts_a: Array, counts_b: Array, *, max_permutations: int, rng: np.random.Generator
) -> PermutationTestResult:
    """Test one word by randomly reassigning its blocks to the two corpora, preserving the number in each.

    Args:
        counts_a: The word's successor counts in each block of the first corpus, shape (blocks, bins).
        counts_b: The same for the second corpus, which may have a different number of blocks.
        max_permutations: The number of permutations, unless `MIN_EXCEEDANCES` is reached earlier.
        rng: Generates the permutations.
    """
    counts = np.concatenate([counts_a, counts_b]).astype(np.float32)
    counts = counts[:, counts.any(axis=0)]
    # An assignment is a vector with 1 for each block of the first corpus, and 0 for each block of the second corpus.
    observed_assignment = (np.arange(len(counts)) < len(counts_a)).astype(np.float32)
    observed_distance = float(_compute_assignment_distances(observed_assignment, counts))

    permutation_count = 0
    exceedance_count = 0
    distance_sum = 0.0
    while permutation_count < max_permutations and exceedance_count < MIN_EXCEEDANCES:
        batch_size = min(max(permutation_count, MIN_BATCH_SIZE), MAX_BATCH_SIZE, max_permutations - permutation_count)
        assignments = rng.permuted(np.tile(observed_assignment, (batch_size, 1)), axis=1)
        distances = _compute_assignment_distances(assignments, counts)
        permutation_count += batch_size
        distance_sum += float(distances.sum())
        exceedance_count += int((distances >= observed_distance - DISTANCE_TOLERANCE).sum())
    return PermutationTestResult(
        observed_distance=observed_distance,
        expected_distance=distance_sum / permutation_count,
        p_value=(exceedance_count + 1) / (permutation_count + 1),
        exceedance_count=exceedance_count,
    )


def _compute_assignment_distances(assignments: Array, counts: Array) -> Array:
    """Return the distance between the two corpora under each assignment. `assignments` has shape (..., blocks)."""
    return compute_hellinger_distance(assignments @ counts, (1 - assignments) @ counts)


def run_word_tests(
    counter_a: BlockSuccessorCounter,
    counter_b: BlockSuccessorCounter,
    word_id_pairs: Sequence[tuple[int, int]],
    *,
    max_permutations: int | None,
    seed: int,
    reporter: Reporter,
) -> list[PermutationTestResult]:
    """Run the permutation test for each word, on several threads.

    Args:
        counter_a: The successor counter of the first run.
        counter_b: The successor counter of the second run.
        word_id_pairs: Each word's id in the first and in the second run.
        max_permutations: The limit for each word, or None to raise it as `TARGET_FALSE_DISCOVERY_RATE` requires.
        seed: Seeds each word's permutations, together with its id in the first run.
        reporter: Receives progress updates.

    Returns:
        One result for each of `word_id_pairs`, in the same order.
    """

    def run_word_test(permutation_limit: int, word_index: int) -> PermutationTestResult:
        word_id_a, word_id_b = word_id_pairs[word_index]
        return run_permutation_test(
            counter_a.count_successors(word_id_a),
            counter_b.count_successors(word_id_b),
            max_permutations=permutation_limit,
            rng=np.random.default_rng([seed, word_id_a]),
        )

    return _run_test_rounds(run_word_test, len(word_id_pairs), max_permutations, reporter)


def _run_test_rounds(
    run_test: Callable[[int, int], PermutationTestResult],
    word_count: int,
    max_permutations: int | None,
    reporter: Reporter,
) -> list[PermutationTestResult]:
    """Call `run_test(limit, word_index)` for all words, then with higher limits for those that did not stop early."""
    results: dict[int, PermutationTestResult] = {}
    pending_indices = list(range(word_count))
    permutation_limit = max_permutations or INITIAL_PERMUTATION_LIMIT
    label = "Testing words"
    while True:
        round_results = map_threads(
            partial(run_test, permutation_limit), pending_indices, label=label, reporter=reporter
        )
        results.update(zip(pending_indices, round_results, strict=True))
        pending_indices = [index for index in pending_indices if results[index].exceedance_count < MIN_EXCEEDANCES]
        if max_permutations or not pending_indices:
            break
        # The Benjamini-Hochberg q-value of a word without an exceedance is about word_count / rank / permutation_limit,
        # where `rank` is the number of such words.
        rank = max(sum(results[index].exceedance_count == 0 for index in pending_indices), 1)
        required_limit = word_count / rank / TARGET_FALSE_DISCOVERY_RATE
        if required_limit <= permutation_limit:
            break
        permutation_limit = max(int(required_limit), 2 * permutation_limit)
        label = f"Retesting {len(pending_indices):,} words with up to {permutation_limit:,} permutations"
    return list(results.values())
