"""A trained network with its vocabulary and node tags, and its safetensors file format."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from ..store.errors import DamagedError, InputError, Remedy, UnknownWordError
from ..store.manifests import compute_checksum
from .grammar import END, START
from .kernels import Floats
from .layer import Layer
from .network import Network, Response
from .scoring import compute_predicted_probabilities, is_accepted
from .settings import LayerSettings

# The key _FORMAT_KEY in the safetensors metadata identifies the file format. Its value is the checksum of the arrays.
_FORMAT_KEY = "srlex-chimaera-1"
_MODEL_FILE_REMEDY = Remedy(
    python="Use a file that run_chimaera(plan, out) wrote to the directory out/models.",
    shell="Use a file that `srlex chimaera --out DIR` wrote to DIR/models.",
)


@dataclass(frozen=True)
class Model:
    """A trained Chimaera network, which predicts the next word class and judges whole sentences.

    Attributes:
        network: The trained layers and associations.
        words: Every word and marker that the model can read.
        vectors: The input vector of each of `words`, of shape (words, features).
        symbols: The word classes and markers that the model can predict.
        tags: Whether each symbol activated each top-layer node in training, of shape (nodes, symbols).
    """

    network: Network
    words: tuple[str, ...]
    vectors: Floats
    symbols: tuple[str, ...]
    tags: np.ndarray

    @cached_property
    def _index_by_word(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def compute_response(self, words: Sequence[str]) -> Response:
        """Return every layer's output, and the top layer's activation and flow, for a sequence of words.

        Args:
            words: The words, starting with the marker `<start>`.

        Raises:
            UnknownWordError: If a word is not in the model's `words`.
        """
        word_indices = [self._get_word_index(word) for word in words]
        return self.network.compute_response(self.vectors[word_indices])

    def predict(self, prefix: Sequence[str]) -> dict[str, float]:
        """Predict which word class or marker follows the first words of a sentence.

        Args:
            prefix: The words so far, without `<start>`. An unknown word is looked up again in lower case.

        Returns:
            The probability of each predicted class or marker, in descending order. The result is empty if the network
            predicts nothing, which can happen after an ungrammatical prefix.

        Raises:
            UnknownWordError: If a word is not in the model's `words`.
        """
        response = self.compute_response([START, *prefix])
        probabilities = compute_predicted_probabilities(response.flow, self.tags)[-1]
        order = np.argsort(-probabilities, kind="stable")
        return {self.symbols[index]: float(probabilities[index]) for index in order if probabilities[index]}

    def accepts(self, sentence: Sequence[str]) -> bool:
        """Return whether the network predicts every word of a sentence, and the end of the sentence.

        Args:
            sentence: All words of the sentence, without `<start>` and `<end>`.

        Raises:
            UnknownWordError: If a word is not in the model's `words`.
        """
        response = self.compute_response([START, *sentence, END])
        return is_accepted(response.activation, response.flow)

    def to_bytes(self) -> bytes:
        """Serialise the model as the content of a safetensors file that `load_model` reads."""
        layers = self.network.layers
        header = {
            "words": self.words,
            "symbols": self.symbols,
            "layers": [asdict(layer.settings) for layer in layers],
        }
        arrays: dict[str, np.ndarray] = {
            "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
            "vectors": self.vectors,
            "tags": self.tags,
            "associations": self.network.associations,
            **{f"layer{index}": layer.weights for index, layer in enumerate(layers)},
        }
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return safetensors.numpy.save(arrays, {_FORMAT_KEY: _compute_array_checksum(arrays)})

    def save(self, path: str | Path) -> None:
        """Write the model to a new safetensors file.

        Args:
            path: The local path of the file.

        Raises:
            FileExistsError: If the file already exists.
        """
        with open(path, "xb") as file:
            file.write(self.to_bytes())

    def _get_word_index(self, word: str) -> int:
        for form in (word, word.lower()):
            if form in self._index_by_word:
                return self._index_by_word[form]
        suggestions = get_close_matches(word, self.words) or self.words[:3]
        raise UnknownWordError(
            f"{word!r} is not in the model's vocabulary. "
            f"Use a word from that vocabulary, such as {', '.join(suggestions)}."
        )


def load_model(path: str | Path) -> Model:
    """Load a saved Chimaera model.

    Args:
        path: The local path of a file that `run_chimaera`, `srlex chimaera` or `Model.save` wrote.

    Returns:
        The model. Its methods `predict` and `accepts` take lists of words.

    Raises:
        InputError: If the file is missing, truncated, or not a Chimaera model.
        DamagedError: If the file's content does not match its checksum.

    Examples:
        >>> load_model("results/models/generated.safetensors").accepts(["NOUN-1", "VERB-1", "NOUN-2"])
        True
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file.", remedy=_MODEL_FILE_REMEDY)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            stored_checksum = (file.metadata() or {}).get(_FORMAT_KEY)
            if stored_checksum is None:
                raise InputError(f"{path} is not a Chimaera model.", remedy=_MODEL_FILE_REMEDY)
            array_names = file.keys()
            arrays = {name: file.get_tensor(name) for name in array_names}
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is truncated, or is not a Chimaera model.", remedy=_MODEL_FILE_REMEDY) from error
    if stored_checksum != _compute_array_checksum(arrays):
        raise DamagedError(f"{path}: the model does not match its checksum.", remedy=_MODEL_FILE_REMEDY)
    header = json.loads(arrays["header"].tobytes())
    layers = tuple(
        Layer(LayerSettings(**settings), arrays[f"layer{index}"]) for index, settings in enumerate(header["layers"])
    )
    network = Network(layers, arrays["associations"])
    return Model(network, tuple(header["words"]), arrays["vectors"], tuple(header["symbols"]), arrays["tags"])


def _compute_array_checksum(arrays: dict[str, np.ndarray]) -> str:
    return compute_checksum(b"".join(arrays[name].tobytes() for name in sorted(arrays)))
