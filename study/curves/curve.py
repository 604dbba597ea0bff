"""The public function `curve` and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ...formats.text_files import FilePath
from ...runner.client import wrap_client
from ...runner.settings.validation import check_value
from ...runner.tasks import Client
from ...store.directory import RunLocation
from ...store.progress import NULL_REPORTER, Reporter
from ...store.run import resolve_run
from ...store.token_blocks import has_letter_case
from ...tagging.document_groups import Bands, DocumentGrouper, StringOrStrings
from .evaluator import CurveEvaluator
from .grid import evaluate_cells, plan_cells
from .methods_text import describe_curve_methods
from .samples import count_grouped_tokens
from .scored_words import read_scored_words, select_frequent_words
from .summary import build_score_table, summarize_scores

METHOD_NAMES = ("both", "successors", "classes", "frames", "shuffled")
DEFAULT_SAMPLE_SIZES = (4000, 8000, 16_000, 32_000, 64_000)
MIN_SAMPLE_SIZE = 100


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The result of `curve`, which documents the columns of the tables.

    Attributes:
        table: The scores, with one row for each group, band, sample size and method.
        summary: The means of the scores over groups, with 95% confidence intervals.
        words: The scored words, with the columns `word` and `pos`.
        banded_by: The metadata key of the bands, or None if the curve has no bands.
        methods: A paragraph that describes the procedure, for the methods section of a paper.
    """

    table: pl.DataFrame
    summary: pl.DataFrame
    words: pl.DataFrame
    banded_by: str | None
    methods: str


def curve(
    run: RunLocation,
    *,
    by: StringOrStrings = (),
    tokens: int | Sequence[int] = DEFAULT_SAMPLE_SIZES,
    where: StringOrStrings = (),
    bands: Mapping[str, Sequence[float]] | None = None,
    tags: Sequence[str] = ("NOUN", "VERB"),
    words_per_tag: int = 50,
    words: FilePath | None = None,
    encoding: str = "utf-8",
    methods: StringOrStrings = METHOD_NAMES,
    gamma: float = 0.2,
    seed: int = 0,
    client: Client | None = None,
    reporter: Reporter = NULL_REPORTER,
) -> Curve:
    """Compute a learning curve: how well word categories are induced from increasing amounts of text.

    For each group of documents and each sample size, every method induces categories from that sample alone. The
    categories are scored against the tags of one fixed set of words. If the call is interrupted, repeating it resumes
    from the completed samples, unless the run directory is read-only.

    Args:
        run: The path or URL of an ingested run, or a `Run`. The run need not be trained.
        by: One or more metadata keys, such as "child". Documents with equal values for these keys form a group. By
            default, the entire corpus is one group.
        tokens: One or more sample sizes of at least 100 tokens, including punctuation. A sample consists of the
            group's first tokens. A group that has fewer tokens than a sample size is excluded at that size.
        where: One or more conditions that a document must satisfy, such as "role!=Target_Child".
        bands: One numeric metadata key with ascending edges, such as {"age": [20, 26, 32, 38]}. Each group is then
            divided into bands, each from one edge up to but excluding the next. A sample consists of random sentences
            of its band, instead of the first tokens.
        tags: The tags whose most frequent words are scored. A word's tag is its majority tag in the corpus.
        words_per_tag: The number of scored words for each of `tags`.
        words: The path of a list of up to 5,000 words to score instead. If it has the column `pos`, the corpus needs
            no tags.
        encoding: The text encoding of the word list.
        methods: One or more methods. "both" clusters the words by their successors and predecessors, and "successors"
            by their successors only. "classes" is the class induction of the classes stage. "frames" groups words by
            frequent frames (Mintz 2003). "shuffled" is a control: "both" on text shuffled within sentences.
        gamma: The discount factor of the successor representations, at least 0 and less than 1.
        seed: The random seed of the clustering, the class induction, the shuffle and the samples of bands.
        client: A Dask client whose workers evaluate the samples. By default, the current process evaluates them.
        reporter: Receives notes and progress updates.

    Returns:
        A `Curve` with the scored `words`, a `methods` paragraph, and two tables. `export_curve` writes it to files.

        `table` has one row for each group, band, sample size and method:

        - `group`: The name of the group.
        - `band`: The band's range. This column exists only with `bands`.
        - `tokens`: The sample size.
        - `method`: The method.
        - `ari`: The adjusted Rand index of the categories and the tags.
        - `accuracy`: The fraction of word pairs in one category that have the same tag, or null if there is no such
          pair.
        - `completeness`: The fraction of word pairs with the same tag that are in one category.
        - `words`: The number of scored words.
        - `occurred`: The number of scored words that occur in the sample. The others are in no category.
        - `sampled_min`, `sampled_max`: The range of the band key in the sample. These exist only with `bands`.

        `summary` has one row for each `band`, `tokens` and `method`:

        - `groups`: The number of groups.
        - `ari`, `accuracy`, `completeness`, `occurred`: The means over the groups.
        - `ari_low`, `ari_high`, and likewise for the other two scores: The 95% confidence interval from Student's t
          distribution, or null for a single group.
        - `sampled_min`, `sampled_max`: The range over all groups. These exist only with `bands`.

    Raises:
        InputError: If a parameter is invalid, no document has a metadata key, no group reaches the smallest sample
            size, or the scored words have fewer than two tags.

    Examples:
        >>> study.curve("runs/default", tokens=[2000, 8000], methods="both").table["tokens"].to_list()
        [2000, 8000]
    """
    corpus = resolve_run(run).corpus
    sample_sizes = _resolve_sample_sizes(tokens)
    method_names = _resolve_methods(methods)
    check_value(0 <= gamma < 1, "gamma", gamma, "in [0, 1)")
    check_value(seed >= 0, "seed", seed, "at least 0")
    check_value(words_per_tag >= 2, "words_per_tag", words_per_tag, "at least 2")
    # The word list is read before the pass over the corpus, so that an invalid file fails immediately.
    scored_words = read_scored_words(corpus, words, encoding, reporter) if words else None

    grouper = DocumentGrouper(corpus, by=by, where=where, bands=Bands.from_mapping(bands) if bands else None)
    token_counts = count_grouped_tokens(grouper, reporter)
    if grouper.has_target_child_speech and "role" not in grouper.keys:
        reporter.note(
            "The samples include the target children's utterances. To exclude them, add --where 'role!=Target_Child' "
            '(in Python, where="role!=Target_Child").'
        )
    if scored_words is None:
        scored_words = select_frequent_words(corpus, token_counts.by_corpus_id, tags, words_per_tag)
    evaluator = CurveEvaluator(
        words=scored_words["word"].to_list(),
        tags=scored_words["pos"].to_list(),
        methods=method_names,
        gamma=gamma,
        seed=seed,
        has_letter_case=has_letter_case(corpus),
    )

    cells = plan_cells(grouper, token_counts.by_group, sample_sizes, reporter)
    with wrap_client(client, corpus.directory) as client:
        results_by_cell = evaluate_cells(grouper, cells, evaluator, client, reporter)
    table = build_score_table(results_by_cell, len(scored_words), has_bands=grouper.bands is not None)
    return Curve(
        table=table,
        summary=summarize_scores(table, grouper.bands),
        words=scored_words,
        banded_by=grouper.bands.key if grouper.bands else None,
        methods=describe_curve_methods(grouper, table, evaluator, uses_word_list=bool(words)),
    )


