"""Time the trials against scikit-learn, text to clusters against word2vec, and the largest word set."""

import os
import shutil
import tempfile
import warnings
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import BayesianGaussianMixture
from threadpoolctl import threadpool_limits

from srlex.analyze import AnalyzeSettings
from srlex.analyze.agreement import build_contingency_table, compute_agreement
from srlex.analyze.consensus import cluster_by_consensus, run_trials
from srlex.analyze.features import create_feature_reader, create_stored_readers
from srlex.analyze.pca import compute_pca_scores
from srlex.analyze.settings import DEFAULT_TRIAL_KS
from srlex.analyze.word_sets import MAX_WORD_SET_SIZE
from srlex.store import open_run

from .classes import get_cached_word2vec
from .ingest import NO_TAGGER_OPTION, measure_spacy
from .measure import SRLEX_EXECUTABLE, measure_call, measure_command, print_result, sum_measurements
from .samples import Sample


def _create_baseline_model(algorithm: str, k: int, start_count: int) -> KMeans | BayesianGaussianMixture:
    if algorithm == "kmeans":
        return KMeans(k, n_init=start_count, random_state=0)
    return BayesianGaussianMixture(n_components=k, max_iter=300, reg_covar=0, random_state=0)


def benchmark_trials(sample: Sample) -> None:
    """Run the same trials in srlex and scikit-learn, on one core and the PCA scores of the `extended` word set.

    Args:
        sample: The text whose SRs are clustered.
    """
    run = open_run(sample.ensure_analyzed())
    word_ids = np.array([run.get_word_id(word) for word in run.table("words").filter(words="extended")["word"]])
    read_features = create_feature_reader(
        create_stored_readers(run, run.gammas[0], "successors"), word_ids, "hellinger"
    )
    full_scores = compute_pca_scores(read_features, len(word_ids), variance=0.9999, dimensions=None)
    cases = (
        ("kmeans", full_scores[:, :100], DEFAULT_TRIAL_KS, 1),
        ("kmeans", full_scores, DEFAULT_TRIAL_KS[3::4], 10),
        ("bgm", full_scores[:, :100], DEFAULT_TRIAL_KS[3::4], 1),
    )
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # An untimed `run_trials` call loads the numba kernels, so that the measurements exclude the loading time.
        run_trials(full_scores[:, :2], "kmeans", 0, AnalyzeSettings())
        for algorithm, scores, trial_ks, start_count in cases:
            settings = AnalyzeSettings(trial_ks=trial_ks, kmeans_starts=start_count)
            measurement = measure_call(partial(run_trials, scores, algorithm, 0, settings))
            # The baseline gets the dtype that srlex uses: float32 for k-means, and float64 for the mixture.
            points = np.ascontiguousarray(scores, np.float32 if algorithm == "kmeans" else np.float64)
            models = [_create_baseline_model(algorithm, k, start_count) for k in trial_ks]
            baseline = sum_measurements(*(measure_call(partial(model.fit_predict, points)) for model in models))
            title = (
                f"{algorithm}, {len(trial_ks)} trials of {start_count} initialisations, {scores.shape[1]} dimensions"
            )
            print_result(title, measurement, baseline)


def benchmark_text_to_clusters(sample: Sample) -> None:
    """Time raw text to NVA clusters. Both programs get the word set of the analysed run, so neither runs a tagger.

    Args:
        sample: The raw text.
    """
    words = open_run(sample.ensure_analyzed()).table("words").filter(words="nva").select("word", "pos")
    with tempfile.TemporaryDirectory(dir=sample.directory) as directory:
        words.write_csv(f"{directory}/nva.tsv", separator="\t")
        options = ["--config=fast", NO_TAGGER_OPTION, f"--set=analyze.words={directory}/nva.tsv"]
        measurement = measure_command([SRLEX_EXECUTABLE, "run", *sample.corpus, "--run", f"{directory}/run", *options])
        srlex_ari = open_run(f"{directory}/run").table("metrics").filter(k=3)["ari"][0]
    training = get_cached_word2vec(sample)
    vectors = words.join(training.result, on="word", maintain_order="left")["vector"].to_numpy()
    clustering = measure_call(lambda: cluster_by_consensus(PCA().fit_transform(vectors), [3], AnalyzeSettings())[3])
    baseline_ari = compute_agreement(build_contingency_table(clustering.result, words["pos"])[0]).ari
    baseline = sum_measurements(measure_spacy(sample, use_tagger=False), training, clustering)
    note = f"ARI {srlex_ari:.3f} against {baseline_ari:.3f}"
    print_result("text to NVA clusters, against spaCy and word2vec", measurement, baseline, note=note)


def benchmark_large_word_set(sample: Sample) -> None:
    """Time `analyze` on `MAX_WORD_SET_SIZE` words, without the map and the figures.

    Args:
        sample: The text whose SRs are clustered.
    """
    with tempfile.TemporaryDirectory(dir=sample.directory) as directory:
        run_path = shutil.copytree(sample.ensure_analyzed(), f"{directory}/run", copy_function=os.link)
        assignments = ("words=frequent", f"frequent_words={MAX_WORD_SET_SIZE}", "map=false", "figures=false")
        options = [f"--set=analyze.{assignment}" for assignment in assignments]
        measurement = measure_command([SRLEX_EXECUTABLE, "analyze", "--run", run_path, *options])
        manifest = open_run(run_path).get_manifest("analyze")
    word_count = manifest.summary["word_sets"]["frequent"]["words"]
    print_result(f"analyze, {word_count:,} words", measurement, note=f"{manifest.seconds:.0f} s without the report")
