import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rapl.clustering.constrained import Constraints, cluster_with_constraints
from rapl.clustering.metrics import compute_correct_mask
from rapl.clustering.parameters import ClusteringParameters
from rapl.clustering.threshold import estimate_similarity_scale
from rapl.constants import NO_CLASS
from rapl.features.array_ops import l2_normalize
from rapl.features.reduction import FeatureBlock
from tests.support.features import whiten_blocks
from tests.support.synthetic_project import create_synthetic_blocks


def cluster_synthetic_features(true_classes, known_count, **options):
    classes, blocks = (
        np.where(true_classes < known_count, true_classes, NO_CLASS),
        create_synthetic_blocks(true_classes, width=192, noise=0.7),
    )
    vectors = whiten_blocks(blocks, classes)
    return cluster_with_constraints(
        vectors,
        Constraints(classes),
        similarity_threshold=estimate_similarity_scale(blocks, classes, vectors).threshold,
        **options,
    )


def test_count_estimate_with_imbalanced_classes():
    true_classes = np.repeat(np.arange(16), [6] * 8 + [30, 12, 6, 4, 3, 2, 1, 1])
    clusters = cluster_synthetic_features(true_classes, known_count=8)
    assert compute_correct_mask(true_classes, clusters).mean() > 0.97 and abs(len(set(clusters)) - 16) <= 1


@pytest.mark.parametrize("novel_count", [None, 30])
def test_partitioned_merging(novel_count):
    parameters = ClusteringParameters(max_pairwise_size=150, partition_size=80)
    true_classes = np.arange(600) % 40
    assert (
        compute_correct_mask(
            true_classes,
            cluster_synthetic_features(true_classes, known_count=10, novel_count=novel_count, parameters=parameters),
        ).mean()
        > 0.97
    )


def test_whitening_suppresses_within_class_variation():
    rng, true_classes = np.random.default_rng(0), np.arange(200) % 10
    vectors = rng.normal(size=(10, 20))[true_classes] + 0.2 * rng.normal(size=(200, 20))
    vectors[:, 0] = 15 * rng.normal(size=200)  # a nuisance factor
    block, is_novel = FeatureBlock(vectors, 0.01 * np.eye(20)), true_classes >= 5

    def compute_accuracy(classes):
        clusters = cluster_with_constraints(
            whiten_blocks([block], classes)[is_novel], Constraints(np.full(100, NO_CLASS)), novel_count=5
        )
        return compute_correct_mask(true_classes[is_novel], clusters).mean()

    assert (
        compute_accuracy(np.where(is_novel, NO_CLASS, true_classes))
        > 0.95
        > 0.6
        > compute_accuracy(np.full(200, NO_CLASS))
    )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 10**6), st.integers(4, 30), st.none() | st.integers(0, 3), st.booleans())
def test_clustering_satisfies_constraints(seed, count, novel_count, is_incremental):
    rng = np.random.default_rng(seed)
    classes = np.where(rng.random(count) < 0.3, rng.integers(0, 3, count), NO_CLASS)
    classes[:4] = NO_CLASS
    must_link_ids = np.isin(np.arange(count), [0, 1]).astype(int)
    constraints = Constraints(
        classes, [must_link_ids], cannot_link_pairs=[(np.array([2]), np.array([1, count - 1]))], closed_class_ids=[0]
    )
    previous = rng.integers(-1, 4, count) if is_incremental else None
    clusters = cluster_with_constraints(
        l2_normalize(rng.normal(size=(count, 3))),
        constraints,
        similarity_threshold=0.3,
        novel_count=novel_count,
        previous=previous,
    )
    is_labeled = classes != NO_CLASS
    assert (
        (clusters[is_labeled, None] == clusters[is_labeled]) == (classes[is_labeled, None] == classes[is_labeled])
    ).all()
    assert clusters[0] == clusters[1] != clusters[2] != clusters[-1]
    assert not np.isin(clusters[~is_labeled], clusters[classes == 0]).any()


def test_count_is_smooth_in_threshold():
    rng, true_classes = np.random.default_rng(0), np.arange(400) % 50
    genus, genus_weights = rng.normal(size=(8, 96)), rng.uniform(0.3, 1.2, (50, 1))
    centroids = rng.normal(size=(50, 96)) + genus_weights * genus[np.arange(50) % 8]
    vectors = l2_normalize(
        centroids[true_classes] + rng.uniform(1, 2.5, (50, 1))[true_classes] * rng.normal(size=(400, 96))
    )
    constraints = Constraints(np.full(400, NO_CLASS))
    counts = [
        cluster_with_constraints(vectors, constraints, similarity_threshold=similarity_threshold).max() + 1
        for similarity_threshold in np.arange(0.15, 0.3, 0.005)
    ]
    assert counts[0] < 50 < counts[-1] and np.abs(np.diff(counts)).max() <= 0.15 * (counts[-1] - counts[0])
