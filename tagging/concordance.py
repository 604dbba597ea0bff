"""Concordances: samples of the tokens of a word, a sense or a class, each with its context."""

import numpy as np
import polars as pl

from ..analyze.classes.corpus_view import CorpusView
from ..analyze.classes.examples import ExampleSampler
from ..analyze.classes.senses import SenseClassifier
from ..analyze.classes.stored_classes import CLASS_MODEL_PATH, StoredClasses
from ..runner.settings.validation import check_value
from ..store.directory import RunLocation
from ..store.errors import InputError, UnknownWordError
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import format_close_spellings, resolve_run
from ..store.serialization import Array
from ..store.source_names import read_source_names
from ..store.token_blocks import has_surface_forms, locate_documents
from .document_groups import NO_GROUP, DocumentGrouper, StringOrStrings

MAX_CONTEXT_WIDTH = 200


def examples(
    run: RunLocation,
    word: str | None = None,
    *,
    sense: int | None = None,
    class_: int | None = None,
    where: StringOrStrings = (),
    n: int = 20,
    width: int = 8,
    seed: int = 0,
    reporter: Reporter = NULL_REPORTER,
) -> pl.DataFrame:
    """Return a concordance of a word, one of its senses, or a class.

    Args:
        run: The path or URL of a run directory, or a `Run`. It needs classes only for `sense` and `class_`.
        word: The word to list. Its letter case is ignored if the corpus was lowercased.
        sense: List only this sense of `word`. Sense numbers start at 1.
        class_: List only tokens of this class. Without `word`, they may be of any word.
        where: One or more conditions that the documents' metadata must meet, such as "role=Mother".
        n: The number of examples, sampled uniformly from the matching tokens of the entire corpus. If there are at
            most `n`, all are listed.
        width: The number of context tokens on each side, from 1 to 200.
        seed: The random seed of the sample.
        reporter: Receives notes and progress.

    Returns:
        A table with one row per example, in corpus order, and these columns:

        - `token`: the position of the token in the corpus, starting at 0.
        - `source`: the name of its file.
        - `document`: the number of its document in that file, starting at 1.
        - `sense`, `class`: its sense number and class number. They are null if the run has no classes.
        - `left`, `word`, `right`: the preceding context, the token and the following context, as written.

    Raises:
        InputError: Neither `word` nor `class_` is given, or an argument is out of range.
        UnknownWordError: `word` does not occur in the corpus.

    Examples:
        >>> study.examples("runs/default", "congress", n=1)["word"].to_list()
        ['Congress']
    """
    run = resolve_run(run)
    check_value(n >= 1, "n", n, "at least 1")
    check_value(1 <= width <= MAX_CONTEXT_WIDTH, "width", width, f"from 1 to {MAX_CONTEXT_WIDTH}")
    check_value(seed >= 0, "seed", seed, "at least 0")
    if word is None and (class_ is None or sense is not None):
        raise InputError(
            "Neither a word nor a class was specified. Specify a word, a word and a sense number, or a class number."
        )
    manifest = run.get_manifest("classes")
    has_class_model = manifest is not None and CLASS_MODEL_PATH in manifest.files
    should_load_classes = sense is not None or class_ is not None or has_class_model
    classes = StoredClasses(run.corpus, reporter) if should_load_classes else None
    corpus_view = classes.corpus_view if classes else CorpusView(run.corpus, reporter)

    is_selected = _select_senses(corpus_view, classes, word, sense, class_)
    if not has_surface_forms(run.corpus):
        reporter.note(
            "This corpus was ingested by srlex 0.1, which did not store the letter case of tokens or their source "
            "files. Run the ingest stage again to add them."
        )
    sampler = ExampleSampler(corpus_view, 1, sample_size=n, context_width=width, seed=seed)
    grouper = DocumentGrouper(run.corpus, where=where) if where else None
    sample_examples(sampler, classes.senses if classes else None, np.where(is_selected, 0, NO_GROUP), grouper)
    table = sampler.build_table()
    if grouper:
        _report_condition_problems(grouper, reporter, has_examples=not table.is_empty())
    if table.is_empty():
        reporter.note(_format_empty_result_note(word, sense, class_, grouper))

    locations = locate_documents(read_source_names(run.corpus), table["document"].to_numpy()).drop("tokenised")
    if classes:
        sense_ids = table["sense_id"].to_numpy()
        labels = pl.DataFrame({"sense": classes.senses.sense_numbers[sense_ids], "class": classes.labels[sense_ids]})
    else:
        labels = pl.DataFrame(schema={"sense": pl.Int32, "class": pl.Int32}).clear(len(table))
    return pl.DataFrame([table["token"], *locations, *labels, *table.select("left", "word", "right")])


