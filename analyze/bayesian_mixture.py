"""Variational Bayesian Gaussian mixtures with full covariances and a Dirichlet-process prior.

The model and its priors are those of scikit-learn's `BayesianGaussianMixture` with `reg_covar=0`. In whitened
coordinates, with a 1 appended to each point z, the posterior of a component is the single matrix A = I + Σ r z zᵀ,
where r is the component's responsibility for z. If a component has fewer points than there are dimensions,
Woodbury's identity replaces A with a matrix that has one row for each of those points.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import betaln, digamma, gammaln, softmax, xlogy

from ..store.serialization import Array

MAX_ITERATIONS = 300
# The fit stops when an iteration changes the lower bound by less than LOWER_BOUND_TOLERANCE nats.
LOWER_BOUND_TOLERANCE = 1e-3
# A point whose responsibility is at most MIN_RESPONSIBILITY is excluded from the component's posterior.
MIN_RESPONSIBILITY = 1e-10


class MixtureFit(NamedTuple):
    """The result of `BayesianMixture.fit_components`.

    Attributes:
        labels: The most probable component of each point, shape (points,).
        lower_bound: The evidence lower bound in nats, up to a constant.
    """

    labels: Array
    lower_bound: float


def compute_stick_posteriors(soft_counts: Array) -> tuple[Array, Array]:
    """Return the parameters of the posteriors Beta(a, b) of the stick-breaking proportions.

    For component c of k, a = 1 + N_c and b = 1/k + Σ_{j > c} N_j.

    Args:
        soft_counts: N, the summed responsibilities of each component, shape (k,).

    Returns:
        a and b, each of shape (k,).
    """
    suffix_sums = np.append(np.cumsum(soft_counts[::-1])[-2::-1], 0)
    return 1 + soft_counts, 1 / len(soft_counts) + suffix_sums


def compute_expected_log_weights(a: Array, b: Array) -> Array:
    """Return E[log π_c] = E[log v_c] + Σ_{j < c} E[log(1 - v_j)] for v ~ Beta(a, b), shape (k,).

    Args:
        a: The first parameter of each stick-breaking posterior, shape (k,).
        b: The second parameter, shape (k,).
    """
    log_remainders = np.append(0, np.cumsum(digamma(b) - digamma(a + b))[:-1])
    log_weights: Array = digamma(a) - digamma(a + b) + log_remainders
    return log_weights


def _solve_quadratic_forms(matrix: Array, vectors: Array) -> tuple[Array, float]:
    """Return vᵀ (I + M)⁻¹ v for each row v of `vectors`, and log |I + M|. M is `matrix`, which is overwritten."""
    matrix.flat[:: len(matrix) + 1] += 1
    cholesky_factor = lapack.dpotrf(matrix, lower=True)[0]
    # Invert the Cholesky factor and multiply by the inverse, which is several times faster than a triangular solve.
    inverse_factor = lapack.dtrtri(cholesky_factor, lower=True)[0]
    solutions = blas.dtrmm(1.0, inverse_factor, vectors, side=True, lower=True, trans_a=True)
    log_determinant = 2 * float(np.log(cholesky_factor.diagonal()).sum())
    return np.einsum("ij,ij->i", solutions, solutions), log_determinant


class BayesianMixture:
    """A set of whitened points, to which mixtures with any number of components can be fitted.

    Attributes:
        dimension_count: The number of dimensions, without the appended 1.
        points: The whitened points z, shape (points, dimension_count + 1).
    """

    def __init__(self, pca_scores: Array) -> None:
        """Whiten the points.

        Args:
            pca_scores: Principal component scores, shape (points, dimensions). Their covariance is diagonal, so
                scaling each column whitens them.
        """
        self.dimension_count = pca_scores.shape[1]
        standard_deviations = np.maximum(pca_scores.std(axis=0, ddof=1), 1e-300)
        self.points = np.column_stack([pca_scores / standard_deviations, np.ones(len(pca_scores))])

    @cached_property
    def _gram_matrix(self) -> Array:
        gram_matrix: Array = self.points @ self.points.T
        return gram_matrix

    def _evaluate_component(self, responsibilities: Array) -> tuple[Array, float]:
        """Return zᵀ A⁻¹ z at every point and log |A|, given one component's responsibilities, shape (points,)."""
        support = np.flatnonzero(responsibilities > MIN_RESPONSIBILITY)
        if not len(support):
            return self._gram_matrix.diagonal(), 0.0
        root_weights = np.sqrt(responsibilities[support])[:, None]
        if len(support) > self.dimension_count:
            weighted_points = self.points[support] * root_weights
            return _solve_quadratic_forms(weighted_points.T @ weighted_points, self.points)
        # By Woodbury's identity, zᵀ A⁻¹ z = zᵀ z - (W z)ᵀ (I + W Wᵀ)⁻¹ (W z), where W has the rows √r z.
        weighted_gram_rows = self._gram_matrix[support] * root_weights
        support_matrix = weighted_gram_rows[:, support] * root_weights.T
        corrections, log_determinant = _solve_quadratic_forms(support_matrix, weighted_gram_rows.T)
        return self._gram_matrix.diagonal() - corrections, log_determinant

    def _update_responsibilities(self, responsibilities: Array) -> tuple[Array, float]:
        """Return the next responsibilities, shape (k, points), and the lower bound of the current ones."""
        d = self.dimension_count
        soft_counts = responsibilities.sum(axis=1)
        components = [self._evaluate_component(row) for row in responsibilities]
        quadratic_forms = np.array([forms for forms, _ in components])
        log_determinants = np.array([log_determinant for _, log_determinant in components])

        # `mean_precisions`, `degrees_of_freedom` and `log_scale_determinants` describe each component's normal-Wishart
        # posterior.
        mean_precisions = 1 + soft_counts
        degrees_of_freedom = d + soft_counts
        log_scale_determinants = np.log(mean_precisions) - log_determinants
        gamma_arguments = (degrees_of_freedom[:, None] - np.arange(d)) / 2
        a, b = compute_stick_posteriors(soft_counts)

        log_precision_determinants = log_scale_determinants + digamma(gamma_arguments).sum(axis=1)
        mean_corrections = (degrees_of_freedom - d) / mean_precisions
        log_offsets = compute_expected_log_weights(a, b) + (log_precision_determinants + mean_corrections) / 2
        log_responsibilities = log_offsets[:, None] - degrees_of_freedom[:, None] * quadratic_forms / 2

        log_wishart_normalizers = degrees_of_freedom * log_scale_determinants / 2 + gammaln(gamma_arguments).sum(axis=1)
        log_normalizers = log_wishart_normalizers + betaln(a, b) - d / 2 * np.log(mean_precisions)
        entropy = -xlogy(responsibilities, responsibilities).sum()
        return softmax(log_responsibilities, axis=0), float(log_normalizers.sum() + entropy)

    def fit_components(self, initial_labels: Array, k: int) -> MixtureFit:
        """Run variational inference from a hard assignment until it converges.

        Args:
            initial_labels: The initial component of each point, shape (points,), with values below `k`.
            k: The number of components.
        """
        responsibilities = (initial_labels == np.arange(k)[:, None]).astype(float)
        lower_bound = -np.inf
        for iteration in range(MAX_ITERATIONS + 1):
            previous_responsibilities = responsibilities
            previous_bound = lower_bound
            responsibilities, lower_bound = self._update_responsibilities(responsibilities)
            if np.abs(responsibilities - previous_responsibilities).max() < MIN_RESPONSIBILITY:
                break
            if iteration > 1 and abs(lower_bound - previous_bound) < LOWER_BOUND_TOLERANCE:
                break
        return MixtureFit(responsibilities.argmax(axis=0), lower_bound)
