"""Word embeddings for similarity queries: PCA vectors of the SR, adjusted for word frequency."""

import weakref

import numpy as np

from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import VECTORS_PATH_TEMPLATE, Run
from ..store.serialization import Array, deserialize_array
from .ranking import select_top_columns

# `adjust_for_frequency` clips token counts to MAX_REGRESSION_COUNT. The few words with higher counts have little
# sampling noise in their SR rows, and would otherwise have too much leverage in the regression.
MAX_REGRESSION_COUNT = 1000
# The regression polynomial has one degree per WORDS_PER_DEGREE words, up to MAX_POLYNOMIAL_DEGREE.
WORDS_PER_DEGREE = 100
MAX_POLYNOMIAL_DEGREE = 3

# Caches the results of `get_adjusted_vectors`, keyed by run and then by gamma index.
_adjusted_vector_cache: weakref.WeakKeyDictionary[Run, dict[int, Array]] = weakref.WeakKeyDictionary()


def load_vectors(run: Run, gamma: float | None = None, *, reporter: Reporter = NULL_REPORTER) -> Array:
    """Return the Hellinger PCA scores of all words, shape (vocabulary, dimensions).

    Args:
        run: A trained run. If its analyze stage stored no vectors, they are computed from the SR.
        gamma: The discount factor, or None for the run's first.
        reporter: Receives a note if the vectors must be computed.
    """
    gamma_index = run.get_gamma_index(gamma)
    path = VECTORS_PATH_TEMPLATE.format(gamma_index)
    manifest = run.get_manifest("analyze")
    if manifest and path in manifest.files:
        return deserialize_array(manifest.read_file(run.directory, path))
    from ..analyze.vectors import compute_vocabulary_vectors

    reporter.note(
        f"Computing the vectors for γ = {run.gammas[gamma_index]} from the full SR matrix. "
        "To store them for later calls, run the analyze stage with analyze.map=true."
    )
    return compute_vocabulary_vectors(run, gamma)


def adjust_for_frequency(vectors: Array, token_counts: Array) -> Array:
    """Return the residuals of a polynomial regression of the vectors on log count, scaled to unit length.

    Most entries of a rare word's row are unobserved. That shifts all rare words in the same direction, which the
    regression removes, and adds noise to their norms, which the scaling removes.

    Args:
        vectors: Shape (words, dimensions).
        token_counts: Shape (words,).

    Returns:
        float32 of shape (words, dimensions).
    """
    log_counts = np.log(np.minimum(token_counts, MAX_REGRESSION_COUNT))
    degree = min(len(log_counts) // WORDS_PER_DEGREE, MAX_POLYNOMIAL_DEGREE)
    design_matrix = np.vander(log_counts - log_counts.mean(), degree + 1)
    coefficients = np.linalg.pinv(design_matrix) @ vectors
    residuals = vectors - design_matrix @ coefficients
    norms = np.linalg.norm(residuals, axis=1, keepdims=True)
    unit_vectors: Array = residuals / np.maximum(norms, 1e-30)
    return unit_vectors.astype(np.float32)


def get_adjusted_vectors(run: Run, gamma: float | None = None, *, reporter: Reporter = NULL_REPORTER) -> Array:
    """Return the frequency-adjusted unit vectors of all words, read-only, shape (vocabulary, dimensions).

    Args:
        run: A trained run. The result is cached for the lifetime of this object.
        gamma: The discount factor, or None for the run's first.
        reporter: Receives a note if the PCA vectors must be computed.
    """
    cache = _adjusted_vector_cache.setdefault(run, {})
    gamma_index = run.get_gamma_index(gamma)
    if gamma_index not in cache:
        adjusted_vectors = adjust_for_frequency(load_vectors(run, gamma, reporter=reporter), run.word_counts)
        adjusted_vectors.flags.writeable = False
        cache[gamma_index] = adjusted_vectors
    return cache[gamma_index]


def find_nearest_words(
    run: Run, word_ids: Array, gamma: float | None, n: int, *, reporter: Reporter = NULL_REPORTER
) -> tuple[Array, Array]:
    """Find the nearest neighbours of some words by the cosine of their adjusted vectors.

    Args:
        run: A trained run.
        word_ids: The query words, shape (queries,). Special tokens and the query word are excluded from the result.
        gamma: The discount factor, or None for the run's first.
        n: The maximum number of neighbours per query.
        reporter: Receives a note if the PCA vectors must be computed.

    Returns:
        The neighbours' word ids and their cosines in descending order, both of shape (queries, n).
    """
    adjusted_vectors = get_adjusted_vectors(run, gamma, reporter=reporter)
    cosines = adjusted_vectors[word_ids] @ adjusted_vectors.T
    return _select_neighbors(run, cosines, word_ids, n)


def find_words_nearest_to_row(
    run: Run,
    word_id: int,
    row: Array,
    token_count: int,
    gamma: float | None,
    n: int,
    *,
    reporter: Reporter = NULL_REPORTER,
) -> tuple[Array, Array]:
    """Find the nearest neighbours that a word would have with a different SR row, such as that of one sense.

    Args:
        run: A trained run.
        word_id: The query word, which is excluded from the result.
        row: The replacement for the word's row, shape (vocabulary,).
        token_count: The replacement for the word's token count.
        gamma: The discount factor, or None for the run's first.
        n: The maximum number of neighbours.
        reporter: Receives a note if the PCA vectors must be computed.

    Returns:
        The neighbours' word ids and their cosines in descending order, both of shape (1, n).
    """
    vectors = load_vectors(run, gamma, reporter=reporter)
    gamma = run.gammas[run.get_gamma_index(gamma)]
    stored_row = run.row(run.words[word_id], gamma)
    row_shift = ((1 - gamma) * (np.sqrt(row) - np.sqrt(stored_row))).astype(np.float32)
    # Project `row_shift` onto the principal axes, which are not stored, from its inner product with each SR row. Each
    # axis is the sum of the centred rows weighted by their PCA scores on that axis, divided by the sum of the squares
    # of those scores (`square_sums`).
    inner_products = np.concatenate([np.sqrt(chunk.values) @ row_shift for chunk in run.chunks(gamma)])
    square_sums = np.square(vectors).sum(axis=0)
    square_sums = np.maximum(square_sums, 1e-6 * square_sums.max())
    query_vector = vectors[word_id] + (inner_products - inner_products.mean()) @ vectors / square_sums
    token_counts = np.append(run.word_counts, token_count)
    adjusted_vectors = adjust_for_frequency(np.vstack([vectors, query_vector]), token_counts)
    cosines = adjusted_vectors[-1:] @ adjusted_vectors[:-1].T
    return _select_neighbors(run, cosines, np.array([word_id]), n)


def _select_neighbors(run: Run, cosines: Array, query_ids: Array, n: int) -> tuple[Array, Array]:
    """Return the ids and values of the `n` highest cosines per query. `cosines` is modified in place."""
    cosines[:, : run.first_word_id] = -np.inf
    cosines[np.arange(len(query_ids)), query_ids] = -np.inf
    candidate_count = len(run.words) - run.first_word_id - 1
    neighbor_ids = select_top_columns(cosines, min(n, candidate_count))
    return neighbor_ids, np.take_along_axis(cosines, neighbor_ids, axis=1)