def sample_examples(
    sampler: ExampleSampler,
    senses: SenseClassifier | None,
    group_by_sense_id: Array,
    grouper: DocumentGrouper | None = None,
) -> ExampleSampler:
    """Read the corpus once, and add the tokens of some senses to a sampler.

    Args:
        sampler: The sampler to fill. Its corpus is read.
        senses: The run's sense classifier. If it is None, every word has one sense, whose id is the word id.
        group_by_sense_id: Shape (senses,). The sampler's group for each sense, or -1 to skip the sense.
        grouper: If given, only the documents that it assigns to a group are sampled.

    Returns:
        `sampler`.
    """
    corpus_view = sampler.corpus_view
    selected_sense_ids = np.flatnonzero(group_by_sense_id >= 0)
    selected_word_ids = selected_sense_ids if senses is None else senses.word_ids[selected_sense_ids]
    selected_groups = group_by_sense_id[selected_sense_ids]
    corpus_ids = selected_word_ids + (selected_word_ids >= corpus_view.corpus.eos_id)
    threshold_by_corpus_id = np.zeros(corpus_view.word_count + 1)
    is_selected = np.zeros(corpus_view.word_count + 1, bool)
    is_selected[corpus_ids] = True
    for block in corpus_view.iter_blocks("Reading the corpus", margin=sampler.context_width):
        # Run the sense classifier only on tokens whose random key is below `threshold_by_corpus_id`, the highest
        # sampling threshold among the senses of each word. Few tokens pass that test, and no other token can enter the
        # sample.
        threshold_by_corpus_id[corpus_ids] = 0
        np.maximum.at(threshold_by_corpus_id, corpus_ids, sampler.key_thresholds[selected_groups])
        positions = block.find_token_positions(is_selected)
        if grouper:
            positions = positions[grouper.assign_groups(block, positions) != NO_GROUP]
        keys = sampler.rng.random(len(positions))
        candidate_rows = np.flatnonzero(keys < threshold_by_corpus_id[block.word_ids[positions]])
        positions = positions[candidate_rows]
        contexts = corpus_view.get_contexts(block, positions)
        sense_ids = contexts.word_ids if senses is None else senses.predict_sense_ids(contexts)
        sampler.add_tokens(block, positions, group_by_sense_id[sense_ids], sense_ids, keys[candidate_rows])
    return sampler


def find_word_id(corpus_view: CorpusView, word: str) -> int:
    """Return the id of a word in a corpus view.

    Args:
        corpus_view: The corpus.
        word: The word, which is normalised as the corpus was.

    Raises:
        UnknownWordError: The word does not occur in the corpus.
    """
    words = corpus_view.types["word"]
    word_type = corpus_view.corpus.normalize_word(word)
    word_id = words.index_of(word_type)
    if word_id is not None:
        return word_id
    if " " in word_type:
        hint = " Specify a single token, without spaces."
    else:
        hint = format_close_spellings(word_type, words[: corpus_view.core_word_count].to_list())
    raise UnknownWordError(f"{word_type!r} does not occur in the corpus.{hint}")


def find_sense_id(classes: StoredClasses, word: str, sense: int) -> int:
    """Return the id of one sense of a word.

    Args:
        classes: The stored classes of the run.
        word: The word, which is normalised as the corpus was.
        sense: The sense number, starting at 1.

    Raises:
        InputError: The word has no such sense.
        UnknownWordError: The word does not occur in the corpus.
    """
    sense_ids = classes.senses.get_sense_ids(find_word_id(classes.corpus_view, word))
    valid_range = f"from 1 to {len(sense_ids)}" if len(sense_ids) > 1 else "1"
    check_value(1 <= sense <= len(sense_ids), "sense", sense, f"{valid_range} for the word {word!r}")
    return int(sense_ids[sense - 1])


def _select_senses(
    corpus_view: CorpusView, classes: StoredClasses | None, word: str | None, sense: int | None, class_: int | None
) -> Array:
    """Return a boolean mask over the sense ids that match the arguments of `examples`."""
    word_ids = classes.senses.word_ids if classes else np.arange(corpus_view.word_count)
    is_selected: Array = np.ones(len(word_ids), bool)
    if classes and word is not None and sense is not None:
        is_selected = np.arange(len(word_ids)) == find_sense_id(classes, word, sense)
    elif word is not None:
        is_selected = word_ids == find_word_id(corpus_view, word)
    if classes and class_ is not None:
        check_value(0 <= class_ < classes.class_count, "class", class_, f"from 0 to {classes.class_count - 1}")
        is_selected &= classes.labels == class_
    return is_selected


def _report_condition_problems(grouper: DocumentGrouper, reporter: Reporter, *, has_examples: bool) -> None:
    """Report the `where` conditions that match no document of the corpus."""
    if not has_examples or grouper.condition_set.list_unmatched():
        # Evaluate the conditions on every document before reporting, because `sample_examples` evaluated them only on
        # the documents that contain a selected word.
        for _ in grouper.iter_grouped_tokens("Evaluating metadata conditions", reporter):
            pass
    grouper.condition_set.report_problems(reporter)


def _format_empty_result_note(
    word: str | None, sense: int | None, class_: int | None, grouper: DocumentGrouper | None
) -> str:
    """Return the note that explains why a concordance has no rows."""
    if grouper and not grouper.group_ids:
        return (
            f"No examples: no document has {grouper.condition_set}. `srlex documents --by KEY` and "
            "srlex.study.documents(by=KEY) list the values of a metadata key."
        )
    criteria = []
    if word:
        criteria.append(f"of {word!r}")
    if sense:
        criteria.append(f"in sense {sense}")
    if class_ is not None:
        criteria.append(f"in class {class_}")
    scope = f"the documents with {grouper.condition_set} have" if grouper else "the corpus has"
    return f"No examples: {scope} no token {' '.join(criteria)}."
