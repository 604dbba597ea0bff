"""The `smoothed` learner, compared with a dense, direct implementation of its definition."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from reporters import RecordingReporter
from toy import generate_toy_sentences, write_conllu

from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.train import TrainSettings, train
from srlex.train.counts import position_index
from srlex.train.counts.smoothed import band_counts, discounting, factorization
from srlex.train.counts.smoothed.lag_bands import LAG_BANDS, MAX_LAG
from srlex.train.counts.smoothed.model import SmoothedLearner
from srlex.train.vocabulary import EOS_ID

INGEST_SETTINGS = IngestSettings(tokenizer="whitespace", boundary="line", tagger="none", validation_share=0)
RANK = 5
MEMBER_COUNT = 4
SETTINGS = TrainSettings(min_count=1, smoothed_rank=RANK, gammas=(0, 0.2, 0.8), predecessors=True, seed=3)


def generate_lines():
    """Return 1,000 lines of 1 to 39 tokens. The 300 word types span two blocks, and three classes follow in a cycle."""
    rng = np.random.default_rng(0)
    lines = []
    for length in rng.integers(1, 40, 1000):
        word_numbers = rng.zipf(1.3, length) % 100 * 3 + np.arange(length) % 3
        lines.append(" ".join(f"w{number}" for number in word_numbers))
    return lines


def build_run(directory, lines, settings=SETTINGS):
    """Ingest `lines` as one sequence each, train with `settings`, and return the path of the run."""
    (directory / "text.txt").write_text("\n".join(lines))
    ingest(directory / "run", directory / "text.txt", INGEST_SETTINGS)
    train(directory / "run", settings)
    return directory / "run"


@pytest.fixture(scope="module")
def run_path(tmp_path_factory):
    return build_run(tmp_path_factory.mktemp("smoothed"), generate_lines())


def read_training_tokens(run):
    word_ids = dict(run.vocabulary.select("corpus_id", "id").drop_nulls().iter_rows()) | {run.corpus.eos_id: EOS_ID}
    return [word_ids[corpus_id] for corpus_id in run.corpus.read_tokens("train")]


def count_pairs(tokens, vocabulary_size):
    """Return the counts of the fitting text and of the tuning text, with shape (2, bands, words, words)."""
    band_by_lag = {lag: band for band, (first, last) in enumerate(LAG_BANDS) for lag in range(first, last + 1)}
    stride = band_counts.MIN_TUNING_STRIDE
    counts = np.zeros((2, len(LAG_BANDS), vocabulary_size, vocabulary_size))
    for position, word in enumerate(tokens):
        is_tuning = position // band_counts.TUNING_WINDOW_LENGTH % stride == stride - 1
        for lag, successor in enumerate(tokens[position + 1 : position + 1 + MAX_LAG], start=1):
            counts[int(is_tuning), band_by_lag[lag], word, successor] += 1
            if successor == EOS_ID:
                break
    return counts


def load_factors(run, matrix_name="sr"):
    return safetensors.numpy.load(run.directory.read_bytes(f"model/{matrix_name}-factors.safetensors"))


def normalize(array, axis):
    return array / array.sum(axis=axis, keepdims=True)


def initialize_word_factors(bigram_counts, rng):
    sides = [bigram_counts, bigram_counts.T]
    points = np.hstack([np.sqrt(side / np.maximum(side.sum(axis=1, keepdims=True), 1)) for side in sides])
    weights = 1 + sum(side.sum(axis=1) for side in sides)
    centers = points[rng.choice(len(points), RANK, replace=False, p=weights / weights.sum())]
    for _ in range(factorization.KMEANS_ITERATION_COUNT):
        labels = (points @ centers.T / np.linalg.norm(centers, axis=1)).argmax(axis=1)
        centers = np.array([weights[labels == label] @ points[labels == label] for label in range(RANK)])
    uniform_mass = factorization.INITIAL_UNIFORM_MASS
    return (1 - uniform_mass) * np.eye(RANK)[labels] + uniform_mass / RANK


def divide_counts(counts, word_factors, successor_factors):
    """Return the expected count of each (word, successor, latent class)."""
    return counts[:, :, None] * normalize(word_factors[:, None, :] * successor_factors[None, :, :], axis=2)


def update_successor_factors(counts, word_factors, successor_factors, discount):
    expected_counts = divide_counts(counts, word_factors, successor_factors).sum(axis=0)
    retained_counts = np.maximum(expected_counts - discount, 0)
    removed_totals = (expected_counts - retained_counts).sum(axis=0) + 1e-3
    return normalize(retained_counts + np.outer(normalize(counts.sum(axis=0) + 0.1, axis=0), removed_totals), axis=0)


def fit_member(damped_counts, rng):
    """Return W, and the H of lags 1 and 2."""
    discount = factorization.SUCCESSOR_DISCOUNT
    tables = [damped_counts[0], damped_counts[1], damped_counts[0].T]
    word_factors = initialize_word_factors(tables[0], rng)
    factors = [update_successor_factors(table, word_factors, np.ones_like(word_factors), discount) for table in tables]
    for _ in range(factorization.PASS_COUNT):
        word_counts = 0
        for index, (table, weight) in enumerate(zip(tables, (1, 0.5, 0.5), strict=True)):
            word_counts += weight * divide_counts(table, word_factors, factors[index]).sum(axis=1)
            factors[index] = update_successor_factors(table, word_factors, factors[index], discount)
        prior_counts = factorization.WORD_PRIOR * RANK * normalize(word_counts.sum(axis=0), axis=0)
        word_factors = normalize(word_counts + prior_counts, axis=1)
    return word_factors, *factors[:2]


def test_factors_equal_dense_expectation_maximization(run_path):
    run = open_run(run_path)
    damped_counts = count_pairs(read_training_tokens(run), len(run.words))[0] ** factorization.COUNT_EXPONENT
    rngs = [np.random.default_rng([SETTINGS.seed, member]) for member in range(MEMBER_COUNT)]
    word_factors, *successor_factors = np.concatenate([fit_member(damped_counts, rng) for rng in rngs], axis=2)
    word_factors /= MEMBER_COUNT
    for table in damped_counts[2:]:
        factors = np.ones_like(word_factors)
        for _ in range(1 + factorization.FAR_PASS_COUNT):
            factors = update_successor_factors(table, word_factors, factors, 1 / MEMBER_COUNT)
        successor_factors.append(factors)

    stored_factors = load_factors(run)
    np.testing.assert_allclose(stored_factors["word_factors"], word_factors, rtol=0.01)
    np.testing.assert_allclose(stored_factors["successor_factors"], successor_factors, rtol=0.01)


def smooth_counts(counts, low_rank_rows, scale, exponent, concentration):
    discounts = scale * np.minimum(counts, discounting.MAX_DISCOUNTED_COUNT) ** exponent
    low_rank_weights = concentration + discounts.sum(axis=1, keepdims=True)
    return (counts - discounts + low_rank_weights * low_rank_rows) / (counts.sum(axis=1, keepdims=True) + concentration)


@pytest.mark.parametrize("band", [0, 4])
def test_discount_maximizes_likelihood_of_tuning_text(run_path, band):
    run = open_run(run_path)
    fitting_counts, tuning_counts = count_pairs(read_training_tokens(run), len(run.words))[:, band]
    factors = load_factors(run)
    low_rank_rows = factors["word_factors"] @ factors["successor_factors"][band].T

    def compute_loss(*constants):
        return -np.average(np.log(smooth_counts(fitting_counts, low_rank_rows, *constants)), weights=tuning_counts)

    grid_losses = [
        compute_loss(scale, exponent, concentration)
        for scale in (0.5, 0.7, 0.9, 0.98)
        for exponent in (0.1, 0.3, 0.5, 0.7, 0.9)
        for concentration in (1, 8, 32)
    ]
    assert compute_loss(*factors["discounts"][band]) < min(grid_losses) + 1e-3


def compute_normalized_table(counts, factors, gamma):
    """Sum the discounted distributions of 200 lags. After `<eos>`, the sum continues with the row of `<eos>`."""
    band_tables = [
        smooth_counts(band, factors["word_factors"] @ successor_factors.T, *constants)
        for band, successor_factors, constants in zip(
            counts, factors["successor_factors"], factors["discounts"], strict=True
        )
    ]
    table = np.zeros_like(band_tables[0])
    survival_probabilities = np.ones((len(table), 1))
    for lag in range(1, 201):
        band_table = band_tables[sum(lag > last_lag for _, last_lag in LAG_BANDS[:-1])]
        table += (1 - gamma) * gamma ** (lag - 1) * survival_probabilities * band_table
        survival_probabilities *= 1 - band_table[:, [EOS_ID]]
    return table + np.outer(1 - table.sum(axis=1), normalize(table[EOS_ID], axis=0))


@pytest.mark.parametrize("matrix_name", ["sr", "pr"])
def test_stored_rows_equal_discounted_sum_of_smoothed_counts(run_path, matrix_name):
    run = open_run(run_path)
    predecessors = matrix_name == "pr"
    tokens = read_training_tokens(run)
    counts = count_pairs(tokens[::-1] if predecessors else tokens, len(run.words)).sum(axis=0)
    for gamma in run.gammas:
        stored_table = run.to_dask(gamma, predecessors=predecessors).compute() * (1 - gamma)
        expected_table = compute_normalized_table(counts, load_factors(run, matrix_name), gamma)
        np.testing.assert_allclose(stored_table, expected_table, rtol=1e-3, atol=1e-7)


def test_rows_do_not_depend_on_next_sequence(tmp_path):
    # Each "x" line is followed by a "p" line, and each "y" line by a "q" line.
    run = open_run(build_run(tmp_path, ["a x", "p b", "a y", "q b"] * 200))
    row = run.row("x", 0.8)
    assert row[run.get_word_id("p")] == pytest.approx(row[run.get_word_id("q")], rel=0.01)


@pytest.mark.parametrize("lines", [["a b"], ["a", "b", "c"], ["a b " * 5000]], ids=["one-pair", "no-pairs", "periodic"])
def test_rows_are_positive_distributions_for_degenerate_corpus(tmp_path, lines):
    run = open_run(build_run(tmp_path, lines, TrainSettings(min_count=1)))
    tables = run.to_dask().compute() * (1 - np.array(run.gammas))[:, None, None]
    assert tables.min() > 0
    np.testing.assert_allclose(tables.sum(axis=2), 1, atol=1e-5)


def test_held_out_loss_is_below_that_of_exact_table(tmp_path):
    corpus_path = write_conllu(tmp_path / "toy.conllu", generate_toy_sentences(600))
    ingest(tmp_path / "run", corpus_path, IngestSettings(validation_share=0.2))
    smoothed_losses = train(tmp_path / "run", TrainSettings(min_count=1)).summary["held_out"]
    exact_losses = train(tmp_path / "run", TrainSettings(learner="exact", min_count=1)).summary["held_out"]
    assert smoothed_losses["0.2"] < exact_losses["0.2"] - 0.05


def test_model_does_not_depend_on_validation_text(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(generate_lines()))
    factors = []
    for index, validation_line in enumerate(["w3 w4 w5", "w5 w4 w3"]):
        validation_path = tmp_path / f"validation-{index}.txt"
        validation_path.write_text(validation_line)
        run_path = tmp_path / f"run-{index}"
        ingest(run_path, tmp_path / "text.txt", replace(INGEST_SETTINGS, validation=(str(validation_path),)))
        factors.append(train(run_path, replace(SETTINGS, predecessors=False)).files["model/sr-factors.safetensors"])
    assert factors[0] == factors[1]


def test_two_workers_give_same_files_as_one_process(run_path, tmp_path, client):
    copy_path = shutil.copytree(run_path, tmp_path / "run")
    manifest = train(copy_path, SETTINGS, client=client, force=True)
    assert manifest.files == open_run(run_path).get_manifest("train").files


def test_counts_do_not_depend_on_segment_length(run_path, tmp_path, monkeypatch):
    # With a whole number of tuning periods in each segment, the tuning text is the same as with one segment.
    segment_length = band_counts.TUNING_WINDOW_LENGTH * band_counts.MIN_TUNING_STRIDE
    monkeypatch.setattr(position_index, "SEGMENT_LENGTH", segment_length)
    copy_path = shutil.copytree(run_path, tmp_path / "run")
    assert train(copy_path, SETTINGS, force=True).files == open_run(run_path).get_manifest("train").files


def test_interrupted_training_resumes_without_refitting_members(run_path, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shutil.copy(run_path.with_name("text.txt"), tmp_path)
    ingest(tmp_path / "run", tmp_path / "text.txt", INGEST_SETTINGS)
    settings = replace(SETTINGS, predecessors=False)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SmoothedLearner, "fit_band", interrupt)
        train(tmp_path / "run", settings)
    monkeypatch.setattr(SmoothedLearner, "fit_member", lambda *_: pytest.fail("A member was fitted again."))
    train(tmp_path / "run", settings)
    np.testing.assert_array_equal(open_run(tmp_path / "run").to_dask(), open_run(run_path).to_dask())


def test_train_reports_settings_that_learner_ignores(run_path, tmp_path):
    reporter = RecordingReporter()
    copy_path = shutil.copytree(run_path, tmp_path / "run")
    train(copy_path, replace(SETTINGS, hidden=8, td_lambda=0), force=True, reporter=reporter)
    assert "train.learner=smoothed ignores these settings: train.td_lambda, train.hidden." in reporter.notes
