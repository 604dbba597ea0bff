"""Concordances of a word, a sense or a class."""

import pytest
from ambiguous_language import generate_sentences

from srlex import study
from srlex.store.errors import InputError, UnknownWordError


def test_examples_preserve_letter_case_and_source_location(classified_run, gold_tokens):
    expected_rows = []
    for sentence_number, sentence in enumerate(generate_sentences(5000), 1):
        forms = [form for form, _ in sentence]
        for index, form in enumerate(forms):
            if form.lower() == "mai":
                left_context = " ".join(forms[max(index - 3, 0) : index])
                right_context = " ".join(forms[index + 1 : index + 4])
                expected_rows.append((sentence_number, left_context, form, right_context))

    concordance = study.examples(classified_run, "MAI", n=10_000, width=3)
    assert concordance["document", "left", "word", "right"].rows() == expected_rows
    assert set(concordance["source"]) == {"synthetic.conllu"}
    assert gold_tokens["form"][concordance["token"]].to_list() == concordance["word"].to_list()


@pytest.mark.parametrize(
    ("query", "expected_values"), [({"word": "tu", "sense": 2}, {"sense": 2}), ({"class_": 3}, {"class": 3})]
)
def test_examples_sample_sense_or_class_from_entire_corpus(classified_run, tag_to_table, query, expected_values):
    table = tag_to_table(classified_run)
    concordance = study.examples(classified_run, n=100, **query)
    assert len(concordance.filter(**expected_values)) == 100
    assert len(table[concordance["token"]].filter(**expected_values)) == 100
    assert 0.35 < concordance["token"].mean() / len(table) < 0.65


def test_examples_depend_on_seed(classified_run):
    assert not study.examples(classified_run, "tu", seed=1).equals(study.examples(classified_run, "tu"))


def test_examples_require_classes_only_for_class_query(run_path):
    (run_path / "manifests/classes.json").unlink()
    assert study.examples(run_path, "tu", n=3)["class"].to_list() == [None] * 3
    with pytest.raises(FileNotFoundError) as error_info:
        study.examples(run_path, class_=0)
    assert "srlex classes" in error_info.value.format_for_shell()


@pytest.mark.parametrize(
    ("query", "error_type", "expected_message"),
    [
        ({}, InputError, "Specify a word"),
        ({"word": "wurck"}, UnknownWordError, "does not occur in the corpus. Close spellings: wurk"),
        ({"word": "tu wurk"}, UnknownWordError, "Specify a single token"),
        ({"word": "tu", "sense": 0}, InputError, "must be from 1 to 2"),
        ({"class_": 9}, InputError, "must be from 0 to 8"),
    ],
)
def test_examples_reject_invalid_query(classified_run, query, error_type, expected_message):
    with pytest.raises(error_type, match=expected_message):
        study.examples(classified_run, **query)
