"""Print the figures of docs/reproduction.md, from an analysed run with the word sets nva and extended."""

from __future__ import annotations

import argparse

import polars as pl
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from srlex.formats.tables.headers import ColumnSpec
from srlex.formats.tables.reader import read_table
from srlex.runner.settings.conversion import build_settings
from srlex.store import open_run
from srlex.store.progress import NULL_REPORTER
from srlex.store.run import Run
from srlex.train import TrainSettings
from srlex.train.neural.checkpoints import load_weights
from srlex.train.neural.hardware import select_hardware
from srlex.train.neural.loader import WindowReader, build_window_batch
from srlex.train.neural.td_step import TdLearner
from srlex.train.vocabulary import select_vocabulary

DEFAULT_CLUSTERING = {"algorithm": "kmeans", "gamma": 0.2}
KL_WINDOW_COUNT = 256
KL_BATCH_SIZE = 32


def _print_scores(run: Run) -> None:
    is_main_cut = pl.col("k") == pl.when(words="nva").then(3).otherwise(13)
    print("Scores", run.table("metrics").filter(is_main_cut))
    print("Untrained", run.table("control").filter(is_main_cut))
    scan = run.table("scan").filter(gamma=0.2)
    print("Best k", scan.filter(pl.col("ari") == pl.col("ari").max().over("words", "algorithm")))
    cuts = run.table("metrics").sort("gamma").group_by("words", "algorithm", "k")
    is_decreasing = cuts.agg((pl.col("ari", "nmi").diff().drop_nulls() < 0).all())
    print(
        f"Of {len(is_decreasing)} cuts, ARI decreases with γ in {is_decreasing['ari'].sum()} cuts, "
        f"and NMI decreases in {is_decreasing['nmi'].sum()} cuts"
    )


def _print_nva_clusters(run: Run) -> None:
    composition = run.table("composition").filter(words="nva", k=3, **DEFAULT_CLUSTERING)
    tag_by_cluster = dict(composition.select("cluster", "pos").iter_rows())
    transitions = run.table("transitions").filter(words="nva", k=3, **DEFAULT_CLUSTERING)
    print(composition, transitions.select(pl.col("source", "target").replace_strict(tag_by_cluster), "share"))
    purity = run.table("composition").filter(words="nva", k=30, **DEFAULT_CLUSTERING)["purity"]
    print(f"At k = 30, {(purity >= 0.8).sum()} clusters have purity ≥ 0.8, and {(purity == 1).sum()} have purity 1")


def _print_subnetwork(run: Run) -> None:
    subnetwork = run.table("subnetwork")
    members = run.table("clusters").filter(words="extended", k=subnetwork["k"][0], **DEFAULT_CLUSTERING)
    for cluster in subnetwork["source"].unique(maintain_order=True):
        print(f"C{cluster}:", *members.filter(cluster=cluster)["word"])
    print(subnetwork.pivot("target", index=["source", "max_external"], values="share"))


def _print_kl_losses(run: Run) -> None:
    """Print equation 11 for the stored network, bootstrapping from itself, on fixed windows of each split."""
    settings = build_settings(TrainSettings, run.get_manifest("train").settings)
    _, mapped_corpus = select_vocabulary(run.corpus, settings, [], NULL_REPORTER)
    learner = TdLearner(mapped_corpus.vocabulary_size, settings, select_hardware(settings))
    for network in (learner.network, learner.target_network):
        load_weights(network, run.read_file("model/sr.safetensors"))
    for split in ("train", "validation"):
        reader = WindowReader(mapped_corpus=mapped_corpus, window_length=settings.td_window, split=split)
        windows = reader.sample_windows(KL_WINDOW_COUNT)
        batch_starts = range(0, len(windows), KL_BATCH_SIZE)
        batches = [build_window_batch(windows[start : start + KL_BATCH_SIZE]) for start in batch_starts]
        kl_sums = sum(learner.compute_losses(batch)[:, 1] for batch in batches)
        position_count = sum(batch.source_count for batch in batches)
        print(f"KL, {split}:", *(f"{value:.2f}" for value in kl_sums / position_count))


def _print_paper_agreement(run: Run, clusters_path: str) -> None:
    """Compare the run's clusters with the paper's, which `clusters_path` lists as words, k, word and cluster."""
    paper_clusters = read_table(clusters_path, ColumnSpec(["words", "k", "word", "cluster"])).to_data_frame()[0]
    for (word_set, k), paper_cut in paper_clusters.group_by("words", "k", maintain_order=True):
        run_cut = run.table("clusters").filter(words=word_set, k=int(k), **DEFAULT_CLUSTERING)
        shared_words = paper_cut.join(run_cut, on="word")
        ari = adjusted_rand_score(shared_words["cluster"], shared_words["cluster_right"])
        nmi = normalized_mutual_info_score(shared_words["cluster"], shared_words["cluster_right"])
        print(
            f"Agreement with the paper's {word_set} clusters at k = {k}: "
            f"{len(shared_words)} shared words, ARI {ari:.2f}, NMI {nmi:.2f}"
        )


def main() -> None:
    """Print all figures of one run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--paper-clusters", metavar="TSV", help="the clusters of the paper's appendices A to D")
    arguments = parser.parse_args()
    run = open_run(arguments.run)
    with pl.Config(
        tbl_rows=-1, tbl_cols=-1, float_precision=3, tbl_formatting="NOTHING", tbl_hide_dataframe_shape=True
    ):
        _print_scores(run)
        _print_nva_clusters(run)
        _print_subnetwork(run)
    _print_kl_losses(run)
    if arguments.paper_clusters:
        _print_paper_agreement(run, arguments.paper_clusters)


if __name__ == "__main__":
    main()
