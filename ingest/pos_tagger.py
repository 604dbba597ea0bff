"""Part-of-speech tagging with a spaCy pipeline, for a sample of the tokens or for all of them."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from ..store.errors import InputError
from ..store.serialization import Array
from ..store.word_types import UNIVERSAL_TAGS
from ..text.languages import import_spacy
from .tagger_network import TaggerNetwork, dilate_mask, has_supported_network

if TYPE_CHECKING:
    from spacy.language import Language

# `sample_positions` selects evenly spaced windows of SAMPLE_WINDOW_LENGTH consecutive positions.
SAMPLE_WINDOW_LENGTH = 128
# spaCy's convolutional pipelines have a receptive field of 4 tokens on each side. A token with CONTEXT_LENGTH tokens of
# context on each side therefore gets the same tag as in the full text.
CONTEXT_LENGTH = 4
# Each of the OVERSAMPLED_TYPE_COUNT most frequent word types gets about TARGET_TAGS_PER_TYPE tagged tokens, even if
# `ingest.tag_sample` is small.
OVERSAMPLED_TYPE_COUNT = 20_000
TARGET_TAGS_PER_TYPE = 6

# A span longer than _MAX_SPAN_LENGTH tokens is split, because spaCy's memory use grows with the length of a Doc.
_MAX_SPAN_LENGTH = 1024
_TOKENS_PER_BATCH = 4096
# _UNLISTED_WORD represents every word that no pattern of the attribute ruler names.
_UNLISTED_WORD = "<unlisted>"
# _NOUN_PHRASE_TAGS lists the Penn Treebank tags that can follow a determiner within its noun phrase.
_NOUN_PHRASE_TAGS = ("NN", "NNS", "NNP", "NNPS", "JJ", "JJR", "JJS", "CD", "VBG", "VBN", "HYPH", "``", "$")

# _pipeline_lock serialises tagging, because all threads of a process share one cached spaCy pipeline, whose state
# `memory_zone` and `select_pipes` modify.
_pipeline_lock = threading.Lock()


class _Span(NamedTuple):
    """The positions of one Doc. Those from `start` to `stop` keep their tags, and the others are only context."""

    context_start: int
    start: int
    stop: int
    context_stop: int


class _Docs(NamedTuple):
    """The tokens of consecutive Docs.

    Attributes:
        words: The distinct word forms.
        word_indices: The index into `words` of each token, of shape (tokens,).
        offsets: The index of each Doc's first token, followed by the number of tokens, of shape (docs + 1,).
    """

    words: list[str]
    word_indices: Array
    offsets: Array

    def match_words(self, *lowercase_words: str) -> Array:
        """Return whether each token is one of `lowercase_words`, in any letter case, of shape (tokens,)."""
        word_set = set(lowercase_words)
        is_match: Array = np.array([word.lower() in word_set for word in self.words])[self.word_indices]
        return is_match


@functools.lru_cache(maxsize=1)
def load_tagger(name: str) -> Language:
    """Load a spaCy pipeline without the components that tagging does not need, and cache it.

    Args:
        name: The pipeline's package name or path.

    Raises:
        InputError: If spaCy cannot load the pipeline.
    """
    import_spacy(name)
    import spacy
    from thinc.api import Model, NumpyOps

    try:
        nlp = spacy.load(name, exclude=["tokenizer", "parser", "senter", "ner", "lemmatizer", "trainable_lemmatizer"])
    except (OSError, ValueError) as error:
        raise InputError(
            f"ingest.tagger: spaCy cannot load {name!r}. Install that pipeline on every machine that runs tasks "
            f"(python -m spacy download {name}), or set ingest.tagger=none."
        ) from error
    # use_blis=False selects NumPy's BLAS library, which is faster than the BLIS library that thinc bundles.
    ops = NumpyOps(use_blis=False)
    for _, component in nlp.pipeline:
        model = getattr(component, "model", None)
        if isinstance(model, Model):
            for layer in model.walk():
                layer.ops = ops
    return nlp


@functools.lru_cache(maxsize=1)
def _load_network(nlp: Language) -> TaggerNetwork | None:
    return TaggerNetwork(nlp) if has_supported_network(nlp) else None


def sample_positions(word_ids: Array, word_counts: Array, *, sample_rate: float, rng: np.random.Generator) -> Array:
    """Select the positions to tag: evenly spaced windows, and extra tokens of the words that these undersample.

    Args:
        word_ids: The word id at each position, of shape (positions,).
        word_counts: The corpus count of each word id, of shape (word types,).
        sample_rate: The fraction of the windows to select.
        rng: The random number generator.

    Returns:
        A boolean mask of shape (positions,).
    """
    window_count = -(-len(word_ids) // SAMPLE_WINDOW_LENGTH)
    is_window_selected = np.diff(np.floor(np.arange(window_count + 1) * sample_rate + rng.random())) > 0
    is_oversampled = np.arange(len(word_counts)) < OVERSAMPLED_TYPE_COUNT
    target_rates = np.where(is_oversampled, TARGET_TAGS_PER_TYPE / np.maximum(word_counts, 1), 0)
    extra_rates = np.where(target_rates >= 1, 1, target_rates - sample_rate).astype(np.float32)
    is_selected: Array = np.repeat(is_window_selected, SAMPLE_WINDOW_LENGTH)[: len(word_ids)]
    is_selected |= rng.random(len(word_ids), np.float32) < extra_rates[word_ids]
    return is_selected


def tag_positions(
    name: str, form_ids: Array, forms: pl.Series, is_eos: Array, is_selected: Array, *, thread_count: int = 1
) -> Array:
    """Tag the selected positions, each with CONTEXT_LENGTH tokens of context on both sides.

    Args:
        name: The spaCy pipeline's package name or path.
        form_ids: The index into `forms` at each position, of shape (positions,).
        forms: The word forms, with their letter case.
        is_eos: Whether each position is a boundary, of shape (positions,).
        is_selected: Whether each position is to be tagged, of shape (positions,).
        thread_count: The maximum number of threads. The result does not depend on it.

    Returns:
        The universal tag id of each selected token, and 0 at all other positions, as uint8 of shape (positions,).

    Raises:
        InputError: If the pipeline cannot be loaded or assigns no universal tags.
    """
    tag_ids = np.zeros(len(form_ids), np.uint8)
    is_selected = is_selected & ~is_eos
    spans = _plan_spans(is_selected, is_eos)
    if not spans:
        return tag_ids
    context_starts, starts, stops, context_stops = np.array(spans).T
    doc_lengths = context_stops - context_starts
    doc_offsets = np.append(0, np.cumsum(doc_lengths))
    input_positions = np.arange(doc_offsets[-1]) + np.repeat(context_starts - doc_offsets[:-1], doc_lengths)
    is_core = (np.repeat(starts, doc_lengths) <= input_positions) & (input_positions < np.repeat(stops, doc_lengths))
    is_output = is_core & is_selected[input_positions]
    input_words = forms.gather(form_ids[input_positions])
    word_indices = input_words.rank("dense").to_numpy() - 1
    docs = _Docs(input_words.unique().sort().to_list(), word_indices, doc_offsets)
    with _pipeline_lock:
        pos_symbols = _predict_pos_symbols(load_tagger(name), docs, is_output, thread_count)
    if not pos_symbols.any():
        raise InputError(
            f"ingest.tagger={name!r} assigns no universal part-of-speech tags. Set it to another spaCy pipeline."
        )
    tag_ids[input_positions[is_output]] = _convert_pos_symbols(pos_symbols)
    return tag_ids


def _plan_spans(is_selected: Array, is_eos: Array) -> list[_Span]:
    """Return spans that cover each selected position and its context, and that contain no boundary."""
    is_input = dilate_mask(is_selected, CONTEXT_LENGTH) & ~is_eos
    input_ranges = np.flatnonzero(np.diff(is_input, prepend=False, append=False)).reshape(-1, 2).tolist()
    spans = []
    for range_start, range_stop in input_ranges:
        for start in range(range_start, range_stop, _MAX_SPAN_LENGTH):
            stop = min(start + _MAX_SPAN_LENGTH, range_stop)
            context_start = max(start - CONTEXT_LENGTH, range_start)
            context_stop = min(stop + CONTEXT_LENGTH, range_stop)
            spans.append(_Span(context_start, start, stop, context_stop))
    return spans


def _predict_pos_symbols(nlp: Language, docs: _Docs, is_output: Array, thread_count: int) -> Array:
    """Return spaCy's POS symbol for each token where `is_output` is true."""
    from spacy.parts_of_speech import IDS

    if nlp.pipe_names[-1:] != ["attribute_ruler"] or "morphologizer" in nlp.pipe_names:
        return _run_pipeline(nlp, docs, "POS")[is_output]
    # The attribute ruler's output depends only on the word and its fine-grained tag. The ruler is slower than the
    # tagger, so it runs after tagging, once for each distinct (word, tag) pair. The rule for determiners also needs
    # the tag of the next token.
    fine_tags = _predict_fine_tags(nlp, docs, is_output | np.roll(is_output, 1), thread_count)
    pos_symbols = _apply_attribute_ruler(nlp, docs.words, docs.word_indices[is_output], fine_tags[is_output])
    if nlp.lang == "en":
        is_pronoun = _find_pronominal_determiners(nlp, docs, fine_tags)
        pos_symbols[is_pronoun[is_output] & (pos_symbols == IDS["DET"])] = IDS["PRON"]
    return pos_symbols


