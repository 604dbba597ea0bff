"""The type of the classes stage's manifest summary. `store.legacy` supplies the keys that older runs lack."""

from typing import TypedDict, cast

from ...store.manifests import Manifest


class ClassesSummary(TypedDict):
    """The summary in the manifest of the classes stage.

    Attributes:
        k: The number of classes. It is below `requested_k` if the corpus has too few distinguishable word types.
        automatic: Whether `requested_k` was selected by held-out likelihood, and not by `classes.k`.
        types: The number of word types.
        tokens: The number of tokens.
        requested_k: The number of classes that the induction was asked to find.
        ambiguous_types: The number of word types that have several senses.
        senses: The total number of senses of those word types.
    """

    k: int
    automatic: bool
    types: int
    tokens: int
    requested_k: int
    ambiguous_types: int
    senses: int


def get_classes_summary(manifest: Manifest) -> ClassesSummary:
    """Return the manifest's summary with its type.

    Args:
        manifest: A manifest of the classes stage.
    """
    return cast(ClassesSummary, manifest.summary)
