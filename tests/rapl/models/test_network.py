"""State-dict keys are stored in users' model files, so they must never change."""

import pytest

import rapl
from rapl.models.network import RaplNetwork

HEAD_KEYS = {"head.1.weight", "head.1.bias"}
BATCH_NORM_KEYS = ["weight", "bias", "running_mean", "running_var", "num_batches_tracked"]


def create_network(encoder, trained_blocks):
    settings = rapl.make_settings("quick", {"encoder": encoder, "side": 32, "trained_blocks": trained_blocks})
    return RaplNetwork(settings, pretrained=False)


def expand_keys(*modules):
    return {f"{module}.{name}" for module in modules for name in ("weight", "bias")}


@pytest.mark.parametrize(
    ("encoder", "block_index", "expected_keys"),
    [
        ("resnet18", 0, {"1.weight", *(f"2.{name}" for name in BATCH_NORM_KEYS)}),
        ("resnet18", 8, {"conv1.weight", "conv2.weight", *(f"bn{n}.{key}" for n in "12" for key in BATCH_NORM_KEYS)}),
        ("convnext_atto", 0, expand_keys("1.0", "1.1")),
        ("convnext_atto", 11, {"1.gamma"} | expand_keys("0.0", "0.1", "1.conv_dw", "1.norm", "1.mlp.fc1", "1.mlp.fc2")),
        ("convnext_atto", 12, {"gamma"} | expand_keys("conv_dw", "norm", "mlp.fc1", "mlp.fc2")),
        ("test_vit", 0, {"1.model.cls_token", "1.model.pos_embed"} | expand_keys("1.model.patch_embed.proj")),
        ("test_vit", 6, expand_keys("0.norm1", "0.attn.qkv", "0.attn.proj", "0.norm2", "0.mlp.fc1", "0.mlp.fc2", "1")),
    ],
)
def test_state_dict_keys_are_pinned(encoder, block_index, expected_keys):
    keys, prefix = create_network(encoder, 0).get_trained_state(), f"encoder.blocks.{block_index}."
    assert {key.removeprefix(prefix) for key in keys if key.startswith(prefix)} == expected_keys
    assert {key for key in keys if not key.startswith("encoder.blocks.")} == HEAD_KEYS


def test_unexpected_keys_are_rejected():
    network = create_network("convnext_atto", 1)
    state = network.get_trained_state()
    network.load_trained_state(state)
    with pytest.raises(rapl.RaplError, match=r"unexpected keys \['backbone.gamma'\]"):
        network.load_trained_state(state | {"backbone.gamma": state["encoder.blocks.12.gamma"]})
