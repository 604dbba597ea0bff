"""Device selection with an unusable GPU. Only torch's queries about the device are mocked."""

import pytest
import torch
from fast_settings import format_set_options

from srlex.store import open_run
from srlex.store.errors import ResourceError
from srlex.train import TrainSettings
from srlex.train.neural import hardware


@pytest.fixture(autouse=True)
def mock_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)


def test_train_falls_back_to_cpu_if_gpu_has_no_kernels_unless_cuda_is_required(run_cli, writable_run, monkeypatch):
    def raise_kernel_error(_device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")

    monkeypatch.setattr(torch.cuda, "set_device", raise_kernel_error)
    settings = {"learner": "fitted", "hidden": 8, "fitted_steps": 1}
    command = ["train", "--run", writable_run, *format_set_options(settings, "train.")]
    output = run_cli(*command).output
    assert "falls back to the CPU" in output
    assert "(CUDA error: no kernel image is available)" in output
    assert "CPU" in open_run(writable_run).get_manifest("train").summary["hardware"]
    assert "no kernel image" in run_cli(*command, "--force", "--set=train.device=cuda", expected_status=1).output


@pytest.mark.parametrize(
    ("learner", "free_bytes", "expected_device"),
    [("fitted", 1e9, "cpu"), ("fitted", 3e9, "cuda"), ("td", 3e9, "cpu"), ("td", 8e9, "cuda")],
)
def test_select_hardware_uses_gpu_only_if_network_fits_in_its_memory(monkeypatch, learner, free_bytes, expected_device):
    monkeypatch.setattr(hardware, "_probe_gpu", lambda _: free_bytes)
    assert hardware.select_hardware(TrainSettings(learner=learner), 20_000).device.type == expected_device
    with pytest.raises(ResourceError, match="of GPU memory for 200,000 words"):
        hardware.select_hardware(TrainSettings(learner=learner, device="cuda"), 200_000)
