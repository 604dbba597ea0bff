"""The types of the analyze stage's manifest summary. `store.legacy` supplies the keys that older runs lack."""

from typing import Literal, NotRequired, TypedDict, cast

from ..store.manifests import Manifest
from .settings import ConsensusMethod

# Predecessor distributions are either estimated by a learner ("trained") or derived from the columns of the SR by
# Bayes' rule ("columns").
type PredecessorSource = Literal["trained", "columns"]

SCORE_NAMES = ("ari", "nmi", "purity")


class WordSetSummary(TypedDict):
    """The size of one word set and of its consensus.

    Attributes:
        words: The number of words.
        k: The number of clusters that summaries and figures show.
        trials: The number of trials for each algorithm, or None for an older run that did not record it.
        sampled_words: The number of words on which each k-means converged.
    """

    words: int
    k: int
    trials: int | None
    sampled_words: int


class ScoreRecord(TypedDict):
    """The scores of one clustering. They are None if the word set has fewer than two distinct tags.

    Attributes:
        words: The name of the word set.
        algorithm: "kmeans" or "bgm".
        gamma: The discount factor.
        k: The number of clusters.
        ari: The adjusted Rand index.
        nmi: The normalised mutual information.
        purity: The accuracy when each cluster predicts its most frequent tag.
        ari_min: The lowest ARI of this clustering and of those from resampled trials, or None without resampling.
        ari_max: The highest ARI, likewise.
        nmi_min: The lowest NMI, likewise.
        nmi_max: The highest NMI, likewise.
        purity_min: The lowest purity, likewise.
        purity_max: The highest purity, likewise.
    """

    words: str
    algorithm: str
    gamma: float
    k: int
    ari: float | None
    nmi: float | None
    purity: float | None
    ari_min: float | None
    ari_max: float | None
    nmi_min: float | None
    nmi_max: float | None
    purity_min: float | None
    purity_max: float | None


class PcaRecord(TypedDict):
    """The PCA of one word set at one γ.

    Attributes:
        words: The name of the word set.
        gamma: The discount factor.
        components: The number of components that were kept.
        variance: The fraction of the total variance that those components explain.
        sketched: Whether the PCA was approximate.
    """

    words: str
    gamma: float
    components: int
    variance: float
    sketched: bool


class ScoreSummary(TypedDict):
    """The scores of each word set at its main k, for each γ and algorithm.

    Attributes:
        scores: The scores of the features that the settings select.
        successor_scores: The scores of the successors alone. The key is absent if `analyze.sides` is "successors" or
            no word set has tags.
    """

    scores: list[ScoreRecord]
    successor_scores: NotRequired[list[ScoreRecord]]


class AnalyzeSummary(ScoreSummary):
    """The summary in the manifest of the analyze stage. It also has the keys of `ScoreSummary`.

    Attributes:
        word_sets: The summary of each word set, by name.
        predecessors: The source of the predecessor distributions, or None if only successors were clustered.
        low_rank: Whether the low-rank part of the SRs was clustered instead of the stored rows.
        consensus: The value of `analyze.consensus`, which the settings of an older run lack.
        pca: One record for each word set and γ. The list is empty for an older run that did not record them.
        figures: The caption of each figure, by name.
    """

    word_sets: dict[str, WordSetSummary]
    predecessors: PredecessorSource | None
    low_rank: bool
    consensus: ConsensusMethod
    pca: list[PcaRecord]
    figures: dict[str, str]


def get_analyze_summary(manifest: Manifest) -> AnalyzeSummary:
    """Return the manifest's summary with its type.

    Args:
        manifest: A manifest of the analyze stage.
    """
    return cast(AnalyzeSummary, manifest.summary)
