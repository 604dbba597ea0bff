"""The `exact` learner, compared with direct implementations of its definition."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import zarr

from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run
from srlex.store.directory import Directory
from srlex.train import TrainSettings, task_graph, train
from srlex.train.counts import exact, position_index
from srlex.train.lambda_returns import LambdaReturn
from srlex.train.scratch_arrays import ScratchArrayStore
from srlex.train.vocabulary import EOS_ID

INGEST_SETTINGS = IngestSettings(tokenizer="whitespace", boundary="line", tagger="none", validation_share=0)
# In NON_MARKOV_LINES, the word after "x" depends on the word before "x", so the text is not a first-order Markov chain.
NON_MARKOV_LINES = ["a x b"] * 7 + ["c x d"] * 3 + ["a x b " * 30 + "d", "b", "d c"]


def build_exact_run(tmp_path, lines, run_name="run", **settings):
    """Ingest `lines` as one sequence each, train the `exact` learner with `settings`, and return the `Run`."""
    (tmp_path / "text.txt").write_text("\n".join(lines))
    ingest(tmp_path / run_name, tmp_path / "text.txt", INGEST_SETTINGS)
    train(tmp_path / run_name, replace(TrainSettings(learner="exact", min_count=1), **settings))
    return open_run(tmp_path / run_name)


def read_normalized_table(run, gamma, *, predecessors=False):
    """Return a stored matrix as float64, scaled so that its rows sum to 1."""
    return run.to_dask(gamma, predecessors=predecessors).compute().astype(float) * (1 - gamma)


def encode_lines(run, lines):
    return [[run.get_word_id(word) for word in line.split()] for line in lines]


def compute_mean_returns(sequences, table, gamma, td_lambda):
    """Apply the paper's equations 6 and 7 backwards over each sequence, and average the returns by source word.

    Return the mean returns of the words that occur, and a mask of those words.
    """
    return_sums = np.zeros_like(table)
    position_counts = np.zeros(len(table))
    one_hot = np.eye(len(table))
    for sequence in sequences:
        tokens = [EOS_ID, *sequence, EOS_ID]
        target = None
        for position in range(len(tokens) - 2, -1, -1):
            successor = tokens[position + 1]
            continuation = table[successor]
            if target is not None:
                continuation = (1 - td_lambda) * continuation + td_lambda * target
            target = (1 - gamma) * one_hot[successor] + gamma * continuation
            return_sums[tokens[position]] += target
            position_counts[tokens[position]] += 1
    has_positions = position_counts > 0
    return return_sums[has_positions] / position_counts[has_positions, None], has_positions


@pytest.mark.parametrize("td_lambda", [0, 0.9, 1])
def test_exact_table_is_fixed_point_of_lambda_return(tmp_path, td_lambda):
    run = build_exact_run(tmp_path, NON_MARKOV_LINES, td_lambda=td_lambda, gammas=(0, 0.2, 0.8), predecessors=True)
    forward_sequences = encode_lines(run, NON_MARKOV_LINES)
    reversed_sequences = [sequence[::-1] for sequence in forward_sequences]
    for gamma in run.gammas:
        for predecessors, sequences in ((False, forward_sequences), (True, reversed_sequences)):
            table = read_normalized_table(run, gamma, predecessors=predecessors)
            mean_returns, has_positions = compute_mean_returns(sequences, table, gamma, td_lambda)
            np.testing.assert_allclose(table[has_positions], mean_returns, atol=2e-5)
            np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)


def test_exact_table_matches_markov_formula_only_for_lambda_zero(tmp_path):
    markov_run = build_exact_run(tmp_path, NON_MARKOV_LINES, "markov", td_lambda=0)
    default_run = build_exact_run(tmp_path, NON_MARKOV_LINES, "default", td_lambda=0.9)
    stream = [EOS_ID]
    for sequence in encode_lines(default_run, NON_MARKOV_LINES):
        stream += [*sequence, EOS_ID]
    vocabulary_size = len(default_run.words)
    transitions = np.zeros((vocabulary_size, vocabulary_size))
    np.add.at(transitions, (stream[:-1], stream[1:]), 1)
    has_positions = transitions.any(axis=1)
    transitions[has_positions] /= transitions[has_positions].sum(axis=1, keepdims=True)
    markov_table = 0.5 * transitions @ np.linalg.inv(np.eye(vocabulary_size) - 0.5 * transitions)

    lambda_zero_table = read_normalized_table(markov_run, 0.5)
    np.testing.assert_allclose(lambda_zero_table[has_positions], markov_table[has_positions], atol=1e-5)
    differences = np.abs(read_normalized_table(default_run, 0.5) - markov_table)
    assert differences[default_run.get_word_id("c")].sum() > 0.1


def test_exact_row_is_unigram_distribution_for_word_without_training_positions(tmp_path):
    run = build_exact_run(tmp_path, ["a b a", "b a"])
    np.testing.assert_allclose(run.row("<unk>", 0.5) / 2, np.array([2, 0, 3, 2]) / 7, atol=1e-6)


def generate_zipf_lines():
    """Return 200 lines of 150 tokens from 400 word types, whose frequent words cycle through seven topics."""
    rng = np.random.default_rng(0)
    lines = []
    for line_index in range(200):
        word_numbers = (rng.zipf(1.2, 150) + 40 * (line_index % 7)) % 400
        lines.append(" ".join(f"w{number}" for number in word_numbers))
    return lines


@pytest.mark.parametrize("gamma", [0.2, 0.8, 0.97])
def test_iterative_solution_with_small_panels_and_segments_matches_direct_solution(tmp_path, monkeypatch, gamma):
    lines = generate_zipf_lines()
    direct_table = read_normalized_table(build_exact_run(tmp_path, lines, "direct", gammas=(gamma,)), gamma)
    tolerances = exact.EXACT_TOLERANCES._replace(max_direct_size=0, frequent_words_factor=8)
    monkeypatch.setattr(task_graph, "EXACT_TOLERANCES", tolerances)
    monkeypatch.setattr(exact, "PANEL_COLUMNS", 128)
    monkeypatch.setattr(exact, "MAX_BLOCK_ROWS", 90)
    monkeypatch.setattr(exact, "MIN_BLOCK_POSITIONS", 1)
    monkeypatch.setattr(position_index, "SEGMENT_LENGTH", 9973)
    iterative_table = read_normalized_table(build_exact_run(tmp_path, lines, "iterative", gammas=(gamma,)), gamma)
    max_row_error = np.abs(iterative_table - direct_table).sum(axis=1).max()
    # A `max_row_error` above 1e-5 shows that `iterative_table` came from the iterative solver and not the direct one.
    assert 1e-5 < max_row_error < 1e-3


def test_zarr_library_reads_padded_edge_chunks(tmp_path):
    words = [f"w{number}" for number in range(1100)]
    run = build_exact_run(tmp_path, [" ".join(words)] * 2, gammas=(0,))
    matrix = zarr.open_group(tmp_path / "run/sr.zarr", mode="r")["sr"][0]
    tokens = [EOS_ID, *map(run.get_word_id, words), EOS_ID]
    np.testing.assert_allclose(matrix[tokens[:-1]], np.eye(1102)[tokens[1:]], atol=1e-6)


def test_exact_solver_unigram_sums_do_not_depend_on_buffer_alignment(tmp_path):
    """Dask delivers a task's arrays as views of a message buffer, at arbitrary byte offsets."""
    position_counts = np.random.default_rng(0).zipf(1.5, 20_000)
    arrays = ScratchArrayStore(Directory.from_location(tmp_path))
    solver = exact.ExactSolver.from_index(None, position_counts, LambdaReturn(0.8, 0.9), exact.EXACT_TOLERANCES, arrays)
    buffers = []
    message = pickle.dumps(solver, 5, buffer_callback=buffers.append)
    unaligned_buffers = [memoryview(b"." + bytes(buffer))[1:] for buffer in buffers]
    unaligned_solver = pickle.loads(message, buffers=unaligned_buffers)
    assert not unaligned_solver.position_counts.flags.aligned
    expected_sums = [solver.unigram_probabilities[start:].sum() for start in range(600)]
    assert [unaligned_solver.unigram_probabilities[start:].sum() for start in range(600)] == expected_sums
