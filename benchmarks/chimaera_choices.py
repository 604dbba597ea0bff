"""Run Simulation 2 with an alternative to each reconstructed choice: python -m benchmarks.chimaera_choices."""

import argparse
import contextlib
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from srlex.chimaera import PAPER_GRAMMAR, ChimaeraSettings, association, layer, network
from srlex.chimaera.conditions import build_paper_conditions
from srlex.chimaera.kernels import FEATURE_NOISE
from srlex.chimaera.layer import _run_sequences, compute_neighborhood
from srlex.chimaera.sequences import simulate_sequences

SETTINGS = ChimaeraSettings()


class _UnshuffledGenerator:
    """A random generator whose permutations are the identity."""

    def __init__(self, rng):
        self.random = rng.random
        self.permutation = np.arange


def _train_in_fixed_order(settings, sequences, *, rng):
    return layer.train_layer(settings, sequences, rng=_UnshuffledGenerator(rng))


def _compute_decaying_neighborhood(size, radius):
    return compute_neighborhood(size, radius) * np.float32((radius + 1) / (size + 1))


def _run_without_reset(settings, weights, sequences, learning_rates):
    return _run_sequences(settings, weights, [np.concatenate(sequences)], learning_rates)


def _run_with_squared_norm(settings, weights, sequences, learning_rates):
    """Run the layer in NumPy, with x·w / ‖x‖² as the match. The symbols are those of docs/methods/chimaera.md."""
    activations = []
    outputs = []
    for sequence in sequences:
        y = np.zeros(settings.node_count, np.float32)
        for vector in sequence:
            x = np.concatenate([vector, y]) if settings.recurrent else vector
            w = weights[:, : len(x)]
            denoised_x = x * (x > FEATURE_NOISE)
            match = (w * (w > FEATURE_NOISE)) @ denoised_x / max(denoised_x @ denoised_x, 1e-30)
            s = np.clip((match - 1 + settings.tau) / settings.tau, 0, 1)
            y = np.minimum(s + settings.carry * y, 1)
            if len(learning_rates):
                w += learning_rates[match.argmax()][:, None] * (x - w)
                w[w < 1e-15] = 0
            activations.append(s)
            outputs.append(y)
    return np.array(activations), np.array(outputs)


def _learn_from_trace(top_layer, activations, *, rng, include_flow=False):
    """Learn associations whose source is the decayed trace of s, or with `include_flow` the total activation."""
    is_distant = top_layer.compute_weight_distances() > association.MIN_WEIGHT_DISTANCE
    weights = np.zeros(is_distant.shape, np.float32)
    for _ in range(association.PASS_COUNT):
        for index in rng.permutation(len(activations)):
            s = activations[index]
            flow = association.compute_flow(weights, s) if include_flow else 0 * s
            total = network.Response((), s, flow).compute_total_activation()
            sources = np.where(total[:-1] > association.ACTIVATION_NOISE, total[:-1], 0)
            targets = np.where(s[1:] > association.ACTIVATION_NOISE, s[1:], 0)
            for source, target in zip(sources, targets, strict=True):
                weights += association.LEARNING_RATE * np.outer(target, source) * is_distant
                weights /= np.maximum(weights.sum(axis=0), 1)
    return weights


def _change_layers(condition, layer_numbers, **changes):
    layers = tuple(
        replace(settings, **changes) if number in layer_numbers else settings
        for number, settings in enumerate(condition.layers, 1)
    )
    return replace(condition, layers=layers)


def _sparsify_features(condition):
    def build_sparse_lexicon(rng):
        lexicon = condition.build_lexicon(rng)
        return replace(lexicon, vectors=lexicon.vectors * (lexicon.vectors > 0.5))

    return replace(condition, build_lexicon=build_sparse_lexicon)


CONDITION_CHANGES = {
    "srlex's choices": lambda condition: condition,
    "ρ = 0": partial(_change_layers, layer_numbers=[4], carry=0.0),
    "ρ = 0.5": partial(_change_layers, layer_numbers=[4], carry=0.5),
    "The Euclidean match, with the same τ": partial(_change_layers, layer_numbers=range(1, 6), match="euclidean"),
    "Sparse features: those up to 0.5 become 0": _sparsify_features,
}
# PATCHES maps the name of each alternative to the arguments of `patch.object`: a module, an attribute name and the
# attribute's replacement.
PATCHES = {
    "Sentences in a fixed order": (network, "train_layer", _train_in_fixed_order),
    "A learning rate that decreases with σ": (layer, "compute_neighborhood", _compute_decaying_neighborhood),
    "No reset between training sentences": (layer, "_run_sequences", _run_without_reset),
    "Associating from the decayed trace": (network, "learn_associations", _learn_from_trace),
    "Associating from the total activation": (
        network,
        "learn_associations",
        partial(_learn_from_trace, include_flow=True),
    ),
    "The 0.2 threshold on root-mean-square distance": (association, "MIN_WEIGHT_DISTANCE", 0.2 * 400**0.5),
    "Dividing by ‖x‖² instead of the cosine": (layer, "_run_sequences", _run_with_squared_norm),
}


def _compute_mean_metrics(condition, seed_count):
    """Return the GPE and the acceptance rates of valid sentences and of foils, averaged over the seeds."""
    metrics = [simulate_sequences(condition, PAPER_GRAMMAR, SETTINGS, seed=seed).metrics for seed in range(seed_count)]
    return [np.mean([row[key] for row in metrics]) for key in ("gpe", "valid_accepted", "foils_accepted")]


def main():
    """Print a Markdown row for each alternative."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=SETTINGS.seeds)
    seed_count = parser.parse_args().seeds
    generated_condition, localist_condition, *_ = build_paper_conditions(PAPER_GRAMMAR, SETTINGS)
    print("| Choice | GPE | Valid accepted | Foils accepted | Localist GPE |")
    for name in [*CONDITION_CHANGES, *PATCHES]:
        change_condition = CONDITION_CHANGES.get(name, lambda condition: condition)
        with patch.object(*PATCHES[name]) if name in PATCHES else contextlib.nullcontext():
            gpe, valid_rate, foil_rate = _compute_mean_metrics(change_condition(generated_condition), seed_count)
            localist_gpe, *_ = _compute_mean_metrics(change_condition(localist_condition), seed_count)
        print(f"| {name} | {gpe:.3f} | {valid_rate:.0%} | {foil_rate:.0%} | {localist_gpe:.3f} |", flush=True)


if __name__ == "__main__":
    main()
