"""The settings of the classes stage."""

from dataclasses import dataclass

from ...runner.settings.base import StageSettings
from ...runner.settings.validation import check_minimums, check_value

# `classes.k` is limited to MAX_CLASS_COUNT to bound memory, because the model stores a probability for each pair of a
# core word and a class.
MAX_CLASS_COUNT = 1000


@dataclass(frozen=True, kw_only=True)
class ClassesSettings(StageSettings):
    """The settings of the classes stage, which assigns a class to every word without using tags.

    Attributes:
        k: The number of classes, from 2 to 1000. With `auto`, it is the number that maximises the held-out likelihood
            minus a penalty per class. The option `--k` also sets it.
        spelling: Whether affixes, stems, letter case, digits and punctuation marks are used as features, in addition
            to the neighbouring words. With `false`, the classes depend on distribution alone.
        seed: The random seed of the initial classes and of all samples.
    """

    k: int | None = None
    spelling: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        is_valid_k = self.k is None or 2 <= self.k <= MAX_CLASS_COUNT
        check_value(is_valid_k, "classes.k", self.k, f"from 2 to {MAX_CLASS_COUNT}")
        check_minimums(self, "classes.", seed=0)
