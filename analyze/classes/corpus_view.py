"""A view of a corpus in word ids, with the counting passes of class induction, which read one block at a time.

A *word id* is a word type's rank by descending count, as in the corpus vocabulary but without `<eos>`. The sequence
boundary has the id `word_count`. A *corpus id* is the id in the shards, which includes `<eos>`.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from ...runner.tasks import prefetch_items
from ...store.corpus import Corpus
from ...store.progress import NULL_REPORTER, Reporter
from ...store.serialization import Array
from ...store.token_blocks import TokenBlock, has_letter_case, iter_token_blocks
from ...store.word_types import EOS, is_sentence_terminator
from .matrices import SparseMatrix
from .neighbor_counts import EXTRA_COLUMN_COUNT, NeighborCounter, NeighborCounts, SparseCounter, build_class_columns
from .token_contexts import CASE_UNKNOWN, TokenContexts, encode_letter_cases, has_uppercase_initial

# To bound time and memory, classes are trained on at most MAX_CORE_WORD_COUNT word types and about
# MAX_SAMPLED_BIGRAM_COUNT bigrams, and senses are trained on about MAX_SAMPLED_CONTEXT_COUNT tokens.
MAX_CORE_WORD_COUNT = 50_000
MAX_SAMPLED_BIGRAM_COUNT = 10_000_000
MAX_SAMPLED_CONTEXT_COUNT = 2_000_000


class CorpusView:
    """The training and validation text of a corpus, as one text.

    Attributes:
        corpus: The stored corpus.
        reporter: Receives the progress of each pass.
        has_letter_case: Whether the corpus records which tokens start with an upper-case letter.
        vocabulary: The word type of each corpus id.
        types: The columns `word`, `count` and `capitalised`, with a row for each word id.
        word_count: The number of word types, which is also the boundary's word id.
        core_word_count: The number of core words, which have the lowest word ids.
        token_counts: The number of tokens of each word id, shape (word_count,).
        word_id_by_corpus_id: The word id of each corpus id, shape (word_count + 1,).
        is_sentence_end: Whether each word id, including the boundary's, ends a sentence.
        is_uppercase_initial: Whether the word type of each word id starts with an upper-case letter.
        bigram_sample_rate: The probability with which `count_bigrams` samples each bigram.
    """

    def __init__(self, corpus: Corpus, reporter: Reporter = NULL_REPORTER) -> None:
        """Read the corpus vocabulary.

        Args:
            corpus: The stored corpus.
            reporter: Receives the progress of each pass.
        """
        self.corpus = corpus
        self.reporter = reporter
        self.has_letter_case = has_letter_case(corpus)
        self._index_vocabulary(corpus.read_vocabulary("word", "count", "capitalised"), corpus.eos_id)
        stream_length = corpus.get_stream_length("train") + corpus.get_stream_length("validation")
        self.bigram_sample_rate = min(MAX_SAMPLED_BIGRAM_COUNT / stream_length, 1.0)

    def _index_vocabulary(self, vocabulary_table: pl.DataFrame, eos_id: int) -> None:
        """Set the per-word attributes from a table that has a row for each corpus id."""
        self.vocabulary = vocabulary_table["word"].rechunk()
        self.types: pl.DataFrame = vocabulary_table[:eos_id].vstack(vocabulary_table[eos_id + 1 :]).rechunk()
        self.word_count = len(self.types)
        self.core_word_count = min(self.word_count, MAX_CORE_WORD_COUNT)
        self.token_counts: Array = self.types["count"].to_numpy()
        self.word_id_by_corpus_id = np.insert(np.arange(self.word_count, dtype=np.int32), eos_id, self.word_count)
        self.is_sentence_end = np.append(is_sentence_terminator(self.types["word"]), True)
        self.is_uppercase_initial = np.append(has_uppercase_initial(self.types["word"]), False)

    def iter_blocks(self, label: str, *, margin: int = 1, include_tags: bool = False) -> Iterator[TokenBlock]:
        """Yield the blocks of the corpus in order, prefetched on a background thread.

        Args:
            label: The progress label of this pass.
            margin: The number of context tokens on each side of a block's core slice.
            include_tags: Whether to read the tag of each token.
        """
        blocks = iter_token_blocks(
            self.corpus, margin=margin, include_tags=include_tags, progress_label=label, reporter=self.reporter
        )
        return prefetch_items(blocks)

    def get_contexts(self, block: TokenBlock, positions: Array) -> TokenContexts:
        """Return the contexts of some tokens, with their neighbours as word ids.

        Args:
            block: A block from `iter_blocks`.
            positions: The positions of the tokens in the block, shape (tokens,).
        """
        block_word_ids = self.word_id_by_corpus_id[block.word_ids]
        word_ids = block_word_ids[positions]
        left_ids = block_word_ids[positions - 1]
        right_ids = block_word_ids[positions + 1]
        if not self.has_letter_case:
            return TokenContexts(word_ids, left_ids, right_ids, np.full(len(word_ids), CASE_UNKNOWN, np.int8))
        # A token has the letter case of its word type, unless the block stores a different surface form for it.
        is_uppercase_initial = self.is_uppercase_initial[block_word_ids]
        stored_forms = block.get_stored_forms()
        if len(positions) < len(stored_forms):
            stored_forms = stored_forms.filter(np.isin(stored_forms["position"].to_numpy(), positions, kind="table"))
        is_uppercase_initial[stored_forms["position"].to_numpy()] = has_uppercase_initial(stored_forms["form"])
        letter_cases = encode_letter_cases(is_uppercase_initial[positions], self.is_sentence_end[left_ids])
        return TokenContexts(word_ids, left_ids, right_ids, letter_cases)

    def count_bigrams(self, rng: np.random.Generator) -> tuple[SparseMatrix, Array]:
        """Count a sample of the bigrams, and the letter cases of all tokens, in one pass.

        Args:
            rng: The generator for the sample.

        Returns:
            The sampled bigram counts, shape (core words + 2, core words + 2), and each word's numbers of capitalised
            and uncapitalised tokens, excluding sentence-initial tokens, shape (word_count, 2), float32.
        """
        columns = build_class_columns(np.arange(self.core_word_count), self.word_count)
        matrix_size = self.core_word_count + EXTRA_COLUMN_COUNT
        bigram_counter = SparseCounter(matrix_size, matrix_size)
        sentence_initial_counts = np.zeros(self.word_count + 1, np.int64)
        for block in self.iter_blocks("Counting bigrams"):
            word_ids = self.word_id_by_corpus_id[block.word_ids[: block.core_slice.stop]]
            first_ids = word_ids[:-1]
            second_ids = word_ids[1:]
            np.add.at(sentence_initial_counts, second_ids[self.is_sentence_end[first_ids]], 1)
            sample_indices = np.flatnonzero(rng.random(len(first_ids), np.float32) < self.bigram_sample_rate)
            bigram_counter.increment_cells(columns[first_ids[sample_indices]], columns[second_ids[sample_indices]])
        # Subtract the sentence-initial tokens from the capitalised tokens, on the assumption that every sentence starts
        # with a capital letter.
        uppercase_counts = np.maximum(self.types["capitalised"].to_numpy() - sentence_initial_counts[:-1], 0)
        lowercase_counts = self.token_counts - sentence_initial_counts[:-1] - uppercase_counts
        case_counts = np.column_stack([uppercase_counts, lowercase_counts]).astype(np.float32)
        return bigram_counter.build_matrix(), case_counts

    def count_neighbors(self, labels: Array, rng: np.random.Generator) -> tuple[NeighborCounts, TokenContexts]:
        """Count every word's neighbours by class, and sample the tokens of the core words, in one pass.

        Args:
            labels: The class of each core word, shape (core words,).
            rng: The generator for the sample.

        Returns:
            The counts, each matrix of shape (word_count, classes + 2), and the sampled contexts, whose neighbours are
            given by class.
        """
        counter = NeighborCounter(self.word_count, labels)
        sample_rates = self._compute_context_sample_rates()
        blocks = self.iter_blocks("Counting neighbours")
        sample_batches = []
        for contexts in prefetch_items(self.get_contexts(block, block.find_token_positions()) for block in blocks):
            counter.add_contexts(contexts)
            is_sampled = rng.random(len(contexts.word_ids), np.float32) < sample_rates[contexts.word_ids]
            sampled_contexts = contexts.select_rows(np.flatnonzero(is_sampled))
            sample_batches.append(sampled_contexts.map_neighbors(counter.class_columns))
        return counter.get_counts(), TokenContexts.concatenate(sample_batches)

    def _compute_context_sample_rates(self) -> Array:
        """Return the probability with which each word's tokens are sampled, shape (word_count,).

        A core word with n tokens contributes min(n, scale × √n) of them, where the scale makes the total equal to
        MAX_SAMPLED_CONTEXT_COUNT. Other words contribute none.
        """
        counts = self.token_counts[: self.core_word_count]
        root_counts = np.sqrt(counts)
        scales = np.geomspace(1, root_counts.max() + 1, 100)
        sample_sizes = np.array([np.minimum(counts, scale * root_counts).sum() for scale in scales])
        rates = np.zeros(self.word_count, np.float32)
        if sample_sizes[-1] > MAX_SAMPLED_CONTEXT_COUNT:
            rates[: self.core_word_count] = np.interp(MAX_SAMPLED_CONTEXT_COUNT, sample_sizes, scales) / root_counts
        else:
            rates[: self.core_word_count] = 1
        return rates


class InMemoryCorpusView(CorpusView):
    """A view that treats a table of tokens as a whole corpus. It has no `corpus` or `reporter` attribute.

    Attributes:
        token_ids: The corpus id of each token and boundary. The boundary has the id 0, and is the first and last entry.
    """

    def __init__(self, tokens: pl.DataFrame, *, has_letter_case: bool) -> None:
        """Build the vocabulary of the tokens and encode them.

        Args:
            tokens: A row for each token, with its `word` type, its surface `form` and whether it `ends_sequence`.
            has_letter_case: Whether the surface forms have their original letter case.
        """
        self.has_letter_case = has_letter_case
        tokens = tokens.with_columns(is_uppercase_initial=has_uppercase_initial(tokens["form"]))
        types = tokens.group_by("word").agg(count=pl.len(), capitalised=pl.sum("is_uppercase_initial"))
        types = types.cast({pl.UInt32: pl.Int64}).sort("count", "word", descending=[True, False])
        boundary_row = pl.DataFrame({"word": [EOS], "count": 0, "capitalised": 0}, types.schema)
        self._index_vocabulary(pl.concat([boundary_row, types]), eos_id=0)

        preceding_boundary_counts = 1 + np.cumsum(np.append(0, tokens["ends_sequence"].to_numpy()[:-1]))
        positions = np.arange(len(tokens)) + preceding_boundary_counts
        corpus_ids = tokens["word"].replace_strict(self.vocabulary, range(self.word_count + 1))
        self.token_ids = np.zeros(positions[-1] + 2, np.int32)
        self.token_ids[positions] = corpus_ids.to_numpy()
        self.bigram_sample_rate = min(MAX_SAMPLED_BIGRAM_COUNT / len(self.token_ids), 1.0)
        self._stored_forms = tokens.with_columns(position=positions).filter(pl.col("form") != pl.col("word"))

    def iter_blocks(self, label: str, *, margin: int = 1, include_tags: bool = False) -> Iterator[TokenBlock]:
        """Yield all tokens as a single block.

        Args:
            label: Ignored, because no progress is reported.
            margin: The number of boundary tokens on each side of the block's core slice.
            include_tags: Ignored, because the tokens have no tags.
        """
        yield TokenBlock(
            word_ids=np.pad(self.token_ids[1:], margin),
            position_table=self._stored_forms.select(pl.col("position") + margin - 1, "form"),
            tags=None,
            eos_id=0,
            core_slice=slice(margin, margin + len(self.token_ids) - 1),
        )
