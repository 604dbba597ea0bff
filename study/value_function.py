"""The value function: the product of the SR matrix and a reward vector."""

import math
import os
from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from ..formats.tables.rewards import read_rewards
from ..formats.text_files import FilePath
from ..runner.tasks import Client
from ..store.directory import RunLocation
from ..store.errors import InputError
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import Chunk, Run, resolve_run
from ..store.serialization import Array
from .chunk_map import map_chunks
from .vocabulary import format_out_of_vocabulary_note


def value(
    run: RunLocation,
    reward: Mapping[str, float] | FilePath,
    *,
    gamma: float | None = None,
    column: str = "reward",
    encoding: str = "utf-8",
    client: Client | None = None,
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """Compute each word's value: the expected discounted sum of the rewards of the words that follow it.

    This is equation 2 of the paper, v(s) = Σ M(s, s') r(s'), where M is the successor representation and r the
    reward. With valence ratings as rewards, for example, a word has a high value if pleasant words tend to follow it.

    Args:
        run: The path or URL of a trained run, or a `Run`.
        reward: A mapping from words to rewards, or the path of a CSV, TSV or Excel file with the column `word` and a
            reward column. All other words have the reward 0, and so do rows whose reward is empty, `NA` or `NaN`.
            Words outside the vocabulary are reported and ignored.
        gamma: One of the run's discount factors. By default, all of them are used.
        column: The name of the file's reward column.
        encoding: The text encoding of the file.
        client: A Dask client whose workers read the matrix. By default, the current process reads it.
        reporter: Receives notes and progress updates.

    Returns:
        A table with one row for each word of the vocabulary, and these columns:

        - `word`: The word.
        - `count`: Its number of tokens in the corpus.
        - `reward`: Its reward.
        - `value_<γ>`: Its value, with one column for each discount factor, such as `value_0.2`.

    Raises:
        InputError: If a reward is not a finite number, a word has two different rewards, none of the words is in the
            vocabulary, or the file lacks a required column.

    Examples:
        >>> study.value("runs/default", {"peace": 1, "war": -1}, gamma=0.2).columns
        ['word', 'count', 'reward', 'value_0.2']
    """
    run = resolve_run(run)
    if isinstance(reward, Mapping):
        source_name = "The reward mapping"
        entries = list(reward.items())
    else:
        source_name = os.fspath(reward)
        entries = read_rewards(source_name, column, encoding, reporter)
    _validate_rewards(run, entries, source_name)
    reward_vector = _build_reward_vector(run, entries, source_name, reporter)

    table = run.vocabulary.select("word", "count").with_columns(reward=reward_vector)
    compute_values = partial(_compute_chunk_values, reward_vector)
    for selected_gamma in run.select_gammas(gamma):
        chunk_values = map_chunks(run, compute_values, gamma=selected_gamma, client=client, reporter=reporter)
        table = table.with_columns(pl.Series(f"value_{selected_gamma}", np.concatenate(chunk_values)))
    return table


def _validate_rewards(run: Run, entries: list[tuple[str, float]], source_name: str) -> None:
    """Raise `InputError` if a reward is not finite, or if one normalised word has two different rewards."""
    reward_by_word: dict[str, float] = {}
    for word, reward in entries:
        if not math.isfinite(reward):
            raise InputError(f"{source_name} assigns the reward {reward} to {word!r}. Use a finite number.")
        first_reward = reward_by_word.setdefault(run.corpus.normalize_word(word), reward)
        if first_reward != reward:
            raise InputError(
                f"{source_name} assigns both {first_reward} and {reward} to {word!r}. Remove one of the rewards."
            )


def _build_reward_vector(run: Run, entries: list[tuple[str, float]], source_name: str, reporter: Reporter) -> Array:
    """Return the rewards by word id, shape (vocabulary,), and report the words outside the vocabulary."""
    id_by_word = {word: run.find_word_id(word) for word, _ in entries}
    missing_words = [word for word, word_id in id_by_word.items() if word_id is None]
    if len(missing_words) == len(id_by_word):
        raise InputError(f"{source_name} contains no word of the vocabulary. Check its language and its columns.")
    if missing_words:
        reporter.note(format_out_of_vocabulary_note(missing_words, "their rewards are ignored"))
    reward_vector = np.zeros(len(run.words))
    for word, reward in entries:
        word_id = id_by_word[word]
        if word_id is not None:
            reward_vector[word_id] = reward
    return reward_vector


def _compute_chunk_values(reward_vector: Array, chunk: Chunk) -> Array:
    rewarded_ids = np.flatnonzero(reward_vector)
    values: Array = chunk.values[:, rewarded_ids] @ reward_vector[rewarded_ids]
    return values
