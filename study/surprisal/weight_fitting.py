"""Maximum a posteriori estimation of the weights of a `ProductOfExperts` on a run's validation split."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...runner.resources import map_threads
from ...store.progress import Reporter
from ...store.run import Run
from ...store.serialization import Array
from ...store.word_types import EOS
from ..vocabulary import build_word_id_map, get_unigram_probabilities
from .array_cache import NamedArrays, get_or_compute_arrays
from .panels import Panel, find_ids_in_range, list_column_ranges
from .product_of_experts import BAND_COUNT, BAND_MAX_LAGS, ContextCounts, ProductOfExperts, compute_log_ratios

# The weights are fitted on SAMPLE_TOKEN_COUNT tokens, sampled from the first MAX_VALIDATION_LENGTH positions of the
# validation split. A larger sample improves the log likelihood by less than 0.01 nats per token.
SAMPLE_TOKEN_COUNT = 2000
MAX_VALIDATION_LENGTH = 2_000_000
# The negative examples of the sampled softmax are the FREQUENT_WORD_COUNT most frequent words, plus a random sample of
# the other words, drawn with probabilities proportional to their counts.
FREQUENT_WORD_COUNT = 500
# The precision (inverse variance) of the normal prior on the weights. The prior mean is 1 for the weight of lag 1 at
# the lowest γ, and 0 for all other weights.
PRIOR_PRECISION = 3.0
MAX_NEWTON_STEPS = 20
# Newton's method stops when the squared Newton decrement per token is below CONVERGENCE_TOLERANCE.
CONVERGENCE_TOLERANCE = 1e-3
# The number of tokens whose derivatives one thread computes at a time.
BLOCK_TOKEN_COUNT = 20
# Increment FITTING_REVISION whenever a change to this module or to `product_of_experts` changes the fitted weights, so
# that cached weights are recomputed.
FITTING_REVISION = 1


class _LikelihoodTerms(NamedTuple):
    """The log likelihood of a block of tokens, with its gradient and Fisher information matrix."""

    log_likelihood: float
    gradient: Array
    information: Array


def fit_product_of_experts(
    run: Run, gammas: tuple[float, ...], context_length: int | None, reporter: Reporter
) -> ProductOfExperts:
    """Return the model with weights fitted to the validation split.

    Args:
        run: A trained run. The weights are cached with `get_or_compute_arrays`.
        gammas: The discount factors to combine.
        context_length: The maximum lag, which is capped at the last of `BAND_MAX_LAGS`. None selects that cap.
        reporter: Receives a note if the run has no validation split, in which case the prior mean is used.
    """
    max_lag = min(context_length or BAND_MAX_LAGS[-1], BAND_MAX_LAGS[-1])
    prior_mean = np.zeros((BAND_COUNT, len(gammas)))
    prior_mean[0, np.argmin(gammas)] = 1
    stream = build_word_id_map(run)[run.corpus.read_tokens("validation", stop=MAX_VALIDATION_LENGTH)]
    positions = np.flatnonzero(stream >= run.first_word_id)
    if len(positions) == 0:
        reporter.note(
            "The run has no validation text for fitting the lag weights "
            f"(ingest.validation_share={run.corpus.manifest.settings.get('validation_share')}), so the column "
            "`surprisal` uses only the previous token."
        )
        return ProductOfExperts(run, gammas, 1, prior_mean)

    def fit_weights() -> NamedArrays:
        sampled_positions = np.random.default_rng(0).permutation(positions)[:SAMPLE_TOKEN_COUNT]
        features, log_priors = _build_choice_features(run, gammas, stream, sampled_positions, max_lag)
        return {"weights": fit_conditional_logit(features, log_priors, prior_mean.ravel()).reshape(prior_mean.shape)}

    cache_name = "-".join(map(str, ["weights", max_lag, *gammas]))
    weights = get_or_compute_arrays(run, cache_name, FITTING_REVISION, fit_weights)["weights"]
    return ProductOfExperts(run, gammas, max_lag, weights)


def _build_choice_features(
    run: Run, gammas: tuple[float, ...], stream: Array, positions: Array, max_lag: int
) -> tuple[Array, Array]:
    """Build the inputs of `fit_conditional_logit`. Choice 0 is the observed token, and the others are negatives.

    Returns:
        The log ratios summed by band, shape (tokens, bands × gammas, choices), and the log unigram probabilities, shape
        (tokens, choices). A negative's probability is divided by its inclusion probability, which corrects for the
        words that were not sampled.
    """
    unigram_probabilities = get_unigram_probabilities(run)
    target_ids = stream[positions]
    frequency_threshold = np.sort(unigram_probabilities)[::-1][:FREQUENT_WORD_COUNT][-1]
    inclusion_probabilities = np.minimum(unigram_probabilities / frequency_threshold, 1)
    inclusion_probabilities[: run.first_word_id] = 0
    uniform_draws = np.random.default_rng(0).random(len(inclusion_probabilities))
    negative_ids = np.flatnonzero(uniform_draws < inclusion_probabilities)
    choice_count = 1 + len(negative_ids)

    contexts = ContextCounts.from_stream(stream, positions, run.get_word_id(EOS), max_lag)
    band_width = len(contexts.word_ids)
    counts_by_band = [contexts.counts[:, band * band_width : (band + 1) * band_width] for band in range(BAND_COUNT)]
    features = np.empty((len(positions), BAND_COUNT, len(gammas), choice_count), np.float32)

    def fill_features(columns: range) -> None:
        """Write the features of the negatives and of the observed tokens whose word ids are in `columns`."""
        start, stop = np.searchsorted(negative_ids, [columns.start, columns.stop])
        token_indices = find_ids_in_range(target_ids, columns)
        entries_by_band = [counts[token_indices].tocoo() for counts in counts_by_band]
        for gamma_index, gamma in enumerate(gammas):
            values = Panel.from_run(run, gamma, contexts.word_ids, columns).values

            negative_values = values.take(negative_ids[start:stop] - columns.start, axis=1)
            log_ratios = compute_log_ratios(negative_values, gamma, unigram_probabilities[negative_ids[start:stop]])
            for band, counts in enumerate(counts_by_band):
                features[:, band, gamma_index, 1 + start : 1 + stop] = counts @ log_ratios

            for band, entries in enumerate(entries_by_band):
                entry_targets = target_ids[token_indices[entries.row]]
                target_values = values[entries.col, entry_targets - columns.start]
                terms = entries.data * compute_log_ratios(target_values, gamma, unigram_probabilities[entry_targets])
                features[token_indices, band, gamma_index, 0] = np.bincount(entries.row, terms, len(token_indices))

    map_threads(fill_features, list_column_ranges(run))

    negative_log_priors = np.log(unigram_probabilities[negative_ids] / inclusion_probabilities[negative_ids])
    # A negative example that equals the observed token gets a log prior of -inf, so that the softmax does not count the
    # word twice.
    negative_log_priors = np.where(negative_ids == target_ids[:, None], -np.inf, negative_log_priors)
    log_priors = np.column_stack([np.log(unigram_probabilities[target_ids]), negative_log_priors]).astype(np.float32)
    return features.reshape(len(positions), -1, choice_count), log_priors


def fit_conditional_logit(features: Array, log_priors: Array, prior_mean: Array) -> Array:
    """Fit a conditional logit model by Newton's method with step halving.

    Args:
        features: Shape (tokens, weights, choices). Choice 0 is the observed one.
        log_priors: A fixed offset for the logit of each choice, shape (tokens, choices).
        prior_mean: The mean of the normal prior, which is also the initial value, shape (weights,).

    Returns:
        The weights that maximise the posterior, shape (weights,).
    """
    blocks = [slice(start, start + BLOCK_TOKEN_COUNT) for start in range(0, len(features), BLOCK_TOKEN_COUNT)]
    weights = prior_mean
    best_objective = -np.inf
    step = np.zeros_like(prior_mean)
    for _ in range(MAX_NEWTON_STEPS):
        trial_weights = weights + step
        block_terms = map_threads(partial(_compute_likelihood_terms, features, log_priors, trial_weights), blocks)
        deviation = trial_weights - prior_mean
        log_likelihood = sum(terms.log_likelihood for terms in block_terms)
        objective = log_likelihood - PRIOR_PRECISION * np.square(deviation).sum() / 2
        if objective < best_objective:
            step = step / 2
            continue
        weights = trial_weights
        best_objective = objective
        gradient = sum(terms.gradient for terms in block_terms) - PRIOR_PRECISION * deviation
        information = sum(terms.information for terms in block_terms) + PRIOR_PRECISION * np.eye(len(prior_mean))
        step = np.linalg.solve(information, gradient)
        if step @ gradient < CONVERGENCE_TOLERANCE * len(features):
            return weights + step
    return weights


def _compute_likelihood_terms(features: Array, log_priors: Array, weights: Array, block: slice) -> _LikelihoodTerms:
    block_features = features[block]
    logits = log_priors[block] + weights.astype(np.float32) @ block_features
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(logits)
    normalizers = odds.sum(axis=1)
    probabilities = odds / normalizers[:, None]
    expected_features = np.matvec(block_features, probabilities).astype(np.float64)
    weighted_features = block_features * probabilities[:, None]
    second_moments = (weighted_features @ block_features.mT).sum(axis=0, dtype=np.float64)
    return _LikelihoodTerms(
        log_likelihood=(logits[:, 0] - np.log(normalizers)).sum(dtype=np.float64),
        gradient=(block_features[..., 0] - expected_features).sum(axis=0),
        information=second_moments - expected_features.T @ expected_features,
    )
