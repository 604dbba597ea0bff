"""Checkpoints of a training loop, in safetensors format, which executes no code when it is read."""

import json
import time
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from torch import nn

from ...store.directory import Directory


def serialize_weights(tensors: Mapping[str, torch.Tensor]) -> bytes:
    """Return tensors in safetensors format.

    Args:
        tensors: The tensors by name, on any device.
    """
    return safetensors.torch.save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})


def load_weights(network: nn.Module, data: bytes) -> None:
    """Replace a network's parameters by stored CPU tensors, without copying them.

    Args:
        network: The network, which may be on the meta device.
        data: The result of `serialize_weights` for its state dict.
    """
    network.load_state_dict(safetensors.torch.load(data), assign=True)


class Checkpoint:
    """A file with the networks, the optimiser and the loop state of a training. Each save replaces it atomically.

    Args:
        directory: The directory of the file.
        name: The file name without its suffix.
        networks: The networks to save and restore.
        optimizer: The optimiser to save and restore.
        interval_seconds: The minimum time between saves.
    """

    def __init__(
        self,
        directory: Directory,
        name: str,
        networks: list[nn.Module],
        optimizer: torch.optim.Optimizer,
        *,
        interval_seconds: float,
    ) -> None:
        self.directory = directory
        self.file_name = f"{name}.checkpoint"
        self.interval_seconds = interval_seconds
        self.networks = nn.ModuleList(networks)
        self.optimizer = optimizer
        self._last_save_time = time.monotonic()

    def save_if_due(self, loop_state: Mapping[str, Any]) -> None:
        """Write the checkpoint if at least `interval_seconds` have passed since the last save.

        Args:
            loop_state: The JSON-serialisable state of the training loop.
        """
        if time.monotonic() - self._last_save_time < self.interval_seconds:
            return
        tensors = {f"networks/{name}": tensor for name, tensor in self.networks.state_dict().items()}
        for parameter_index, parameter_state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"{parameter_index}/{name}": tensor for name, tensor in parameter_state.items()}
        tensors["loop/state"] = torch.tensor(list(json.dumps(loop_state).encode()), dtype=torch.uint8)
        self.directory.write_bytes(self.file_name, serialize_weights(tensors))
        self._last_save_time = time.monotonic()

    def restore_state(self) -> Any:
        """Restore the networks and the optimiser, and return the loop state, or None if there is no checkpoint."""
        if not self.directory.exists(self.file_name):
            return None
        tensors_by_prefix: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in safetensors.torch.load(self.directory.read_bytes(self.file_name)).items():
            prefix, name = key.split("/")
            tensors_by_prefix.setdefault(prefix, {})[name] = tensor
        loop_state = json.loads(bytes(tensors_by_prefix.pop("loop")["state"].tolist()))
        self.networks.load_state_dict(tensors_by_prefix.pop("networks"))
        # After "loop" and "networks" are removed, each key of `tensors_by_prefix` is a parameter index of the
        # optimiser.
        optimizer_state = {int(prefix): tensors for prefix, tensors in tensors_by_prefix.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": optimizer_state})
        return loop_state
