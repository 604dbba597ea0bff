"""Planning the simulations, running them for every seed, and collecting the result tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from ..formats.text_files import FilePath
from ..store.directory import RunLocation
from ..store.progress import NULL_REPORTER, Reporter
from ..store.run import resolve_run
from .categories import LAYER_TAUS_BY_SIMULATION, CategoryTrial, simulate_categories
from .conditions import Condition, build_empirical_conditions, build_paper_conditions
from .grammar import PAPER_GRAMMAR, Grammar
from .norms import read_norms
from .sequences import Trial, simulate_sequences
from .settings import ChimaeraSettings
from .sr_features import read_run_lexicon

TABLE_NAMES = ("metrics", "categories", "transitions", "abstraction")
# ABSTRACTION_BIN_EDGES holds the inclusive upper edge of each bin of the abstraction histogram, in percent.
ABSTRACTION_BIN_EDGES = (1, 5, 10, 25, 50, 75, 99, 100)


@dataclass(frozen=True, kw_only=True)
class SimulationPlan:
    """The validated input of the simulations, as `plan_simulations` returns it.

    Attributes:
        settings: The simulation settings.
        grammar: The sentence templates.
        conditions: The conditions of Simulation 2, including the controls.
        notes: Messages on the words and features that were read or excluded.
    """

    settings: ChimaeraSettings
    grammar: Grammar
    conditions: list[Condition]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class SimulationResults:
    """The results of all simulations.

    Attributes:
        plan: The plan that was run.
        tables: The tables `metrics`, `categories`, `transitions` and `abstraction`, by name.
        category_trials: The results of Simulations 1A and 1B for the first seed.
        trials: The result of Simulation 2 for the first seed, for each condition that is not a control.
    """

    plan: SimulationPlan
    tables: dict[str, pl.DataFrame]
    category_trials: list[CategoryTrial]
    trials: dict[str, Trial]

    def compute_summary(self) -> pl.DataFrame:
        """Return the `metrics` table averaged over the seeds, with one row per `input`."""
        return self.tables["metrics"].drop("seed").group_by("input", maintain_order=True).mean()


def plan_simulations(
    settings: ChimaeraSettings,
    *,
    grammar: Grammar = PAPER_GRAMMAR,
    norms: FilePath | None = None,
    run: RunLocation | None = None,
    encoding: str = "utf-8",
) -> SimulationPlan:
    """Read and validate the inputs of the simulations, without training anything.

    The plan always includes the paper's generated and localist inputs. Each input comes with its controls.

    Args:
        settings: The result of `read_settings`.
        grammar: The sentence templates, such as those from `read_templates`. By default they are the paper's.
        norms: The path of a table of feature norms to add as an input, with the columns `word` and `pos` and one
            column per feature.
        run: The path or URL of a trained run, or a `Run`, whose successor representations are added as an input.
        encoding: The text encoding of `norms`, and of the word list in `bridge.words`.

    Returns:
        The plan to pass to `run_chimaera` or `run_simulations`. Its `notes` list the words that were excluded.

    Raises:
        InputError: If an input cannot be read, or has too few words of one of the templates' classes.

    Examples:
        >>> plan = plan_simulations(read_settings(), run="runs/default")
        >>> "sr" in [condition.name for condition in plan.conditions]
        True
    """
    conditions = build_paper_conditions(grammar, settings)
    notes: list[str] = []
    if norms is not None:
        lexicon = read_norms(norms, grammar, settings.norms, encoding)
        conditions += build_empirical_conditions("norms", lexicon, settings.norms.preparation, grammar, settings)
        notes += lexicon.notes
    if run is not None:
        lexicon = read_run_lexicon(resolve_run(run), grammar, settings.bridge, encoding)
        conditions += build_empirical_conditions("sr", lexicon, settings.bridge.preparation, grammar, settings)
        notes += lexicon.notes
    return SimulationPlan(settings=settings, grammar=grammar, conditions=conditions, notes=notes)


def run_simulations(plan: SimulationPlan, *, reporter: Reporter = NULL_REPORTER) -> SimulationResults:
    """Run Simulations 1A, 1B and 2 for every seed, without writing any files.

    Args:
        plan: The result of `plan_simulations`.
        reporter: Receives progress.

    Returns:
        The results. Their `tables` are:

        - `metrics`: one row per `input` and `seed` of Simulation 2, with `gpe`, `abstraction`, `valid_accepted`,
          `foils_accepted` and `no_prediction`. Inputs that are clustered also have `cluster_accuracy`,
          `lookup_valid_accepted`, `lookup_foils_accepted` and `lookup_agreement`.
        - `categories`: one row per `simulation` (1A or 1B) and `seed`, with `input`, the numbers of true `classes`
          and of discovered `groups`, and their `ari`.
        - `transitions`: one row per `input`, `seed`, `part` (training or test), `sentence` and `step`, with
          `template`, `word`, `gpe`, and a predicted probability for each symbol, such as `p_NOUN`.
        - `abstraction`: the number of `pairs` in the histogram bin that ends at `at_most` percent, by `input`, `seed`
          and `part`.

    Examples:
        >>> list(run_simulations(plan_simulations(read_settings(overrides=["seeds=1"]))).tables)
        ['metrics', 'categories', 'transitions', 'abstraction']
    """
    settings = plan.settings
    seeds = range(settings.seed, settings.seed + settings.seeds)
    frames_by_table: dict[str, list[pl.DataFrame]] = {name: [] for name in TABLE_NAMES}

    category_trials = []
    category_jobs = list(product(LAYER_TAUS_BY_SIMULATION, seeds))
    for completed_count, (simulation, seed) in enumerate(category_jobs, 1):
        category_trial = simulate_categories(simulation, seed=seed, size=settings.layers[0].size)
        frames_by_table["categories"].append(_build_category_row(category_trial))
        if seed == settings.seed:
            category_trials.append(category_trial)
        reporter.progress("Simulation 1", completed_count, len(category_jobs))

    trials = {}
    sequence_jobs = list(product(plan.conditions, seeds))
    for completed_count, (condition, seed) in enumerate(sequence_jobs, 1):
        trial = simulate_sequences(condition, plan.grammar, settings, seed=seed)
        key_columns = [pl.lit(condition.name).alias("input"), pl.lit(seed, pl.Int64).alias("seed")]
        for name, table in _build_trial_tables(trial, plan.grammar.symbols).items():
            frames_by_table[name].append(table.select(*key_columns, pl.all()))
        if seed == settings.seed and not condition.is_control:
            trials[condition.name] = trial
        reporter.progress("Simulation 2", completed_count, len(sequence_jobs))

    tables = {name: pl.concat(frames) for name, frames in frames_by_table.items()}
    return SimulationResults(plan=plan, tables=tables, category_trials=category_trials, trials=trials)


def _build_category_row(trial: CategoryTrial) -> pl.DataFrame:
    row = {
        "simulation": trial.simulation,
        "input": "generated",
        "seed": trial.seed,
        "classes": len(set(trial.labels)),
        "groups": len(set(trial.groups)),
        "ari": trial.ari,
    }
    return pl.DataFrame([row])


def _build_trial_tables(trial: Trial, symbols: Sequence[str]) -> dict[str, pl.DataFrame]:
    """Return one trial's rows of the three tables of Simulation 2, without the columns `input` and `seed`."""
    probability_columns = [
        pl.col("probabilities").list.get(index).alias(f"p_{symbol}") for index, symbol in enumerate(symbols)
    ]
    histogram_rows = []
    for split, percentages in trial.abstraction.items():
        bin_indices = np.searchsorted(ABSTRACTION_BIN_EDGES, percentages)
        pair_counts = np.bincount(bin_indices, minlength=len(ABSTRACTION_BIN_EDGES))
        for edge, pair_count in zip(ABSTRACTION_BIN_EDGES, pair_counts, strict=True):
            histogram_rows.append({"part": split, "at_most": edge, "pairs": int(pair_count)})
    return {
        "metrics": pl.DataFrame([trial.metrics], dict.fromkeys(trial.metrics, pl.Float64)),
        "transitions": trial.transitions.with_columns(probability_columns).drop("probabilities"),
        "abstraction": pl.DataFrame(histogram_rows),
    }
