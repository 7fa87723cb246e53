"""Estimate a trained block's within-class scatter from pseudo-labels.

Training collapses each known class, so those classes no longer show how a novel class varies. An overclustering of
the unlabeled leaves does, because small clusters are nearly pure.
"""

import math
from dataclasses import replace

import numpy as np

from ...clustering.constrained import Constraints, cluster_with_constraints
from ...clustering.parameters import DEFAULT_PARAMETERS
from ...constants import NO_CLASS
from ...features.reduction import FeatureBlock
from ...features.whitening import compute_within_class_scatter
from ...storage.labels import Labels
from ..cache.features import FeatureSet
from ..grouping.context import ClusteringContext


def add_pseudo_label_scatter(
    block: FeatureBlock, features: FeatureSet, labels: Labels, supervised_leaf_ids: np.ndarray
) -> FeatureBlock:
    """Return `block`, the last of `features`, with a larger `view_scatter`. Other leaves' labels are withheld."""
    context = ClusteringContext(features, labels, hidden_leaf_ids=np.setdiff1d(features.leaves, supervised_leaf_ids))
    is_unlabeled = context.classes == NO_CLASS
    if block.view_scatter is None or not is_unlabeled.any():
        return block
    group_count = len(np.unique(context.compute_clusters()[is_unlabeled]))
    clusters = cluster_with_constraints(
        context.pipeline.vectors[is_unlabeled],
        Constraints.create_empty(is_unlabeled.sum()),
        novel_count=math.ceil(DEFAULT_PARAMETERS.overclustering_factor * group_count),
    )
    scatter = compute_within_class_scatter(context.pipeline.blocks[-1].vectors[is_unlabeled], clusters)
    return replace(block, view_scatter=block.view_scatter + scatter)
