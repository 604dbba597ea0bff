"""`srlex score`: evaluate a run's classes, or the class files of other tools, against the tags of its corpus."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from .. import study
from ..store import open_run
from ..store.messages import format_count
from ..store.progress import NULL_REPORTER
from .console import Console
from .options import Subparsers, add_command, add_encoding_option

if TYPE_CHECKING:
    from ..analyze.classes.scoring import Scores

# The column heading of each field of `Agreement`.
_METRIC_HEADINGS = {
    "many_to_one": "many-to-one",
    "v_measure": "V-measure",
    "one_to_one": "one-to-one",
    "homogeneity": "homogeneity",
    "completeness": "completeness",
    "ari": "ARI",
}


def add_commands(subparsers: Subparsers) -> None:
    """Register `score`.

    Args:
        subparsers: The top-level group of commands.
    """
    parser = add_command(
        subparsers,
        "score",
        _handle_score,
        help_text="score word classes against the tags of a run's corpus",
        description="Score the run's word classes, or class files from other tools, against the tags of the run's "
        "corpus. The metrics are many-to-one and one-to-one accuracy, V-measure, homogeneity, completeness and the "
        "adjusted Rand index, over tokens and over word types.",
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="Class files to score instead of the run's classes. Each is a table with the columns word and class, "
        "the paths file of Brown clustering, or a text file with a word and its class on each line.",
    )
    add_encoding_option(parser)
    parser.add_argument("--json", action="store_true", help="Print the scores as JSON instead of a table.")


def _handle_score(arguments: argparse.Namespace, console: Console) -> None:
    from ..analyze.classes.scoring import read_corpus_classes, require_tags, score_classes

    run = open_run(arguments.run)
    require_tags(run.corpus)
    scores_by_name = {}
    for path in arguments.files:
        word_classes, conflict_count = read_corpus_classes(run.corpus, path, arguments.encoding)
        if conflict_count:
            console.note(
                f"{path}: {format_count(conflict_count, 'word has', 'words have')} spellings in different classes. "
                "Each of these words is scored with only one of its classes."
            )
        scores_by_name[path] = score_classes(run.corpus, word_classes)
    if not scores_by_name:
        reporter = NULL_REPORTER if arguments.json else console
        scores_by_name["srlex classes"] = study.score(run, reporter=reporter)

    tag_source = run.corpus.summary["tags"]
    if arguments.json:
        records = [{"name": name, "tags": tag_source, **asdict(scores)} for name, scores in scores_by_name.items()]
        print(json.dumps(records, indent=1))
        return
    tag_description = "gold tags" if tag_source == "gold" else f"model-labelled tags from {tag_source}"
    tagged_fraction = next(iter(scores_by_name.values())).tagged
    print(f"Scored against {tag_description}. Word types with a tag cover {tagged_fraction:.1%} of the tokens.")
    for name, scores in scores_by_name.items():
        print(f"\n{name}: {scores.classes:,} classes", *_format_scores(scores), sep="\n")


def _format_scores(scores: Scores) -> list[str]:
    """Return the lines of a table with one row for each level of evaluation, followed by explanatory lines."""
    lines = [" " * 9 + "".join(f"{heading:>14}" for heading in _METRIC_HEADINGS.values())]
    agreement_by_level = {"tokens": scores.tokens, "by word": scores.by_word, "types": scores.types}
    if not scores.in_context:
        del agreement_by_level["by word"]
    for level, agreement in agreement_by_level.items():
        cells = "".join(f"{getattr(agreement, metric):z14.3f}" for metric in _METRIC_HEADINGS)
        lines.append(f"  {level:<7}{cells}")

    if scores.in_context:
        lines.append("  Tokens are classified in context.")
    else:
        lines.append("  Each token has the class of its word type.")
    if scores.minority is not None:
        lines.append(f"  Minority uses, {scores.minority_share:.1%} of the tokens: many-to-one {scores.minority:.3f}.")
    if scores.tagger:
        minority_accuracy = scores.tagger.minority
        minority_clause = "" if minority_accuracy is None else f", and {minority_accuracy:.3f} on minority uses"
        lines.append(f"  Tagger trained on your annotations: accuracy {scores.tagger.tokens:.3f}{minority_clause}.")
    if scores.type_coverage < 1:
        lines.append(
            f"  {1 - scores.token_coverage:.2%} of the tokens and {1 - scores.type_coverage:.2%} of the types "
            "have no class, and are scored as one additional class."
        )
    return lines
