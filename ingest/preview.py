"""Previewing an ingest without writing anything, for `srlex ingest --dry-run`."""

import itertools
from collections import Counter
from typing import NamedTuple

from ..formats.corpus.discovery import CorpusArgument
from ..formats.corpus.sources import get_common_directory
from ..store.directory import Directory, RunLocation
from .inputs import CorpusInputs, find_inputs
from .settings import IngestSettings

PREVIEW_TOKEN_COUNT = 60


class CorpusPreview(NamedTuple):
    """The result of `preview_corpus`.

    Attributes:
        inputs: The files that would be read, in `train` and `validation`, and the `skipped_names` of the others.
        tokens: The word types of up to 60 tokens from the start of the corpus, with `<eos>` at each boundary.
    """

    inputs: CorpusInputs
    tokens: list[str]


def preview_corpus(
    corpus: CorpusArgument = (), settings: IngestSettings | None = None, *, run: RunLocation | None = None
) -> CorpusPreview:
    """List the files that `ingest` would read and their first tokens, without writing anything.

    Args:
        corpus: One or more files, directories, glob patterns or URLs. By default this is the State of the Union
            addresses.
        settings: The ingest settings, or None for the defaults.
        run: A run directory inside the corpus's directory, whose files are to be excluded from the corpus.

    Returns:
        A named tuple of the `inputs`, which lists the files, and the word types of the first `tokens`.

    Raises:
        InputError: If a corpus file is missing or of an ambiguous format, or if the start of the text is malformed.

    Examples:
        >>> inputs, tokens = preview_corpus("texts/")
    """
    from ..formats.corpus.reading import read_records
    from ..formats.corpus.splits import FileSplit
    from ..text.tokenizer import Tokenizer
    from .document_filter import DocumentFilter

    settings = settings or IngestSettings()
    inputs = find_inputs(corpus, settings, Directory.from_location(run) if run else None)
    reader_options = settings.reader_options
    tokenizer = Tokenizer(settings.tokenizer_options)
    document_filter = DocumentFilter(settings.where, Counter())
    common_directory = get_common_directory(inputs.train + inputs.validation)
    remaining_token_count = min(PREVIEW_TOKEN_COUNT, settings.max_tokens or PREVIEW_TOKEN_COUNT)
    form_ids = [0]
    for source in inputs.train:
        records = read_records(FileSplit(source), reader_options, Counter())
        records = document_filter.filter_records(records, source.name.removeprefix(common_directory))
        for batch in tokenizer.iter_batches(records, source.name, max_tokens=remaining_token_count):
            form_ids += batch.form_ids.tolist()
            remaining_token_count -= int((batch.form_ids != 0).sum())
        if not remaining_token_count:
            break
    # Consecutive boundaries (form id 0) are collapsed into one. `form_ids` was initialised with a 0, so leading
    # boundaries are removed too.
    form_ids = [form_id for previous_id, form_id in itertools.pairwise(form_ids) if form_id or previous_id]
    words = tokenizer.get_form_table()["word"]
    return CorpusPreview(inputs, words.gather(form_ids[:PREVIEW_TOKEN_COUNT]).to_list())
