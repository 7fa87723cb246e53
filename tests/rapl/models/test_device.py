import pytest
import torch

from rapl.models import device


def test_gpu_without_kernels_falls_back_to_the_cpu_and_says_so(monkeypatch):
    def fail_to_launch(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.delenv("RAPL_DEVICE", raising=False)
    monkeypatch.setattr(device, "find_unsupported_gpu", device.find_unsupported_gpu.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GeForce GTX 780")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", fail_to_launch)
    selected = device.select_device()
    assert selected.type == "cpu"
    assert "does not support the GeForce GTX 780" in device.format_device_name(selected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_supported_gpu_is_selected(monkeypatch):
    monkeypatch.delenv("RAPL_DEVICE", raising=False)
    assert device.select_device().type == "cuda"
