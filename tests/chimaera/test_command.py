"""The command `srlex chimaera`."""

import polars as pl
import pytest

from srlex.cli.main import main


def test_chimaera_command_writes_results_and_predicts_from_saved_model(tmp_path, trained_run, capsys):
    (tmp_path / "grammar.txt").write_text("N V N\n")
    options = ["--run", trained_run, "--templates", tmp_path / "grammar.txt", "--set", "seeds=1"]
    assert main(["chimaera", "--out", str(tmp_path / "out"), *map(str, options)]) == 0
    output_lines = capsys.readouterr().out.splitlines()
    network_row, lookup_row = (line.split() for line in output_lines if line.startswith("sr "))
    assert network_row[-2:] == ["100.0%", "0.0%"]
    assert lookup_row[1:] == ["100.0%", "100.0%", "0.0%", "100.0%"]
    assert "with no network" in (tmp_path / "out/report.html").read_text("utf-8")
    input_names = pl.read_parquet(tmp_path / "out/metrics.parquet")["input"].to_list()
    assert input_names[-4:] == ["sr", "sr-raw", "sr-splits", "sr-shuffled"]

    predict_command = ["chimaera", "--model", str(tmp_path / "out/models/sr.safetensors"), "--after"]
    for prefix, expected in [(["null"], "VERB"), (["007 Verba"], "NOUN"), (["nouna", "verba", "nan"], "<end>")]:
        assert main([*predict_command, *prefix]) == 0
        assert capsys.readouterr().out == f"{expected}\t1.000\n"
    assert main([*predict_command, "zebra"]) == 1
    assert "'zebra' is not in the model's vocabulary" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out out --norms absent.csv", "absent.csv: no such file"),
        ("--out out --run absent", "no finished ingest stage"),
        ("--out out --set seeds=many", "an integer"),
        ("--out out --after cat", "--after applies only to --model"),
        ("--model absent --set seeds=1", "--set applies only to --out"),
        ("--model absent", "absent: no such file"),
    ],
)
def test_chimaera_command_rejects_invalid_input_without_writing_files(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert main(["chimaera", *arguments.split()]) == 1
    [error_line] = capsys.readouterr().err.splitlines()
    assert message in error_line
    assert not any(tmp_path.iterdir())
