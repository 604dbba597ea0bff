"""The stage and maintenance commands. Except in the test of the Makefile's targets, they run in this process."""

import argparse
import functools
import http.server
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fast_settings import FAST_SETTING_OPTIONS, FAST_SETTINGS, UNTAGGED_OPTIONS, format_set_options
from manual_pages import REPOSITORY_ROOT
from processes import BIN_DIRECTORY, serve_http
from run_files import read_all_files
from toy import generate_toy_text

from srlex.cli.main import build_parser
from srlex.store import open_run


def read_stage_settings(stage_name):
    return open_run("runs/default").get_manifest(stage_name).settings


def iter_command_parsers(parser):
    """Yield `parser` and the parsers of all its subcommands, recursively."""
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from iter_command_parsers(subparser)


def test_parser_documents_every_command_and_option():
    for parser in iter_command_parsers(build_parser()):
        assert parser.description.endswith("."), parser.prog
        assert parser.prog in parser.format_help()
        for action in parser._actions:
            if not isinstance(action, argparse._SubParsersAction):
                assert action.help, f"{parser.prog}: {action.dest}"


def test_make_builds_all_stages_and_rerun_skips_them_without_heavy_imports(tmp_path, toy_corpus):
    corpus_path = shutil.copy(toy_corpus, tmp_path / "it's my corpus.conllu")
    run_path = tmp_path / "my run"
    assignments = " ".join(f"{key}={value}" for key, value in FAST_SETTINGS.items())
    # With -o, make treats the installation stamps as up to date, so it uses the environment that runs this test.
    environment_options = ["-o", ".venv/.installed", "-o", ".venv/.tagger", f"BIN={BIN_DIRECTORY}"]
    variables = [f"CORPUS={corpus_path}", f"RUN={run_path}", f"SET={assignments}"]
    command = ["make", *environment_options, "ingest", "train", "analyze", *variables]
    make_process = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert make_process.returncode == 0, make_process.stderr
    assert re.search(r"nva +kmeans γ = 0.2 +k = 3 +ARI 1.000 .*\n +successors alone: ARI 1.000", make_process.stdout)
    assert "Traceback" not in make_process.stderr
    report_html = (run_path / "analysis/report.html").read_text("utf-8")
    for expected_text in ("nouna", "6 classes", "successor and predecessor distributions"):
        assert expected_text in report_html

    code = """
import sys
from srlex.cli.main import main
main(sys.argv[1:])
assert not {'numpy', 'torch', 'distributed', 'polars', 'spacy'} & set(sys.modules)
"""
    rerun_process = subprocess.run(
        [sys.executable, "-c", code, "run", "--run", run_path], capture_output=True, text=True
    )
    assert rerun_process.returncode == 0, rerun_process.stderr
    assert rerun_process.stderr.count("skipped") == 5


def test_commands_apply_setting_precedence_and_save_settings(run_cli, toy_corpus):
    # The file has a byte-order mark and CRLF line endings, as Windows editors write them.
    Path("custom.toml").write_bytes(b"\xef\xbb\xbfseed = 4\r\n[train]\r\nmin_count = 3\r\ntd_lambda = 0.5\r\n")
    train_options = ["--set", "train.min_count=7", "--set", "train.vocabulary_size=50"]
    run_cli("ingest", toy_corpus, *FAST_SETTING_OPTIONS, *train_options)
    run_cli("train", "--config", "custom.toml", "--set", "train.td_lambda=0.25")
    train_settings = read_stage_settings("train")
    assert train_settings["vocabulary_size"] == 50
    assert train_settings["min_count"] == 3
    assert train_settings["td_lambda"] == 0.25
    assert read_stage_settings("ingest")["seed"] == 0

    output = run_cli("analyze", "--set", "ingest.validation_share=0.2").output
    assert "ingest.validation_share changed from 0.01 to 0.2" in output
    assert read_stage_settings("train")["td_lambda"] == 0.25
    assert read_stage_settings("analyze")["seed"] == 4

    run_cli("classes", "--k", "4")
    classes_path = Path("runs/default/analysis/classes.tsv")
    expected_classes = classes_path.read_bytes()
    run_cli("analyze", "--set", "seed=9")
    assert classes_path.read_bytes() == expected_classes

    description = " ".join(run_cli("describe").output.split())
    for expected_text in (
        "toy.conllu",
        "train.td_lambda = 0.25",
        "Versions: python",
        "the table that TD(λ)",
        "classes.k = 4",
    ):
        assert expected_text in description


def test_ingest_of_changed_corpus_moves_dependent_results_to_outdated(run_cli):
    Path("corpus.txt").write_text(generate_toy_text(300))
    assert "clusters are not scored" in run_cli("run", "corpus.txt", *FAST_SETTING_OPTIONS, *UNTAGGED_OPTIONS).output
    Path("corpus.txt").write_text(generate_toy_text(300, seed=1))
    assert "outdated/" in run_cli("ingest").output
    for directory_name in ("sr.zarr", "analysis", "model"):
        assert not Path("runs/default", directory_name).exists()
    assert "srlex train" in run_cli("analyze", expected_status=1).output


