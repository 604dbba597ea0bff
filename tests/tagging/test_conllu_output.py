"""The CoNLL-U output of `srlex tag`, for raw text and for CoNLL input."""

import subprocess
import sys
import unicodedata

import conllu
import polars as pl
import pytest
import spacy
from ambiguous_language import format_text, generate_sentences, get_lexicon
from processes import BIN_DIRECTORY
from spacy.tokens import DocBin
from spacy.training.converters import conllu_to_docs
from toy import write_conllu

from srlex import study

SENTENCES = generate_sentences(300, seed=5)
DETERMINER = get_lexicon()["DET"][2]
NOUN = get_lexicon()["NOUN"][2]
VERB = get_lexicon()["VERB"][2]
DECOMPOSED_WORD = unicodedata.normalize("NFD", "café")
UPOS_INDEX = 3
MISC_INDEX = 9
TREEBANK = f"""# newdoc id = d1
# text = {DETERMINER} wurktu {VERB}
1\t{DETERMINER}\tl1\tX\tx1\tA=b\t2\tdet\t2:det\t_
2-3\twurktu\t_\t_\t_\t_\t_\t_\t_\tSpaceAfter=No
2\twurk\tl2\tX\tx2\t_\t0\troot\t0:root\tGloss=work|Class=99
3\ttu\tl3\tX\tx3\t_\t2\tcase\t2:case\t_
3.1\tgone\tl\tX\t_\t_\t_\t_\t2:dep\t_

1-2\tMaitu\t_\t_\t_\t_\t_\t_\t_\t_
1\tMai\tl1\tX\tx1\t_\t0\troot\t_\t_
2\t10 000\tl2\tX\tx2\t_\t1\tdep\t_\t_

"""


