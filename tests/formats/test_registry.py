"""Test the table of corpus formats, and the options that readers take."""

import dataclasses
import json
from collections import Counter

import pytest

from srlex.formats.corpus.discovery import find_sources
from srlex.formats.corpus.options import ReaderOptions
from srlex.formats.corpus.reading import read_records
from srlex.formats.corpus.registry import CORPUS_FORMATS, FORMAT_NAMES_BY_SUFFIX
from srlex.formats.corpus.splits import FileSplit
from srlex.ingest import IngestSettings
from srlex.runner.settings.conversion import build_settings
from srlex.store.errors import InputError


@pytest.mark.parametrize("format_name", CORPUS_FORMATS)
def test_format_entry_references_existing_reader(write_file, format_name):
    [source] = find_sources([str(write_file("a.dat", ""))], format_name=format_name).sources
    records = read_records(FileSplit(source), ReaderOptions(format=format_name), Counter())
    assert iter(records) is records


def test_each_suffix_belongs_to_one_format():
    suffixes = [suffix for entry in CORPUS_FORMATS.values() for suffix in entry.suffixes]
    assert suffixes == list(FORMAT_NAMES_BY_SUFFIX)


def test_format_setting_choices_equal_registered_formats():
    expected_choices = ", ".join(["auto", *CORPUS_FORMATS])
    with pytest.raises(InputError, match=f"one of {expected_choices}\\."):
        build_settings(IngestSettings, {"format": "unknown"}, prefix="ingest.")


def test_reader_options_have_defaults_of_ingest_settings():
    assert ReaderOptions.from_settings(dataclasses.asdict(IngestSettings())) == ReaderOptions()


def test_reader_options_convert_recorded_lists_to_tuples():
    settings = IngestSettings(chat_roles=("Mother",), where=("age<30",))
    recorded_settings = json.loads(json.dumps(settings.to_manifest_dict()))
    assert ReaderOptions.from_settings(recorded_settings) == ReaderOptions(chat_roles=("Mother",), where=("age<30",))
