"""A stack of self-organising layers, whose top layer predicts its next activation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .association import compute_flow, learn_associations
from .kernels import Floats
from .layer import Layer, train_layer
from .settings import LayerSettings

# TOP_LAYER_CARRY is the fraction of the top layer's total activation that persists to the next step. It equals 1 - k_d
# in the paper's Appendix 2.
TOP_LAYER_CARRY = 0.25


@dataclass(frozen=True)
class Response:
    """A network's response to one sentence. Every array has the shape (steps, nodes).

    Attributes:
        maps: The output y of each layer.
        activation: The activation s of the top layer.
        flow: The flow f of the top layer. Row t is the prediction for step t + 1.
    """

    maps: tuple[Floats, ...]
    activation: Floats
    flow: Floats

    def compute_total_activation(self) -> Floats:
        """Return total(t) = min(1, s + f + TOP_LAYER_CARRY · total(t - 1)), which is plotted but not learned from."""
        total_activation = np.zeros_like(self.activation)
        previous_total = total_activation[0]
        for step, step_input in enumerate(self.activation + self.flow):
            previous_total = np.minimum(step_input + TOP_LAYER_CARRY * previous_total, 1)
            total_activation[step] = previous_total
        return total_activation

    def compute_decay(self) -> Floats:
        """Return the part of each step's total activation that persists from the previous step."""
        return np.pad(np.float32(TOP_LAYER_CARRY) * self.compute_total_activation()[:-1], ((1, 0), (0, 0)))


@dataclass(frozen=True)
class Network:
    """A trained network.

    Attributes:
        layers: The frozen layers, from the input upwards.
        associations: The top layer's association weights, of shape (nodes, nodes). Entry [i, j] is from j to i.
    """

    layers: tuple[Layer, ...]
    associations: Floats

    def compute_response(self, sentence: Floats) -> Response:
        """Pass one sentence through all layers.

        Args:
            sentence: The input vector of each word, of shape (steps, features).
        """
        maps = []
        layer_input = sentence
        for layer in self.layers:
            activation, layer_input = layer.compute_response(layer_input)
            maps.append(layer_input)
        return Response(tuple(maps), activation, compute_flow(self.associations, activation))


def train_network(
    layer_settings: Sequence[LayerSettings], sentences: Sequence[Floats], *, rng: np.random.Generator
) -> Network:
    """Train each layer on the output of the frozen layer below it, and then learn the top layer's associations.

    Args:
        layer_settings: The settings of each layer, from the input upwards.
        sentences: The training sentences, each of shape (steps, features).
        rng: The generator for the initial weights and the order of the sentences.
    """
    layers = []
    layer_inputs = sentences
    for settings in layer_settings:
        layer = train_layer(settings, layer_inputs, rng=rng)
        layers.append(layer)
        activations, layer_inputs = zip(*map(layer.compute_response, layer_inputs), strict=True)
    return Network(tuple(layers), learn_associations(layers[-1], activations, rng=rng))
