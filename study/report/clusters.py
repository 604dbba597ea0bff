"""The page's data about the consensus clusters: each cut's scores, memberships, transitions and graph layout."""

from typing import TypedDict

import numpy as np
import polars as pl

from ...analyze.figures.colors import TagPalette, assign_cluster_colors, assign_tag_colors
from ...analyze.summary import get_analyze_summary
from ...analyze.transitions import build_transition_table, read_sr_submatrix
from ...store.manifests import Manifest
from ...store.run import Run
from ..cuts import CUT_COLUMNS
from .graph_layout import compute_graph_layout
from .payloads import Payloads, encode_json_payload

# The page displays the ARI from each table in `COMPARISON_TABLE_NAMES` that exists, next to the ARI from the table
# `metrics`.
COMPARISON_TABLE_NAMES = ("successors", "control")
# For each cluster, a cut's payload includes the `MAX_TRANSITIONS_PER_CLUSTER` outgoing transitions with the highest
# `mass`, and the same number of incoming transitions.
MAX_TRANSITIONS_PER_CLUSTER = 8


class WordSetRecord(TypedDict):
    """One value of `reportData.wordSets`.

    Attributes:
        k: The word set's main number of clusters.
        wordIds: The vocabulary id of each word.
    """

    k: int
    wordIds: list[int]


class CutPayload(TypedDict):
    """The data of one cut, which `loadSelectedCut` in `scripts/cuts.js` reads.

    Attributes:
        clusterIds: The cluster of each word, in the order of `WordSetRecord.wordIds`.
        clusters: One row per cluster, with `purity`, `tag`, `color`, its graph position `x` and `y`, and
            `internalMass`, the fraction of its SR mass within the word set.
        transitions: The columns `source`, `target`, `top`, `mass` and `share`, by descending `mass`.
    """

    clusterIds: list[int]
    clusters: pl.DataFrame
    transitions: pl.DataFrame


def read_cut_scores(run: Run, analyze_manifest: Manifest) -> pl.DataFrame:
    """Return the table `metrics`, with a column of ARI values for each of `COMPARISON_TABLE_NAMES` that exists.

    Args:
        run: An analysed run.
        analyze_manifest: The manifest of its analyze stage.
    """
    metrics = run.table("metrics")
    for table_name in COMPARISON_TABLE_NAMES:
        if f"analysis/{table_name}.parquet" in analyze_manifest.files:
            comparison = run.table(table_name).select(*CUT_COLUMNS, pl.col("ari").alias(table_name))
            metrics = metrics.join(comparison, on=CUT_COLUMNS, how="left", maintain_order="left")
    return metrics


def read_word_set_records(run: Run, analyze_manifest: Manifest) -> dict[str, WordSetRecord]:
    """Return the record of each clustered word set, by name.

    Args:
        run: An analysed run.
        analyze_manifest: The manifest of its analyze stage.
    """
    word_table = run.table("words")
    records = {}
    for name, word_set_summary in get_analyze_summary(analyze_manifest)["word_sets"].items():
        word_ids = [run.get_word_id(word) for word in word_table.filter(words=name)["word"]]
        records[name] = WordSetRecord(k=word_set_summary["k"], wordIds=word_ids)
    return records


def encode_cuts(run: Run, analyze_manifest: Manifest) -> Payloads:
    """Return a `CutPayload` named `cut-N` for each row N of the table `metrics`.

    Args:
        run: An analysed run.
        analyze_manifest: The manifest of its analyze stage.
    """
    word_sets = read_word_set_records(run, analyze_manifest)
    word_table = run.table("words")
    memberships_by_cut = run.table("clusters").partition_by(CUT_COLUMNS, as_dict=True)
    composition_by_cut = run.table("composition").partition_by(CUT_COLUMNS, as_dict=True)
    transitions_by_cut = run.table("transitions").partition_by(CUT_COLUMNS, as_dict=True)
    # With analyze.transitions="per_word" the stored `mass` is rescaled. The page displays `mass` as a fraction of all
    # successors, so `mass` is recomputed from the SR matrix in that case. The setting is read from the manifest's
    # dictionary because `AnalyzeSettings` rejects values that older runs recorded, such as analyze.features="contexts".
    is_mass_rescaled = analyze_manifest.settings["transitions"] == "per_word"

    payloads = {}
    cuts = run.table("metrics").select(CUT_COLUMNS).with_row_index()
    for (word_set_name, gamma), cut_group in cuts.group_by("words", "gamma", maintain_order=True):
        palette = assign_tag_colors(word_table.filter(words=word_set_name)["pos"].to_list())
        word_ids = np.array(word_sets[word_set_name]["wordIds"])
        sr_submatrix = read_sr_submatrix(run, word_ids, gamma) if is_mass_rescaled else None
        for cut_index, *cut_values in cut_group.iter_rows():
            cut_key = tuple(cut_values)
            memberships = memberships_by_cut[cut_key]
            transitions = transitions_by_cut[cut_key]
            if sr_submatrix is not None:
                cluster_ids = memberships["cluster"].to_numpy()
                unscaled_transitions = build_transition_table(sr_submatrix, cluster_ids, per_word=False)
                transitions = transitions.with_columns(unscaled_transitions["mass"])
            cut_payload = _build_cut_payload(memberships, composition_by_cut[cut_key], transitions, palette)
            payloads[f"cut-{cut_index}"] = encode_json_payload(cut_payload)
    return payloads


def _build_cut_payload(
    memberships: pl.DataFrame, composition: pl.DataFrame, transitions: pl.DataFrame, palette: TagPalette
) -> CutPayload:
    """Combine one cut's rows of the tables `clusters`, `composition` and `transitions`."""
    edges = transitions.filter("top", pl.col("mass") > 0)
    x, y = compute_graph_layout(len(composition), edges["source"].to_numpy(), edges["target"].to_numpy())
    internal_masses = transitions.group_by("source", maintain_order=True).agg(pl.sum("mass"))["mass"]
    colors = pl.Series(assign_cluster_colors(composition["pos"].to_list(), palette))
    return CutPayload(
        clusterIds=memberships["cluster"].to_list(),
        clusters=composition.select("purity", tag="pos", color=colors, x=x, y=y, internalMass=internal_masses),
        transitions=_select_displayed_transitions(transitions),
    )


def _select_displayed_transitions(transitions: pl.DataFrame) -> pl.DataFrame:
    """Keep the graph's edges (`top`) and each cluster's strongest transitions in both directions."""
    mass_rank = pl.col("mass").rank("ordinal", descending=True)
    is_strong_outgoing = mass_rank.over("source") <= MAX_TRANSITIONS_PER_CLUSTER
    is_strong_incoming = mass_rank.over("target") <= MAX_TRANSITIONS_PER_CLUSTER
    selection = transitions.filter(pl.col("top") | is_strong_outgoing | is_strong_incoming, pl.col("mass") > 0)
    selection = selection.sort("mass", descending=True, maintain_order=True)
    return selection.select("source", "target", "top", pl.col("mass", "share").round_sig_figs(4))
