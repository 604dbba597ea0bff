"""A reference implementation of `td` that follows the paper literally, with a dense target for every token."""

from __future__ import annotations

import copy

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from srlex.train import TrainSettings
from srlex.train.neural.network import SuccessorNetwork, create_autocast_context
from srlex.train.vocabulary import EOS_ID


def compute_lambda_returns(windows: Tensor, estimates: Tensor, gamma: float, td_lambda: float) -> Tensor:
    """Compute the paper's equations 6 and 7, scaled as in its section 2.4.

    Args:
        windows: Word ids, with shape (windows, length).
        estimates: The target network's distribution for each token, with shape (windows, length, vocabulary).
        gamma: The discount factor.
        td_lambda: The λ of the return.

    Returns:
        The targets, with shape (windows, length - 1, vocabulary).
    """
    targets = torch.empty_like(estimates[:, 1:])
    window_indices = torch.arange(len(windows), device=windows.device)
    returns = estimates[:, -1]
    for t in range(windows.shape[1] - 2, -1, -1):
        next_estimates = estimates[:, t + 1]
        # At `<eos>`, as at the last token of a window, the return is replaced by the target network's estimate.
        returns = torch.where(windows[:, t + 1, None] == EOS_ID, next_estimates, returns)
        returns = gamma * torch.lerp(next_estimates, returns, td_lambda)
        returns[window_indices, windows[:, t + 1]] += 1 - gamma
        targets[:, t] = returns
    return targets


class DenseTdLearner:
    """The dense counterpart of `TdLearner`.

    Args:
        vocabulary_size: The number of words.
        settings: The training settings.
        device: The device of both networks.
        dtype: The floating-point type of the forward pass.
    """

    def __init__(
        self, vocabulary_size: int, settings: TrainSettings, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        self.settings = settings
        self.dtype = dtype
        self.network = SuccessorNetwork(vocabulary_size, settings).to(device)
        self.target_network = copy.deepcopy(self.network).requires_grad_(False)
        self.optimizer = torch.optim.AdamW(self.network.parameters(), weight_decay=settings.td_weight_decay)

    def compute_losses(self, windows: Tensor) -> Tensor:
        """Return the paper's equation 11 for each head, summed over positions.

        Args:
            windows: Word ids, with shape (windows, length).
        """
        online_output = self.network.compute_trunk_output(windows[:, :-1])
        target_output = self.target_network.compute_trunk_output(windows)
        losses = []
        for head, gamma in enumerate(self.settings.gammas):
            estimates = self.target_network.compute_logits(target_output, head).softmax(dim=-1)
            targets = compute_lambda_returns(windows, estimates, gamma, self.settings.td_lambda)
            log_probabilities = self.network.compute_logits(online_output, head).log_softmax(dim=-1)
            losses.append(kl_div(log_probabilities, targets, reduction="sum"))
        return torch.stack(losses)

    def run_step(self, windows: Tensor, *, learning_rate: float, ema_decay: float) -> None:
        """Take one clipped AdamW step, and update the target network.

        Args:
            windows: Word ids, with shape (windows, length).
            learning_rate: The learning rate of this step.
            ema_decay: The decay of the target network's moving average.
        """
        self.optimizer.zero_grad()
        with create_autocast_context(windows.device, self.dtype):
            loss = self.compute_losses(windows).sum() / windows[:, 1:].numel()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.td_clip)
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()
        with torch.no_grad():
            for target, online in zip(self.target_network.parameters(), self.network.parameters(), strict=True):
                target.lerp_(online, 1 - ema_decay)
