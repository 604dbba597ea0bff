"""The spaCy pipeline component `srlex`.

spaCy imports this module through an entry point whenever it starts, so the slow imports of srlex are deferred.
"""

import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from spacy.attrs import IDX, ORTH, POS, TAG
from spacy.language import Language
from spacy.parts_of_speech import IDS
from spacy.strings import StringStore
from spacy.tokens import Doc, Token

from ..store.urls import redact_urls, resolve_location

if TYPE_CHECKING:
    import polars as pl

    from ..store.serialization import Array
    from .tagger import Tagger

# Each column name in EXTENSION_COLUMNS is registered as a token extension with the prefix `srlex_`.
EXTENSION_COLUMNS = ("sense", "class", "confidence")
# The name of the token extension that stores a token's values of EXTENSION_COLUMNS as one tuple. `Span.as_doc` and
# `Doc.from_docs` copy the tuple together with its token.
_STORAGE_EXTENSION = "srlex_values"
# `_tag_tokens` gives the id _SKIPPED_TOKEN to each whitespace token that is not a sequence boundary, and removes those
# tokens before tagging.
_SKIPPED_TOKEN = -1


def _get_extension_value(column_index: int, token: Token) -> object:
    """Return the value of `EXTENSION_COLUMNS[column_index]` for `token`, or None if it has not been tagged."""
    values = token._.get(_STORAGE_EXTENSION)
    return None if values is None else values[column_index]


