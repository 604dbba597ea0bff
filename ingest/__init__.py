"""The ingest stage, which converts a corpus into WebDataset shards of token ids and a vocabulary table."""

from .corpus_copy import copy_corpus
from .preview import preview_corpus
from .settings import IngestSettings
from .stage import ingest

__all__ = ["IngestSettings", "copy_corpus", "ingest", "preview_corpus"]
