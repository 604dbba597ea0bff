"""Scores of word classes against the part-of-speech tags of a corpus.

A *minority use* is a token whose tag differs from the most frequent tag of its word type.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ...formats.class_files import read_class_file
from ...store.corpus import Corpus
from ...store.errors import InputError
from ...store.serialization import Array
from ..agreement import Agreement, build_contingency_table, compute_agreement


@dataclass(frozen=True, kw_only=True)
class TaggerAccuracy:
    """How often the tagger that was trained on the user's annotations predicts the corpus's tag.

    Attributes:
        tokens: The accuracy on all tagged tokens.
        minority: The accuracy on the minority uses, or None if there are none.
    """

    tokens: float
    minority: float | None


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The scores of a set of classes against the tags of a corpus.

    Attributes:
        tokens: The agreement between each token's class and that token's tag.
        in_context: Whether `tokens` uses the class of each token's sense. Otherwise it uses the class of its word.
        by_word: The agreement between the class of each token's word and that token's tag.
        types: The agreement between each word type's class and its most frequent tag.
        minority_share: The fraction of the tokens that are minority uses, whose tag is not their word's most frequent.
        minority: The many-to-one accuracy on the minority uses, or None if there are none.
        tagger: The accuracy of the tagger, or None if the user's annotations have none of the corpus's tags.
        classes: The number of classes.
        token_coverage: The fraction of the scored tokens that have a class. The others are scored as one extra class.
        type_coverage: The fraction of the scored word types that have a class.
        tagged: The fraction of the corpus's tokens whose word type has a tag. Only those tokens are scored.
    """

    tokens: Agreement
    in_context: bool = False
    by_word: Agreement
    types: Agreement
    minority_share: float
    minority: float | None
    tagger: TaggerAccuracy | None = None
    classes: int
    token_coverage: float
    type_coverage: float
    tagged: float


def require_tags(corpus: Corpus) -> None:
    """Check that a corpus has at least one tagged token.

    Args:
        corpus: The corpus to score against.

    Raises:
        InputError: The corpus has no tags.
    """
    if not corpus.summary["tagged_tokens"]:
        raise InputError(
            f"The corpus of {corpus.directory} has no tags to score against. Ingest a CoNLL-U treebank with "
            f"part-of-speech tags, or change ingest.tagger={corpus.manifest.settings.get('tagger')} to the name of a "
            "spaCy pipeline."
        )


def compute_minority_accuracy(token_counts: Array, minority_counts: Array) -> float | None:
    """Return the fraction of the minority uses whose tag is their class's most frequent, or None if there are none.

    Args:
        token_counts: The contingency table of all tokens, shape (classes, tags).
        minority_counts: The contingency table of the minority uses, with the same shape.
    """
    if not minority_counts.any():
        return None
    correct_count = minority_counts[np.arange(len(token_counts)), token_counts.argmax(axis=1)].sum()
    return float(correct_count / minority_counts.sum())


def count_tag_votes(corpus: Corpus, classes: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Join the tag counts of a corpus with the classes of its word types.

    Args:
        corpus: A corpus with tags.
        classes: The columns `word` and `class`, with one row for each word type.

    Returns:
        Two tables. The first has a row for each tagged word type, with `id`, `word`, `count`, `pos`, `class` and
        `label`, which numbers the classes from 1 and is 0 for a word without a class. The second repeats each of
        those rows for each `tag` of the word, with its number of tokens as `votes`.

    Raises:
        InputError: The corpus has no tags.
    """
    require_tags(corpus)
    tagged_types = corpus.vocabulary.select("id", "word", "count", "pos").filter(pl.col("pos").is_not_null())
    tagged_types = tagged_types.join(classes.select("word", "class"), on="word", how="left", maintain_order="left")
    tagged_types = tagged_types.with_columns(label=pl.col("class").rank("dense").fill_null(0))
    tag_counts = corpus.read_tag_counts().join(tagged_types, on="id", maintain_order="left")
    if not corpus.has_token_tags:
        # The tagged sample over-represents rare words, so rescale the tag counts (`votes`) of each word to sum to its
        # corpus `count`.
        tag_counts = tag_counts.with_columns(pl.col("votes") / pl.sum("votes").over("id") * pl.col("count"))
    return tagged_types, tag_counts


def score_classes(corpus: Corpus, classes: pl.DataFrame) -> Scores:
    """Score classes of word types, giving every token the class of its word.

    Args:
        corpus: A corpus with tags.
        classes: The columns `word` and `class`, with one row for each word type, normalised as in the corpus.

    Raises:
        InputError: The corpus has no tags.
    """
    tagged_types, tag_counts = count_tag_votes(corpus, classes)
    weights = tag_counts["votes"].to_numpy().astype(float)
    labels = tag_counts["label"].to_numpy()
    tags = tag_counts["tag"].to_list()
    is_minority = (tag_counts["tag"] != tag_counts["pos"]).to_numpy()
    type_labels = tagged_types["label"].to_numpy()
    token_table, _ = build_contingency_table(labels, tags, weights)
    minority_table, _ = build_contingency_table(labels, tags, weights * is_minority)
    type_table, _ = build_contingency_table(type_labels, tagged_types["pos"].to_list())
    token_agreement = compute_agreement(token_table)
    return Scores(
        tokens=token_agreement,
        by_word=token_agreement,
        types=compute_agreement(type_table),
        minority_share=float(minority_table.sum() / token_table.sum()),
        minority=compute_minority_accuracy(token_table, minority_table),
        classes=classes["class"].n_unique(),
        token_coverage=float(weights[labels > 0].sum() / weights.sum()),
        type_coverage=float((type_labels > 0).mean()),
        tagged=float(tagged_types["count"].to_numpy().sum() / corpus.summary["tokens"]),
    )


def read_corpus_classes(corpus: Corpus, path: str | Path, encoding: str = "utf-8") -> tuple[pl.DataFrame, int]:
    """Read a class file, and normalise its words to the word types of a corpus.

    If two entries such as `The` and `the` have the same word type, the class is taken from the entry with the higher
    count, then from the one that equals the word type, and then from the earlier one.

    Args:
        corpus: The corpus that defines the normalisation.
        path: The class file.
        encoding: The text encoding of the file.

    Returns:
        A table of `word` and `class`, and the number of word types whose entries have different classes.

    Raises:
        InputError: The file is malformed, or none of its words is in the corpus.
    """
    entries = read_class_file(path, encoding).rename({"word": "form"})
    corpus_words = set(corpus.vocabulary["word"])
    words = [form if form in corpus_words else corpus.normalize_word(form) for form in entries["form"]]
    if corpus_words.isdisjoint(words):
        raise InputError(
            f"{path}: none of its words, such as {words[0]!r}, is in the corpus of {corpus.directory}. "
            "Check that the file was computed from the same corpus, and that its columns are word and class."
        )
    entries = entries.with_columns(word=pl.Series(words))
    entries = entries.sort("count", pl.col("word") == pl.col("form"), descending=True, maintain_order=True)
    has_conflict = pl.n_unique("class") > 1
    classes = entries.group_by("word", maintain_order=True).agg(pl.first("class"), has_conflict=has_conflict)
    return classes.select("word", "class"), int(classes["has_conflict"].sum())
