"""An annotator that answers the tagger's questions from gold tags."""

from collections import Counter

import polars as pl


def fill_majority_tags(questions, gold_tags):
    """Return `questions` with the most frequent gold tag of each row's examples. `gold_tags` has one tag per token."""
    tags = []
    for cell in questions["tokens"]:
        [(tag, _)] = Counter(gold_tags[int(index)] for index in cell.split()).most_common(1)
        tags.append(tag)
    return questions.with_columns(tag=pl.Series(tags))
