from dataclasses import replace

import numpy as np

from rapl.features.reduction import FeatureBlock
from rapl.services.cache.extractor_spec import LOW_RESOLUTION_SPEC, TrainedModel
from rapl.services.cache.features import CachedFeatureBlock
from rapl.services.embedding.adaptation import add_pseudo_label_scatter


def test_scatter_is_estimated_from_clusters_of_unlabeled_leaves(demo):
    features, labels = demo._features.get_features(None), demo.labels()
    leaves, rng = features.leaves, np.random.default_rng(0)
    is_unlabeled, clusters = labels.class_of[leaves] == 0, demo._grouping.get_context().compute_clusters()
    vectors = 0.05 * rng.normal(size=(len(leaves), 8)).astype(np.float32)
    vectors[:, 0] += is_unlabeled * rng.normal(size=len(leaves))  # as if training had removed it from known classes
    vectors[:, 1:4] += rng.normal(size=(clusters.max() + 1, 3))[clusters]
    spec = replace(LOW_RESOLUTION_SPEC, model=TrainedModel(1, None, None))

    def adapt_block(block):
        all_features = features.with_block(spec, CachedFeatureBlock(leaves, block))
        return add_pseudo_label_scatter(block, all_features, labels, leaves[~is_unlabeled])

    adapted = adapt_block(FeatureBlock(vectors, 0.01 * np.eye(8, dtype=np.float32)))
    nuisance_variance, *other_variances = adapted.view_scatter.diagonal()
    assert nuisance_variance > 4 * max(other_variances) and adapted.vectors is vectors
    head_block = FeatureBlock(vectors, None)
    assert adapt_block(head_block) is head_block
