"""The tagger's model: Gaussian process regression from the features of annotated senses to one-hot tags."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..analyze.classes.matrices import SparseMatrix, build_one_hot, compute_hellinger_rows, densify_matrix
from ..analyze.classes.mixture import WordFeatures, compute_posterior, temper_scores
from ..analyze.classes.stored_classes import StoredClasses
from ..store.serialization import Array

# `build_kernel_features` multiplies each block of features by one of the *_WEIGHT constants. Four blocks have no
# constant and use the weight 1: the fine class posterior, the fine class probabilities given the suffixes, the word
# shapes and the letter cases.
NEIGHBOR_WEIGHT = 0.7
PREFIX_WEIGHT = 0.7
RELATIVE_WEIGHT = 0.5
AFFIX_WEIGHT = 0.4
COUNT_WEIGHT = 0.1
# The kernel of two feature vectors is exp(KERNEL_CONCENTRATION * (cosine - 1)).
KERNEL_CONCENTRATION = 2.0
# The variance of the observation noise, which is the deviation of an annotation from the latent function.
NOISE_VARIANCE = 0.2


@dataclass(frozen=True)
class KernelFeatures:
    """Feature vectors of unit length, with their dense and sparse columns stored separately.

    Attributes:
        dense_features: Shape (points, dense columns), float32.
        affix_features: Shape (points, affix columns). The scaled one-hot encodings of the suffixes and prefixes.
    """

    dense_features: Array
    affix_features: SparseMatrix

    def __getitem__(self, rows: Array) -> KernelFeatures:
        return KernelFeatures(self.dense_features[rows], self.affix_features[rows])

    def compute_kernel(self, other: KernelFeatures) -> Array:
        """Compute the kernel matrix, of shape (points of `self`, points of `other`).

        Args:
            other: The feature vectors for the columns of the matrix.
        """
        # Convert the nonzero columns of `other.affix_features` to a dense array, because a product of two sparse
        # matrices is slow when its result is dense.
        nonzero_columns = np.unique(other.affix_features.indices)
        cosines = self.affix_features[:, nonzero_columns] @ other.affix_features[:, nonzero_columns].T.toarray()
        cosines += self.dense_features @ other.dense_features.T
        cosines -= 1
        cosines *= KERNEL_CONCENTRATION
        kernel: Array = np.exp(cosines, out=cosines)
        return kernel


def build_kernel_features(
    classes: StoredClasses, features: WordFeatures, fine_labels: Array | None = None
) -> KernelFeatures:
    """Concatenate the weighted feature blocks of some senses or words, and normalise each row to unit length.

    Args:
        classes: The stored classes of the run.
        features: The neighbour counts and spelling features of each point.
        fine_labels: Shape (points,). The fine class to which each point was assigned when the model was fitted, or -1.
            Omit it for out-of-vocabulary words.
    """
    model = classes.fine_model
    self_membership = None if fine_labels is None else _encode_optional_ids(fine_labels, len(model.prior.T))
    affix_probabilities = model.compute_affix_probabilities(features.backoff_chains, self_membership)
    scores = model.combine_scores(features.emission_counts, affix_probabilities)
    scores = temper_scores(scores, features.token_counts, 2) / 2
    blocks = [
        np.sqrt(compute_posterior(scores)),
        NEIGHBOR_WEIGHT * densify_matrix(compute_hellinger_rows(features.following)),
        NEIGHBOR_WEIGHT * densify_matrix(compute_hellinger_rows(features.preceding)),
        COUNT_WEIGHT * np.log(features.token_counts)[:, None],
    ]
    affix_features = sparse.csr_array((len(features.token_counts), 1), dtype=np.float32)
    spelling = features.spelling
    if spelling is not None:
        blocks += [
            np.sqrt(affix_probabilities[0]),
            PREFIX_WEIGHT * np.sqrt(affix_probabilities[1]),
            RELATIVE_WEIGHT * densify_matrix(compute_hellinger_rows(features.relative_counts[0])),
            compute_hellinger_rows(spelling.shape_counts),
            compute_hellinger_rows(spelling.case_counts),
        ]
        max_affix_count = len(classes.sense_statistics.fine_labels)
        affix_id_columns = [*spelling.suffix_ids.T, *spelling.prefix_ids.T]
        affix_blocks = [_encode_optional_ids(affix_ids, max_affix_count) for affix_ids in affix_id_columns]
        affix_features = AFFIX_WEIGHT * sparse.hstack(affix_blocks, format="csr")

    dense_features = np.hstack(blocks, dtype=np.float32)
    squared_norms = np.einsum("ij,ij->i", dense_features, dense_features) + (affix_features**2).sum(axis=1)
    scales = squared_norms[:, None] ** np.float32(-0.5)
    dense_features *= scales
    return KernelFeatures(dense_features, sparse.csr_array(affix_features * scales))


def build_sense_kernel_features(classes: StoredClasses, sense_ids: Array) -> KernelFeatures:
    """Build the kernel features of some senses of the corpus.

    Args:
        classes: The stored classes of the run.
        sense_ids: Shape (points,). The sense of each row of the result.
    """
    features = classes.sense_statistics.get_features(sense_ids)
    return build_kernel_features(classes, features, classes.fine_labels[sense_ids])


def _encode_optional_ids(ids: Array, column_count: int) -> SparseMatrix:
    """Return the one-hot encoding of `ids`, in which the id -1 is a row of zeros."""
    return build_one_hot(ids + 1, column_count + 1)[:, 1:]


class TagRegression:
    """A Gaussian process with one output per tag, fitted to the one-hot tags of the annotated senses.

    Args:
        training_features: The features of the annotated senses.
        tag_indices: Shape (annotated senses,). The tag index of each annotated sense.
    """

    def __init__(self, training_features: KernelFeatures, tag_indices: Array) -> None:
        self._training_features = training_features
        self._gram_matrix = training_features.compute_kernel(training_features).astype(np.float64)
        self._gram_matrix += NOISE_VARIANCE * np.eye(len(tag_indices))
        one_hot_tags = np.eye(tag_indices.max() + 1)[tag_indices]
        self._weights = np.linalg.solve(self._gram_matrix, one_hot_tags).astype(np.float32)

    def predict_probabilities(self, features: KernelFeatures) -> Array:
        """Compute the posterior mean, which estimates the probability of each tag.

        Args:
            features: The points to predict.

        Returns:
            Shape (points, tags). The values are not clipped, so they may lie slightly outside [0, 1].
        """
        probabilities: Array = features.compute_kernel(self._training_features) @ self._weights
        return probabilities

    def compute_covariance(self, features: KernelFeatures) -> Array:
        """Compute the posterior covariance, of shape (points, points). It is the same for every tag.

        Args:
            features: The points for the rows and columns of the matrix.
        """
        cross_kernel = features.compute_kernel(self._training_features)
        coefficients = np.linalg.solve(self._gram_matrix, cross_kernel.T).astype(np.float32)
        covariance: Array = features.compute_kernel(features) - cross_kernel @ coefficients
        return covariance
