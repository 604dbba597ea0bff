"""The overview that a `Run` displays at the Python prompt and in notebooks."""

from collections.abc import Mapping
from html import escape

from .manifests import Manifest

_LEFT_ALIGNED = ' style="text-align: left"'


def build_overview(manifests: Mapping[str, Manifest]) -> dict[str, str]:
    """Return the main properties of a run, as a line of text for each label.

    Args:
        manifests: The manifests of the finished stages, by stage name. They must include ingest.
    """
    corpus_summary = manifests["ingest"].summary
    corpus_names = ", ".join(corpus_summary["corpus"])
    overview = {"Corpus": f"{corpus_names}: {corpus_summary['tokens']:,} tokens of {corpus_summary['types']:,} types"}
    if "train" in manifests:
        settings = manifests["train"].settings
        word_count = manifests["train"].summary["words"]
        gammas = ", ".join(map(str, settings["gammas"]))
        overview["SRs"] = f"{word_count:,} words at γ = {gammas}, from train.learner={settings['learner']}"
    if "analyze" in manifests:
        overview |= _format_first_scores(manifests["analyze"])
    if "classes" in manifests:
        overview["Classes"] = str(manifests["classes"].summary["k"])
    table_names = _list_table_names(manifests)
    if table_names:
        overview["Tables"] = ", ".join(table_names)
    overview["Finished"] = ", ".join(manifests)
    return overview


def _format_first_scores(analyze_manifest: Manifest) -> dict[str, str]:
    """Return a line of the overview for the first scored clustering of each word set."""
    lines: dict[str, str] = {}
    for row in analyze_manifest.summary["scores"]:
        if row["ari"] is not None:
            scores = f"ARI {row['ari']:z.2f}, NMI {row['nmi']:.2f} at γ = {row['gamma']} and k = {row['k']}"
            lines.setdefault(f"Clusters of {row['words']}", scores)
    return lines


def _list_table_names(manifests: Mapping[str, Manifest]) -> list[str]:
    """Return the names of the Parquet files directly in `analysis/`, as `Run.table` accepts them."""
    table_names = []
    for manifest in manifests.values():
        for path in manifest.files:
            file_name = path.removeprefix("analysis/")
            if file_name.endswith(".parquet") and "/" not in file_name:
                table_names.append(file_name.removesuffix(".parquet"))
    return table_names


def render_overview_html(title: str, overview: Mapping[str, str]) -> str:
    """Return an overview as an HTML table, with all text escaped.

    Args:
        title: The caption of the table.
        overview: The text of each row, by its label.
    """
    rows = "".join(
        f"<tr><th{_LEFT_ALIGNED}>{escape(label)}</th><td{_LEFT_ALIGNED}>{escape(text)}</td></tr>"
        for label, text in overview.items()
    )
    return f"<table><caption{_LEFT_ALIGNED}>{escape(title)}</caption>{rows}</table>"
