"""The validation split neither removes a frequent word from training nor shares a rare document with it."""

import numpy as np
import pytest
from toy import generate_toy_text

from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run


def ingest_lines(directory, lines, seed=0):
    (directory / "a.txt").write_text("\n".join(lines))
    settings = IngestSettings(tokenizer="whitespace", tagger="none", boundary="line", validation_share=0.2, seed=seed)
    ingest(directory / "run", directory / "a.txt", settings)
    return open_run(directory / "run").corpus


def count_validation_tokens(corpus, prefix):
    """Return the validation count of each word type that starts with `prefix`."""
    counts = np.bincount(corpus.read_tokens("validation"), minlength=len(corpus.vocabulary))
    return counts[corpus.vocabulary["word"].str.starts_with(prefix).to_numpy()]


@pytest.mark.parametrize("filler_count", [1, 100])
def test_validation_split_samples_copies_of_frequent_utterance_independently(tmp_path, filler_count):
    utterances = [f"oh{index} " + "dear " * filler_count for index in range(30)]
    validation_counts = count_validation_tokens(ingest_lines(tmp_path, utterances * 200), "oh")
    # Each of `validation_counts` has a binomial distribution with a mean of 40 and a standard deviation of 5.7.
    assert validation_counts.min() > 15
    assert validation_counts.max() < 65


def test_validation_split_excludes_document_with_most_tokens_of_frequent_word(tmp_path):
    documents = [f"name{index} " * 12 for index in range(50)]
    corpus = ingest_lines(tmp_path, [*documents, *generate_toy_text(1000).splitlines()])
    assert corpus.summary["validation_tokens"] > 1000
    assert count_validation_tokens(corpus, "name").max() == 0


def test_validation_split_assigns_copies_of_rare_document_together_in_any_order(tmp_path):
    lines = [f"rare{index} {line}" for index, line in enumerate(generate_toy_text(1000).splitlines())] * 3
    validation_counts = count_validation_tokens(ingest_lines(tmp_path, lines), "rare")
    assert set(validation_counts) == {0, 3}
    assert 150 < np.count_nonzero(validation_counts) < 250
    reversed_order_counts = count_validation_tokens(ingest_lines(tmp_path, lines[::-1]), "rare")
    np.testing.assert_array_equal(reversed_order_counts, validation_counts)
    other_seed_counts = count_validation_tokens(ingest_lines(tmp_path, lines, seed=1), "rare")
    assert (other_seed_counts != validation_counts).any()
