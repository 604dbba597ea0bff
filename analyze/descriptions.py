"""Descriptions of a finished analysis: the summary lines of the command and the sentences of a methods section."""

from collections.abc import Callable, Iterable, Iterator

from ..runner.settings.conversion import build_settings
from ..store.legacy import has_context_features
from ..store.manifests import Manifest
from ..store.word_types import NO_TAGS_MESSAGE
from .settings import AnalyzeSettings, resolve_feature_transform
from .summary import AnalyzeSummary, ScoreRecord, get_analyze_summary

_TRANSFORM_PHRASES = {
    "hellinger": "the square roots of",
    "cube_root": "the cube roots, scaled to unit length, of",
    "logits": "the logits of",
    "probability": "the entries of",
}
_SIDE_PHRASES = {
    "successors": "successor distribution",
    "predecessors": "predecessor distribution",
    "both": "successor and predecessor distributions",
}
_CONSENSUS_PHRASES = {
    "pairs": "the co-association of",
    "profiles": "the correlations between the words' co-association profiles in",
}
_ALGORITHM_NAMES = {"kmeans": "k-means", "bgm": "Bayesian Gaussian mixture"}


def _get_score_key(record: ScoreRecord) -> tuple[str, str, float]:
    return record["words"], record["algorithm"], record["gamma"]


def _format_score(score: float | None, minimum: float | None, maximum: float | None) -> str:
    return f"{score:z.3f}" if minimum is None else f"{score:z.3f} ({minimum:z.2f} to {maximum:z.2f})"


def _format_scores(record: ScoreRecord) -> str:
    ari = _format_score(record["ari"], record["ari_min"], record["ari_max"])
    nmi = _format_score(record["nmi"], record["nmi_min"], record["nmi_max"])
    purity = _format_score(record["purity"], record["purity_min"], record["purity_max"])
    return f"ARI {ari}  NMI {nmi}  purity {purity}"


def format_analysis_summary(manifest: Manifest) -> Iterator[str]:
    """Yield a line with the sizes of the word sets, and then the scores of each clustering that has them.

    Args:
        manifest: A manifest of the analyze stage.
    """
    summary = get_analyze_summary(manifest)
    yield ", ".join(f"{name} has {word_set['words']:,} words" for name, word_set in summary["word_sets"].items()) + "."
    successor_records = {_get_score_key(record): record for record in summary.get("successor_scores", ())}
    scored_records = [record for record in summary["scores"] if record["ari"] is not None]
    if any(record["ari_min"] is not None for record in scored_records):
        yield "Each score is followed by its range over resampled trials."
    for record in scored_records:
        title = f"{record['words']:<9} {record['algorithm']:<6} γ = {record['gamma']:<4} k = {record['k']:<3}"
        yield f"{title} {_format_scores(record)}"
        baseline = successor_records.get(_get_score_key(record))
        if baseline:
            yield f"{'successors alone:':>{len(title)}} {_format_scores(baseline)}"
    if not scored_records:
        yield NO_TAGS_MESSAGE


def _read_settings(manifest: Manifest) -> AnalyzeSettings:
    values = dict(manifest.settings)
    if has_context_features(manifest.settings):
        del values["features"]
    return build_settings(AnalyzeSettings, values, prefix="analyze.")


def describe_clustered_features(manifest: Manifest) -> str:
    """Return a noun phrase for the vectors that were clustered, such as "the logits of each word's ...".

    Args:
        manifest: A manifest of the analyze stage.
    """
    if has_context_features(manifest.settings):
        return "the classes of each word's neighbours and its spelling, and no SR"
    settings = _read_settings(manifest)
    transform = resolve_feature_transform(settings.features, settings.sides)
    part = "the low-rank part of " if get_analyze_summary(manifest)["low_rank"] else ""
    return f"{_TRANSFORM_PHRASES[transform]} {part}each word's {_SIDE_PHRASES[settings.sides]}"


def _format_range(values: Iterable[float], format_value: Callable[[float], str] = "{:,}".format) -> str:
    """Return "MINIMUM to MAXIMUM", or a single value if both have the same formatted text."""
    sorted_values = sorted(values)
    minimum_text = format_value(sorted_values[0])
    maximum_text = format_value(sorted_values[-1])
    return minimum_text if minimum_text == maximum_text else f"{minimum_text} to {maximum_text}"


def _format_variance(fraction: float) -> str:
    # A fraction above 0.99 is formatted with two decimal places, so that 99.99% is not rounded to 100%.
    return f"{fraction:.2%}" if fraction > 0.99 else f"{fraction:.0%}"


def _describe_pca(summary: AnalyzeSummary, settings: AnalyzeSettings) -> Iterator[str]:
    if not summary["pca"]:
        # `summary["pca"]` is empty for a run from an earlier release, which did not record the explained variance.
        components = f"up to {settings.dimensions} components" if settings.dimensions else "enough components"
        yield f"PCA reduced them to {components}, and the variance that these kept was not recorded."
        return
    for name in summary["word_sets"]:
        records = [record for record in summary["pca"] if record["words"] == name]
        method = "an approximate PCA" if records[0]["sketched"] else "PCA"
        variance = _format_range((record["variance"] for record in records), _format_variance)
        component_count = _format_range(record["components"] for record in records)
        qualifier = ", depending on γ" if " to " in variance else ""
        yield f"For {name}, {method} kept {variance} of the variance in {component_count} components{qualifier}."


def _format_trial_count(summary: AnalyzeSummary, settings: AnalyzeSettings) -> str:
    """Return the range of the word sets' trial counts, or their upper bound if the run did not record them."""
    trial_counts = [word_set["trials"] for word_set in summary["word_sets"].values() if word_set["trials"] is not None]
    if not trial_counts:
        return f"up to {len(settings.trial_ks) * settings.repeats}"
    return _format_range(trial_counts)


def describe_analysis_methods(manifest: Manifest) -> Iterator[str]:
    """Yield sentences for the methods section of a paper.

    Args:
        manifest: A manifest of the analyze stage.
    """
    summary = get_analyze_summary(manifest)
    settings = _read_settings(manifest)
    word_sets = summary["word_sets"]
    set_names = " and ".join(f"{name} ({word_set['words']:,} words)" for name, word_set in word_sets.items())
    yield f"For the word sets {set_names}, we clustered {describe_clustered_features(manifest)}."
    if summary["predecessors"] == "columns":
        yield "Predecessors were derived from the columns of the successor representation by Bayes' rule."
    yield from _describe_pca(summary, settings)
    trial_count = _format_trial_count(summary, settings)
    algorithms = " and, separately, ".join(_ALGORITHM_NAMES[algorithm] for algorithm in settings.algorithms)
    distances = _CONSENSUS_PHRASES[summary["consensus"]]
    yield f"Clusters came from average linkage on {distances} {trial_count} {algorithms} trials."
    for name, word_set in word_sets.items():
        sample_size = word_set["sampled_words"]
        if sample_size < word_set["words"]:
            yield f"For {name}, each k-means was initialised by fitting a random sample of {sample_size:,} words."
