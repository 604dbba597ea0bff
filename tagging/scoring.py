"""Token-level evaluation of a run's senses, classes and tagger against the gold tags of its corpus."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ..analyze.agreement import compute_agreement
from ..analyze.classes.scoring import (
    Scores,
    TaggerAccuracy,
    compute_minority_accuracy,
    count_tag_votes,
    require_tags,
    score_classes,
)
from ..analyze.classes.stored_classes import CLASS_MODEL_PATH
from ..store.directory import RunLocation
from ..store.manifests import require_manifest
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import Run, resolve_run
from ..store.serialization import Array
from .tagger import Tagger


class _TokenCounts(NamedTuple):
    """Counts over the tokens with a gold tag. On axis 0 of both arrays, index 1 counts the minority tokens.

    A minority token is one whose gold tag differs from the most frequent gold tag of its word type.

    Attributes:
        contingency: Shape (2, classes, gold tags + 1). The tokens of each class and gold tag id. Id 0 is unused.
        tagger_outcomes: Shape (2, 2). The tokens that the tagger tags incorrectly (column 0) and correctly (column 1).
    """

    contingency: Array
    tagger_outcomes: Array


def score(run: RunLocation, *, reporter: Reporter = NULL_REPORTER) -> Scores:
    """Score a run's classes against the tags of its corpus, and also the tagger if the run has annotations.

    If the corpus stores a tag for every token, each token is assigned to a sense and a class in its context.
    Otherwise it has the class of its word type.

    Args:
        run: The path or URL of a run directory with classes, or a `Run`.
        reporter: Receives notes and progress.

    Returns:
        The measures, which `Scores` describes.

    Raises:
        InputError: The corpus has no tags.

    Examples:
        >>> study.score("runs/default").tokens.v_measure > 0.5
        True
    """
    scores, _ = score_with_tags(resolve_run(run), reporter)
    return scores


def score_with_tags(run: Run, reporter: Reporter) -> tuple[Scores, pl.DataFrame]:
    """Compute the result of `score`, and the contingency table behind its token-level measures.

    Args:
        run: A run with classes.
        reporter: Receives notes and progress.

    Returns:
        The scores, and a table with the number of `tokens` for each `class` and gold `tag` that occur together.
    """
    corpus = run.corpus
    require_tags(corpus)
    manifest = require_manifest(run.directory, "classes")
    word_classes = run.table("classes")
    scores = score_classes(corpus, word_classes)
    if not corpus.has_token_tags or CLASS_MODEL_PATH not in manifest.files:
        _, votes = count_tag_votes(corpus, word_classes)
        return scores, votes.group_by("class", "tag", maintain_order=True).agg(tokens=pl.sum("votes"))

    tagger = Tagger(corpus, reporter=reporter)
    tagger.annotations.report_unapplied(reporter)
    counts = _count_tokens(tagger)
    contingency = counts.contingency.sum(axis=0)
    has_gold_tag_names = not set(tagger.annotations.tags).isdisjoint(corpus.tag_set)
    scores = replace(
        scores,
        in_context=True,
        tokens=compute_agreement(contingency),
        minority=compute_minority_accuracy(contingency, counts.contingency[1]),
        tagger=_compute_tagger_accuracy(counts.tagger_outcomes) if has_gold_tag_names else None,
    )
    labels, gold_ids = np.nonzero(contingency)
    gold_tags = pl.Series(corpus.tag_set)[gold_ids - 1]
    return scores, pl.DataFrame({"class": labels, "tag": gold_tags, "tokens": contingency[labels, gold_ids]})


def _count_tokens(tagger: Tagger) -> _TokenCounts:
    """Classify and tag each token of the corpus that has a gold tag, and count the results."""
    classes = tagger.classes
    corpus_view = classes.corpus_view
    corpus = corpus_view.corpus
    gold_id_by_tag = {tag: gold_id for gold_id, tag in enumerate(corpus.tag_set, 1)}
    majority_tags = corpus.read_vocabulary("pos")["pos"]
    majority_gold_ids = majority_tags.replace_strict(gold_id_by_tag, default=0, return_dtype=pl.Int64).to_numpy()
    # A tag that the corpus does not use maps to -1, which equals no gold tag id. The final -1 is the value for the
    # index NO_INDEX (no tag).
    gold_id_by_tag_index = np.array([*(gold_id_by_tag.get(tag, -1) for tag in tagger.annotations.tags), -1])

    contingency = np.zeros((2, classes.class_count, len(gold_id_by_tag) + 1))
    tagger_outcomes = np.zeros((2, 2))
    for block in corpus_view.iter_blocks("Scoring tokens", include_tags=True):
        assert block.tags is not None
        positions = block.find_token_positions()
        positions = positions[block.tags[positions] > 0]
        gold_ids = block.tags[positions]
        sense_ids = classes.senses.predict_sense_ids(corpus_view.get_contexts(block, positions))
        predicted_gold_ids = gold_id_by_tag_index[tagger.tag_senses(sense_ids).tag_indices]
        is_minority = (gold_ids != majority_gold_ids[block.word_ids[positions]]).astype(int)
        is_correct = (predicted_gold_ids == gold_ids).astype(int)
        np.add.at(contingency, (is_minority, classes.labels[sense_ids], gold_ids), 1)
        np.add.at(tagger_outcomes, (is_minority, is_correct), 1)
    return _TokenCounts(contingency, tagger_outcomes)


def _compute_tagger_accuracy(tagger_outcomes: Array) -> TaggerAccuracy:
    """Convert `_TokenCounts.tagger_outcomes` to the accuracy on all tokens and on minority tokens."""
    minority_outcomes = tagger_outcomes[1]
    return TaggerAccuracy(
        tokens=float(tagger_outcomes[:, 1].sum() / tagger_outcomes.sum()),
        minority=float(minority_outcomes[1] / minority_outcomes.sum()) if minority_outcomes.any() else None,
    )
