"""Assigning ids to a corpus's gold tags, which may belong to any tag set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..store.errors import InputError
from ..store.serialization import Array
from ..store.word_types import UNIVERSAL_TAGS

MAX_TAG_COUNT = 10_000


@dataclass(frozen=True)
class TagSet:
    """The tags of a corpus.

    Attributes:
        names: The tags. In the shards, a tag's id is its index here plus 1, and 0 means that there is no tag.
    """

    names: tuple[str, ...] = UNIVERSAL_TAGS

    @property
    def is_universal(self) -> bool:
        """Whether these are the 17 tags of Universal Dependencies."""
        return self.names == UNIVERSAL_TAGS

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The smallest unsigned integer type that holds every tag id."""
        return np.min_scalar_type(len(self.names))

    def build_id_table(self, tags: Sequence[str]) -> Array:
        """Return the lookup table from a block's tag ids to the shards' tag ids, of shape (len(tags) + 1,).

        Args:
            tags: The block's tags as the input files spell them. Tag id i of the block is `tags[i - 1]`.
        """
        id_by_name = {name: tag_id for tag_id, name in enumerate(self.names, 1)}
        names = map(_normalize_universal_tag, tags) if self.is_universal else tags
        return np.array([0, *(id_by_name[name] for name in names)], self.dtype)


def detect_tag_set(tags_by_source: Mapping[str, set[str]], *, tag_column: str) -> TagSet:
    """Return the universal tag set if it covers every tag, and otherwise the tags that occur, spelled as they are.

    Args:
        tags_by_source: The distinct gold tags of each file that has any.
        tag_column: The value of `ingest.tag_column`, for the error message.

    Raises:
        InputError: If one file has only universal tags and another has mostly other tags, or if there are more than
            MAX_TAG_COUNT tags.
    """
    custom_tags_by_source = {name: _select_custom_tags(tags) for name, tags in tags_by_source.items()}
    if not any(custom_tags_by_source.values()):
        return TagSet()
    universal_sources = [name for name, tags in custom_tags_by_source.items() if not tags]
    custom_sources = [name for name, tags in custom_tags_by_source.items() if 2 * len(tags) > len(tags_by_source[name])]
    if universal_sources and custom_sources:
        example = min(custom_tags_by_source[custom_sources[0]])
        raise InputError(
            f"{universal_sources[0]} has universal tags, but {custom_sources[0]} has other tags, such as {example!r}. "
            "Scores cannot be computed across two tag sets. Ingest the files into separate runs, or set "
            "ingest.tag_column=none."
        )
    names = sorted(set().union(*tags_by_source.values()))
    if len(names) > MAX_TAG_COUNT:
        raise InputError(
            f"The corpus has {len(names):,} different tags, such as {names[len(names) // 2]!r}, but the limit is "
            f"{MAX_TAG_COUNT:,}. Change ingest.tag_column={tag_column} to the number of the column that holds the "
            "parts of speech."
        )
    return TagSet(tuple(names))


def _select_custom_tags(tags: set[str]) -> set[str]:
    return {tag for tag in tags if _normalize_universal_tag(tag) not in UNIVERSAL_TAGS}


def _normalize_universal_tag(tag: str) -> str:
    # Version 1 of Universal Dependencies used the name CONJ for CCONJ.
    return "CCONJ" if tag.upper() == "CONJ" else tag.upper()
