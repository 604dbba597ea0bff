"""The files that `run_chimaera` writes, and its protection of existing files."""

import base64
import json
import re
from xml.etree import ElementTree

import polars as pl
import pytest

from srlex.chimaera import Grammar, load_model, output, plan_simulations, read_settings, run_chimaera
from srlex.store.errors import InputError

# MARKUP_LABEL must be escaped in HTML and must not be parsed as mathtext. It also has characters that matplotlib's
# default font lacks.
MARKUP_LABEL = "<script>$x_$日本"


def build_small_plan(*, seed_count=1, **options):
    size_overrides = [f"layers.{number}.size=8" for number in range(1, 6)]
    return plan_simulations(
        read_settings(None, ["seed=5", f"seeds={seed_count}", "test_sentences=3", *size_overrides]), **options
    )


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chimaera")
    run_chimaera(
        build_small_plan(seed_count=2, grammar=Grammar({MARKUP_LABEL: ("NOUN", MARKUP_LABEL, "VERB")})), directory
    )
    return directory


@pytest.fixture
def report_stub(monkeypatch):
    """Replaces the report, whose figures are slow to render, with a constant."""
    monkeypatch.setattr(output, "render_report", lambda results: "page")


def test_result_tables_are_mutually_consistent(output_directory):
    metrics = pl.read_parquet(output_directory / "metrics.parquet")
    assert metrics.columns[:6] == ["input", "seed", "gpe", "abstraction", "valid_accepted", "foils_accepted"]
    input_names = ["generated", "localist", "generated-localist-tau", "localist-grounded-tau", "merged"]
    assert metrics.select("input", "seed").rows() == [(name, seed) for name in input_names for seed in (5, 6)]
    transitions = pl.read_parquet(output_directory / "transitions.parquet").filter(part="test")
    mean_errors = transitions.group_by("input", "seed", maintain_order=True).agg(pl.mean("gpe"))
    assert mean_errors["gpe"].to_list() == pytest.approx(metrics["gpe"].to_list())
    # The expected count is 15: three test sentences form three pairs, and each pair is compared at five positions.
    histogram = pl.read_parquet(output_directory / "abstraction.parquet")
    assert histogram.filter(input="localist", seed=5, part="test")["pairs"].sum() == 15
    categories = pl.read_parquet(output_directory / "categories.parquet")
    assert categories["simulation"].to_list() == ["1A", "1A", "1B", "1B"]


def test_saved_model_reproduces_predictions_in_transitions_table(output_directory):
    transitions = pl.read_parquet(output_directory / "transitions.parquet")
    sentence_steps = transitions.filter(input="localist", seed=5, part="test", sentence=0)
    model = load_model(output_directory / "models/localist.safetensors")
    last_step = sentence_steps.row(-1, named=True)
    expected = {key.removeprefix("p_"): value for key, value in last_step.items() if key.startswith("p_") and value}
    assert model.predict(sentence_steps["word"].to_list()[1:]) == expected


def test_report_embeds_all_figures_and_escapes_markup(output_directory):
    page = (output_directory / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;$x_$日本" in page
    assert set(re.findall(r"\((?:Figure|Table) \d\)", page)) == {
        *(f"(Figure {number})" for number in (1, 3, 4, 5, 6, 7, 8)),
        "(Table 3)",
    }
    svg_texts = set()
    for url in re.findall(r'(?:src|href)="([^"]*)"', page):
        svg = base64.b64decode(url.removeprefix("data:image/svg+xml;base64,"), validate=True)
        svg_texts.update(ElementTree.fromstring(svg).itertext())
    assert MARKUP_LABEL in svg_texts


@pytest.mark.parametrize("file_name", ["report.html", "chimaera.json", "metrics.parquet"])
def test_run_chimaera_overwrites_user_file_only_with_force(tmp_path, file_name, report_stub):
    (tmp_path / file_name).write_text("user data")
    with pytest.raises(InputError, match=f"{file_name} already exists"):
        run_chimaera(build_small_plan(), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["user data"]
    run_chimaera(build_small_plan(), tmp_path, force=True)
    assert (tmp_path / file_name).read_bytes() != b"user data"


def test_run_chimaera_replaces_only_unmodified_earlier_output(tmp_path, report_stub):
    rows = "".join(f"w{index},{'NV'[index % 2]},{index}\n" for index in range(60))
    (tmp_path / "norms.csv").write_text("word,pos,a\n" + rows)
    run_chimaera(build_small_plan(norms=tmp_path / "norms.csv"), tmp_path)
    assert "60 usable words" in json.loads((tmp_path / "chimaera.json").read_text())["summary"]["notes"][0]
    assert (tmp_path / "models/norms.safetensors").exists()

    run_chimaera(build_small_plan(), tmp_path)
    assert not (tmp_path / "models/norms.safetensors").exists()
    assert (tmp_path / "norms.csv").exists()

    (tmp_path / "report.html").write_text("edited")
    with pytest.raises(InputError, match=r"report\.html already exists"):
        run_chimaera(build_small_plan(), tmp_path)


def test_run_chimaera_rejects_file_as_output_directory(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(InputError, match="another directory as `out`") as error_info:
        run_chimaera(build_small_plan(), tmp_path / "file")
    assert "--out" in error_info.value.remedy.shell
