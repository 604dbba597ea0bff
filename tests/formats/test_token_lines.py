"""Test reading files with one token on each line, and gold tags of any tag set."""

import json

import numpy as np
import pytest
from fast_settings import FAST_SETTING_OPTIONS
from sklearn import metrics
from toy import generate_toy_sentences

from srlex.formats.corpus.readers import token_lines
from srlex.store import open_run
from srlex.store.errors import InputError

SENTENCES = [[("Birds", "NNS"), ("sing", "VBP"), ("&", "CC"), ("#", "#")], [("1", "CD"), ("<", "SYM")]]
EXPECTED_TOKENS = "<eos> birds sing & # <eos> 1 < <eos>"
EXPECTED_TAGS = ["NNS", "VBP", "CC", "#", "CD", "SYM"]


def format_sentences(template, prefix="", suffix="\n", header="", sentences=SENTENCES):
    """Return `header`, and each sentence between `prefix` and `suffix`.

    `template` formats one token's line from {id}, {word} and {tag}. Its spaces are replaced by tabs.
    """
    text = header
    for sentence in sentences:
        lines = [template.format(id=token_id, word=word, tag=tag) for token_id, (word, tag) in enumerate(sentence, 1)]
        text += prefix + "".join(line.replace(" ", "\t") + "\n" for line in lines) + suffix
    return text


def read_token_tags(corpus):
    return [corpus.tag_set[tag_id - 1] for tag_id in corpus.read_tokens(field="tags") if tag_id]


VERTICAL_TEXT = format_sentences("{word} {tag} lemma", '<s id="1">\n', "<g/>\n</s>\n", '<doc title="A b">\n<p>\n')
VRT_DECLARATION = "<!-- #vrt positional-attributes: ref word lemma pos -->\n"
CONLLUP_DECLARATION = "# global.columns = ID UPOS FORM PARSEME:MWE\n"


@pytest.mark.parametrize(
    ("file_name", "content", "settings"),
    [
        ("c.conll", format_sentences("{id} {word} _ {tag} other _ 0 ROOT _ _"), {}),
        ("c.conllx", format_sentences("{id} {word} _ {tag} other _ 0 ROOT"), {}),
        ("c.conllu", format_sentences("{id} {word} _ _ {tag} _ 0 root _ _", "# text = a\n"), {}),
        ("c.conllu", format_sentences("{id} {word} _ X {tag} _ 0 root _ _"), {"tag_column": "XPOS"}),
        ("c.conllup", format_sentences("{id} {tag} {word} *", header=CONLLUP_DECLARATION), {}),
        ("c.conllu", format_sentences("{word} {tag}", "# sent_id = 1\n", header="# global.columns = FORM UPOS\n"), {}),
        ("c.conll", format_sentences("{id} {word} {tag} 0"), {"tag_column": "3"}),
        ("c.conll", format_sentences("{word} {tag}", "# a comment\n"), {}),
        ("c.vrt", VERTICAL_TEXT, {}),
        ("c.vert", VERTICAL_TEXT.replace("&", "&amp;").replace("<\t", "&lt;\t").replace("\n", "\r\n"), {}),
        ("c.txt", VERTICAL_TEXT, {"format": "vertical"}),
        ("c.vrt", format_sentences("{id} {word} a {tag}", header=VRT_DECLARATION), {}),
        ("c.vrt", format_sentences("{id} {word} a {tag}"), {"word_column": "2", "tag_column": "4"}),
    ],
)
def test_reader_detects_word_and_tag_columns(ingest_corpus, write_file, file_name, content, settings):
    assert ingest_corpus(write_file(file_name, content), **settings) == EXPECTED_TOKENS
    assert read_token_tags(ingest_corpus.corpus) == EXPECTED_TAGS


def test_untagged_sequence_continues_across_record_size_limit(ingest_corpus, write_file, monkeypatch):
    monkeypatch.setattr(token_lines, "_MAX_WORDS_PER_RECORD", 2)
    path = write_file("c.vrt", "<text>\na\n<unk>\n<name>\nb\n</name>\nc\nd\n</text>\n")
    assert ingest_corpus(path) == "<eos> a <unk> b c d <eos>"
    assert ingest_corpus.summary["tags"] is None


