"""The summary in the train stage's manifest."""

from typing import TypedDict, cast

from ..store.manifests import Manifest


class TrainSummary(TypedDict):
    """The summary in the manifest of the train stage.

    Attributes:
        words: The size of the vocabulary, including `<eos>` and the unknown-word tokens.
        unknown_share: The fraction of the corpus's tokens that are outside the vocabulary.
        hardware: The device and the floating-point type that training used.
        held_out: The validation loss in nats, by discount factor as a string. It is empty without validation text.
    """

    words: int
    unknown_share: float
    hardware: str
    held_out: dict[str, float]


def get_train_summary(manifest: Manifest) -> TrainSummary:
    """Return a manifest's summary with its static type.

    Args:
        manifest: A manifest of the train stage.
    """
    return cast(TrainSummary, manifest.summary)
