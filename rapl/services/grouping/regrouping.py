"""From clusters to proposals: stable numbers and the order of the queue."""

from dataclasses import dataclass, replace

import numpy as np

from ...clustering.calibration import predict_accuracy
from ...clustering.confidence import find_inconsistent_sets
from ...clustering.constrained import cluster_with_constraints, find_unchanged_clusters
from ...clustering.id_matching import match_cluster_ids
from ...clustering.similarities import ClusterSimilarities
from ...clustering.threshold import SimilarityScale
from ...constants import NO_CLASS
from .context import ClusteringContext
from .proposals import Proposals
from .scoring import build_groups, compute_group_features


@dataclass(frozen=True)
class RegroupingState:
    """The intermediate results of one regrouping, from which the next one recomputes only what has changed."""

    context: ClusteringContext
    similarities: ClusterSimilarities


def regroup_leaves(
    context: ClusteringContext, previous: Proposals, *, is_incremental: bool, state: RegroupingState | None = None
) -> tuple[Proposals, RegroupingState | None]:
    """Cluster the unlabeled leaves, from `previous` or from scratch. Groups inherit the numbers of `previous`.

    `state` may be from any earlier call. It is used only if `is_incremental` and if it has the pipeline of `context`.
    """
    if not is_incremental or (state and state.context.pipeline is not context.pipeline):
        state = None
    is_unlabeled = context.classes == NO_CLASS
    scale = SimilarityScale(previous.similarity_threshold, previous.within_class_similarity)
    if not is_incremental and len(is_unlabeled):
        scale = context.similarity_scale
    threshold = scale.threshold
    empty = Proposals(similarity_threshold=threshold, within_class_similarity=scale.within_class)
    if not is_unlabeled.any():
        return replace(empty, last_number=previous.last_number), state
    previous_numbers = previous.get_group_numbers(len(context.labels.status))[context.leaves]
    if is_incremental:
        clusters = _update_clusters(context, previous, previous_numbers, threshold, state)
    else:
        clusters = context.compute_clusters()
    previous_similarities = (state.similarities, state.context.get_rows(context.leaves)) if state else None
    features, similarities = compute_group_features(context, clusters, scale, previous_similarities)
    groups = build_groups(context, features, similarities)
    inherited_numbers, parent_numbers = match_cluster_ids(clusters[is_unlabeled], previous_numbers[is_unlabeled])
    order = sorted(groups, key=lambda cluster: (len(groups[cluster].leaves) == 1, -(groups[cluster].probability or 0)))
    if is_incremental:
        positions = {group.number: index for index, group in enumerate(previous.groups)}

        def get_sort_key(cluster: int) -> tuple[int, int]:
            """Outliers go last, where others of their class can join them before one action labels them all."""
            if cluster in inherited_numbers:
                return positions[inherited_numbers[cluster]], 0
            if groups[cluster].class_id or len(groups[cluster].leaves) == 1:
                return len(positions), 1
            return positions.get(parent_numbers.get(cluster, -1), len(positions)), 1

        order.sort(key=get_sort_key)
    new_clusters = [cluster for cluster in order if cluster not in inherited_numbers]
    numbers = inherited_numbers | {cluster: n for n, cluster in enumerate(new_clusters, previous.last_number + 1)}
    plants = context.labels.catalog.plant_ids[context.leaves]
    inconsistent_plants = find_inconsistent_sets(context.vectors, plants, similarity_threshold=threshold)
    # The probability model is fitted on whitened features. On a projection head's output it only orders the groups.
    is_calibrated = context.pipeline.pretrained.blocks[0].view_scatter is not None
    if not is_calibrated:
        groups = {key: replace(group, probabilities={}, candidate_probabilities={}) for key, group in groups.items()}
    proposals = replace(
        empty,
        groups=[
            replace(
                group,
                number=numbers[group.number],
                nearest_group_numbers=[numbers[other] for other in group.nearest_group_numbers],
            )
            for group in map(groups.__getitem__, order)
        ],
        accuracy=predict_accuracy(features) if is_calibrated else (),
        last_number=previous.last_number + len(new_clusters),
        inconsistent_plant_leaf_ids=context.leaves[np.isin(plants, inconsistent_plants)].tolist(),
    )
    return proposals, RegroupingState(context, similarities)


def _update_clusters(
    context: ClusteringContext,
    previous: Proposals,
    previous_numbers: np.ndarray,
    threshold: float,
    state: RegroupingState | None,
) -> np.ndarray:
    number_by_class = {group.class_id: group.number for group in previous.groups if group.class_id}
    initial, is_labeled = previous_numbers.copy(), context.classes != NO_CLASS
    initial[is_labeled] = [number_by_class.get(class_id, -1) for class_id in context.classes[is_labeled].tolist()]
    refined = None
    if state:
        previous_rows = state.context.get_rows(context.leaves)
        refined = find_unchanged_clusters(
            context.constraints, state.context.constraints, state.similarities.clusters, previous_rows
        )
    return cluster_with_constraints(
        context.vectors, context.constraints, similarity_threshold=threshold, previous=initial, refined=refined
    )