def test_reader_ignores_tags_when_tag_column_is_none(ingest_corpus, write_file):
    assert ingest_corpus(write_file("c.vrt", VERTICAL_TEXT), tag_column="none") == EXPECTED_TOKENS
    assert ingest_corpus.summary["tags"] is None


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("c.conllu", format_sentences("{id} _ _ NOUN _ _ 0 root _ _"), "forms are all _"),
        ("c.vrt", "Birds\tbird\tNNS\nsing\tsing\tVBP\n", r"lemmas in column 2.*ingest\.tag_column"),
        ("c.vrt", format_sentences("{id} {word} {tag}", "<s>\n", "</s>\n"), "which column"),
        ("c.conll", "Anna\tB-PER\nsings\tO\n", "named entities"),
        (
            "c.conll",
            format_sentences("{id} {word} a a {tag} {tag} _ _ 0 0 R R _ _"),
            r"which column.*ingest\.tag_column",
        ),
        ("c.conll", "Birds NNS B-NP O\n", "line 1: not a CoNLL-U word line"),
        (
            "c.conllu",
            format_sentences("{id} {word} _ X _ _ 0 root _ _") + "1\tcut\t_",
            "line 9: not a CoNLL-U word line",
        ),
    ],
)
def test_reader_rejects_ambiguous_or_malformed_columns(ingest_corpus, write_file, file_name, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        ingest_corpus(write_file(file_name, content))


def test_reader_reads_tags_that_start_after_file_head(ingest_corpus, write_file):
    untagged_text = format_sentences("{id} {word} _ _ _ _ 0 root _ _") * 200
    tagged_text = format_sentences("{id} {word} _ {tag} _ _ 0 root _ _")
    ingest_corpus(write_file("c.conllu", untagged_text + tagged_text))
    assert read_token_tags(ingest_corpus.corpus) == EXPECTED_TAGS


def test_summary_counts_sentences_without_word_forms(ingest_corpus, write_file):
    content = format_sentences("{id} {word} _ X _ _ 0 root _ _") + format_sentences("{id} _ _ X _ _ 0 root _ _")
    assert ingest_corpus(write_file("c.conllu", content)) == EXPECTED_TOKENS
    assert ingest_corpus.summary["counts"]["sentences_without_their_words"] == 2


LARGE_TAG_SET = [f"T{index}" for index in range(700)]


@pytest.mark.parametrize(
    ("tags", "expected_tags"),
    [
        (["NOUN", "CONJ", "PRT", "."], ["NOUN", "CONJ", "PRT", "."]),
        (["noun", "CONJ"], ["NOUN", "CCONJ"]),
        (["Nc", "NC"], ["Nc", "NC"]),
        (LARGE_TAG_SET, LARGE_TAG_SET),
    ],
)
def test_ingest_normalizes_tags_only_if_all_are_universal(ingest_corpus, write_file, tags, expected_tags):
    ingest_corpus(write_file("c.vrt", "".join(f"w{index}\t{tag}\n" for index, tag in enumerate(tags))))
    assert read_token_tags(ingest_corpus.corpus) == expected_tags
    tags_by_word = dict(ingest_corpus.corpus.vocabulary["word", "pos"].drop_nulls().rows())
    assert tags_by_word == {f"w{index}": tag for index, tag in enumerate(expected_tags)}


def test_ingest_rejects_files_with_different_tag_sets(ingest_corpus, write_file):
    with pytest.raises(InputError, match=r"a\.vrt has universal tags, but .*b\.vrt has other tags"):
        ingest_corpus(write_file("a.vrt", "dog\tNOUN\n"), write_file("b.vrt", VERTICAL_TEXT))


def test_run_command_scores_against_non_universal_tag_set(run_cli, write_file):
    rng = np.random.default_rng(0)
    penn_tags = {"NOUN": ["NN", "NNS"], "VERB": ["VBZ", "VBD"], "DET": ["DT", "PRP$"]}

    def sample_penn_tag(universal_tag):
        probabilities = [0.8, 0.2] if universal_tag in penn_tags else None
        return rng.choice(penn_tags.get(universal_tag, [universal_tag]), p=probabilities)

    sentences = []
    for sentence in generate_toy_sentences(800):
        sentences.append([(word, sample_penn_tag(tag)) for word, tag in sentence])
    path = write_file("c.vrt", format_sentences("{word} {tag}", sentences=sentences))
    output = run_cli("run", path, *FAST_SETTING_OPTIONS, "--set=analyze.words=none", "--set=train.unknown=pos").output
    assert "not the universal tag set" in output
    run = open_run("runs/default")
    assert "UNK_PRP$" in run.words
    assert set(run.table("words")["words"]) == {"frequent"}
    assert run.table("metrics")["ari"].max() > 0.5

    classes_by_word = dict(run.table("classes")["word", "class"].rows())
    tokens = [token for sentence in sentences for token in sentence]
    token_classes = [classes_by_word[word.lower()] for word, _ in tokens]
    token_tags = [tag for _, tag in tokens]
    [scores] = json.loads(run_cli("score", "--json").output)
    assert scores["tokens"]["v_measure"] == pytest.approx(metrics.v_measure_score(token_tags, token_classes))
    assert "a different tag set" in run_cli("analyze", "--set=analyze.words=nva", expected_status=1).output
