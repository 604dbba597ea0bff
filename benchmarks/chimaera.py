"""Time the training of one Chimaera layer against MiniSom, with the same map, data and number of presentations."""

from collections.abc import Callable

import numpy as np
from minisom import MiniSom
from threadpoolctl import threadpool_limits

from srlex.chimaera.layer import train_layer
from srlex.chimaera.lexicon import generate_lexicon
from srlex.chimaera.settings import LayerSettings

from .measure import Measurement, measure_call, print_result

REPEAT_COUNT = 3


def _measure_fastest(function: Callable[[], None]) -> Measurement:
    """Return the fastest of `REPEAT_COUNT` calls, to exclude numba's compilation time in the first call."""
    measurements = [measure_call(function) for _ in range(REPEAT_COUNT)]
    return min(measurements, key=lambda measurement: measurement.seconds)


def benchmark_layer(settings: LayerSettings, vectors: np.ndarray) -> None:
    """Print the training times of one layer.

    Args:
        settings: The map's size, match function and learning rate.
        vectors: The inputs, with shape (words, features).
    """
    map_size = settings.size
    word_count, feature_count = vectors.shape

    def train_chimaera() -> None:
        train_layer(settings, list(vectors[:, None]), rng=np.random.default_rng(0))

    def train_minisom() -> None:
        # MiniSom runs with its default planar map and Gaussian neighbourhood. It has no toroidal map, and training with
        # its triangular neighbourhood diverges on these vectors.
        som = MiniSom(
            map_size,
            map_size,
            feature_count,
            sigma=map_size,
            learning_rate=settings.learning_rate,
            activation_distance="euclidean" if settings.match == "euclidean" else "cosine",
            random_seed=0,
        )
        som.train(vectors, map_size + 1, random_order=True, use_epochs=True)
        assert np.isfinite(som.get_weights()).all()

    print_result(
        f"Chimaera layer, {map_size}x{map_size}, {feature_count} features, {settings.match}",
        _measure_fastest(train_chimaera),
        _measure_fastest(train_minisom),
        note=f"MiniSom; {word_count} words, {map_size + 1} passes, one core",
    )


def main() -> None:
    """Benchmark four kinds of layer."""
    rng = np.random.default_rng(0)
    word_vectors = rng.permutation(generate_lexicon({"NOUN": 0, "VERB": 0}, rng=rng).vectors)[:50]
    first_layer = train_layer(LayerSettings(), list(word_vectors[:, None]), rng=rng)
    activation_maps = first_layer.compute_response(word_vectors)[0]
    with threadpool_limits(1):
        benchmark_layer(LayerSettings(), word_vectors)
        benchmark_layer(LayerSettings(tau=0.5), activation_maps)
        benchmark_layer(LayerSettings(size=32), word_vectors)
        benchmark_layer(LayerSettings(match="euclidean"), word_vectors)


if __name__ == "__main__":
    main()
