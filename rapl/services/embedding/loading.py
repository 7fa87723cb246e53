"""Build the extractor that a specification describes."""

from functools import lru_cache

from ...models.encoder import Encoder
from ...models.extractors import FeatureExtractor, MultiStageExtractor, ProjectionHeadExtractor, load_trained_network
from ..cache.extractor_spec import ExtractorSpec


def load_extractor(spec: ExtractorSpec) -> FeatureExtractor:
    if spec.model is None:
        return MultiStageExtractor(Encoder(spec.encoder, spec.image_size), spec.image_size, spec.views)
    network = load_trained_network(spec.model.settings, spec.model.path)
    if spec.pooling == "head":
        return ProjectionHeadExtractor(network, spec.model.settings, spec.views)
    return MultiStageExtractor(network.encoder, spec.image_size, spec.views)


get_shared_extractor = lru_cache(maxsize=3)(load_extractor)  # for interactive requests on single images
