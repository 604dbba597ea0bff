"""Writer for the HDF5 format of rsatoolbox's representational dissimilarity matrices (RDMs)."""

import io
from collections.abc import Sequence

import numpy as np

from ..store.serialization import Array

RDM_SUFFIXES = (".h5", ".hdf5")


def serialize_rdms(matrices: Array, *, words: Sequence[str], gammas: Sequence[float], measure: str) -> bytes:
    """Return the content of an HDF5 file that `rsatoolbox.rdm.load_rdm` reads.

    Args:
        matrices: Symmetric matrices, shape (gammas, words, words). Only their upper triangles are stored.
        words: The label of each row and column, stored as the pattern descriptor `word`.
        gammas: The label of each matrix, stored as the RDM descriptor `gamma`.
        measure: The name of the dissimilarity measure.
    """
    import h5py

    row_indices, column_indices = np.triu_indices(len(words), 1)
    buffer = io.BytesIO()
    # Store `words` as an attribute, because rsatoolbox decodes string datasets as ASCII. libver="v108" selects the HDF5
    # 1.8 format, because earlier formats limit the size of an attribute.
    with h5py.File(buffer, "w", libver="v108") as file:
        file["dissimilarities"] = matrices[:, row_indices, column_indices]
        file.attrs["dissimilarity_measure"] = measure
        file.create_group("descriptors")
        file["rdm_descriptors/gamma"] = gammas
        file.create_group("pattern_descriptors").attrs["word"] = words
    return buffer.getvalue()
