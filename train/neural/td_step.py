"""One optimisation step of the paper's temporal-difference algorithm, and its loss."""

import copy

import torch
from torch import Tensor, distributed

from ..lambda_returns import LambdaReturn
from ..settings import TrainSettings
from .hardware import Hardware
from .loader import PADDING_INDEX, WindowBatch
from .network import ResidualBlock, SuccessorNetwork, create_autocast_context
from .td_targets import TdTargets


def build_lambda_returns(settings: TrainSettings) -> list[LambdaReturn]:
    """Return the weights of the target for each discount factor.

    Args:
        settings: The training settings, of which `td_target`, `td_lambda`, `td_n` and `gammas` apply.
    """
    if settings.td_target == "lambda":
        return [LambdaReturn(gamma, settings.td_lambda) for gamma in settings.gammas]
    max_lags = settings.td_n if settings.td_target == "n_step" else 1
    return [LambdaReturn(gamma, 1, max_lags) for gamma in settings.gammas]


def _compute_scaled_softmax(logits: Tensor, row_counts: Tensor) -> Tensor:
    return logits.softmax(dim=1).mul_(row_counts[:, None].to(logits.dtype))


class TdLearner:
    """The online network, the target network and the optimiser of a `td` training.

    Args:
        vocabulary_size: The number of words.
        settings: The training settings.
        hardware: The device and the floating-point type.

    Attributes:
        network: The online network, which the optimiser updates.
        target_network: The exponential moving average of `network`, from which the targets bootstrap.
        gradient: One flat tensor that holds the gradients of all parameters of `network`.
    """

    def __init__(self, vocabulary_size: int, settings: TrainSettings, hardware: Hardware) -> None:
        self.settings = settings
        self.hardware = hardware
        self.network = SuccessorNetwork(vocabulary_size, settings).to(hardware.device)
        self.target_network = copy.deepcopy(self.network).requires_grad_(False)
        self.compute_scaled_softmax = _compute_scaled_softmax
        if settings.td_compile:
            # Compile each `ResidualBlock` separately, so that all blocks reuse one compiled graph. Compiling the
            # complete network would take minutes.
            for module in (*self.network.modules(), *self.target_network.modules()):
                if isinstance(module, ResidualBlock):
                    module.compile(dynamic=True)
            self.compute_scaled_softmax = torch.compile(_compute_scaled_softmax, dynamic=True)
        self.targets = TdTargets(build_lambda_returns(settings), hardware.device)
        self.online_parameters = list(self.network.parameters())
        self.target_parameters = list(self.target_network.parameters())
        # Each parameter's gradient is a view of `gradient`, so one call zeroes, all-reduces or clips all of them.
        parameter_sizes = [parameter.numel() for parameter in self.online_parameters]
        self.gradient = torch.zeros(sum(parameter_sizes), device=hardware.device)
        for parameter, gradient_view in zip(self.online_parameters, self.gradient.split(parameter_sizes), strict=True):
            parameter.grad = gradient_view.view_as(parameter)
        self.optimizer = torch.optim.AdamW(self.online_parameters, weight_decay=settings.td_weight_decay, fused=True)
        # Maps a batch shape, (distinct word count, window count), to its CUDA graph and that graph's input tensors.
        self._captured_graphs: dict[tuple[int, int], tuple[torch.cuda.CUDAGraph, WindowBatch]] = {}

    def _compute_target_trunk_output(self, word_ids: Tensor) -> Tensor:
        with create_autocast_context(self.hardware.device, self.hardware.dtype):
            return self.target_network.compute_trunk_output(word_ids)

    def _compute_target_estimates(self, trunk_output: Tensor, head: int) -> Tensor:
        """Return the target network's successor distributions, with shape (words, vocabulary)."""
        with create_autocast_context(self.hardware.device, self.hardware.dtype):
            logits = self.target_network.compute_logits(trunk_output, head)
        return logits.softmax(dim=1)

    def compute_gradient(self, batch: WindowBatch) -> None:
        """Set `gradient` to the gradient of the paper's equation 11, summed over positions and heads.

        Args:
            batch: A batch on the network's device.
        """
        row_indices = batch.word_indices[:, :-1].clamp(min=0)
        is_source = batch.word_indices[:, 1:] != PADDING_INDEX
        row_counts = self.gradient.new_zeros(len(batch.word_ids))
        row_counts.index_add_(0, row_indices.flatten(), is_source.flatten().float())
        target_trunk_output = self._compute_target_trunk_output(batch.word_ids)

        def compute_logit_gradient(head: int, logits: Tensor) -> Tensor:
            logit_gradient = self.compute_scaled_softmax(logits, row_counts)
            estimates = self._compute_target_estimates(target_trunk_output, head)
            self.targets.subtract_targets(logit_gradient, batch, head, estimates=estimates, row_indices=row_indices)
            return logit_gradient

        self.gradient.zero_()
        self.network.accumulate_gradients(batch.word_ids, compute_logit_gradient, dtype=self.hardware.dtype)

    def _replay_graph(self, batch: WindowBatch) -> None:
        """Run `compute_gradient` as a CUDA graph, since launching its kernels takes longer than executing them."""
        batch_shape = (len(batch.word_ids), len(batch.word_indices))
        if batch_shape not in self._captured_graphs:
            static_batch = WindowBatch(*(tensor.to(self.hardware.device) for tensor in batch))
            # CUDA graph capture requires a warm-up run on a side stream.
            warmup_stream = torch.cuda.Stream()
            warmup_stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(warmup_stream):
                self.compute_gradient(static_batch)
            torch.cuda.current_stream().wait_stream(warmup_stream)
            graph = torch.cuda.CUDAGraph()
            # All CUDA graphs can share the memory pool of the first captured graph, because only one runs at a time.
            memory_pool = next((other_graph.pool() for other_graph, _ in self._captured_graphs.values()), None)
            # Use the error mode "thread_local", because a data loader thread pins memory during the capture, which the
            # default mode "global" forbids.
            with torch.cuda.graph(graph, pool=memory_pool, capture_error_mode="thread_local"):
                self.compute_gradient(static_batch)
            self._captured_graphs[batch_shape] = graph, static_batch
        graph, static_batch = self._captured_graphs[batch_shape]
        for static_tensor, tensor in zip(static_batch, batch, strict=True):
            static_tensor.copy_(tensor, non_blocking=True)
        graph.replay()

    def run_step(self, batch: WindowBatch, *, learning_rate: float, ema_decay: float) -> None:
        """Take one clipped AdamW step on the mean loss of all ranks, and update the target network.

        Args:
            batch: This rank's part of the batch, on the CPU.
            learning_rate: The learning rate of this step.
            ema_decay: The decay of the target network's moving average.
        """
        if not len(batch.word_indices):
            # This rank received no windows, because the last batch of the epoch has fewer windows than there are ranks.
            self.gradient.zero_()
        elif self.hardware.device.type == "cuda":
            self._replay_graph(batch)
        else:
            self.compute_gradient(batch)
        if distributed.is_initialized():
            distributed.all_reduce(self.gradient)
        # One multiplication both averages the gradient over the source positions and clips its norm.
        source_count = batch.source_count.item()
        mean_gradient_norm = torch.dot(self.gradient, self.gradient).sqrt() / source_count
        clip_factor = (self.settings.td_clip / (mean_gradient_norm + 1e-6)).clamp(max=1)
        self.gradient *= clip_factor / source_count
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()
        with torch.no_grad():
            # Update `target_parameters` with the exponential moving average of the paper's equation 10.
            torch._foreach_lerp_(list(self.target_parameters), list(self.online_parameters), 1 - ema_decay)

    @torch.no_grad()
    def compute_losses(self, batch: WindowBatch) -> Tensor:
        """Compute the cross-entropy and the KL divergence, summed over a batch's source positions.

        The KL divergence requires the entropy of each position's own target, so this allocates a tensor of shape
        (positions, vocabulary), and suits only small batches.

        Args:
            batch: A batch on any device.

        Returns:
            A CPU tensor of shape (heads, 2), with the cross-entropy in column 0 and the KL divergence in column 1.
        """
        batch = WindowBatch(*(tensor.to(self.hardware.device) for tensor in batch))
        source_indices = batch.word_indices[:, :-1].clamp(min=0)
        position_count = source_indices.numel()
        row_indices = torch.arange(position_count, device=source_indices.device).view_as(source_indices)
        target_trunk_output = self._compute_target_trunk_output(batch.word_ids)
        head_losses = []
        for head in range(len(self.settings.gammas)):
            with create_autocast_context(self.hardware.device, self.hardware.dtype):
                logits = self.network.compute_logits(self.network.compute_trunk_output(batch.word_ids), head)
            targets = self.gradient.new_zeros(position_count, logits.shape[1])
            estimates = self._compute_target_estimates(target_trunk_output, head).float()
            self.targets.subtract_targets(
                targets, batch, head, estimates=estimates, row_indices=row_indices, scale=-1.0
            )
            cross_entropy = -(targets * logits.float().log_softmax(dim=1)[source_indices.flatten()]).sum()
            kl_divergence = cross_entropy + torch.xlogy(targets, targets).sum()
            head_losses.append(torch.stack([cross_entropy, kl_divergence]))
        return torch.stack(head_losses).cpu()
