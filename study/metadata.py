"""Summaries of the document metadata of a corpus."""

from collections import Counter

import numpy as np
import polars as pl

from ..store.corpus import Corpus
from ..store.directory import RunLocation
from ..store.documents import DocumentMetadata
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import resolve_run
from ..tagging.document_groups import DocumentGrouper, StringOrStrings, count_group_ids

EXAMPLE_VALUE_COUNT = 5


def documents(
    run: RunLocation, *, by: StringOrStrings = (), where: StringOrStrings = (), reporter: Reporter = NULL_REPORTER
) -> pl.DataFrame:
    """List the metadata keys of the corpus, or count its documents and tokens by metadata value.

    Args:
        run: The path or URL of an ingested run, or a `Run`.
        by: One or more metadata keys. Documents with equal values for these keys form a group.
        where: One or more conditions that a document must satisfy to be counted, such as "year>=1946".
        reporter: Receives notes and progress updates.

    Returns:
        Without `by` and `where`, a table with one row for each metadata key, and these columns:

        - `key`: The name of the key.
        - `examples`: Up to five of its values, separated by " | ".

        Otherwise, a table with one row for each group, and these columns:

        - `group`: The group's values of the keys in `by`, or "all" if `by` is empty.
        - `documents`: Its number of documents.
        - `tokens`: Its number of tokens.

    Raises:
        InputError: If no document has one of the keys, a condition is malformed, or no document satisfies the
            conditions.

    Examples:
        >>> study.documents("runs/default", by="folder").columns
        ['group', 'documents', 'tokens']
    """
    corpus = resolve_run(run).corpus
    if not by and not where:
        return _list_metadata_keys(corpus)
    return _count_group_sizes(DocumentGrouper(corpus, by=by, where=where), reporter)


def _list_metadata_keys(corpus: Corpus) -> pl.DataFrame:
    values_by_key = DocumentMetadata(corpus).read_example_values(EXAMPLE_VALUE_COUNT)
    examples = [" | ".join(values) for values in values_by_key.values()]
    return pl.DataFrame({"key": list(values_by_key), "examples": examples})


def _count_group_sizes(grouper: DocumentGrouper, reporter: Reporter) -> pl.DataFrame:
    document_counts = Counter[int]()
    token_counts = Counter[int]()
    # `previous_document_id` is the last document id of the preceding block. It prevents a document that spans several
    # blocks from being counted twice.
    previous_document_id = -1
    for block, positions, group_ids in grouper.iter_grouped_tokens("Reading the corpus", reporter):
        document_ids = block.get_document_ids(positions)
        starts_document = np.diff(document_ids, prepend=previous_document_id) != 0
        document_counts.update(group_ids[starts_document].tolist())
        token_counts.update(count_group_ids(group_ids))
        if len(document_ids):
            previous_document_id = document_ids[-1]
    grouper.report_exclusions(reporter)
    group_names = grouper.get_group_names()
    rows = [(name, document_counts[group_id], token_counts[group_id]) for group_id, name in enumerate(group_names)]
    return pl.DataFrame(rows, schema=["group", "documents", "tokens"], orient="row")
