"""PCA of the successor distributions of the whole vocabulary, in Hellinger geometry."""

import numpy as np

from ..store.run import Run
from ..store.serialization import Array
from .features import create_feature_reader, create_stored_readers
from .pca import compute_pca_scores

DEFAULT_DIMENSIONS = 100


def compute_vocabulary_vectors(run: Run, gamma: float | None = None, *, dimensions: int = DEFAULT_DIMENSIONS) -> Array:
    """Return the PCA scores of the square roots of all successor distributions.

    Args:
        run: A trained run.
        gamma: One of the run's discount factors. The default is the first.
        dimensions: The maximum number of components.

    Returns:
        The scores, shape (vocabulary, components), float32.
    """
    vocabulary_size = len(run.words)
    readers = create_stored_readers(run, run.gammas[run.get_gamma_index(gamma)], "successors")
    read_features = create_feature_reader(readers, np.arange(vocabulary_size), "hellinger")
    return compute_pca_scores(read_features, vocabulary_size, dimensions=dimensions).astype(np.float32)
