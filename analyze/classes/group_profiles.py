"""The context distributions of groups of words, against which a proposed split into senses is tested.

A *group* is a union of fine classes. Its *profile* is the distribution of its tokens' context features: the left
neighbour's group, the right neighbour's group and the letter case. Arrays of feature counts have a last axis in the
layout of `senses.get_feature_indices`.
"""

import numpy as np

from ...store.serialization import Array
from .matrices import build_one_hot, normalize_rows
from .mixture import compute_posterior
from .token_contexts import CASE_COUNT, CASE_UNKNOWN

# Only words with at least MIN_PROFILE_TOKEN_COUNT tokens contribute to a profile. The group of a rarer word is
# overfitted to its few contexts, so such words would produce, for example, one profile for names that occur as subjects
# and another for names that occur as objects.
MIN_PROFILE_TOKEN_COUNT = 20
# A profile is reliable only if the words that contribute to it have at least MIN_GROUP_TOKEN_COUNT tokens in total,
# because a profile from fewer tokens is overfitted.
MIN_GROUP_TOKEN_COUNT = 200
# The left and right neighbour distributions of a profile are each smoothed with GROUP_PSEUDO_COUNT pseudo-tokens from
# the background distribution. Its letter case distribution is smoothed with CASE_PSEUDO_COUNT pseudo-tokens per case.
GROUP_PSEUDO_COUNT = 20
CASE_PSEUDO_COUNT = 0.5
# The posterior over groups is computed from the log likelihood of a sense scaled to an effective sample size of
# POSTERIOR_TOKEN_COUNT tokens, so that a small difference in likelihood between two groups does not cause a split.
POSTERIOR_TOKEN_COUNT = 4

# _UNRELIABLE_GROUP_PENALTY nats are subtracted from the log likelihood of a group whose profile is unreliable, so that
# the reliable groups take precedence.
_UNRELIABLE_GROUP_PENALTY = 1e3


def count_tokens(feature_counts: Array) -> Array:
    """Return the number of tokens in each vector of feature counts, which is the sum of its letter case counts.

    Args:
        feature_counts: Counts of shape (..., context features).
    """
    token_counts: Array = feature_counts[..., -CASE_COUNT:].sum(axis=-1)
    return token_counts


def normalize_feature_counts(feature_counts: Array) -> Array:
    """Return P(left group), P(right group) and P(letter case), concatenated. `CASE_UNKNOWN` has probability 1.

    Args:
        feature_counts: Counts of shape (rows, context features). The result has the same shape.
    """
    group_count = (feature_counts.shape[1] - CASE_COUNT) // 2
    left_counts, right_counts, case_counts = np.split(feature_counts, [group_count, 2 * group_count], axis=1)
    return np.hstack(
        [
            normalize_rows(left_counts),
            normalize_rows(right_counts),
            normalize_rows(case_counts[:, :CASE_UNKNOWN]),
            np.ones((len(feature_counts), 1)),
        ]
    )


class GroupProfiles:
    """The profiles of all groups.

    Attributes:
        word_groups: The highest-scoring group of each core word, shape (core words,).
        probabilities: The profiles, shape (groups, context features).
        is_reliable: Whether each profile is based on at least MIN_GROUP_TOKEN_COUNT tokens, shape (groups,).
    """

    def __init__(self, word_feature_counts: Array, group_scores: Array, background: Array) -> None:
        """Estimate the profiles.

        Args:
            word_feature_counts: The feature counts of each core word, shape (core words, context features).
            group_scores: The log posterior of each group for each core word, shape (core words, groups).
            background: The distribution of all neighbours over the neighbour groups.
        """
        self.word_groups = group_scores.argmax(axis=1)
        is_frequent = count_tokens(word_feature_counts) >= MIN_PROFILE_TOKEN_COUNT
        self._word_counts = word_feature_counts * is_frequent[:, None]
        side_prior = GROUP_PSEUDO_COUNT * background
        prior_counts = np.concatenate([side_prior, side_prior, np.full(CASE_COUNT, CASE_PSEUDO_COUNT)])
        words_by_group = build_one_hot(self.word_groups, group_scores.shape[1]).T
        self._group_counts = words_by_group @ self._word_counts + prior_counts
        self.probabilities = normalize_feature_counts(self._group_counts)
        self.is_reliable = count_tokens(self._group_counts) >= MIN_GROUP_TOKEN_COUNT

    def compute_log_likelihoods(self, pair_counts: Array, word_ids: Array) -> Array:
        """Return the mean log likelihood of each sense's tokens under each profile, in nats per token.

        The counts of each word are subtracted from the profile of its group, which could otherwise fit all its senses.

        Args:
            pair_counts: The feature counts of pairs of senses, shape (pairs, 2, context features).
            word_ids: The word to which both senses of each pair belong, shape (pairs,).

        Returns:
            An array of shape (pairs, 2, groups).
        """
        mean_counts = pair_counts / count_tokens(pair_counts)[..., None]
        log_likelihoods: Array = mean_counts @ np.log(self.probabilities).T
        groups = self.word_groups[word_ids]
        leave_one_out_profiles = normalize_feature_counts(self._group_counts[groups] - self._word_counts[word_ids])
        leave_one_out_values = np.einsum("wpc,wc->wp", mean_counts, np.log(leave_one_out_profiles))
        log_likelihoods[np.arange(len(word_ids)), :, groups] = leave_one_out_values
        return log_likelihoods

    def compute_margins(self, log_likelihoods: Array) -> Array:
        """Return Σ_g (L₁(g) - L₂(g)) (P₁(g) - P₂(g)) for each pair of senses, in nats per token, shape (pairs,).

        L is a sense's mean log likelihood and P its posterior over the groups g. The margin is how much better the two
        senses are explained by their respective groups than by each other's.

        Args:
            log_likelihoods: L, from `compute_log_likelihoods`, shape (pairs, 2, groups).
        """
        penalties = _UNRELIABLE_GROUP_PENALTY * ~self.is_reliable
        posteriors = compute_posterior(POSTERIOR_TOKEN_COUNT * log_likelihoods - penalties)
        likelihood_differences = log_likelihoods[:, 0] - log_likelihoods[:, 1]
        margins: Array = (likelihood_differences * (posteriors[:, 0] - posteriors[:, 1])).sum(axis=1)
        return margins

    def compute_split_gains(self, log_likelihoods: Array, token_counts: Array) -> Array:
        """Return the log-likelihood gain in nats of a separate group per sense over one shared group, shape (pairs,).

        The cost of encoding the sense of each token is subtracted.

        Args:
            log_likelihoods: The result of `compute_log_likelihoods`, shape (pairs, 2, groups).
            token_counts: The number of tokens of each sense, shape (pairs, 2).
        """
        penalties = _UNRELIABLE_GROUP_PENALTY * ~self.is_reliable
        total_log_likelihoods = (log_likelihoods - penalties) * token_counts[..., None]
        assignment_log_likelihoods = token_counts * np.log(normalize_rows(token_counts))
        split_log_likelihoods = (total_log_likelihoods.max(axis=2) + assignment_log_likelihoods).sum(axis=1)
        gains: Array = split_log_likelihoods - total_log_likelihoods.sum(axis=1).max(axis=1)
        return gains
