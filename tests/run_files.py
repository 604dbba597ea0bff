"""Helpers that extract and read the files of a run directory."""

import shutil
from pathlib import Path


def extract_released_run(archive_name, output_directory):
    """Extract `store/ARCHIVE_NAME.tar.xz`, which an earlier release of srlex wrote."""
    shutil.unpack_archive(Path(__file__).parent / f"store/{archive_name}.tar.xz", output_directory, filter="data")


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_corpus_words(corpus, split="train"):
    """Return the word of each token in a split of `corpus`, as a list."""
    return corpus.vocabulary["word"].gather(corpus.read_tokens(split)).to_list()