def validate_conllu(path, level):
    """Assert that the official Universal Dependencies validator accepts `path` at the given `level`."""
    command = [BIN_DIRECTORY / "udvalidate", "--lang", "ud", "--level", str(level), path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_conllu_of_raw_text_round_trips_through_conllu_and_spacy(labeled_run, tmp_path):
    sentence_texts = [f"{DETERMINER.title()} {NOUN} {VERB}, (tu #1 _)?!", f'"Mai {VERB}."', f"Wurk {VERB}"]
    text = " ".join(sentence_texts[:2]) + "\n" + sentence_texts[2]
    (tmp_path / "a.txt").write_text(text)
    output_path = study.tag(labeled_run, tmp_path / "a.txt", out=tmp_path / "a.conllu")
    expected_table = study.tag_texts(labeled_run, text)

    sentences = conllu.parse(output_path.read_text())
    assert [sentence.metadata["text"] for sentence in sentences] == sentence_texts
    rows = [
        (token["form"], int(token["misc"]["Sense"]), int(token["misc"]["Class"]), token["upos"])
        for sentence in sentences
        for token in sentence
    ]
    assert rows == expected_table["word", "sense", "class", "tag"].rows()

    subprocess.run([sys.executable, "-m", "spacy", "convert", output_path, tmp_path], check=True, capture_output=True)
    docs = list(DocBin().from_disk(tmp_path / "a.spacy").get_docs(spacy.blank("xx").vocab))
    assert [doc.text.strip() for doc in docs] == sentence_texts
    assert [token.pos_ for doc in docs for token in doc] == expected_table["tag"].to_list()


def test_conllu_of_raw_text_is_valid_and_nfc(labeled_run, tmp_path):
    (tmp_path / "a.txt").write_text(f"{format_text(SENTENCES[:5])} {DECOMPOSED_WORD}, \u212b tu\u00a0mai!")
    output_path = study.tag(labeled_run, tmp_path / "a.txt", out=tmp_path / "a.conllu")
    # Validate at level 1, because level 2 requires a dependency tree, which raw text does not have.
    validate_conllu(output_path, level=1)
    assert "\tcafé\t" in output_path.read_text()


@pytest.mark.parametrize(
    "input_text",
    [TREEBANK, "\ufeff" + TREEBANK.replace("\n", "\r\n").strip(), TREEBANK.replace("\n\n", "\n\n\n")],
    ids=["standard", "BOM and CRLF", "repeated blank lines"],
)
def test_conllu_input_preserves_other_fields_and_lines(labeled_run, tag_to_table, tmp_path, input_text):
    treebank_path = tmp_path / "in.conllu"
    treebank_path.write_bytes(input_text.encode())
    text_path = tmp_path / "new.txt"
    text_path.write_text(format_text(SENTENCES))
    output = study.tag(labeled_run, [treebank_path, text_path], out=tmp_path / "out.conllu").read_text()

    expected_tags = iter(tag_to_table(labeled_run, treebank_path)["tag"])
    for input_line, output_line in zip(TREEBANK.split("\n")[:-1], output.split("\n"), strict=False):
        expected_fields = input_line.split("\t")
        fields = output_line.split("\t")
        if expected_fields[0].isdigit():
            expected_fields[UPOS_INDEX] = next(expected_tags)
            expected_fields[MISC_INDEX] = expected_fields[MISC_INDEX].split("Class=")[0].strip("_")
            fields[MISC_INDEX] = fields[MISC_INDEX].split("Class=")[0]
        assert fields == expected_fields
    assert "Class=99" not in output
    assert len(conllu.parse(output)) == 2 + len(SENTENCES)


def test_non_universal_tags_are_written_to_xpos(run_path, tmp_path):
    study.label(run_path, {NOUN: "mon tur", DETERMINER: "DET"})
    (tmp_path / "a.txt").write_text(f"{DETERMINER} {NOUN}")
    (tmp_path / "in.conllu").write_text(TREEBANK)
    output = study.tag(run_path, [tmp_path / "a.txt", tmp_path / "in.conllu"], out=tmp_path / "out.conllu").read_text()
    text_doc, treebank_doc, *_ = conllu_to_docs(output, n_sents=1, no_print=True)
    assert [(token.pos_, token.tag_) for token in text_doc] == [("DET", "DET"), ("", "mon_tur")]
    assert treebank_doc[0].pos_ == "X"
    assert treebank_doc[0].tag_ == "DET"


@pytest.mark.parametrize(("class_tag", "field"), [("NOUN", "upos"), ("my-noun", "xpos"), (None, "upos")])
def test_conllu_output_clears_gold_tags_of_untagged_tokens(run_path, tag_to_table, tmp_path, class_tag, field):
    if class_tag:
        study.label(run_path, pl.DataFrame({"class": [0], "tag": [class_tag]}))
    gold_path = write_conllu(tmp_path / "gold.conllu", [*SENTENCES, [("_", "X"), ("_", "X")]])
    gold_path.write_text(gold_path.read_text().replace("\t_\t_\t_\t_\t_\t_\n", "\tGOLD\t_\t_\t_\t_\t_\n"))
    sentences = conllu.parse(study.tag(run_path, gold_path, out=tmp_path / "out.conllu").read_text())
    expected_tags = [*tag_to_table(run_path, gold_path)["tag"].fill_null("_"), "_", "_"]
    assert [token[field] or "_" for sentence in sentences for token in sentence] == expected_tags


@pytest.mark.parametrize("file_name", ["a.conllx", "a.conll"])
def test_conllx_input_is_converted_to_valid_conllu(labeled_run, tmp_path, file_name):
    sentence_text = (
        f"1\t{DECOMPOSED_WORD}\t{DECOMPOSED_WORD}\tN\tNN\t_\t2\tnsubj\t2\tSBJ\n"
        "2\twurk\twurk\tV\tVB\t_\t0\troot\t0\tROOT\n\n"
    )
    (tmp_path / file_name).write_text(sentence_text * 2)
    output_path = study.tag(labeled_run, tmp_path / file_name, out=tmp_path / "a.conllu")
    validate_conllu(output_path, level=2)
    sentences = conllu.parse(output_path.read_text())
    assert [token["head"] for sentence in sentences for token in sentence] == [2, 0, 2, 0]
