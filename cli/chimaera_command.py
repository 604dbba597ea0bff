"""`srlex chimaera`: run the simulations of the Chimaera network, or print a saved model's predictions."""

import argparse
from collections.abc import Sequence
from typing import Any

from ..store.directory import Directory
from ..store.errors import InputError
from ..store.normalization import normalize_text
from .console import Console
from .options import Subparsers, add_command, add_config_option, add_encoding_option, add_set_option

# _SIMULATION_OPTIONS lists the options that are valid with --out and invalid with --model.
_SIMULATION_OPTIONS = ("run", "norms", "templates", "config", "set", "force")


def add_commands(subparsers: Subparsers) -> None:
    """Register `chimaera`.

    Args:
        subparsers: The top-level group of commands.
    """
    parser = add_command(
        subparsers,
        "chimaera",
        _handle_chimaera,
        help_text="simulate the Chimaera network, a self-organising model of grammar",
        description="With --out, run the simulations of the Chimaera network, a self-organising model of grammar, and "
        "write their tables, models and report. With --model, print the next symbols that a saved model predicts.",
        has_run_option=False,
    )
    mode_group = parser.add_mutually_exclusive_group(required=True)
    mode_group.add_argument(
        "--out", metavar="DIR", help="Run the simulations, and write the results to this directory."
    )
    mode_group.add_argument(
        "--model", metavar="FILE", help="Print the predictions of this saved model for the words of --after."
    )
    parser.add_argument("--run", metavar="DIR", help="Also simulate with the word vectors of this trained run.")
    parser.add_argument(
        "--norms",
        metavar="FILE",
        help="Also simulate with this table of feature norms, which has the columns word and pos, and a column for "
        "each feature.",
    )
    parser.add_argument(
        "--templates",
        metavar="FILE",
        help="A text file with one sentence template on each line, such as N V N. Default: the paper's templates.",
    )
    add_encoding_option(parser)
    add_config_option(parser, "large")
    add_set_option(parser, "Assign one Chimaera setting, such as seeds=3. It overrides --config.")
    parser.add_argument(
        "--force", action="store_true", help="Overwrite files in the output directory that srlex did not write."
    )
    parser.add_argument(
        "--after",
        nargs="*",
        default=[],
        metavar="WORD",
        help="With --model, the first words of a sentence. Default: the first word is predicted.",
    )


def _handle_chimaera(arguments: argparse.Namespace, console: Console) -> None:
    if arguments.model is None:
        if arguments.after:
            raise InputError("--after applies only to --model. Omit it, or replace --out with --model.")
        _run_simulations(arguments, console)
        return
    for option in _SIMULATION_OPTIONS:
        if getattr(arguments, option):
            raise InputError(f"--{option} applies only to --out. Omit it, or replace --model with --out.")
    _print_predictions(arguments.model, arguments.after)


def _run_simulations(arguments: argparse.Namespace, console: Console) -> None:
    from ..chimaera import PAPER_GRAMMAR, plan_simulations, read_settings, read_templates, run_chimaera
    from ..chimaera.output import REPORT_FILE_NAME

    settings = read_settings(arguments.config, arguments.set)
    grammar = read_templates(arguments.templates, arguments.encoding) if arguments.templates else PAPER_GRAMMAR
    plan = plan_simulations(
        settings, grammar=grammar, norms=arguments.norms, run=arguments.run, encoding=arguments.encoding
    )
    for note in plan.notes:
        console.note(note)
    results = run_chimaera(plan, arguments.out, force=arguments.force, reporter=console)

    for (simulation,), trials in results.tables["categories"].group_by("simulation", maintain_order=True):
        mean_ari = trials["ari"].to_numpy().mean()
        print(f"Simulation {simulation}, generated input: ARI {mean_ari:z.3f}")
    summary_rows = results.compute_summary().to_dicts()
    _print_network_scores(summary_rows)
    _print_baseline_scores([row for row in summary_rows if row["cluster_accuracy"] is not None])
    print(f"\nReport: {Directory.from_location(arguments.out)}/{REPORT_FILE_NAME}")


def _print_network_scores(summary_rows: list[dict[str, Any]]) -> None:
    print(f"\n{'Simulation 2':<24}{'GPE':>7}{'abstraction':>13}{'valid accepted':>16}{'foils accepted':>16}")
    for row in summary_rows:
        acceptance_rates = _format_percentages(row, ("valid_accepted", "foils_accepted"))
        print(f"{row['input']:<24}{row['gpe']:7.3f}{row['abstraction']:12.1f}%{acceptance_rates}")


def _print_baseline_scores(summary_rows: list[dict[str, Any]]) -> None:
    """Print the scores of the cluster look-up baseline, if any input has them."""
    from ..chimaera.sequences import BASELINE_COLUMNS

    if not summary_rows:
        return
    headings = ("correct cluster", "valid accepted", "foils accepted", "same as network")
    print(f"\n{'Cluster look-up':<24}" + "".join(f"{heading:>16}" for heading in headings))
    for row in summary_rows:
        print(f"{row['input']:<24}{_format_percentages(row, BASELINE_COLUMNS)}")


def _format_percentages(row: dict[str, Any], column_names: Sequence[str]) -> str:
    """Format fractions as table cells. A fraction is None if the grammar has no foils."""
    return "".join(f"{'no foils':>16}" if row[name] is None else f"{row[name]:16.1%}" for name in column_names)


def _print_predictions(model_path: str, prefix_arguments: list[str]) -> None:
    from ..chimaera import load_model

    model = load_model(model_path)
    words = []
    for argument in map(normalize_text, prefix_arguments):
        # A quoted argument is split into words, unless it is one entry of the model's lexicon, such as "ice cream".
        words += [argument] if argument in model.words else argument.split()
    lines = [f"{symbol}\t{fraction:.3f}" for symbol, fraction in model.predict(words).items()]
    print("\n".join(lines) or f"The model {model_path} predicts no symbol after the words {words}.")
