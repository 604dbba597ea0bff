"""Fixtures that write corpus files and read them through ingest."""

import pytest
from run_files import read_corpus_words

from srlex.ingest import IngestSettings, ingest
from srlex.store import open_run


class CorpusIngester:
    """Ingests files into one run directory. `summary` and `corpus` are those of the latest call."""

    def __init__(self, run_path):
        self.run_path = run_path
        self.summary = None
        self.corpus = None

    def __call__(self, *corpus_arguments, **settings):
        """Ingest the files with the given settings, and return the training tokens joined with spaces."""
        default_settings = {"tokenizer": "whitespace", "tagger": "none", "validation_share": 0}
        manifest = ingest(self.run_path, corpus_arguments, IngestSettings(**default_settings | settings), force=True)
        self.summary = manifest.summary
        self.corpus = open_run(self.run_path).corpus
        tokens = read_corpus_words(self.corpus)
        training_token_count = self.summary["tokens"] - self.summary["validation_tokens"]
        assert training_token_count == len(tokens) - tokens.count("<eos>")
        return " ".join(tokens)


@pytest.fixture
def ingest_corpus(tmp_path):
    """A `CorpusIngester` for the run directory `tmp_path / "run"`."""
    return CorpusIngester(tmp_path / "run")


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or bytes to a relative path below `tmp_path / "data"`, and returns the full path."""

    def write_data_file(name, content):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_data_file
