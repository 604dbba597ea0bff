"""Induction of word senses from a sample of token contexts.

Two methods propose to split a word's tokens:

- The *mixture* method tests whether the right neighbour of a frequent word depends on its left neighbour.
- The *transfer* method, which also works for rare words, uses the profiles of all other words: it finds the tokens
  whose contexts are typical of a different group.

A split is accepted only if its two senses resemble clearly different groups. This keeps a noun unsplit, because its
contexts as a subject and as an object differ in the same way as those of every other noun.
"""

import itertools

import numpy as np

from ...store.serialization import Array
from .context_mixture import fit_context_mixtures
from .group_profiles import GroupProfiles, count_tokens, normalize_feature_counts
from .matrices import normalize_rows
from .senses import MAX_SENSE_COUNT, SenseClassifier, get_feature_indices
from .token_contexts import CASE_COUNT, TokenContexts

SPLIT_ROUND_COUNT = 2
# A sense must have at least MIN_SENSE_TOKEN_COUNT tokens, and at least MIN_SENSE_FRACTION of the tokens of its word.
MIN_SENSE_TOKEN_COUNT = 2
MIN_SENSE_FRACTION = 0.05
# A split is accepted only if its margin (see `GroupProfiles.compute_margins`), in nats per token, exceeds
# MIN_MIXTURE_MARGIN for the mixture method or MIN_TRANSFER_MARGIN for the transfer method.
MIN_MIXTURE_MARGIN = 1.5
MIN_TRANSFER_MARGIN = 3.0

# A context mixture is fitted to each of the MAX_MIXTURE_COUNT most frequent senses, provided that the sense has at
# least MIN_MIXTURE_TOKEN_COUNT tokens.
MAX_MIXTURE_COUNT = 3000
MIN_MIXTURE_TOKEN_COUNT = 30
# A context mixture proposes a split only if it improves the log likelihood by more than MIN_GAIN_PER_TOKEN nats per
# token and MIN_TOTAL_GAIN nats in total. Even among thousands of words, few exceed MIN_TOTAL_GAIN by chance.
MIN_GAIN_PER_TOKEN = 0.01
MIN_TOTAL_GAIN = 4

# The transfer method scores a token as the sum of three terms: the group scores of its word, scaled to an effective
# sample size of at most 2 tokens; CONTEXT_WEIGHT times the log likelihood of its neighbours; and CASE_WEIGHT times the
# log likelihood of its letter case.
CONTEXT_WEIGHT = 0.5
CASE_WEIGHT = 2.5
# The transfer method uses only the groups with at least MIN_OPEN_GROUP_SIZE words, which represent open word classes.
# Smaller groups consist of function words, whose context distributions differ from word to word.
MIN_OPEN_GROUP_SIZE = 50
# When the sense classifier is trained, the feature counts of each sense are smoothed with SENSE_PSEUDO_COUNT
# pseudo-tokens from the group profile that gives the sense the highest likelihood.
SENSE_PSEUDO_COUNT = 5

_BATCH_TOKEN_COUNT = 1 << 17


def induce_senses(contexts: TokenContexts, neighbor_groups: Array, group_scores: Array) -> SenseClassifier:
    """Split the sampled tokens of the core words into senses, and train a classifier on the result.

    Args:
        contexts: Tokens of the core words, with their neighbours given by group.
        neighbor_groups: The neighbour group of each word, followed by that of the boundary, shape (words + 1,).
        group_scores: The tempered log posterior of each group for each core word, shape (core words, groups).
    """
    partition = _SensePartition(contexts, int(neighbor_groups[-1]) + 1, group_scores)
    token_groups = partition.predict_token_groups()
    for _ in range(SPLIT_ROUND_COUNT):
        partition.split_senses(partition.propose_mixture_splits(), MIN_MIXTURE_MARGIN)
        # `min_gain=0` rejects a split that does not increase the log likelihood. Among thousands of words, some have a
        # few tokens that fit another group by chance.
        partition.split_senses(partition.propose_transfer_splits(token_groups), MIN_TRANSFER_MARGIN, min_gain=0)
    partition.merge_similar_senses()
    return partition.train_classifier(neighbor_groups)