class TaggerComponent:
    """A spaCy component that tags documents with the classes and annotations of a run.

    It sets `Token.tag_`, `Token.pos_` if the tag is a universal one, and the extensions `srlex_sense`, `srlex_class`
    and `srlex_confidence`.

    Args:
        run_location: The path or URL of a run directory with classes.
    """

    def __init__(self, run_location: str) -> None:
        self.run_location = resolve_location(run_location)
        Token.set_extension(_STORAGE_EXTENSION, default=None, force=True)
        for index, column in enumerate(EXTENSION_COLUMNS):
            Token.set_extension(f"srlex_{column}", getter=functools.partial(_get_extension_value, index), force=True)

    @functools.cached_property
    def tagger(self) -> Tagger:
        """The run's tagger.

        It is loaded on first use, because `spacy.load` constructs the component with the path in the config, which may
        be relative, before `from_disk` restores the absolute path.
        """
        from ..store.run import resolve_run
        from .tagger import Tagger

        return Tagger(resolve_run(self.run_location).corpus)

    def __reduce__(self) -> tuple[type[TaggerComponent], tuple[str]]:
        """Pickle only the location, so that each process of `nlp.pipe` registers the extensions and opens the run."""
        return TaggerComponent, (self.run_location,)

    def to_bytes(self, **_: Any) -> bytes:
        """Serialise the location of the run, without any credentials in its URL."""
        return json.dumps({"run": redact_urls(self.run_location)}).encode()

    def from_bytes(self, data: bytes, **_: Any) -> Self:
        """Restore the location of the run, and return the component.

        Args:
            data: The result of `to_bytes`.
        """
        stored_location = json.loads(data)["run"]
        # Keep `self.run_location` if it differs from `stored_location` only by the credentials that `to_bytes` removed.
        if stored_location != redact_urls(self.run_location):
            self.run_location = stored_location
            vars(self).pop("tagger", None)
        return self

    def to_disk(self, path: Path, **_: Any) -> None:
        """Write the result of `to_bytes` to a file.

        Args:
            path: The component's file in the pipeline directory.
        """
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path: Path, **_: Any) -> Self:
        """Restore the location of the run from a file, and return the component.

        Args:
            path: The file that `to_disk` wrote. A pipeline saved by srlex 0.2 has none, and its config then applies.
        """
        return self.from_bytes(Path(path).read_bytes()) if Path(path).exists() else self

    def __call__(self, doc: Doc) -> Doc:
        """Tag `doc` in place, and return it."""
        self._tag_documents([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Tag documents in place, and yield them in order.

        Args:
            docs: The documents to tag.
            batch_size: The number of documents in each call of the tagger.
        """
        for batch in itertools.batched(docs, batch_size, strict=False):
            self._tag_documents(batch)
            yield from batch

    def _tag_documents(self, docs: Sequence[Doc]) -> None:
        """Tag the tokens of all `docs` in one call of the tagger, and write the results to each document."""
        strings = docs[0].vocab.strings
        attributes = np.concatenate([doc.to_array([ORTH, IDX, TAG, POS]) for doc in docs])
        form_hashes = attributes[:, 0]
        character_offsets = attributes[:, 1]
        tag_attributes = attributes[:, 2:]
        doc_starts = np.cumsum([0, *map(len, docs)])

        table, word_indices = self._tag_tokens(form_hashes, doc_starts, strings)
        if self.tagger.annotations.tags:
            # Overwrite TAG and POS even for a word without a predicted tag, so that a tag from an earlier pipeline
            # component is not mistaken for a prediction of srlex.
            tag_attributes[word_indices] = self._encode_tags(table["tag"].to_list(), strings)

        # `data_keys` are the keys under which spaCy stores a token extension in `Doc.user_data`. Writing to `user_data`
        # directly is much faster than setting the extension on each token.
        data_keys = [("._.", _STORAGE_EXTENSION, offset, None) for offset in character_offsets[word_indices].tolist()]
        data_values = table.select(EXTENSION_COLUMNS).rows()
        word_starts = np.searchsorted(word_indices, doc_starts).tolist()
        for index, doc in enumerate(docs):
            if len(doc):
                doc_attributes = tag_attributes[doc_starts[index] : doc_starts[index + 1]]
                doc.from_array([TAG, POS], doc_attributes)  # type: ignore[arg-type]
            word_rows = slice(word_starts[index], word_starts[index + 1])
            doc.user_data.update(zip(data_keys[word_rows], data_values[word_rows], strict=True))  # type: ignore[arg-type]

    def _tag_tokens(self, form_hashes: Array, doc_starts: Array, strings: StringStore) -> tuple[pl.DataFrame, Array]:
        """Return the tagger's table for the non-whitespace tokens, and the indices of those tokens.

        A whitespace token is a sequence boundary if it matches the corpus's `ingest.boundary`, and is skipped if not.
        """
        from ..text.tokenizer import BOUNDARY_PATTERNS

        distinct_hashes, form_indices = np.unique(form_hashes, return_inverse=True)
        forms = [strings[form_hash] for form_hash in distinct_hashes.tolist()]
        boundary_pattern = BOUNDARY_PATTERNS.get(self.tagger.classes.corpus_view.corpus.manifest.settings["boundary"])
        stream_ids = np.arange(1, len(forms) + 1)
        for index, form in enumerate(forms):
            if not form.strip():
                is_boundary = boundary_pattern and boundary_pattern.search(form.replace("\r\n", "\n"))
                stream_ids[index] = 0 if is_boundary else _SKIPPED_TOKEN

        token_ids = stream_ids[form_indices]
        stream = np.insert(token_ids, doc_starts, 0)
        table = self.tagger.tag_forms(["", *forms], stream[stream != _SKIPPED_TOKEN])
        return table, np.flatnonzero(token_ids > 0)

    def _encode_tags(self, token_tags: Sequence[str | None], strings: StringStore) -> Array:
        """Return spaCy's TAG and POS ids for each of `token_tags`, with shape (tokens, 2). None becomes two zeros."""
        tags = self.tagger.annotations.tags
        row_by_tag: dict[str | None, int] = {tag: row for row, tag in enumerate([None, *tags])}
        attribute_rows = [[0, 0], *([strings.add(tag), IDS.get(tag, 0)] for tag in tags)]
        attributes: Array = np.array(attribute_rows, np.uint64)[[row_by_tag[tag] for tag in token_tags]]
        return attributes


@Language.factory("srlex", default_config={"run": "runs/default"}, assigns=["token.tag", "token.pos"])
def create_component(nlp: Language, name: str, run: str) -> TaggerComponent:
    """Create the component for `nlp.add_pipe("srlex", config={"run": ...})`.

    Args:
        nlp: The pipeline. spaCy requires this parameter, and it is unused.
        name: The name of the component in the pipeline. spaCy requires this parameter, and it is unused.
        run: The path or URL of a run directory with classes.
    """
    return TaggerComponent(run)
