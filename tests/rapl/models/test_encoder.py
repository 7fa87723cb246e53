import pytest
import timm
import torch
from safetensors.torch import save_file

import rapl
from rapl.cli import diagnostics
from rapl.constants import DEFAULT_ENCODER
from rapl.models.encoder import Encoder


@pytest.mark.parametrize("name", ["resnet18", "convnext_atto", "vit_tiny_patch16_224"])
def test_blocks_match_timm(name):
    torch.manual_seed(0)
    encoder = Encoder(name, 64, pretrained=False).eval()
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=0, **({"img_size": 64} if "vit" in name else {})).eval()
    images = torch.rand(2, 3, 64, 64)
    mean, std = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    expected = model.forward_features((images - mean) / std)
    expected = expected[:, 1:].mT.unflatten(2, (4, 4)) if "vit" in name else expected
    torch.testing.assert_close(encoder(images), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "message"), [("no_such_net", "no encoder"), ("mobilenetv3_small_050", "ResNet, ConvNeXt or ViT")]
)
def test_unsupported_encoder_is_rejected(name, message):
    with pytest.raises(rapl.RaplError, match=message):
        Encoder(name, 64, pretrained=False)


def test_local_weights_are_loaded_and_validated(tmp_path, monkeypatch):
    state = timm.create_model("resnet18").state_dict()
    save_file(state, tmp_path / "resnet18.a1_in1k.safetensors")
    monkeypatch.setenv("RAPL_WEIGHTS", str(tmp_path))
    assert torch.equal(Encoder("resnet18", 64).blocks[0][1].weight, state["conv1.weight"])
    monkeypatch.setenv("RAPL_WEIGHTS", str(tmp_path / "resnet18.a1_in1k.safetensors"))
    with pytest.raises(rapl.RaplError, match="does not hold the weights"):
        Encoder(DEFAULT_ENCODER, 64)


def test_diagnostics_report_cpu_build_with_nvidia_driver(monkeypatch):
    monkeypatch.setattr(diagnostics.shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "built for the CPU alone" in diagnostics.get_diagnostics()[-1]


def test_long_stages_are_tapped_every_third_block():
    feature_maps = Encoder("convnext_tiny", 32, pretrained=False).forward_stages(torch.rand(1, 3, 32, 32))
    assert [feature_map.shape[1] for feature_map in feature_maps] == [96, 192, 384, 384, 384, 768]


def test_float16_weights_are_loaded_as_float32(tmp_path, monkeypatch):
    save_file(timm.create_model("resnet18").half().state_dict(), tmp_path / "resnet18.a1_in1k.safetensors")
    monkeypatch.setenv("RAPL_WEIGHTS", str(tmp_path))
    assert Encoder("resnet18", 32).eval()(torch.rand(1, 3, 32, 32)).dtype == torch.float32
