"""Rendering the simulation results as a self-contained HTML report."""

import base64
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import polars as pl
from matplotlib.figure import Figure

from . import figures
from .simulations import SimulationResults

# PAPER_TEMPLATE_ERRORS holds the paper's Table 3. Each value has one pair for each of the simple, right-branching and
# centre-embedded templates: the mean GPE, and the standard deviation averaged over the template's transitions.
PAPER_TEMPLATE_ERRORS = {
    ("sensorimotor norms", "training"): ((0.027, 0.078), (0.016, 0.044), (0.017, 0.038)),
    ("sensorimotor norms", "test"): ((0.027, 0.078), (0.016, 0.044), (0.017, 0.038)),
    ("localist", "training"): ((0.443, 0.103), (0.417, 0.122), (0.416, 0.136)),
    ("localist", "test"): ((0.441, 0.113), (0.451, 0.116), (0.418, 0.148)),
}


def compute_template_errors(transitions: pl.DataFrame) -> dict[tuple[Any, ...], list[tuple[float, float | None]]]:
    """Compute the equivalent of the paper's Table 3.

    Args:
        transitions: The `transitions` result table.

    Returns:
        For each (`input`, `part`), one pair per template: the mean GPE, and the standard deviation over seeds
        averaged over the template's transitions. The standard deviation is None if there is only one seed.
    """
    keys = ["input", "part", "template"]
    errors_by_seed = transitions.group_by(*keys, "step", "seed", maintain_order=True).agg(pl.mean("gpe"))
    errors_by_step = errors_by_seed.group_by(*keys, "step", maintain_order=True).agg(pl.mean("gpe"), sd=pl.std("gpe"))
    errors_by_template = errors_by_step.group_by(keys, maintain_order=True).agg(pl.mean("gpe", "sd"))
    groups = errors_by_template.group_by("input", "part", maintain_order=True)
    return {key: rows.select("gpe", "sd").rows() for key, rows in groups}


def render_report(results: SimulationResults) -> str:
    """Return the report as an HTML page with embedded figures.

    Args:
        results: The result of `run_simulations`.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    category_groups = results.tables["categories"].group_by("simulation", maintain_order=True)
    category_scores = category_groups.agg(pl.mean("classes", "groups", "ari"), min_ari=pl.min("ari"))
    with matplotlib.rc_context(figures.RC_PARAMS):
        images = _render_images(results)
    return environment.get_template("report.html").render(
        plan=results.plan,
        settings_json=json.dumps(asdict(results.plan.settings), indent=1, ensure_ascii=False),
        metrics_by_input={row["input"]: row for row in results.compute_summary().iter_rows(named=True)},
        category_scores=category_scores.to_dicts(),
        template_errors=compute_template_errors(results.tables["transitions"]),
        paper_template_errors=PAPER_TEMPLATE_ERRORS,
        images=images,
    )


def _render_images(results: SimulationResults) -> dict[str, Any]:
    """Return the data URL of every figure, nested as `templates/report.html` reads them."""
    grammar = results.plan.grammar
    input_names = list(results.trials)
    test_transitions = results.tables["transitions"].filter(part="test")
    images_by_input = {}
    for input_name, trial in results.trials.items():
        examples = {sentence.template_name: sentence for sentence in trial.test}
        # `examples` is reversed so that `max` returns the last of several equally long sentences.
        longest_example = max(reversed(examples.values()), key=lambda sentence: len(sentence.words))
        input_transitions = test_transitions.filter(input=input_name)
        images_by_input[input_name] = {
            "predictions": _encode_data_url(figures.plot_transition_predictions(input_transitions, grammar)),
            "layers": _encode_data_url(figures.plot_layer_maps(trial, longest_example)),
            "flows": {
                name: _encode_data_url(figures.plot_flow_maps(trial, example)) for name, example in examples.items()
            },
        }
    return {
        "categories": {
            trial.simulation: _encode_data_url(figures.plot_category_maps(trial)) for trial in results.category_trials
        },
        "errors": _encode_data_url(figures.plot_transition_errors(test_transitions, input_names, grammar)),
        "tags": _encode_data_url(figures.plot_tagged_maps(results.trials, grammar)),
        "abstraction": _encode_data_url(figures.plot_abstraction_histogram(results.tables["abstraction"], input_names)),
        "inputs": images_by_input,
    }


def _encode_data_url(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figures.render_svg(figure)).decode()
