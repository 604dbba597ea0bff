"""The interface of `Tokenizer` and its options, and the agreement of the English fast path with spaCy."""

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

from srlex.ingest import IngestSettings
from srlex.store.errors import InputError
from srlex.text.chunk_splitter import ChunkSplitter
from srlex.text.options import TokenizerOptions
from srlex.text.records import DOCUMENT_BOUNDARY
from srlex.text.tokenizer import Tokenizer, clear_cached_tokenizers, use_cached_tokenizer

WHITESPACE_OPTIONS = TokenizerOptions(tokenizer="whitespace")


def test_tokenizer_options_have_defaults_of_ingest_settings():
    assert TokenizerOptions() == IngestSettings().tokenizer_options


def test_tokenizer_options_from_recorded_settings_equal_those_of_ingest():
    ingest_settings = IngestSettings(language="pt-BR", lowercase=False, boundary="line", max_tokens=5)
    assert TokenizerOptions.from_settings(ingest_settings.to_manifest_dict()) == ingest_settings.tokenizer_options


def test_tokenizer_options_from_settings_rejects_invalid_value():
    with pytest.raises(InputError, match=r"ingest\.boundary='page'"):
        TokenizerOptions.from_settings({"boundary": "page"})


@pytest.mark.parametrize(("verbatim", "expected"), [(False, ["It's", "fine"]), (True, ["It’s ", "ﬁne "])])
def test_encode_records_preserves_spelling_only_if_verbatim(verbatim, expected):
    tokenizer = Tokenizer(WHITESPACE_OPTIONS, verbatim=verbatim)
    batch = tokenizer.encode_records([DOCUMENT_BOUNDARY, "It’s ﬁne"], "text")
    assert batch.document_starts.tolist() == [1]
    assert tokenizer.get_forms(batch.form_ids[1:]) == expected


def test_encode_records_returns_empty_batch_for_no_records():
    assert len(Tokenizer(WHITESPACE_OPTIONS).encode_records([], "text").form_ids) == 0


def test_cached_tokenizer_is_reused_only_with_same_arguments():
    with use_cached_tokenizer(WHITESPACE_OPTIONS) as first_tokenizer:
        pass
    with use_cached_tokenizer(WHITESPACE_OPTIONS) as tokenizer:
        assert tokenizer is first_tokenizer
    with use_cached_tokenizer(WHITESPACE_OPTIONS, verbatim=True) as tokenizer:
        assert tokenizer is not first_tokenizer
    clear_cached_tokenizers()


def test_english_tokenizer_fast_path_matches_spacy():
    splitter = ChunkSplitter(TokenizerOptions())
    nlp = spacy.blank("en")
    special_cases = [rule for rule in nlp.tokenizer.rules if rule.strip() and rule.isascii()]
    special_stems = st.sampled_from(sorted({rule.rstrip(".").removesuffix("'s") for rule in special_cases}))
    words = special_stems.filter(str.isalpha) | st.text("abkmsUS", min_size=1)
    hyphenated_words = st.lists(words, min_size=1, max_size=3).map("-".join)

    for special_case in special_cases:
        assert splitter.tokenize_chunks([special_case], "") == [[token.text for token in nlp(special_case)]]

    @settings(max_examples=500)
    @given(
        st.text("\"'([", max_size=2),
        hyphenated_words | special_stems,
        st.sampled_from(["", "'s"]),
        st.text(",.;:!?\"')]", max_size=3).filter(lambda punctuation: ".." not in punctuation),
    )
    def check_chunk(prefix, word, clitic, suffix):
        chunk = prefix + word + clitic + suffix
        assert splitter.tokenize_chunks([chunk], "") == [[token.text for token in nlp(chunk)]]

    check_chunk()
