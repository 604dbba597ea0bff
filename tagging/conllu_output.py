"""Conversion of a stream of token tables to CoNLL-U."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from ..formats.conllu_writer import ConlluWriter, has_conll_columns, is_universal_tag_set
from ..formats.corpus.options import ReaderOptions
from ..formats.corpus.sources import Source
from .sentences import compute_token_offsets, iter_sentence_aligned_tables

# Maps each attribute of the CoNLL-U MISC field to the column of the token table that supplies its value.
_MISC_COLUMNS = {"Class": "class", "Sense": "sense", "Confidence": "confidence"}


def iter_conllu_text(
    tables: Iterable[pl.DataFrame], tags: Sequence[str], sources: Sequence[Source], options: ReaderOptions
) -> Iterator[str]:
    """Yield the text of one CoNLL-U file, in consecutive fragments.

    A CoNLL-U or CoNLL-X source keeps its lines, with new tags. All other text is segmented into sentences.

    Args:
        tables: The token tables.
        tags: All tags that the tagger can assign. They are written to UPOS if all are universal, or else to XPOS.
        sources: The files from which the tokens were read. It is empty for the run's corpus.
        options: The options with which those files were read.
    """
    conll_source_by_name = {source.name: source for source in sources if has_conll_columns(source, options)}
    if conll_source_by_name:
        tables = (partition for table in tables for partition in table.partition_by("source"))
    writer = ConlluWriter(_MISC_COLUMNS, has_universal_tags=is_universal_tag_set(tags))
    for source, source_tables in itertools.groupby(tables, lambda table: conll_source_by_name.get(table["source"][0])):
        if source is not None:
            yield from writer.iter_retagged_sentences(source, options, source_tables)
        else:
            for table, is_start in iter_sentence_aligned_tables(source_tables):
                yield writer.format_sentences(table, compute_token_offsets(is_start))
