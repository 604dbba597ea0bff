"""The commands of docs/guides/tagging.md, with a simulated user who fills in the questions.

They run on a synthetic language. To run them on a real one, such as the page's Wolof, set SRLEX_TREEBANK to a CoNLL-U
file. Its first nine tenths are then the raw text, and the remainder is the new text.
"""

import os
from pathlib import Path

import ambiguous_language
import conllu
import fsspec
import polars as pl
from annotators import fill_majority_tags
from manual_pages import read_commands, read_python_code

PAGE_PATH = "docs/guides/tagging.md"
TREEBANK_PATH = os.environ.get("SRLEX_TREEBANK")


def load_sentences():
    """Return each sentence's text, with a gold tag for each of its non-space characters."""
    if TREEBANK_PATH is None:
        return [
            (ambiguous_language.format_text([sentence]), [tag for form, tag in sentence for _ in form])
            for sentence in ambiguous_language.generate_sentences(3000)
        ]
    with fsspec.open(TREEBANK_PATH, "rt", encoding="utf-8", compression="infer") as file:
        sentences = conllu.parse_incr(file)
        return [(sentence.metadata["text"], list(iter_character_tags(sentence))) for sentence in sentences]


def iter_character_tags(sentence):
    """Yield a tag for each non-space character. A multiword token has the tag of its first word."""
    last_covered_id = 0
    for token in sentence:
        first_id, _, last_id = token["id"] if isinstance(token["id"], tuple) else (token["id"], "", token["id"])
        if first_id > last_covered_id:
            character_count = len("".join(token["form"].split()))
            yield from [sentence.filter(id=first_id)[0]["upos"]] * character_count
            last_covered_id = last_id


def align_gold_tags(words, sentences):
    """Return the gold tag of each word's first character."""
    character_tags = [tag for _, sentence_tags in sentences for tag in sentence_tags]
    end_offsets = pl.Series(words).str.len_chars().cum_sum().to_list()
    assert end_offsets[-1] == len(character_tags)
    return [character_tags[offset] for offset in [0, *end_offsets[:-1]]]


def annotate_questions(questions_path, gold_tags):
    """Fill in the most frequent gold tag of each question's examples, and return the number of questions."""
    questions = pl.read_csv(questions_path, infer_schema=False)
    fill_majority_tags(questions, gold_tags).write_csv(questions_path)
    return len(questions)


def test_tagging_guide_commands_exceed_accuracy_threshold_on_new_text(run_cli):
    sentences = load_sentences()
    split_index = len(sentences) * 9 // 10
    corpus_sentences = sentences[:split_index]
    new_sentences = sentences[split_index:]
    Path("wolof.txt").write_text("\n".join(text for text, _ in corpus_sentences), "utf-8")
    Path("new.txt").write_text("\n".join(text for text, _ in new_sentences), "utf-8")

    question_count = 0
    for arguments in read_commands(PAGE_PATH):
        if TREEBANK_PATH is None:
            arguments = ["tu" if argument == "ko" else argument for argument in arguments]
        run_cli(*arguments)
        if "--ask" in arguments:
            run_cli("tag", "--run", "runs/wolof", "--out", "corpus.parquet", "--force")
            gold_tags = align_gold_tags(pl.read_parquet("corpus.parquet")["word"], corpus_sentences)
            question_count += annotate_questions(arguments[arguments.index("--out") + 1], gold_tags)

    tokens = [token for sentence in conllu.parse(Path("new.conllu").read_text("utf-8")) for token in sentence]
    expected_tags = align_gold_tags([token["form"] for token in tokens], new_sentences)
    is_correct = pl.Series(token["upos"] for token in tokens) == pl.Series(expected_tags)
    assert question_count == 300
    assert is_correct.mean() > 0.8, f"The accuracy on {len(is_correct):,} tokens is {is_correct.mean():.3f}."
    exec(read_python_code(PAGE_PATH), {})
