"""Fixtures for all tests: the toy corpus, runs that are built from it, a Dask cluster and an S3 server."""

import contextlib
import os
import shutil
from typing import NamedTuple

import fsspec
import hypothesis
import pytest
import threadpoolctl
from fast_settings import FAST_ANALYZE_SETTINGS
from processes import find_free_port, is_listening, start_process, wait_until
from toy import generate_toy_sentences, write_conllu

from srlex.analyze import AnalyzeSettings, analyze
from srlex.cli import stage_commands
from srlex.cli.main import main
from srlex.ingest import IngestSettings, ingest
from srlex.runner.client import LazyClient
from srlex.train import TrainSettings, train

# The pytest-xdist workers already occupy all cores, so thread pools would only oversubscribe them.
for variable_name in ("SRLEX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable_name] = "1"
# The variables do not affect the BLAS library that the imports above have already loaded.
threadpoolctl.threadpool_limits(1)

# A deadline or a random seed would make a property test fail intermittently on a loaded host.
hypothesis.settings.register_profile("deterministic", deadline=None, derandomize=True)
hypothesis.settings.load_profile("deterministic")

# The path prefixes of each pytest-xdist group, slowest group first. A group runs on one worker, which builds the
# group's session fixtures and compiles UMAP once. Every other file is a separate group, and starts after these.
PATH_PREFIXES_BY_GROUP = {
    "analysis": ("analyze/test_", "docs/test_examples.py", "study/"),
    "cluster": ("cli/test_cluster.py",),
    "tagging": ("tagging/",),
    "api": ("api/",),
    "retention": ("pipeline/test_result_retention.py",),
    "recovery": ("cli/test_crash_recovery.py",),
    "guide": ("docs/test_tagging_guide.py",),
}


def get_group_name(item):
    relative_path = item.nodeid.partition("::")[0].removeprefix("tests/")
    group_names = (name for name, prefixes in PATH_PREFIXES_BY_GROUP.items() if relative_path.startswith(prefixes))
    return next(group_names, relative_path)


def pytest_collection_modifyitems(items):
    """Assign each test to a pytest-xdist group, and sort the slowest groups first."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(get_group_name(item)))
    rank_by_group = {name: rank for rank, name in enumerate(PATH_PREFIXES_BY_GROUP)}
    items.sort(key=lambda item: rank_by_group.get(get_group_name(item), len(rank_by_group)))


@pytest.fixture(scope="session")
def client():
    """A client of a local Dask cluster with two worker processes."""
    with LazyClient(None, workers=2) as client:
        yield client


@pytest.fixture(scope="module")
def bucket():
    """The URL of an empty bucket on a moto S3 server that listens on the loopback interface."""
    port = find_free_port()
    with start_process("moto_server", "-H", "127.0.0.1", "-p", port), pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        wait_until(lambda: is_listening(port))
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        fsspec.filesystem("s3").mkdir("bucket")
        yield "s3://bucket"


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    """The path of a CoNLL-U file with gold tags, which has about 45,000 tokens of 100 word types."""
    return write_conllu(tmp_path_factory.mktemp("toy") / "toy.conllu", generate_toy_sentences(5000))


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory, toy_corpus):
    """The path of a run on `toy_corpus` with the exact learner and predecessors. Tests must not modify it."""
    run_path = tmp_path_factory.mktemp("trained") / "run"
    ingest(run_path, toy_corpus, IngestSettings(validation_share=0.1, tokenizer="whitespace"))
    train(run_path, TrainSettings(learner="exact", predecessors=True))
    return run_path


@pytest.fixture(scope="session")
def analyzed_run(tmp_path_factory, trained_run):
    """The path of a copy of `trained_run` with its analysis, map and figures. Tests must not modify it."""
    run_path = shutil.copytree(trained_run, tmp_path_factory.mktemp("analyzed") / "run")
    analyze(run_path, AnalyzeSettings(algorithms=("kmeans", "bgm"), **FAST_ANALYZE_SETTINGS))
    return run_path


@pytest.fixture
def writable_run(tmp_path, trained_run):
    """The path of a copy of `trained_run` that the test may modify."""
    return shutil.copytree(trained_run, tmp_path / "run")


class CommandResult(NamedTuple):
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr


@pytest.fixture
def run_cli(capsys, monkeypatch, tmp_path):
    """A function that runs an srlex command in this process, without a cluster, with `tmp_path` as working directory.

    It asserts that the exit status is `expected_status`, and returns a `CommandResult`.
    """
    monkeypatch.setattr(stage_commands, "create_client", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, expected_status=0):
        exit_status = main([str(argument) for argument in arguments])
        result = CommandResult(*capsys.readouterr())
        assert exit_status == expected_status, result.output
        return result

    return run_command