def list_curve_paths(path: FilePath) -> list[Path]:
    """Return the output paths of `export_curve`: the table, the summary, the words, the PDF and the PNG.

    Args:
        path: The path of the table, from which the other paths are derived.
    """
    table_path = Path(path)
    return [
        table_path,
        table_path.with_stem(f"{table_path.stem}-summary"),
        table_path.with_stem(f"{table_path.stem}-words"),
        table_path.with_suffix(".pdf"),
        table_path.with_suffix(".png"),
    ]


def _resolve_sample_sizes(tokens: int | Sequence[int]) -> list[int]:
    """Validate the parameter `tokens`, and return its distinct values in ascending order."""
    sample_sizes = sorted(set(np.atleast_1d(tokens).tolist()))
    is_valid = bool(sample_sizes) and all(isinstance(size, int) and size >= MIN_SAMPLE_SIZE for size in sample_sizes)
    check_value(is_valid, "tokens", sample_sizes, f"one or more integers of at least {MIN_SAMPLE_SIZE}")
    return sample_sizes


def _resolve_methods(methods: StringOrStrings) -> tuple[str, ...]:
    """Validate the parameter `methods`, and return its distinct values in the order of `METHOD_NAMES`."""
    requested_names = [methods] if isinstance(methods, str) else list(methods)
    is_valid = bool(requested_names) and set(requested_names) <= set(METHOD_NAMES)
    check_value(is_valid, "methods", requested_names, f"one or more of {', '.join(METHOD_NAMES)}")
    return tuple(name for name in METHOD_NAMES if name in requested_names)
