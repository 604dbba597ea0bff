"""The examples of the README, the tutorial and the guides."""

import doctest
from pathlib import Path

import polars as pl
from manual_pages import REPOSITORY_ROOT, parse_commands, read_code_blocks, read_python_code
from PIL import Image

# These options shorten the tutorial's `srlex run`, by tagging fewer tokens and running fewer k-means trials.
SHORT_RUN_OPTIONS = ["--set=ingest.tag_sample=20000", "--set=analyze.repeats=2"]


def test_tutorial_produces_classes_report_and_figure(run_cli):
    output_by_command = {}
    for language, code in read_code_blocks("docs/tutorial.md"):
        if language == "python":
            exec(code, {})
        elif language == "sh":
            for arguments in parse_commands(code):
                extra_options = SHORT_RUN_OPTIONS if arguments[0] == "run" else []
                output_by_command[arguments[0]] = run_cli(*arguments, *extra_options).output

    analysis_directory = Path("runs/tutorial/analysis")
    classes = pl.read_parquet(analysis_directory / "classes.parquet")
    assert classes["class"].n_unique() == 17
    assert "states" in output_by_command["successors"]
    assert "could" in output_by_command["neighbours"]
    assert (analysis_directory / "report.html").is_file()
    assert (analysis_directory / "figures/fig05-clusters-k3.png").is_file()
    with Image.open("successors.png") as figure:
        assert figure.size == (1600, 600)


def test_readme_python_example_computes_entropy_of_every_word(analyzed_run):
    code = read_python_code("README.md").replace("runs/default", str(analyzed_run))
    code = code.replace("nation", "nouna").replace("people", "nounb")
    namespace = {}
    exec(code, namespace)
    assert list(namespace["entropy"]) == namespace["run"].words


def test_studies_guide_doctests_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page_path = REPOSITORY_ROOT / "docs/guides/studies.md"
    results = doctest.testfile(str(page_path), module_relative=False, encoding="utf-8")
    assert results.failed == 0
    assert results.attempted > 20
