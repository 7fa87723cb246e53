from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

import rapl
from rapl.models import extractors
from rapl.models.checkpoints import save_checkpoint
from rapl.models.encoder import Encoder
from rapl.models.extractors import MultiStageExtractor, load_trained_network
from rapl.models.network import RaplNetwork
from rapl.recipes import View


def test_margin_and_blade_features_respond_to_their_own_region():
    plain = np.full((256, 256, 3), 255, np.uint8)
    plain[32:224, 32:224] = (60, 120, 40)
    on_margin, on_blade = plain.copy(), plain.copy()
    on_margin[32:38, 64:192] = on_blade[125:131, 64:192] = (150, 20, 20)
    torch.manual_seed(0)
    extractor = MultiStageExtractor(Encoder("convnext_atto", 256, pretrained=False), 256, [View()])
    features = extractor.extract_features(np.stack([plain, on_margin, on_blade])).reshape(3, 2, -1)
    distances = np.linalg.norm(features[1:] - features[0], axis=2)  # (perturbation, region)
    assert distances[0, 0] > 2 * distances[1, 0] and distances[1, 1] > distances[0, 1]


def test_threaded_extraction_preserves_order_and_thread_count(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    images = np.random.default_rng(0).integers(0, 255, (19, 64, 64, 3), np.uint8)
    extractor = MultiStageExtractor(Encoder("convnext_atto", 64, pretrained=False), 64, [View(), View(1, True, 32)])
    batched = extractor.extract_features(images)
    individual = np.concatenate([extractor.extract_features(image[None]) for image in images])
    assert np.linalg.norm(batched[:, None] - individual, axis=(2, 3)).argmin(axis=1).tolist() == list(range(19))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2


@pytest.mark.parametrize("encoder", ["convnext_atto", "resnet18", "vit_tiny_patch16_224"])
def test_trained_weights_are_interpolated_by_blend(encoder, tmp_path, monkeypatch):
    def create_network(settings):
        torch.manual_seed(0)
        return RaplNetwork(settings, pretrained=False)

    settings = rapl.make_settings("quick", {"encoder": encoder, "side": 64, "trained_blocks": 0, "blend": 0.25})
    trained_network = create_network(settings)
    for parameter in trained_network.encoder.parameters():
        parameter.data *= 1.4
    save_checkpoint(tmp_path / "model", {"network": trained_network.get_trained_state()})
    monkeypatch.setattr(extractors, "RaplNetwork", create_network)
    expected = [1.1 * parameter for parameter in create_network(settings).encoder.parameters()]
    torch.testing.assert_close(list(load_trained_network(settings, tmp_path / "model").encoder.parameters()), expected)


@pytest.mark.parametrize("name", ["convnext_atto", "resnet18", "vit_tiny_patch16_224"])
def test_feature_scales_give_every_tap_the_same_variance(name):
    encoder = Encoder(name, 64, pretrained=False)
    extractor = MultiStageExtractor(encoder, 64, [View()])
    widths = [feature_map.shape[1] for feature_map in extractor._compute_feature_maps(torch.zeros(1, 3, 64, 64))]
    scales = extractor.get_feature_scales()
    assert scales.shape == extractor.extract_features(np.zeros((1, 64, 64, 3), np.uint8)).shape[2:]
    variances = [np.square(part).sum() for part in np.split(scales, np.cumsum(2 * np.tile(widths, 2))[:-1])]
    assert variances == pytest.approx([variances[0]] * 2 * len(widths))