def _predict_fine_tags(nlp: Language, docs: _Docs, is_needed: Array, thread_count: int) -> Array:
    """Return the hash of each token's fine-grained tag. It may be 0 where `is_needed` is false."""
    network = _load_network(nlp)
    if network is None:
        with nlp.select_pipes(disable=["attribute_ruler"]):
            return _run_pipeline(nlp, docs, "TAG")
    label_ids = network.predict_label_ids(*docs, is_needed, thread_count=thread_count)
    fine_tags = np.zeros(len(is_needed), np.uint64)
    fine_tags[is_needed] = _hash_strings(nlp, network.labels)[label_ids]
    return fine_tags


def _run_pipeline(nlp: Language, docs: _Docs, attribute: str) -> Array:
    """Process the Docs with spaCy itself, and return one attribute of each token."""
    from spacy.tokens import Doc

    words = [docs.words[index] for index in docs.word_indices.tolist()]
    batch_size = max(_TOKENS_PER_BATCH * (len(docs.offsets) - 1) // len(words), 1)
    with nlp.memory_zone():
        inputs = (Doc(nlp.vocab, words=words[start:stop]) for start, stop in itertools.pairwise(docs.offsets.tolist()))
        return np.concatenate([doc.to_array(attribute) for doc in nlp.pipe(inputs, batch_size=batch_size)])


def _hash_strings(nlp: Language, strings: Iterable[str]) -> Array:
    return np.array([nlp.vocab.strings[string] for string in strings], np.uint64)


def _find_ruler_words(nlp: Language) -> set[str] | None:
    """Return the lower-case words that the attribute ruler's POS rules name, or None if they can test any word."""
    ruler: Any = nlp.get_pipe("attribute_ruler")
    pos_rules = [rule for rule in ruler.patterns if "POS" in map(str.upper, rule["attrs"])]
    words = set()
    for token_pattern in (token for rule in pos_rules for pattern in rule["patterns"] for token in pattern):
        # IS_SPACE is false for every word, because no word form is whitespace.
        if not token_pattern.keys() <= {"TAG", "DEP", "IS_SPACE", "LOWER"}:
            return None
        match token_pattern.get("LOWER", {"IN": []}):
            case str(word):
                words.add(word)
            case {"IN": listed_words, **operators} if not operators:
                words.update(listed_words)
            case _:
                return None
    return words


def _apply_attribute_ruler(nlp: Language, words: list[str], word_indices: Array, fine_tags: Array) -> Array:
    """Return the POS symbol that the attribute ruler assigns to each pair of an index into `words` and a tag hash."""
    from spacy.attrs import POS, TAG
    from spacy.tokens import Doc

    ruler_words = _find_ruler_words(nlp)
    if ruler_words is not None:
        words = [word if word.lower() in ruler_words else _UNLISTED_WORD for word in words]
    pair_keys = _hash_strings(nlp, words)[word_indices] ^ (fine_tags >> 1)
    _, first_indices, inverse_indices = np.unique(pair_keys, return_index=True, return_inverse=True)
    doc_words = []
    for word_index in word_indices[first_indices].tolist():
        # A "." token is inserted after each word, so that the attribute ruler's multi-token patterns cannot match.
        doc_words += [words[word_index], "."]
    doc_tags: Any = np.zeros(len(doc_words), np.uint64)
    doc_tags[::2] = fine_tags[first_indices]
    ruler = nlp.get_pipe("attribute_ruler")
    with nlp.memory_zone():
        doc = Doc(nlp.vocab, words=doc_words).from_array([TAG], doc_tags)
        pos_symbols: Array = ruler(doc).to_array(POS)[::2][inverse_indices]
    return pos_symbols


def _find_pronominal_determiners(nlp: Language, docs: _Docs, fine_tags: Array) -> Array:
    """Return a mask of the English determiners that have no noun, and are therefore pronouns.

    spaCy's own rule for this requires the dependency parser, which is slow.
    """

    def match_tags(*tags: str) -> Array:
        return np.isin(fine_tags, _hash_strings(nlp, tags), kind="sort")

    has_noun = np.roll(match_tags(*_NOUN_PHRASE_TAGS), -1)
    has_noun[docs.offsets[1:] - 1] = False
    is_relative_pronoun = match_tags("WDT") & docs.match_words("which", "that")
    is_never_pronoun = docs.match_words("the", "a", "an", "every")
    is_pronoun: Array = is_relative_pronoun | (match_tags("DT", "WDT") & ~has_noun & ~is_never_pronoun)
    return is_pronoun


def _convert_pos_symbols(pos_symbols: Array) -> Array:
    """Convert spaCy's POS symbols to universal tag ids. A symbol that is not in UNIVERSAL_TAGS becomes X."""
    from spacy.parts_of_speech import IDS

    tag_id_by_symbol = np.full(max(IDS.values()) + 1, UNIVERSAL_TAGS.index("X") + 1, np.uint8)
    for tag_id, tag in enumerate(UNIVERSAL_TAGS, 1):
        tag_id_by_symbol[IDS[tag]] = tag_id
    tag_ids: Array = tag_id_by_symbol[pos_symbols]
    return tag_ids
