"""The settings of the Chimaera simulations, of their layers, and of the two kinds of empirical input."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..runner.settings.validation import check_minimums, check_value
from .grammar import normalize_class_name

type Preparation = Literal["none", "kmeans", "splits"]

# A layer's `size` is limited to MAX_LAYER_SIZE, because the number of weights and associations grows as size⁴, and the
# training time as size⁵.
MAX_LAYER_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class LayerSettings:
    """The `layers.N.*` settings of one self-organising layer. N counts from 1, as in `layers.4.carry`.

    Attributes:
        tau: The activation threshold τ. A node is active if its match with the input is within τ of a perfect match.
        size: The side length of the layer's toroidal grid, which is also the initial learning radius. Simulation 1
            uses the size of the first layer.
        match: How a node's weights are compared with the input: `co-occurrence`, which is the cosine, or `euclidean`.
        recurrent: Whether the layer also receives its previous output as input.
        carry: The fraction ρ of the layer's output that persists to the next step.
        learning_rate: The fraction by which the winning node's weights move towards the input.
    """

    tau: float = 1.0
    size: int = 20
    match: Literal["co-occurrence", "euclidean"] = "co-occurrence"
    recurrent: bool = False
    carry: float = 0.0
    learning_rate: float = 0.75

    def __post_init__(self) -> None:
        check_value(0 < self.tau <= 1, "layers.N.tau", self.tau, "above 0 and at most 1")
        check_value(0 < self.learning_rate <= 1, "layers.N.learning_rate", self.learning_rate, "above 0 and at most 1")
        check_value(2 <= self.size <= MAX_LAYER_SIZE, "layers.N.size", self.size, f"from 2 to {MAX_LAYER_SIZE}")
        check_value(0 <= self.carry < 1, "layers.N.carry", self.carry, "at least 0 and below 1")

    @property
    def node_count(self) -> int:
        """The number of nodes in the grid."""
        return self.size**2

    @property
    def recurrent_input_count(self) -> int:
        """The number of input dimensions that hold the layer's previous output."""
        return self.node_count if self.recurrent else 0


# PAPER_LAYERS follows the paper's Appendix 2. The available text of the paper does not give the fourth layer's decay
# rate, so its `carry` is assumed to equal the fifth layer's, which is `network.TOP_LAYER_CARRY`.
PAPER_LAYERS = (
    LayerSettings(tau=1.0),
    LayerSettings(tau=0.5),
    LayerSettings(tau=0.5),
    LayerSettings(tau=0.02, recurrent=True, carry=0.25),
    LayerSettings(tau=0.01),
)


@dataclass(frozen=True, kw_only=True)
class NormsSettings:
    """The `norms.*` settings, which control how a table of feature norms is read.

    Attributes:
        word_column: The name of the column that holds the words.
        class_column: The name of the column that holds each word's class.
        classes: For each class, the values of the class column that denote it, as in `norms.classes.NOUN=noun,name`.
            Any other value is read as the name of a class.
        features: The feature columns, each given as a name or as a range such as `Vision..Arousal`. If this is empty,
            every other numeric column is a feature.
        exclude: Columns or ranges of columns that are not used as features.
        preparation: How the vectors are reduced to one cluster per class before the network reads them: `splits`,
            `kmeans` or `none`. The other two methods are run as controls.
    """

    word_column: str = "word"
    class_column: str = "pos"
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    preparation: Preparation = "splits"

    def __post_init__(self) -> None:
        check_value(bool(self.word_column.strip()), "norms.word_column", self.word_column, "a column name")
        check_value(bool(self.class_column.strip()), "norms.class_column", self.class_column, "a column name")
        is_distinct = self.word_column.casefold() != self.class_column.casefold()
        check_value(
            is_distinct, "norms.class_column", self.class_column, f"different from norms.word_column={self.word_column}"
        )
        labels_by_class = {normalize_class_name(name): labels for name, labels in self.classes.items()}
        object.__setattr__(self, "classes", labels_by_class)


@dataclass(frozen=True, kw_only=True)
class BridgeSettings:
    """The `bridge.*` settings, which control how the successor representations of a run become input vectors.

    Attributes:
        gamma: The discount factor whose successor representations are read. If it is not set, the run's first is used.
        words_per_class: How many of the most frequent words of each tag are used to fill the templates.
        words: The path of a table with the columns `word` and `pos`, whose words are used instead of the most frequent
            ones. It is required for a run without tags.
        contexts: How many of the most frequent words serve as features.
        predecessors: Whether a word's features include the words that precede it, as well as those that follow it.
        preparation: How the vectors are reduced to one cluster per class before the network reads them: `kmeans`,
            `splits` or `none`. The other two methods are run as controls.
    """

    gamma: float | None = None
    words_per_class: int = 200
    words: str | None = None
    contexts: int = 1000
    predecessors: bool = True
    preparation: Preparation = "kmeans"

    def __post_init__(self) -> None:
        check_minimums(self, "bridge.", words_per_class=2, contexts=2)


@dataclass(frozen=True, kw_only=True)
class ChimaeraSettings:
    """The settings of the Chimaera simulations.

    Attributes:
        seed: The first random seed.
        seeds: The number of consecutive seeds with which each simulation is run.
        training_sentences: The number of training sentences for each template.
        test_sentences: The number of test sentences for each template.
        layers: The layers of Simulation 2, from the input upwards. The paper's five layers have τ = 1, 0.5, 0.5, 0.02
            and 0.01, and the fourth is recurrent with ρ = 0.25.
        norms: The settings for a table of feature norms.
        bridge: The settings for the successor representations of a run.
    """

    seed: int = 0
    seeds: int = 10
    training_sentences: int = 3
    test_sentences: int = 10
    layers: tuple[LayerSettings, ...] = PAPER_LAYERS
    norms: NormsSettings = field(default_factory=NormsSettings)
    bridge: BridgeSettings = field(default_factory=BridgeSettings)

    def __post_init__(self) -> None:
        check_minimums(self, "", seed=0, seeds=1, training_sentences=1, test_sentences=2)
        check_value(len(self.layers) > 0, "layers", list(self.layers), "at least one [[layers]] table")
