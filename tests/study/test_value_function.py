"""`study.value` and its reward tables."""

import numpy as np
import pytest
from reporters import RecordingReporter

from srlex import study
from srlex.store.errors import InputError


def test_value_equals_matrix_product_with_reward_vector(multi_chunk_run, tmp_path):
    reward_vector = np.zeros(len(multi_chunk_run.words))
    reward_vector[multi_chunk_run.words.index("w1x0")] = 2
    reward_vector[multi_chunk_run.words.index("w5x110")] = -0.5
    reward_path = tmp_path / "rewards.csv"
    reward_path.write_text("Word;Valence\nW1x0;2\nw5x110;−0,5\nw2x0;NA\nabsent;9\nw1x0;2.0\n", "utf-8")
    reporter = RecordingReporter()

    table = study.value(multi_chunk_run, reward_path, column="valence", reporter=reporter)
    assert table.equals(study.value(multi_chunk_run, {"w1x0": 2, "w5x110": -0.5}))
    expected_values = multi_chunk_run.to_zarr()[:] @ reward_vector
    np.testing.assert_allclose(table["value_0.2", "value_0.8"].to_numpy().T, expected_values, atol=1e-9)
    assert "1 of 5 rows have no value in the column 'Valence'" in reporter.notes[0]
    assert "absent" in reporter.notes[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word,reward\nw1x0,high\n", "'w1x0' is 'high'"),
        ("word;reward\nw1x0;1,234\n", "decimal point"),
        ("word,reward\n,1\n", "has no word"),
        ("word,reward\nw1x0,inf\n", "finite"),
        ("word,reward\nw1x0,1\nW1X0,2\n", "both 1.0 and 2.0"),
        ("word,valence\nw1x0,1\n", 'column="NAME"'),
        ("word,reward\nabsent,1\n", "no word of the vocabulary"),
    ],
)
def test_value_rejects_invalid_reward_table(multi_chunk_run, tmp_path, content, message):
    reward_path = tmp_path / "rewards.csv"
    reward_path.write_text(content)
    with pytest.raises(InputError, match=rf"rewards\.csv.*{message}"):
        study.value(multi_chunk_run, reward_path)


def test_value_command_suggests_column_option_for_missing_reward_column(multi_chunk_run, run_cli, tmp_path):
    reward_path = tmp_path / "rewards.csv"
    reward_path.write_text("word,valence\nw1x0,1\n")
    assert "--column" in run_cli("value", reward_path, "--run", multi_chunk_run.directory, expected_status=1).stderr