class _SensePartition:
    """An assignment of the sampled tokens to candidate senses. Initially each core word is one sense.

    Attributes:
        token_senses: The candidate sense of each token, shape (tokens,).
        sense_word_ids: The word id of each candidate sense, shape (senses,).
    """

    def __init__(self, contexts: TokenContexts, neighbor_group_count: int, group_scores: Array) -> None:
        word_count = len(group_scores)
        self.contexts = contexts
        self.neighbor_group_count = neighbor_group_count
        self.group_scores = group_scores
        self.feature_indices = get_feature_indices(contexts, neighbor_group_count)
        self.token_senses = contexts.word_ids.copy()
        self.sense_word_ids = np.arange(word_count)
        self._fitted_size_by_sense: dict[int, int] = {}
        self.word_token_counts = np.bincount(contexts.word_ids, minlength=word_count)
        neighbor_totals = np.bincount(np.append(contexts.left_ids, contexts.right_ids), minlength=neighbor_group_count)
        self.background = normalize_rows(neighbor_totals[None] + 0.1)[0]
        self.profiles = GroupProfiles(
            self._count_features(contexts.word_ids, word_count), group_scores, self.background
        )

    @property
    def sense_count(self) -> int:
        return len(self.sense_word_ids)

    def _count_features(self, token_labels: Array, label_count: int) -> Array:
        """Return the feature counts of the tokens with each label, shape (label_count, context features)."""
        feature_count = 2 * self.neighbor_group_count + CASE_COUNT
        counts = np.zeros(label_count * feature_count, np.int32)
        row_offsets = token_labels * feature_count
        for indices in self.feature_indices:
            # `np.add.at` is fast only if the increment has the dtype of `counts`.
            np.add.at(counts, row_offsets + indices, np.int32(1))
        return counts.reshape(label_count, feature_count)

    def _count_senses_per_word(self) -> Array:
        """Return for each sense the number of senses of its word, shape (senses,)."""
        sense_counts: Array = np.bincount(self.sense_word_ids)[self.sense_word_ids]
        return sense_counts

    def _has_min_size(self, token_counts: Array, word_ids: Array) -> Array:
        """Return whether senses of `word_ids` with `token_counts` tokens are large enough to keep."""
        min_counts = np.maximum(MIN_SENSE_FRACTION * self.word_token_counts[word_ids], MIN_SENSE_TOKEN_COUNT)
        has_min_size: Array = token_counts >= min_counts
        return has_min_size

    def _build_sense_table(self) -> tuple[Array, Array]:
        """Return the ids of the ambiguous words, and their senses padded with -1, shape (words, MAX_SENSE_COUNT)."""
        senses = np.flatnonzero(self._count_senses_per_word() > 1)
        senses = senses[np.argsort(self.sense_word_ids[senses], kind="stable")]
        word_ids, first_indices, rows = np.unique(self.sense_word_ids[senses], return_index=True, return_inverse=True)
        sense_table = np.full((len(word_ids), MAX_SENSE_COUNT), -1)
        sense_table[rows, np.arange(len(senses)) - first_indices[rows]] = senses
        return word_ids, sense_table

    def split_senses(self, is_proposed: Array, min_margin: float, *, min_gain: float = -np.inf) -> None:
        """Move the proposed tokens of each sense to a new sense, if the split exceeds `min_margin` and `min_gain`.

        A word gains at most one sense per call. The split whose smaller half has the most tokens takes precedence.
        """
        pair_counts = self._count_features(2 * self.token_senses + is_proposed, 2 * self.sense_count)
        pair_counts = pair_counts.reshape(self.sense_count, 2, -1)
        pair_sizes = count_tokens(pair_counts)
        smaller_sizes = pair_sizes.min(axis=1)
        is_below_limit = self._count_senses_per_word() < MAX_SENSE_COUNT
        candidates = np.flatnonzero(self._has_min_size(smaller_sizes, self.sense_word_ids) & is_below_limit)

        log_likelihoods = self.profiles.compute_log_likelihoods(
            pair_counts[candidates], self.sense_word_ids[candidates]
        )
        margins = self.profiles.compute_margins(log_likelihoods)
        gains = self.profiles.compute_split_gains(log_likelihoods, pair_sizes[candidates])
        candidates = candidates[(margins > min_margin) & (gains > min_gain)]
        candidates = candidates[np.argsort(-smaller_sizes[candidates], kind="stable")]
        _, first_indices = np.unique(self.sense_word_ids[candidates], return_index=True)
        accepted_senses = candidates[first_indices]

        target_senses = np.arange(self.sense_count)
        target_senses[accepted_senses] = self.sense_count + np.arange(len(accepted_senses))
        self.token_senses = np.where(is_proposed, target_senses[self.token_senses], self.token_senses)
        self.sense_word_ids = np.append(self.sense_word_ids, self.sense_word_ids[accepted_senses])

    def merge_similar_senses(self) -> None:
        """Merge senses of one word whose margin is at most MIN_MIXTURE_MARGIN, leaving the later sense empty.

        Such pairs arise because the senses from different splits have not been compared with each other.
        """
        word_ids, sense_table = self._build_sense_table()
        feature_counts = self._count_features(self.token_senses, self.sense_count)
        target_senses = np.arange(self.sense_count)
        for first_column, second_column in itertools.combinations(range(MAX_SENSE_COUNT), 2):
            sense_pairs = sense_table[:, [first_column, second_column]]
            rows = np.flatnonzero((sense_pairs >= 0).all(axis=1))
            log_likelihoods = self.profiles.compute_log_likelihoods(feature_counts[sense_pairs[rows]], word_ids[rows])
            rows = rows[self.profiles.compute_margins(log_likelihoods) <= MIN_MIXTURE_MARGIN]
            first_senses, second_senses = sense_pairs[rows].T
            target_senses[second_senses] = first_senses
            feature_counts[first_senses] += feature_counts[second_senses]
            sense_table[rows, second_column] = -1
        self.token_senses = target_senses[self.token_senses]

    def _select_mixture_candidates(self, sense_sizes: Array) -> Array:
        """Return the senses to which mixtures are fitted in this round, and record their sizes."""
        frequent_count = min(MAX_MIXTURE_COUNT, int((sense_sizes >= MIN_MIXTURE_TOKEN_COUNT).sum()))
        frequent_senses = np.argsort(-sense_sizes, kind="stable")[:frequent_count].tolist()
        # A sense that has lost no tokens since its last fit is skipped, because it would repeat a rejected proposal.
        candidates = [sense for sense in frequent_senses if self._fitted_size_by_sense.get(sense) != sense_sizes[sense]]
        self._fitted_size_by_sense.update(zip(candidates, sense_sizes[candidates].tolist(), strict=True))
        return np.array(candidates, np.intp)

    def propose_mixture_splits(self) -> Array:
        """Return whether each token is in the second component of a mixture with sufficient gain, shape (tokens,)."""
        group_count = self.neighbor_group_count
        sense_sizes = np.bincount(self.token_senses, minlength=self.sense_count)
        candidates = self._select_mixture_candidates(sense_sizes)
        candidate_count = len(candidates)
        # The tokens of senses that are not in `candidates` are counted in an extra table, `joint_counts[-1]`, which is
        # excluded from the fit and never yields a split.
        table_by_sense = np.full(self.sense_count, candidate_count)
        table_by_sense[candidates] = np.arange(candidate_count)
        token_cells = table_by_sense[self.token_senses] * group_count + self.contexts.left_ids
        token_cells = token_cells * group_count + self.contexts.right_ids
        cell_counts = np.bincount(token_cells, minlength=(candidate_count + 1) * group_count**2)
        joint_counts = cell_counts.reshape(-1, group_count, group_count)
        is_proposed_cell = np.zeros(joint_counts.shape, bool)
        if candidate_count:
            mixtures = fit_context_mixtures(joint_counts[:-1], self.background)
            has_min_gain = mixtures.gains > np.maximum(MIN_GAIN_PER_TOKEN, MIN_TOTAL_GAIN / sense_sizes[candidates])
            is_proposed_cell[:-1] = mixtures.is_second_component & has_min_gain[:, None, None]
        is_proposed: Array = is_proposed_cell.ravel()[token_cells]
        return is_proposed

    def predict_token_groups(self) -> Array:
        """Return the most probable open group of each token. Words of other groups keep their group for all tokens."""
        profiles = self.profiles
        word_ids = self.contexts.word_ids
        group_sizes = np.bincount(profiles.word_groups, minlength=len(profiles.probabilities))
        is_open = (group_sizes >= MIN_OPEN_GROUP_SIZE) & profiles.is_reliable
        feature_weights = np.repeat([CONTEXT_WEIGHT, CASE_WEIGHT], [2 * self.neighbor_group_count, CASE_COUNT])
        feature_scores = (feature_weights * np.log(profiles.probabilities)).T.astype(np.float32, order="C")
        word_scores = np.where(is_open, self.group_scores, -np.inf)
        token_groups: Array = profiles.word_groups[word_ids]
        open_token_indices = np.flatnonzero(is_open[token_groups])
        for start in range(0, len(open_token_indices), _BATCH_TOKEN_COUNT):
            batch = open_token_indices[start : start + _BATCH_TOKEN_COUNT]
            token_scores = word_scores.take(word_ids[batch], axis=0)
            for indices in self.feature_indices:
                token_scores += feature_scores.take(indices[batch], axis=0)
            token_groups[batch] = token_scores.argmax(axis=1)
        return token_groups

    def propose_transfer_splits(self, token_groups: Array) -> Array:
        """Return whether each token's predicted group is the second most frequent one in its sense, shape (tokens,)."""
        # Add one empty column to `group_counts`, so that a second-ranked column exists even if there is only one group.
        column_count = len(self.profiles.probabilities) + 1
        token_cells = self.token_senses * column_count + token_groups
        group_counts = np.bincount(token_cells, minlength=self.sense_count * column_count).reshape(-1, column_count)
        group_counts[np.arange(self.sense_count), group_counts.argmax(axis=1)] = -1
        second_groups = group_counts.argmax(axis=1)
        is_proposed: Array = token_groups == second_groups[self.token_senses]
        return is_proposed

    def _estimate_weights(self) -> tuple[Array, Array]:
        """Return the ids of the ambiguous words, and their naive Bayes weights as in `SenseClassifier.weights`."""
        word_ids, sense_table = self._build_sense_table()
        all_counts = self._count_features(self.token_senses, self.sense_count)
        rows, columns = np.nonzero((sense_table >= 0) & (count_tokens(all_counts)[sense_table] > 0))
        feature_counts = all_counts[sense_table[rows, columns]]
        best_groups = (feature_counts @ np.log(self.profiles.probabilities).T).argmax(axis=1)
        smoothed_counts = feature_counts + SENSE_PSEUDO_COUNT * self.profiles.probabilities[best_groups]
        log_probabilities = np.log(normalize_feature_counts(smoothed_counts))
        # Add the unnormalised log prior of each sense to its letter case columns. Each token has exactly one letter
        # case, so its score includes the prior exactly once.
        log_probabilities[:, -CASE_COUNT:] += np.log(count_tokens(feature_counts))[:, None]
        weights = np.full((len(word_ids), feature_counts.shape[1], MAX_SENSE_COUNT), -np.inf, np.float32)
        weights[rows, :, columns] = log_probabilities
        return word_ids, weights

    def train_classifier(self, neighbor_groups: Array) -> SenseClassifier:
        """Train naive Bayes on the partition.

        Senses to which the classifier assigns too few tokens are removed, and the others are sorted by descending
        token count, until the weights no longer change.
        """
        word_ids, weights = self._estimate_weights()
        while True:
            classifier = SenseClassifier(neighbor_groups=neighbor_groups, ambiguous_word_ids=word_ids, weights=weights)
            token_indices, scores = classifier.compute_scores(self.contexts)
            token_rows = classifier.row_by_word_id[self.contexts.word_ids[token_indices]]
            token_cells = token_rows * MAX_SENSE_COUNT + scores.argmax(axis=1)
            cell_counts = np.bincount(token_cells, minlength=len(word_ids) * MAX_SENSE_COUNT)
            sense_sizes = cell_counts.reshape(-1, MAX_SENSE_COUNT)
            has_min_size = self._has_min_size(sense_sizes, word_ids[:, None])
            is_ambiguous = has_min_size.sum(axis=1) > 1
            sense_order = np.argsort(-sense_sizes, axis=1, kind="stable")
            pruned_weights = np.where(has_min_size[:, None], weights, -np.inf)
            updated_weights = np.take_along_axis(pruned_weights, sense_order[:, None], axis=2)[is_ambiguous]
            if np.array_equal(updated_weights, weights):
                return classifier
            word_ids = word_ids[is_ambiguous]
            weights = updated_weights
