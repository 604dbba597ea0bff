"""The network of the paper's section 2.3: an embedding, a shared residual trunk, and a head per discount factor.

The attribute names of the modules are the keys of the stored weights and checkpoints.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ...store.serialization import Array
from ..settings import TrainSettings


class ResidualBlock(nn.Module):
    """The residual block of the paper's equation 8: x + outer(GELU(inner(LayerNorm(x)))).

    Args:
        hidden_size: The width of the input, the output and both linear layers.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(hidden_size)
        self.inner = nn.Linear(hidden_size, hidden_size)
        self.outer = nn.Linear(hidden_size, hidden_size)

    def forward(self, hidden_state: Tensor) -> Tensor:
        """Return the output of the block, which has the shape of its input.

        Args:
            hidden_state: The input, with shape (words, hidden).
        """
        update: Tensor = self.outer(nn.functional.gelu(self.inner(self.norm(hidden_state))))
        return hidden_state + update


def _create_blocks(block_count: int, hidden_size: int) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(hidden_size) for _ in range(block_count)))


class SuccessorNetwork(nn.Module):
    """A network that maps a word to the logits of its successor distribution, for each discount factor.

    Its initial weights depend only on `settings.seed`, and creating it does not change torch's global random state.

    Args:
        vocabulary_size: The number of words.
        settings: The training settings, of which `hidden`, `trunk_blocks`, `head_blocks`, `gammas` and `seed` apply.
    """

    def __init__(self, vocabulary_size: int, settings: TrainSettings) -> None:
        super().__init__()
        hidden_size = settings.hidden
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.embedding = nn.Embedding(vocabulary_size, hidden_size)
            self.trunk = _create_blocks(settings.trunk_blocks, hidden_size)
            self.heads = nn.ModuleList(_create_blocks(settings.head_blocks, hidden_size) for _ in settings.gammas)
            self.outputs = nn.ModuleList(nn.Linear(hidden_size, vocabulary_size) for _ in settings.gammas)

    def compute_trunk_output(self, word_ids: Tensor) -> Tensor:
        """Return the hidden state that all heads share, with shape (words, hidden).

        Args:
            word_ids: The input words, with shape (words,).
        """
        trunk_output: Tensor = self.trunk(self.embedding(word_ids))
        return trunk_output

    def compute_logits(self, trunk_output: Tensor, head: int) -> Tensor:
        """Return the logits of the paper's equation 9, with shape (words, vocabulary).

        Args:
            trunk_output: The result of `compute_trunk_output`.
            head: The index of the discount factor.
        """
        logits: Tensor = self.outputs[head](self.heads[head](trunk_output))
        return logits

    def accumulate_gradients(
        self, word_ids: Tensor, compute_logit_gradient: Callable[[int, Tensor], Tensor], *, dtype: torch.dtype
    ) -> None:
        """Backpropagate a weighted cross-entropy, summed over the heads, and add it to the parameters' gradients.

        The gradient at the logits is weight × softmax − weighted target. The caller computes it directly, so no loss
        tensor is built, and only one head's logits are in memory at a time.

        Args:
            word_ids: The input words, with shape (words,).
            compute_logit_gradient: A function from a head's index and logits to the gradient at those logits.
            dtype: The floating-point type of the forward pass.
        """
        with create_autocast_context(word_ids.device, dtype):
            trunk_output = self.compute_trunk_output(word_ids)
        # The heads accumulate their gradients in `head_input.grad`, so the trunk is backpropagated only once.
        head_input = trunk_output.detach().requires_grad_()
        for head in range(len(self.heads)):
            with create_autocast_context(word_ids.device, dtype):
                logits = self.compute_logits(head_input, head)
            logits.backward(compute_logit_gradient(head, logits.detach()))
        trunk_output.backward(head_input.grad)

    @torch.no_grad()
    def iter_row_blocks(self, trunk_output: Tensor, head: int, *, block_size: int) -> Iterator[tuple[Array, Array]]:
        """Compute a head's softmax in float32, one block of rows at a time. The network must be on the CPU.

        Args:
            trunk_output: The result of `compute_trunk_output`.
            head: The index of the discount factor.
            block_size: The number of rows in a block.

        Yields:
            The probabilities, with shape (rows, vocabulary), and their log-normalisers, with shape (rows,).
        """
        weight, bias = (parameter.detach().numpy() for parameter in self.outputs[head].parameters())
        for hidden_state in self.heads[head](trunk_output).split(block_size):
            # Multiply with NumPy, whose matrix product is 1.5 times as fast as that of torch on some processors.
            rows = hidden_state.numpy() @ weight.T
            rows += bias
            row_maxima = rows.max(axis=1, keepdims=True)
            rows -= row_maxima
            np.exp(rows, out=rows)
            row_sums = rows.sum(axis=1, keepdims=True)
            rows /= row_sums
            yield rows, (row_maxima + np.log(row_sums))[:, 0]


def create_autocast_context(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """Return a context in which the forward pass runs in `dtype`.

    Args:
        device: The device of the network.
        dtype: bfloat16 to enable autocasting, or float32 to disable it.
    """
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False)
