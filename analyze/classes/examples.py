"""Uniform sampling of example tokens in one pass over a corpus, and the format of examples in a table cell."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from ...store.serialization import Array
from ...store.token_blocks import TokenBlock
from .corpus_view import CorpusView

# In a table cell that lists several examples, each example has up to CELL_CONTEXT_WIDTH context tokens on each side.
CELL_CONTEXT_WIDTH = 6
# BULLET precedes every example, including the first, so a spreadsheet never interprets the cell as a formula.
BULLET = "•"

# An ExampleContext holds the surface forms of (left neighbour, token, right neighbour). A neighbour is None at a
# sequence boundary.
type ExampleContext = tuple[str | None, str, str | None]


class ExampleSampler:
    """A uniform sample of the tokens of each of several groups.

    Each token gets a random key in [0, 1), and the sample of a group consists of its tokens with the lowest keys.

    Attributes:
        corpus_view: The corpus from which the blocks come.
        context_width: The maximum number of context tokens on each side of an example.
        rng: The generator of the keys.
        sample_sizes: The maximum number of examples of each group, shape (groups,).
        key_thresholds: The key below which a token can still enter each group's sample, shape (groups,).
        candidate_tables: The examples that have not been discarded so far.
    """

    def __init__(
        self,
        corpus_view: CorpusView,
        group_count: int,
        *,
        sample_size: int | Array,
        context_width: int = CELL_CONTEXT_WIDTH,
        seed: int = 0,
    ) -> None:
        """Create an empty sample.

        Args:
            corpus_view: The corpus from which the blocks come.
            group_count: The number of groups.
            sample_size: The maximum number of examples, for all groups or for each one, shape (group_count,).
            context_width: The maximum number of context tokens on each side. Blocks need a margin of this size.
            seed: The random seed of the keys.
        """
        self.corpus_view = corpus_view
        self.context_width = context_width
        self.rng = np.random.default_rng([seed, 4])
        self.sample_sizes = np.broadcast_to(sample_size, group_count)
        self.key_thresholds = np.ones(group_count)
        self.candidate_tables: list[pl.DataFrame] = []

    def add_tokens(
        self, block: TokenBlock, positions: Array, group_ids: Array, sense_ids: Array, keys: Array | None = None
    ) -> None:
        """Add tokens of one block as candidates for the sample. All arrays have shape (tokens,).

        Args:
            block: The block that contains the tokens.
            positions: The positions of the tokens, within the block's core slice.
            group_ids: The group of each token, or -1 to skip the token.
            sense_ids: The sense id of each token, which is recorded with its example.
            keys: The keys, if the caller has generated them with `rng`. Such a caller can omit the tokens whose keys
                are not below `key_thresholds`.
        """
        rows = np.flatnonzero(group_ids >= 0)
        keys = self.rng.random(len(rows)) if keys is None else keys[rows]
        is_candidate = keys < self.key_thresholds[group_ids[rows]]
        rows = rows[is_candidate]
        candidates = pl.DataFrame({"row": rows, "group": group_ids[rows], "key": keys[is_candidate]})
        candidates = self._select_lowest_keys(candidates)
        rows = candidates["row"].to_numpy()
        example_positions = positions[rows]
        examples = candidates.drop("row").with_columns(
            token=block.get_token_indices(example_positions),
            sense_id=sense_ids[rows],
            document=block.get_document_ids(example_positions),
            left=self._format_contexts(block, example_positions, -1),
            word=block.get_surface_forms(example_positions, self.corpus_view.vocabulary),
            right=self._format_contexts(block, example_positions, 1),
        )
        self.candidate_tables.append(examples)
        # Compact `candidate_tables` only when the new tables have at least a quarter as many rows as the first table,
        # to amortise the cost of sorting the whole sample.
        if sum(map(len, self.candidate_tables[1:])) >= len(self.candidate_tables[0]) / 4:
            self._compact_candidates()

    def _compact_candidates(self) -> None:
        """Merge the candidate tables into one, and lower the thresholds of the groups whose samples are full."""
        examples = self._select_lowest_keys(pl.concat(self.candidate_tables))
        self.candidate_tables = [examples]
        group_table = examples.group_by("group").agg(pl.max("key"), pl.len())
        group_ids = group_table["group"].to_numpy()
        is_full = group_table["len"].to_numpy() == self.sample_sizes[group_ids]
        self.key_thresholds[group_ids[is_full]] = group_table["key"].to_numpy()[is_full]

    def _select_lowest_keys(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the rows of each group that have the lowest keys, up to the group's sample size."""
        group_ids = table["group"].to_numpy()
        order = np.lexsort((table["key"].to_numpy(), group_ids))
        sorted_group_ids = group_ids[order]
        ranks = np.arange(len(order)) - np.searchsorted(sorted_group_ids, sorted_group_ids)
        selected_rows: Array = order[ranks < self.sample_sizes[sorted_group_ids]]
        return table[selected_rows]

    def _format_contexts(self, block: TokenBlock, positions: Array, direction: int) -> pl.Series:
        """Return the text before (`direction` -1) or after (1) each position, up to the nearest boundary."""
        width = self.context_width
        windows = positions[:, None] + direction * np.arange(1, width + 1)
        is_in_sequence = np.logical_and.accumulate(block.word_ids[windows] != block.eos_id, axis=1)
        forms = block.get_surface_forms(windows.ravel(), self.corpus_view.vocabulary)
        forms = pl.select(pl.when(pl.Series(is_in_sequence.ravel())).then(forms)).to_series()
        columns = [forms.gather_every(width, offset).alias(str(offset)) for offset in range(width)]
        return pl.select(pl.concat_str(columns[::direction], separator=" ", ignore_nulls=True)).to_series()

    def build_table(self) -> pl.DataFrame:
        """Return the examples in corpus order: `group`, `token`, `sense_id`, `document`, `left`, `word` and `right`."""
        return self._select_lowest_keys(pl.concat(self.candidate_tables)).drop("key").sort("token")

    def format_cells(self) -> pl.DataFrame:
        """Return a row for each `group`, with its `examples` as one string and their token indices as `tokens`.

        Each example is formatted as "• left context [word] right context".
        """
        example = pl.format("{} [{}] {}", "left", "word", "right").str.strip_chars(" ")
        examples = (BULLET + " " + example).str.join(" ")
        token_indices = pl.col("token").cast(pl.String).str.join(" ")
        return self.build_table().group_by("group").agg(examples=examples, tokens=token_indices)


def parse_example_cell(cell: str, word: str, normalize: Callable[[str], str]) -> Iterator[ExampleContext]:
    """Yield the context of each bracketed occurrence of a word in a cell from `ExampleSampler.format_cells`.

    Args:
        cell: The text of the cell.
        word: The word type, which may contain spaces.
        normalize: The function from a surface form to its word type.
    """
    tokens = [None, *(None if token == BULLET else token for token in cell.split()), None]
    span_length = len(word.split())
    for start in range(1, len(tokens) - span_length):
        span = " ".join(token or BULLET for token in tokens[start : start + span_length])
        form = span[1:-1]
        if span[0] + span[-1] == "[]" and normalize(form) == word:
            yield tokens[start - 1], form, tokens[start + span_length]
