import threading
from dataclasses import replace

import huggingface_hub
import pytest

import rapl
from rapl.errors import JobCancelledError
from rapl.models import weights


@pytest.fixture(autouse=True)
def no_local_weights(monkeypatch):
    monkeypatch.delenv("RAPL_WEIGHTS", raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments: None)


def test_weights_come_from_the_hub_id_of_the_timm_config(monkeypatch):
    config = replace(weights.get_pretrained_config("resnet18"), hf_hub_id="owner/other-name")
    monkeypatch.setattr(weights, "get_pretrained_config", lambda encoder: config)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda hub_id, file_name: f"{hub_id}/{file_name}")
    assert weights.fetch_weights("resnet18").as_posix() == "owner/other-name/model.safetensors"


def test_download_can_be_stopped(monkeypatch):
    def stop(phase, done, total):
        raise JobCancelledError(phase)

    released = threading.Event()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *arguments: released.wait())
    with pytest.raises(JobCancelledError, match="Downloading"):
        weights.fetch_weights("resnet18", stop)
    released.set()


def test_failed_download_names_the_repository(monkeypatch):
    def fail(*arguments):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(rapl.RaplError, match=r"ConnectionError.*timm/resnet18\.a1_in1k"):
        weights.fetch_weights("resnet18")
