"""Active learning: selection of the senses whose annotation would improve the tagger most."""

import numpy as np

from ..analyze.classes.mixture import compute_posterior
from ..store.serialization import Array
from .annotation_resolution import NO_INDEX
from .gaussian_process import NOISE_VARIANCE, KernelFeatures, TagRegression, build_sense_kernel_features
from .tagger import Tagger

# `select_questions` computes the tagger's uncertainty for a sample of UNCERTAINTY_SAMPLE_SIZE senses, and selects the
# questions from a subsample of CANDIDATE_SAMPLE_SIZE senses. It enlarges both samples if `question_count` is high.
UNCERTAINTY_SAMPLE_SIZE = 6000
CANDIDATE_SAMPLE_SIZE = 2500
# The inverse temperature of the softmax that converts the regression's outputs to an uncertainty.
INVERSE_TEMPERATURE = 8
# Each uncertainty is raised to at least MIN_UNCERTAINTY, so that every unannotated sense has a positive sampling
# weight.
MIN_UNCERTAINTY = 1e-4
# The gain from annotating a sense is increased by DIRECT_GAIN_WEIGHT * its token count * its uncertainty. The extra
# term is needed because an annotation determines the tag of that sense exactly, whereas the regression treats it as a
# noisy observation.
DIRECT_GAIN_WEIGHT = 0.3


def select_questions(tagger: Tagger, question_count: int) -> Array:
    """Select unannotated senses, in descending order of expected gain.

    Each step selects the sense whose annotation would most reduce the posterior variance of all senses, weighted by
    their token counts and their uncertainty. A rare word is therefore selected if it is similar to many others.

    Args:
        tagger: A tagger with the run's current annotations.
        question_count: The maximum number of senses to select.

    Returns:
        The sense ids. There are fewer than `question_count` only if there are too few unannotated senses.
    """
    classes = tagger.classes
    regression = tagger.regression
    rng = np.random.default_rng(int(tagger.annotations.is_training_example.sum()))
    token_counts = classes.token_counts * (tagger.annotations.word_annotation_tags == NO_INDEX)

    sample_size = max(UNCERTAINTY_SAMPLE_SIZE, 4 * question_count)
    sense_ids, weights = _sample_by_priority(token_counts.astype(float), sample_size, rng)
    if not len(sense_ids):
        return sense_ids
    features = build_sense_kernel_features(classes, sense_ids)
    uncertainty = _compute_uncertainty(regression, features)

    sample_size = max(CANDIDATE_SAMPLE_SIZE, 2 * question_count)
    candidate_rows, weights = _sample_by_priority(weights * uncertainty, sample_size, rng)
    features = features[candidate_rows]
    covariance = regression.compute_covariance(features) if regression else features.compute_kernel(features)
    direct_gains = DIRECT_GAIN_WEIGHT * (token_counts[sense_ids] * uncertainty)[candidate_rows]
    point_count = min(question_count, len(candidate_rows))
    selected_points = select_informative_points(covariance, weights.astype(np.float32), direct_gains, point_count)
    selected_ids: Array = sense_ids[candidate_rows][selected_points]
    return selected_ids


def select_informative_points(covariance: Array, weights: Array, bonuses: Array, point_count: int) -> list[int]:
    """Greedily select the points of a Gaussian process whose noisy observation most reduces the weighted variance.

    Conditioning on a point subtracts an outer product from the covariance. Only the factors of those products are
    stored, and `covariance` is not modified.

    Args:
        covariance: Shape (points, points). The covariance before any selection.
        weights: Shape (points,). The weight of each point's variance in the objective.
        bonuses: Shape (points,). An additional gain for selecting each point.
        point_count: The number of points to select.

    Returns:
        The indices of the points, in order of selection.
    """
    factors = np.zeros((point_count, len(weights)), covariance.dtype)
    # The loop updates `weighted_squares` and `variances` in place, so that they always refer to the covariance
    # conditioned on `selected_points`.
    weighted_squares = np.square(covariance) @ weights
    variances = covariance.diagonal().copy()
    selected_points: list[int] = []
    for step in range(point_count):
        gains = weighted_squares / (variances + NOISE_VARIANCE) + bonuses
        gains[selected_points] = -np.inf
        point = int(gains.argmax())
        selected_points.append(point)

        previous_factors = factors[:step]
        conditioned_row = covariance[point] - previous_factors[:, point] @ previous_factors
        factor = conditioned_row / np.sqrt(variances[point] + NOISE_VARIANCE)
        weighted_factor = weights * factor
        conditioned_product = covariance @ weighted_factor - (previous_factors @ weighted_factor) @ previous_factors
        weighted_squares += factor * (factor * (factor @ weighted_factor) - 2 * conditioned_product)
        variances -= factor**2
        factors[step] = factor
    return selected_points


def _compute_uncertainty(regression: TagRegression | None, features: KernelFeatures) -> Array:
    """Return 1 minus the softmax probability of each point's best tag, or 1 if there is no regression."""
    uncertainty = np.ones(len(features.dense_features))
    if regression is not None:
        # The appended column of zeros represents the tags that no annotation has used yet.
        scores = np.pad(regression.predict_probabilities(features), [(0, 0), (0, 1)])
        probabilities = compute_posterior(INVERSE_TEMPERATURE * scores)
        uncertainty -= probabilities[:, :-1].max(axis=1)
    return np.maximum(uncertainty, MIN_UNCERTAINTY)


def _sample_by_priority(weights: Array, sample_size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw a priority sample (Duffield, Lund and Thorup) of at most `sample_size` indices into `weights`.

    Returns:
        The sampled indices, and their adjusted weights, whose sums are unbiased estimates of sums of `weights`.
    """
    priorities = weights / (1 - rng.random(len(weights)))
    threshold = 0
    if len(weights) > sample_size:
        threshold = np.partition(priorities, -sample_size - 1)[-sample_size - 1]
    indices = np.flatnonzero(priorities > threshold)
    return indices, np.maximum(weights[indices], threshold)
