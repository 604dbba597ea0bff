"""The tasks that use torch: training a network, and computing the rows of a trained one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch

from ...runner.staging import StagingArea
from ...store.directory import Directory
from ...store.progress import NULL_REPORTER, Reporter
from ...store.serialization import Array
from ...store.sr_zarr import CHUNK_ROWS
from ..scratch_arrays import ScratchArrayStore
from ..settings import TrainSettings
from ..task_results import LearnerResult, LossPoint, MatrixLossPoint
from ..vocabulary import MappedCorpus
from .checkpoints import load_weights, serialize_weights
from .fitted import train_fitted_network
from .hardware import select_hardware
from .network import SuccessorNetwork
from .ranks import broadcast_job
from .target_table import open_target_tables
from .td import train_td_network


def train_network(
    matrix_name: str,
    mapped_corpus: MappedCorpus,
    settings: TrainSettings,
    staging: StagingArea,
    target_tables: Sequence[ScratchArrayStore],
    position_counts: Array | None,
    reporter: Reporter,
) -> LearnerResult:
    """Train a network with the learner `fitted` or `td`, and stage its weights.

    Args:
        matrix_name: "sr" or "pr".
        mapped_corpus: The corpus, which is reversed for "pr".
        settings: The training settings.
        staging: The staging area that receives the weights and the checkpoints.
        target_tables: For `fitted`, the scratch store of each discount factor's table. `td` ignores them.
        position_counts: For `fitted`, each word's number of training positions. None for `td`.
        reporter: The receiver of notes and progress updates.

    Returns:
        The weights file, which is the only entry of `files`, with the loss curves and a description of the hardware.
    """
    hardware = select_hardware(settings, mapped_corpus.vocabulary_size, reporter)
    if settings.learner == "td":
        # Replace `device=auto` by the device type of rank 0, because all ranks must use the same type. A rank without a
        # usable GPU then raises an error instead of falling back to the CPU.
        settings = replace(settings, device="cuda" if hardware.device.type == "cuda" else "cpu")
        job = partial(_run_td_rank, mapped_corpus, settings, staging.scratch_directory, matrix_name)
        broadcast_job(job)
        network, loss_points = job(reporter)
    else:
        with open_target_tables(target_tables, mapped_corpus.vocabulary_size) as tables:
            network, loss_points = train_fitted_network(
                tables,
                torch.tensor(position_counts),
                settings,
                hardware,
                scratch_directory=staging.scratch_directory,
                matrix_name=matrix_name,
                reporter=reporter,
            )
    files = staging.write_file(f"model/{matrix_name}.safetensors", serialize_weights(network.state_dict()))
    curves: list[MatrixLossPoint] = [{"matrix": matrix_name, **point} for point in loss_points]
    return LearnerResult(files=files, curves=curves, hardware=str(hardware))


def _run_td_rank(
    mapped_corpus: MappedCorpus,
    settings: TrainSettings,
    scratch_directory: Directory,
    matrix_name: str,
    reporter: Reporter = NULL_REPORTER,
) -> tuple[SuccessorNetwork, list[LossPoint]]:
    """Run `td` on this rank's own device. This is the job that rank 0 broadcasts."""
    hardware = select_hardware(settings, mapped_corpus.vocabulary_size)
    return train_td_network(
        mapped_corpus,
        settings,
        hardware,
        scratch_directory=scratch_directory,
        matrix_name=matrix_name,
        reporter=reporter,
    )


def compute_network_rows(
    staging: StagingArea, weights_path: str, vocabulary_size: int, settings: TrainSettings, word_ids: range
) -> list[Iterator[tuple[Array, Array]]]:
    """Load a trained network, and compute the rows of some words on one CPU thread.

    With one thread, the rounding of the results does not depend on the number of cores.

    Args:
        staging: The staging area that holds the weights.
        weights_path: The path of the weights in the staging area.
        vocabulary_size: The number of words.
        settings: The training settings, which determine the architecture.
        word_ids: The words whose rows to compute.

    Returns:
        For each discount factor, the iterator of `SuccessorNetwork.iter_row_blocks` with blocks of `CHUNK_ROWS` rows.
    """
    torch.set_num_threads(1)
    # Create the network on the meta device, which skips allocating and initialising the weights that `load_weights`
    # replaces.
    with torch.device("meta"):
        network = SuccessorNetwork(vocabulary_size, settings)
    load_weights(network, staging.read_file(weights_path))
    with torch.no_grad():
        trunk_output = network.compute_trunk_output(torch.tensor(word_ids))
    return [network.iter_row_blocks(trunk_output, head, block_size=CHUNK_ROWS) for head in range(len(settings.gammas))]