def test_from_option_copies_corpus_without_modifying_origin(run_cli, trained_run):
    origin_manifest = open_run(trained_run).get_manifest("train")
    options = [*FAST_SETTING_OPTIONS, "--set=train.vocabulary_size=60", "--set=seed=1"]
    run_cli("run", "--from", trained_run, "--run", "new", *options)
    assert len(open_run("new").words) == 60
    assert open_run("new").corpus.manifest.files == open_run(trained_run).corpus.manifest.files
    assert open_run(trained_run).get_manifest("train") == origin_manifest
    assert "cannot change" in run_cli("train", "--run", "new", "--set=ingest.lowercase=false", expected_status=1).output


def test_dry_run_prints_preview_and_writes_nothing(run_cli):
    output = run_cli("ingest", "--dry-run").output
    assert "249 files" in output
    assert "First tokens: fellow - citizens of the senate" in output
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("command_line", "expected_pattern"),
    [
        ("train --set train.gamas=0.2", "The closest match is 'train.gammas'"),
        ("train --set learner=exact", "The closest match is 'train.learner'"),
        ("train --set train.gammas=0.2,1", r"train.gammas=\[0.2, 1.0\] is invalid: it must be .*in \[0, 1\)"),
        ("train --set train.gammas=nan", "must be a finite number"),
        ("train --set train.learner=magic", "one of smoothed, fitted, td, exact"),
        ("train --set train.vocabulary_size=9999999", "from 4 to 200,000"),
        ("train --set train.min_count=999999", "too small"),
        ("train --set train.min_count", "KEY=VALUE"),
        ("train --config papr", "one of the presets .*paper"),
        ("train --config broken.toml", r"broken.toml: not valid TOML.*line 1"),
        ("analyze --set analyze.words=missing.tsv", "missing.tsv: no such file"),
        ("ingest missing.txt", "missing.txt: no such file"),
        ("ingest --set ingest.encoding=klingon", "must be a text encoding"),
    ],
)
def test_invalid_input_prints_one_error_line_and_modifies_no_file(
    run_cli, writable_run, command_line, expected_pattern
):
    Path("broken.toml").write_text("[train\n")
    original_files = read_all_files(writable_run)
    output = run_cli(*command_line.split(), "--run", writable_run, expected_status=1).output
    assert re.match(f"srlex: .*{expected_pattern}", output.splitlines()[-1])
    assert len(re.findall("^srlex: ", output, re.MULTILINE)) == 1
    assert "Traceback" not in output
    assert read_all_files(writable_run) == original_files


def test_verify_reports_missing_file_until_stage_is_rebuilt(run_cli, writable_run):
    assert "0 damaged" in run_cli("verify", "--run", writable_run).output
    (writable_run / "sr.zarr/pr/c/1/0/0").unlink()
    output = run_cli("verify", "--run", writable_run, expected_status=1).output
    assert "sr.zarr/pr/c/1/0/0 is missing" in output
    assert "srlex train --force" in output
    run_cli("train", "--force", "--run", writable_run)
    run_cli("verify", "--run", writable_run)


def test_train_creates_no_directory_for_mistyped_run(run_cli):
    run_cli("train", "--run", "typo", expected_status=1)
    assert not Path("typo").exists()


def test_url_credentials_appear_in_no_file_or_message(run_cli, tmp_path):
    class SilentRequestHandler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    text = generate_toy_text(300)
    (tmp_path / "corpus.txt").write_text(text)
    request_handler = functools.partial(SilentRequestHandler, directory=tmp_path)
    with serve_http(request_handler) as port:
        url = f"http://me:hunter2@127.0.0.1:{port}"
        output = run_cli("run", f"{url}/corpus.txt?signature=hunter2", *FAST_SETTING_OPTIONS, *UNTAGGED_OPTIONS).output
        output += run_cli("describe").output
        output += run_cli("ingest", f"{url}/missing.txt", expected_status=1).output
    assert open_run("runs/default").corpus.manifest.summary["tokens"] == len(text.split())
    assert "hunter2" not in output
    for path, content in read_all_files(Path("runs")).items():
        assert b"hunter2" not in content, path


def test_paper_preset_runs_end_to_end(run_cli, toy_corpus):
    fast_settings = {
        "train.hidden": 8,
        "train.td_steps": 4,
        "train.td_batch": 8,
        "train.min_count": 300,
        "train.gammas": 0.2,
        "analyze.repeats": 1,
        "analyze.trial_ks": "3,5",
        "analyze.figures": "false",
        "analyze.map": "false",
        "analyze.classes": "false",
    }
    run_cli("run", toy_corpus, "--config", "paper", *format_set_options(fast_settings))
    run = open_run("runs/default")
    assert run.vocabulary.filter(word="UNK_NOUN")["count"].item() > 0
    assert set(run.table("metrics")["algorithm"]) == {"kmeans", "bgm"}
    assert read_stage_settings("analyze")["dimensions"] is None
    assert read_stage_settings("analyze")["sides"] == "successors"
