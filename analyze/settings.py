"""The settings of the analyze stage."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from ..formats.text_files import check_encoding
from ..runner.settings.base import StageSettings
from ..runner.settings.validation import check_minimums, check_value
from ..store.urls import resolve_location

# DEFAULT_TRIAL_KS holds the primes from 3 to 97, which are the numbers of clusters in the paper's trials.
DEFAULT_TRIAL_KS = (3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73, 79, 83, 89, 97)
BUILTIN_WORD_SETS = ("nva", "extended", "frequent")

type ConsensusMethod = Literal["profiles", "pairs"]


def resolve_feature_transform(features: str, sides: str) -> str:
    """Return the transform that the setting `analyze.features` selects.

    "auto" selects cube roots if both sides are clustered. With square roots, one very probable neighbour, such as
    "to" before a verb, can outweigh the entire other side.

    Args:
        features: The value of `analyze.features`.
        sides: The value of `analyze.sides`.
    """
    if features != "auto":
        return features
    return "cube_root" if sides == "both" else "hellinger"


@dataclass(frozen=True, kw_only=True)
class AnalyzeSettings(StageSettings):
    """The settings of the analyze stage, which clusters words by their successor representations.

    Attributes:
        words: The word sets to cluster. `nva` is the most frequent nouns, verbs and adjectives, `extended` is the most
            frequent words of 13 universal tags, and `frequent` is the most frequent words regardless of tag. Any other
            value is the path of a word list. If none is given, `nva` and `extended` are used, or `frequent` if the
            corpus has no universal tags.
        encoding: The text encoding of the word lists in `words`.
        words_per_tag: The maximum number of words of each tag in `nva` and `extended`.
        frequent_words: The number of words in `frequent`.
        rows: The version of each SR to cluster: the `stored` row, or its `low_rank` part, which only the learner
            `smoothed` has. `auto` selects the low-rank part for a corpus of fewer than 20 million tokens, whose counts
            add more noise than information.
        features: The transform that is applied to each distribution before PCA: `hellinger` (square roots),
            `cube_root`, `logits` or `probability` (no transform). `auto` selects `cube_root` if both sides are
            clustered, and `hellinger` for one side.
        sides: The distributions to cluster: `successors`, as in the paper, `predecessors` or `both`. With the last
            two, the scores of the successors alone are reported as well.
        variance: The fraction of the variance that PCA keeps, unless `dimensions` is reached first.
        dimensions: The maximum number of PCA components, or `none` for no limit.
        algorithms: The base clustering algorithms: `kmeans`, `bgm` (Bayesian Gaussian mixtures) or both. Each has a
            separate consensus.
        trial_ks: The numbers of clusters in the trials from which the consensus is computed.
        repeats: The number of trials for each value of `trial_ks`.
        kmeans_starts: The number of random initialisations in a k-means trial, of which the best is kept.
        bgm_starts: The number of random initialisations in a mixture trial, of which the best is kept.
        consensus: The distance from which the consensus tree is built. `pairs` is the fraction of the trials that
            separate two words, as in the paper. `profiles` correlates two words' rows of those fractions, which makes
            the largest clusters depend less on the random seed.
        cuts: The values of k at which the consensus tree is cut and the clusters are stored. If none is given, the
            paper's values are used.
        transitions: How the transitions between clusters are weighted. `mass` averages the rows as they are.
            `per_word` first scales each word's mass on the clustered words to 1, as the code of the paper's authors
            does, which gives each word of a cluster the same weight.
        subnetwork: The words whose clusters form the subnetwork. If none is given, the clusters of numbers and dates
            are used.
        subnetwork_k: The subnetwork uses the cut whose k is nearest to this value.
        control: Whether to also cluster the output of the untrained network, as a control. It applies only to the
            learners `fitted` and `td`.
        map: Whether to compute a two-dimensional map of the whole vocabulary.
        figures: Whether to draw the figures.
        classes: Whether the command also updates the classes stage, for the report.
        seed: The random seed of the trials and the layouts.
    """

    words: tuple[str, ...] = ()
    encoding: str = "utf-8"
    words_per_tag: int = 200
    frequent_words: int = 1000

    rows: Literal["auto", "stored", "low_rank"] = "auto"
    features: Literal["auto", "hellinger", "cube_root", "logits", "probability"] = "auto"
    sides: Literal["successors", "predecessors", "both"] = "both"
    variance: float = 0.9999
    dimensions: int | None = 100

    algorithms: tuple[Literal["kmeans", "bgm"], ...] = ("kmeans",)
    trial_ks: tuple[int, ...] = DEFAULT_TRIAL_KS
    repeats: int = 10
    kmeans_starts: int = 1
    bgm_starts: int = 1
    consensus: ConsensusMethod = "profiles"
    cuts: tuple[int, ...] = ()

    transitions: Literal["mass", "per_word"] = "mass"
    subnetwork: tuple[str, ...] = ()
    subnetwork_k: int = 120

    control: bool = True
    map: bool = True
    figures: bool = True
    classes: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        check_value(0 < self.variance <= 1, "analyze.variance", self.variance, "in (0, 1]")
        check_encoding(self.encoding, "analyze.encoding")
        has_distinct_algorithms = 0 < len(self.algorithms) == len(set(self.algorithms))
        check_value(has_distinct_algorithms, "analyze.algorithms", list(self.algorithms), "kmeans, bgm or both")
        requirement = "a list of integers that are at least 2"
        check_value(min(self.trial_ks, default=0) >= 2, "analyze.trial_ks", list(self.trial_ks), requirement)
        check_value(min(self.cuts, default=2) >= 2, "analyze.cuts", list(self.cuts), requirement)
        check_minimums(self, "analyze.", words_per_tag=1, frequent_words=3, dimensions=1, repeats=1)
        check_minimums(self, "analyze.", kmeans_starts=1, bgm_starts=1, subnetwork_k=2, seed=0)

    def resolve_paths(self) -> Self:
        """Return a copy in which the paths of word lists are absolute."""
        words = tuple(name if name in BUILTIN_WORD_SETS else resolve_location(name) for name in self.words)
        return replace(self, words=words)

    def to_manifest_dict(self) -> dict[str, Any]:
        """Return the settings that affect the result. `encoding` is omitted: the decoded word lists are hashed."""
        return {name: value for name, value in asdict(self).items() if name not in ("classes", "encoding")}
