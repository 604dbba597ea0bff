"""The benchmarks cover the product and still run. These tests measure no time."""

import re
import subprocess
import sys
from importlib import metadata

from manual_pages import REPOSITORY_ROOT

from benchmarks import commands, gpu
from benchmarks.__main__ import BENCHMARKS
from srlex.cli.main import build_parser
from srlex.train import TrainSettings


def parse_distribution_names(requirements):
    return {re.match(r"[\w.-]+", line)[0].lower() for line in requirements if line[0] != "#"}


def test_command_benchmark_covers_every_cli_command():
    command_names = set(re.findall(r"^    (\w+)", build_parser().format_help(), re.MULTILINE))
    timed_names = {*commands.STAGE_COMMANDS, *(line.split()[0] for line in commands.COMMANDS)}
    assert timed_names == command_names | {"--help"}


def test_performance_page_contains_every_benchmark():
    page = (REPOSITORY_ROOT / "docs/performance.md").read_text("utf-8")
    assert [name for name in BENCHMARKS if f"`{name}`" not in page] == []


def test_limit_td_steps_shortens_schedule_only_if_epochs_exceed_limit():
    settings = TrainSettings(td_epochs=10, td_warmup_steps=1000)
    token_count = 79 * 160 * 100
    assert gpu.limit_td_steps(settings, token_count, 1000) == settings
    assert gpu.limit_td_steps(settings, token_count, 999) == TrainSettings(td_epochs=10, td_steps=999)


def test_gpu_benchmark_runs_on_cpu_with_only_listed_wheels(trained_run, tmp_path):
    wheels = (REPOSITORY_ROOT / "benchmarks/gpu-wheels.txt").read_text().splitlines()
    available_names = parse_distribution_names([*wheels, "torch", "srlex", *metadata.requires("torch")])
    missing_names = parse_distribution_names(metadata.requires("srlex")) - available_names
    blocked_modules = [
        module
        for module, distributions in metadata.packages_distributions().items()
        if parse_distribution_names(distributions) <= missing_names
    ]
    assert {"spacy", "sklearn", "pyarrow"} <= set(blocked_modules)

    # An entry of None in `sys.modules` makes the import of that module fail.
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked_modules})); "
    code += "from benchmarks.gpu import main; exit(main())"
    settings = "hidden=16 trunk_blocks=1 head_blocks=1 gammas=0.2 td_epochs=1 td_batch=32 device=cpu"
    learners = ["smoothed", "exact", "fitted", "td"]
    options = ["--out", tmp_path, "--only", *learners, *(f"--set={pair}" for pair in settings.split())]
    command = [sys.executable, "-c", code, trained_run, *options]
    result = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("ARI") == 8
    assert "1.000 epochs" in result.stdout
