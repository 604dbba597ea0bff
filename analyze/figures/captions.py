"""The figures' captions, which the analyze manifest stores and the report displays."""

from ...store.run import Run
from ..layout import describe_layout
from ..layout_tasks import MAP_CLUSTER_COUNT
from ..settings import AnalyzeSettings
from ..word_sets import WordSet
from .cluster_figures import MAX_GRAPH_CLUSTER_COUNT
from .matrix_figure import compute_matrix_stride

LOSS_CAPTION = (
    "KL loss during training, for each head and as their mean. A curve with more than three points omits the first."
)
# Figures are planned before the subnetwork is selected, so its caption has SUBNETWORK_PLACEHOLDER for its description.
SUBNETWORK_PLACEHOLDER = "{subnetwork}"
_RESCALING_NOTE = "Gaps and outliers are compressed along each axis, so distances in a layout are not meaningful."


def describe_emergence(word_sets: list[WordSet], settings: AnalyzeSettings, gamma: float) -> str:
    """Return the caption of `draw_emergence_figure`.

    Args:
        word_sets: The word sets in the figure.
        settings: The analysis settings. With `control`, the caption mentions the untrained network.
        gamma: The discount factor of the layouts.
    """
    distinct_layouts = dict.fromkeys(describe_layout(len(word_set.words)) for word_set in word_sets)
    layout_clause = " or ".join(distinct_layouts)
    has_tags = any(any(word_set.tags) for word_set in word_sets)
    color_clause = ", coloured by tag" if has_tags else ""
    control_clause = ", beside the successors of a network with random weights" if settings.control else ""
    return f"Each word set at γ = {gamma} in {layout_clause}{color_clause}{control_clause}. {_RESCALING_NOTE}"


def describe_clusters(word_set: WordSet, k: int, settings: AnalyzeSettings, gamma: float) -> str:
    """Return the caption of `draw_cluster_figure`, which names only the panels that the figure has.

    Args:
        word_set: The clustered word set.
        k: The number of clusters.
        settings: The analysis settings. The lower panels show the first of `algorithms`.
        gamma: The discount factor of the clustering.
    """
    panel_names = []
    if any(word_set.tags):
        panel_names.append("tags")
    if k <= MAX_GRAPH_CLUSTER_COUNT:
        panel_names.append("transitions")
    possessive = f"the {settings.algorithms[0]} clusters'" if len(settings.algorithms) > 1 else "their"
    panel_clause = f", with {possessive} {' and '.join(panel_names)}" if panel_names else ""
    return (
        f"Consensus clusters of {word_set.name} at k = {k} and γ = {gamma}, in "
        f"{describe_layout(len(word_set.words))}{panel_clause}. {_RESCALING_NOTE}"
    )


def describe_scores(word_set: WordSet, gamma: float) -> str:
    """Return the caption of `draw_score_figure`.

    Args:
        word_set: The scored word set.
        gamma: The discount factor of the curves over k.
    """
    return f"ARI and NMI of {word_set.name}: over γ at each stored k, and over k at γ = {gamma}."


def describe_subnetwork(word_set: WordSet, gamma: float) -> str:
    """Return the caption of `draw_subnetwork_figure`, with `SUBNETWORK_PLACEHOLDER` for the selected clusters.

    Args:
        word_set: The clustered word set.
        gamma: The discount factor of the transitions.
    """
    return (
        f"Transitions in {word_set.name} at γ = {gamma} among {SUBNETWORK_PLACEHOLDER}, "
        "with each cluster's strongest transition to any other cluster."
    )


def describe_matrix(word_set: WordSet, gamma: float) -> str:
    """Return the caption of `draw_matrix_figure`, which states any subsampling of the words.

    Args:
        word_set: The word set whose submatrix is drawn.
        gamma: The discount factor of the matrix.
    """
    stride = compute_matrix_stride(len(word_set.words))
    word_clause = "the words" if stride == 1 else f"one in {stride} of the words"
    return (
        f"The SR at γ = {gamma} among {word_clause} of {word_set.name}, ordered by cluster at k = {word_set.k}. "
        "Each entry is divided by its column's median, on a logarithmic scale."
    )


def describe_map(run: Run) -> str:
    """Return the caption of `draw_map_figure`.

    Args:
        run: The run whose vocabulary is drawn.
    """
    tag_clause = "by tag, " if run.vocabulary["pos"].is_not_null().any() else ""
    return (
        f"The whole vocabulary's successors at γ = {run.gammas[0]} in {describe_layout(len(run.words))}: "
        f"{tag_clause}by one k-means of up to {MAP_CLUSTER_COUNT} clusters, and by frequency. {_RESCALING_NOTE}"
    )
