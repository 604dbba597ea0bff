"""The spaCy component: its results, serialisation, multiprocessing and token extensions."""

import pickle
import subprocess
import sys

import pytest
import spacy
from ambiguous_language import format_text, generate_sentences, get_lexicon
from spacy.tokens import Doc, DocBin

from srlex import study

TEXTS = [format_text([sentence]) for sentence in generate_sentences(6)]
DETERMINER = get_lexicon()["DET"][2]
VERB = get_lexicon()["VERB"][2]
ENTRY_POINT_SCRIPT = """
import sys
import spacy

nlp = spacy.blank("xx")
nlp.add_pipe("srlex", config={"run": sys.argv[1]})
print(*(token.pos_ for token in nlp(sys.argv[2])))
"""


def build_pipeline(run_path):
    nlp = spacy.blank("xx")
    nlp.add_pipe("srlex", config={"run": str(run_path)})
    return nlp


def get_token_values(tokens):
    """Return the text, sense, class, tag and confidence of each token that is not whitespace."""
    return [
        (token.text, token._.srlex_sense, token._.srlex_class, token.tag_, token._.srlex_confidence)
        for token in tokens
        if not token.is_space
    ]


def test_component_is_registered_without_importing_srlex(labeled_run):
    command = [sys.executable, "-c", ENTRY_POINT_SCRIPT, labeled_run, f"{DETERMINER} wurk {VERB}"]
    assert subprocess.check_output(command, text=True).split() == ["DET", "NOUN", "VERB"]


def test_component_matches_tag_texts_before_and_after_serialization(labeled_run, tmp_path):
    nlp = build_pipeline(labeled_run)
    nlp.to_disk(tmp_path / "pipeline")
    sentences = generate_sentences(22, seed=5)
    texts = [format_text(sentences[:20]), "", f" {DETERMINER}  unseen\n{VERB}", format_text(sentences[20:])]
    expected_table = study.tag_texts(labeled_run, texts)
    piped_docs = spacy.load(tmp_path / "pipeline").pipe(texts, batch_size=3)
    serialized_docs = DocBin(docs=piped_docs, store_user_data=True).to_bytes()

    for docs in (map(nlp, texts), DocBin().from_bytes(serialized_docs).get_docs(nlp.vocab)):
        tokens = [token for doc in docs for token in doc if not token.is_space]
        rows = get_token_values(tokens)
        assert [row[:4] for row in rows] == expected_table["word", "sense", "class", "tag"].rows()
        assert [row[4] for row in rows] == pytest.approx(expected_table["confidence"].to_list(), abs=2e-4)
        assert [token.pos_ for token in tokens] == [token.tag_ for token in tokens]


@pytest.mark.parametrize("separator", ["\n", "  ", "\t", " \r\n\r\n"])
def test_component_ignores_whitespace_tokens_between_known_words(labeled_run, separator):
    text = separator.join(TEXTS)
    expected_rows = study.tag_texts(labeled_run, text)["word", "sense", "class", "tag", "confidence"].rows()
    assert get_token_values(build_pipeline(labeled_run)(text)) == expected_rows


def test_component_sets_no_class_in_whitespace_only_document(labeled_run):
    assert [token._.srlex_class for token in build_pipeline(labeled_run)(" \n")] == [None]


def test_pipeline_supports_pickling_and_multiprocessing(labeled_run):
    nlp = build_pipeline(labeled_run)
    expected_values = [get_token_values(doc) for doc in nlp.pipe(TEXTS)]
    unpickled_nlp = pickle.loads(pickle.dumps(nlp))
    assert [get_token_values(doc) for doc in unpickled_nlp.pipe(TEXTS)] == expected_values
    assert [get_token_values(doc) for doc in nlp.pipe(TEXTS, n_process=2, batch_size=2)] == expected_values


def test_extensions_are_preserved_by_as_doc_and_from_docs(labeled_run):
    first_doc, second_doc = build_pipeline(labeled_run).pipe([" ".join(TEXTS[:3]), " ".join(TEXTS[3:])])
    assert get_token_values(first_doc[4:].as_doc(copy_user_data=True)) == get_token_values(first_doc[4:])
    assert get_token_values(Doc.from_docs([first_doc, second_doc])) == get_token_values([*first_doc, *second_doc])


def test_saved_pipeline_resolves_relative_run_path_after_chdir(labeled_run, tmp_path, monkeypatch):
    monkeypatch.chdir(labeled_run.parent)
    nlp = build_pipeline(labeled_run.name)
    expected_values = get_token_values(nlp(TEXTS[0]))
    nlp.to_disk(tmp_path / "pipeline")
    monkeypatch.chdir(tmp_path)
    assert get_token_values(spacy.load("pipeline")(TEXTS[0])) == expected_values
    restored_nlp = build_pipeline("nonexistent").from_bytes(nlp.to_bytes())
    assert get_token_values(restored_nlp(TEXTS[0])) == expected_values
