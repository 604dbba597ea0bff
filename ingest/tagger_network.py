"""The forward pass of spaCy's convolutional tagger, computed from the pipeline's own weights.

It predicts the same tags as spaCy with less work: each word form is embedded once, the first layer is a table look-up,
each layer computes only the positions that the requested tags depend on, and batches run on several threads.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..runner.resources import map_threads
from ..store.serialization import Array

if TYPE_CHECKING:
    from spacy.language import Language

# LEXICAL_ATTRIBUTES are the token attributes that depend only on the word form, in a Doc that is built from words.
LEXICAL_ATTRIBUTES = ("ORTH", "LOWER", "NORM", "PREFIX", "SUFFIX", "SHAPE", "SPACY", "IS_SPACE")
# The embedding cache is cleared when it exceeds MAX_CACHED_EMBEDDINGS word forms, which take about 60 MB.
MAX_CACHED_EMBEDDINGS = 100_000

# A batch has _BATCH_LENGTH positions or word forms, so that its activations fit in the CPU cache.
_BATCH_LENGTH = 1024
_WINDOW_OFFSETS = np.array([-1, 0, 1])
# _VARIANCE_EPSILON is the constant of thinc's LayerNorm.
_VARIANCE_EPSILON = 1e-8


class _EncoderLayer(NamedTuple):
    """A maxout layer over a window of three positions, followed by layer normalisation.

    Attributes:
        weights: The linear map, of shape (3 × width, pieces × width).
        bias: The bias of each maxout piece, of shape (pieces, width).
        scale: The scale of the layer normalisation, of shape (width,).
        shift: Its shift, of shape (width,).
    """

    weights: Array
    bias: Array
    scale: Array
    shift: Array

    def compute_activations(self, products: Array) -> Array:
        """Return the output, of shape (positions, width), from the windows times `weights`, which it overwrites."""
        pieces = products.reshape(-1, *self.bias.shape)
        pieces += self.bias
        activations: Array = reduce(np.maximum, pieces.swapaxes(0, 1))
        width = activations.shape[1]
        activations -= np.einsum("pw->p", activations)[:, None] / width
        variances = np.einsum("pw,pw->p", activations, activations) / width
        activations *= (variances[:, None] + _VARIANCE_EPSILON) ** -0.5
        activations *= self.scale
        activations += self.shift
        return activations


def has_supported_network(nlp: Language) -> bool:
    """Return whether a pipeline's tags come from the architecture that `TaggerNetwork` implements.

    Args:
        nlp: A loaded pipeline.
    """
    if nlp.pipe_names != ["tok2vec", "tagger", "attribute_ruler"]:
        return False
    tok2vec_config = nlp.get_pipe_config("tok2vec").get("model", {})
    tagger_config = nlp.get_pipe_config("tagger").get("model", {})
    expected_architectures = [
        (tok2vec_config, "spacy.Tok2Vec.v2"),
        (tok2vec_config.get("embed", {}), "spacy.MultiHashEmbed.v2"),
        (tok2vec_config.get("encode", {}), "spacy.MaxoutWindowEncoder.v2"),
        (tagger_config, "spacy.Tagger.v2"),
        (tagger_config.get("tok2vec", {}), "spacy.Tok2VecListener.v1"),
    ]
    return (
        all(config.get("@architectures") == name for config, name in expected_architectures)
        and tok2vec_config["encode"]["window_size"] == 1
        and not tok2vec_config["embed"]["include_static_vectors"]
        and all(attribute in LEXICAL_ATTRIBUTES for attribute in tok2vec_config["embed"]["attrs"])
    )


class TaggerNetwork:
    """The embedding, encoder and output layer of one pipeline. It is not thread-safe.

    Args:
        nlp: A pipeline that satisfies `has_supported_network`.

    Attributes:
        labels: The fine-grained tags, in the order of their ids.
    """

    def __init__(self, nlp: Language) -> None:
        from spacy.attrs import IDS
        from spacy.vocab import Vocab

        tok2vec: Any = nlp.get_pipe("tok2vec")
        tagger: Any = nlp.get_pipe("tagger")
        pipeline_vocab: Any = nlp.vocab
        output_layer = tagger.model.get_ref("output_layer")
        self.labels: tuple[str, ...] = tagger.labels
        # A separate Vocab computes only the attributes that an embedding can use, which are a third of the pipeline's.
        attribute_ids = {IDS[name] for name in LEXICAL_ATTRIBUTES}
        getters = {key: getter for key, getter in pipeline_vocab.lex_attr_getters.items() if key in attribute_ids}
        self._vocab = Vocab(lex_attr_getters=getters)
        self._embedding_model = tok2vec.model.get_ref("embed")
        self._layers = _read_encoder_layers(tok2vec.model.get_ref("encode"))
        self._output_weights = output_layer.get_param("W").T
        self._output_bias = output_layer.get_param("b")
        self._embedding_by_word: dict[str, Array] = {}

    def predict_label_ids(
        self, words: list[str], word_indices: Array, doc_offsets: Array, is_needed: Array, *, thread_count: int
    ) -> Array:
        """Predict the fine-grained tags of some tokens of consecutive Docs.

        Args:
            words: The distinct word forms.
            word_indices: The index into `words` of each token, of shape (tokens,).
            doc_offsets: The index of each Doc's first token, followed by the number of tokens, of shape (docs + 1,).
            is_needed: Whether each token is to be tagged, of shape (tokens,).
            thread_count: The maximum number of threads. The result does not depend on it.

        Returns:
            The index into `labels` of each token where `is_needed` is true.
        """
        # As in spaCy, each Doc lies between as many zero embeddings as there are layers. `np.insert` pads the input
        # with the index of the last row of `embeddings`, which is zero.
        depth = len(self._layers)
        padding_positions = np.repeat(doc_offsets, depth)
        padded_indices = np.insert(word_indices, padding_positions, len(words))
        padded_is_needed = np.insert(is_needed, padding_positions, False)
        embeddings = np.pad(self._embed_words(words), ((0, 1), (0, 0)))
        # `first_products[i, w]` is the first layer's product for word `w` at index `i` of the window.
        window_weights = self._layers[0].weights.reshape(len(_WINDOW_OFFSETS), embeddings.shape[1], -1)
        multiply_embeddings = partial(np.matmul, embeddings)
        first_products = map_threads(multiply_embeddings, window_weights, max_threads=thread_count)

        def predict_batch(start: int) -> Array:
            is_target = np.pad(padded_is_needed[start : start + _BATCH_LENGTH], depth)
            return self._predict_batch(embeddings, first_products, padded_indices[start - depth :], is_target)

        starts = range(depth, len(padded_indices), _BATCH_LENGTH)
        return np.concatenate(map_threads(predict_batch, starts, max_threads=thread_count))

    def _embed_words(self, words: list[str]) -> Array:
        """Return the embedding of each word form, of shape (words, width)."""
        from spacy.tokens import Doc

        if len(self._embedding_by_word) > MAX_CACHED_EMBEDDINGS:
            self._embedding_by_word.clear()
        new_words = [word for word in words if word not in self._embedding_by_word]
        with self._vocab.memory_zone():
            for start in range(0, len(new_words), _BATCH_LENGTH):
                batch_words = new_words[start : start + _BATCH_LENGTH]
                [embeddings] = self._embedding_model.predict([Doc(self._vocab, words=batch_words)])
                self._embedding_by_word.update(zip(batch_words, embeddings, strict=True))
        return np.array([self._embedding_by_word[word] for word in words])

    def _predict_batch(
        self, embeddings: Array, first_products: list[Array], word_indices: Array, is_target: Array
    ) -> Array:
        """Return the label id of each position where `is_target` is true. The mask includes a false margin."""
        # `masks[i]` selects the positions at which the output of layer `i` is needed.
        masks = [is_target]
        for _ in self._layers[1:]:
            masks.insert(0, dilate_mask(masks[0], 1))
        positions = np.flatnonzero(masks[0])
        products = first_products[0].take(word_indices[positions - 1], axis=0)
        products += first_products[1].take(word_indices[positions], axis=0)
        products += first_products[2].take(word_indices[positions + 1], axis=0)
        hidden = self._layers[0].compute_activations(products)
        hidden += embeddings.take(word_indices[positions], axis=0)
        for layer, input_mask, output_mask in zip(self._layers[1:], masks[:-1], masks[1:], strict=True):
            # `hidden` has a row only for the positions in `input_mask`, which include both neighbours of each output.
            rows = np.flatnonzero(output_mask[input_mask])
            windows = hidden.take(rows[:, None] + _WINDOW_OFFSETS, axis=0)
            hidden = layer.compute_activations(windows.reshape(-1, len(layer.weights)) @ layer.weights)
            hidden += windows[:, 1]
        label_ids: Array = (hidden @ self._output_weights + self._output_bias).argmax(axis=1)
        return label_ids


def dilate_mask(mask: Array, radius: int) -> Array:
    """Return a mask of the positions that are at most `radius` positions from a true value.

    Args:
        mask: A boolean array of shape (positions,).
        radius: The maximum distance.
    """
    dilated_mask = mask.copy()
    for distance in range(1, radius + 1):
        dilated_mask[distance:] |= mask[:-distance]
        dilated_mask[:-distance] |= mask[distance:]
    return dilated_mask


def _read_encoder_layers(encoder: Any) -> list[_EncoderLayer]:
    """Return the parameters of a MaxoutWindowEncoder, with each maxout piece in contiguous columns."""
    models = list(encoder.walk(order="dfs_pre"))
    maxouts = [model for model in models if model.name == "maxout"]
    layer_norms = [model for model in models if model.name == "layernorm"]
    return [
        _EncoderLayer(
            # thinc stores W with shape (width, pieces, 3 × width).
            weights=maxout.get_param("W").T.reshape(maxout.get_dim("nI"), -1),
            bias=maxout.get_param("b").T.copy(),
            scale=layer_norm.get_param("G"),
            shift=layer_norm.get_param("b"),
        )
        for maxout, layer_norm in zip(maxouts, layer_norms, strict=True)
    ]
