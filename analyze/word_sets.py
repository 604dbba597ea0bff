"""Word sets: the words that are clustered, and the tags against which the clusters are scored."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..store.errors import InputError
from ..store.messages import format_truncated_list
from ..store.progress import Reporter
from ..store.run import Run
from ..store.word_types import UNIVERSAL_TAGS
from .settings import AnalyzeSettings

# A WordList holds the entries of a word list file, each a word with an optional tag.
type WordList = list[tuple[str, str | None]]

TAGS_BY_WORD_SET = {
    "nva": ("ADJ", "NOUN", "VERB"),
    "extended": tuple(tag for tag in UNIVERSAL_TAGS if tag not in ("X", "SYM", "PUNCT", "INTJ")),
}
# NVA_CUTS and EXTENDED_CUTS are the numbers of clusters into which the paper cuts the consensus tree of each word set.
NVA_CUTS = (3, 10, 20, 30, 40, 50, 60, 80, 100)
EXTENDED_CUTS = (13, 20, 40, 60, 80, 100, 120, 160, 200)
MIN_WORD_SET_SIZE = 3
# A word set is limited to MAX_WORD_SET_SIZE words, because consensus clustering holds a words × words matrix in memory.
# The classes stage has no such limit.
MAX_WORD_SET_SIZE = 10_000


@dataclass(frozen=True, kw_only=True)
class WordSet:
    """The words of one consensus clustering, in descending order of frequency.

    Attributes:
        name: "nva", "extended", "frequent", or the stem of a word list's file name.
        word_ids: The words' ids in the run's vocabulary.
        words: The word types.
        tags: The tag of each word, or None if it has none.
        cuts: The values of k at which clusters are stored, in ascending order.
        k: The cut that summaries and figures show. If there are tags, it is the cut nearest to the number of tags.
    """

    name: str
    word_ids: list[int]
    words: list[str]
    tags: list[str | None]
    cuts: list[int]
    k: int

    @property
    def is_scored(self) -> bool:
        """Whether the words have at least two distinct tags, which the scores require."""
        return len(set(self.tags) - {None}) > 1


def select_word_sets(
    run: Run, settings: AnalyzeSettings, word_lists: dict[str, WordList], reporter: Reporter
) -> list[WordSet]:
    """Build the word sets that `settings.words` names, or the default ones for the corpus's tag set.

    Args:
        run: A trained run.
        settings: The analysis settings.
        word_lists: The entries of each file in `settings.words`, by path.
        reporter: Receives notes about missing words and omitted cuts.

    Raises:
        InputError: A word set needs tags that the corpus lacks, has too few or too many words, or has a duplicate name.
    """
    vocabulary = run.vocabulary.filter(pl.col("corpus_id").is_not_null())
    has_universal_tag_set = run.corpus.tag_set == UNIVERSAL_TAGS
    # A tag-based word set is available only if the corpus's tag set contains all of the word set's tags. Another tag
    # set may share a few names with the universal tag set, and a word set of only those tags would be misleading.
    tag_based_tables = {
        name: vocabulary.filter(pl.col("pos").is_in(tags)).group_by("pos").head(settings.words_per_tag)
        for name, tags in TAGS_BY_WORD_SET.items()
        if set(tags) <= set(run.corpus.tag_set)
    }
    default_names = [name for name, table in tag_based_tables.items() if len(table) >= MIN_WORD_SET_SIZE]
    if not (default_names and has_universal_tag_set):
        default_names.append("frequent")

    word_sets: list[WordSet] = []
    for entry in settings.words or default_names:
        if entry in TAGS_BY_WORD_SET and (entry not in tag_based_tables or vocabulary["pos"].is_null().all()):
            corpus_tags = "no tags" if has_universal_tag_set else "a different tag set"
            raise InputError(
                f"analyze.words={entry} needs tags of the universal tag set, but the corpus has {corpus_tags}. "
                "Set analyze.words=frequent."
            )
        if entry in word_lists:
            name = Path(entry).stem
            table = _look_up_words(run, entry, word_lists[entry], reporter)
        else:
            name = entry
            table = tag_based_tables.get(entry, vocabulary.head(settings.frequent_words))
        _check_word_count(run, entry, len(table))
        if any(word_set.name.casefold() == name.casefold() for word_set in word_sets):
            raise InputError(f"analyze.words has two word sets named {name!r}. Rename one of the word list files.")
        word_sets.append(_build_word_set(name, table.sort("id"), settings, reporter))
    return word_sets


def _check_word_count(run: Run, entry: str, word_count: int) -> None:
    prefix = f"analyze.words={entry} selects {word_count:,} words"
    if word_count < MIN_WORD_SET_SIZE:
        raise InputError(
            f"{prefix}, but clustering needs at least {MIN_WORD_SET_SIZE} words. "
            f"Use a larger corpus or lower train.min_count={run.train_manifest.settings['min_count']}."
        )
    if word_count > MAX_WORD_SET_SIZE:
        raise InputError(
            f"{prefix}, but clustering supports at most {MAX_WORD_SET_SIZE:,} words. "
            "Select fewer words, or use the classes stage, which has no such limit."
        )


def _look_up_words(run: Run, path: str, word_list: WordList, reporter: Reporter) -> pl.DataFrame:
    """Return the vocabulary rows of the listed words. If the list has tags, they replace the corpus's tags."""
    tag_by_word_id: dict[int, str | None] = {}
    for word, tag in word_list:
        word_id = run.find_word_id(word)
        if word_id is not None:
            tag_by_word_id[word_id] = tag_by_word_id.get(word_id) or tag
    missing_words = list(dict.fromkeys(word for word, _ in word_list if word not in run))
    if missing_words:
        reporter.note(
            f"{path}: {len(missing_words)} of {len(word_list)} words are not in the vocabulary and are skipped "
            f"(to add rare words to the vocabulary, set train.keep_words={path}): "
            f"{format_truncated_list(missing_words)}"
        )
    table = run.vocabulary[list(tag_by_word_id)]
    tags = list(tag_by_word_id.values())
    return table.with_columns(pl.Series("pos", tags, pl.String)) if any(tags) else table


def _build_word_set(name: str, table: pl.DataFrame, settings: AnalyzeSettings, reporter: Reporter) -> WordSet:
    """Build a word set from vocabulary rows, with the requested cuts that do not exceed the number of words."""
    word_count = len(table)
    tag_count = table["pos"].drop_nulls().n_unique()
    uses_nva_cuts = name == "nva" or (2 <= tag_count <= 3 and name != "extended")
    paper_cuts = NVA_CUTS if uses_nva_cuts else EXTENDED_CUTS
    tag_count_cut = max(tag_count, 2) if tag_count else 3
    requested_cuts = sorted(set(settings.cuts or (*paper_cuts, tag_count_cut)))
    cuts = [k for k in requested_cuts if k <= word_count] or [min(3, word_count)]
    if cuts != requested_cuts:
        listed_cuts = ", ".join(map(str, cuts))
        reporter.note(
            f"The word set {name} has only {word_count} words, so its consensus tree is cut only at k = {listed_cuts}."
        )
    preferred_k = tag_count if tag_count > 1 else paper_cuts[0]
    return WordSet(
        name=name,
        word_ids=table["id"].to_list(),
        words=table["word"].to_list(),
        tags=table["pos"].to_list(),
        cuts=cuts,
        k=min(cuts, key=lambda k: abs(k - preferred_k)),
    )
