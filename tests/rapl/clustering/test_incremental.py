import numpy as np
import pytest

from rapl.clustering.confidence import compute_margins
from rapl.clustering.constrained import Constraints, cluster_with_constraints, find_unchanged_clusters
from rapl.clustering.id_matching import match_identical_clusters
from rapl.clustering.neighbors import NO_NEIGHBOR
from rapl.clustering.parameters import ClusteringParameters
from rapl.clustering.similarities import compute_cluster_similarities
from rapl.clustering.statistics import get_cluster_classes
from rapl.constants import NO_CLASS
from rapl.features.array_ops import compute_centroids, encode_labels, find_nearest_neighbors, l2_normalize

SAMPLE_COUNT, CLASS_COUNT, THRESHOLD = 120, 20, 0.45


def create_overlapping_classes(rng):
    """Return unit vectors, and their classes with a sixth of the samples labeled."""
    rows, true_classes = np.arange(SAMPLE_COUNT), np.arange(SAMPLE_COUNT) % CLASS_COUNT
    vectors = rng.normal(size=(CLASS_COUNT, 8))[true_classes] + 0.7 * rng.normal(size=(SAMPLE_COUNT, 8))
    return l2_normalize(vectors), np.where((true_classes < 7) & (rows < SAMPLE_COUNT // 2), true_classes, NO_CLASS)


def assert_constraints_hold(clusters, constraints):
    is_labeled = constraints.classes != NO_CLASS
    labeled_clusters, classes = clusters[is_labeled], constraints.classes[is_labeled]
    np.testing.assert_array_equal(labeled_clusters[:, None] == labeled_clusters, classes[:, None] == classes)
    for first, second in constraints.cannot_link_pairs:
        assert not np.isin(clusters[first[~is_labeled[first]]], clusters[second]).any()
        assert not np.isin(clusters[second[~is_labeled[second]]], clusters[first]).any()


@pytest.mark.parametrize("novel_count", [None, 10])
@pytest.mark.parametrize("seed", range(8))
def test_partitioned_merging_satisfies_cannot_links(seed, novel_count):
    rng = np.random.default_rng(seed)
    vectors, classes = create_overlapping_classes(rng)
    pairs = [tuple(rng.permutation(np.arange(index, SAMPLE_COUNT, CLASS_COUNT)).reshape(2, -1)) for index in range(10)]
    constraints = Constraints(classes, cannot_link_pairs=pairs)
    clusters = cluster_with_constraints(
        vectors,
        constraints,
        similarity_threshold=THRESHOLD,
        novel_count=novel_count,
        parameters=ClusteringParameters(max_pairwise_size=40, partition_size=15),
    )
    assert_constraints_hold(clusters, constraints)


@pytest.mark.parametrize("seed", range(12))
def test_restricted_refinement_equals_full_refinement(seed):
    rng = np.random.default_rng(seed)
    vectors, classes = create_overlapping_classes(rng)
    options = {"similarity_threshold": THRESHOLD, "parameters": ClusteringParameters(max_iterations=100)}
    constraints, unchanged_count = Constraints(classes), 0
    clusters = cluster_with_constraints(vectors, constraints, **options)
    for step in range(8):
        classes, pairs = constraints.classes.copy(), list(constraints.cannot_link_pairs)
        previous, rows = clusters.copy(), np.arange(len(vectors))
        row = rng.choice(np.flatnonzero(classes == NO_CLASS))
        members = rng.permutation(np.flatnonzero((clusters == clusters[row]) & (classes == NO_CLASS)))
        first, second = np.array_split(members, 2)
        match rng.integers(4):
            case 0:
                classes[first], previous[first] = CLASS_COUNT + step, -1
            case 1:
                pairs.append((first, second))
                previous[first] = -1
            case 2:
                pairs = pairs[1:]
            case 3:
                rows = np.setdiff1d(rows, first)
        pairs = [tuple(np.flatnonzero(np.isin(rows, row_set)) for row_set in pair) for pair in pairs]
        new_constraints = Constraints(classes[rows], cannot_link_pairs=pairs)
        refined = find_unchanged_clusters(new_constraints, constraints, clusters, rows)
        vectors, constraints, unchanged_count = vectors[rows], new_constraints, unchanged_count + (refined >= 0).sum()
        expected = cluster_with_constraints(vectors, constraints, previous=previous[rows], **options)
        clusters = cluster_with_constraints(vectors, constraints, previous=previous[rows], refined=refined, **options)
        np.testing.assert_array_equal(clusters, expected)
        assert_constraints_hold(clusters, constraints)
    assert unchanged_count > 4 * len(vectors)


@pytest.mark.parametrize("cluster_count", [1, 3, 30])
@pytest.mark.parametrize("seed", range(6))
def test_updated_similarities_equal_direct_computation(seed, cluster_count):
    rng = np.random.default_rng(seed)
    all_vectors, _ = create_overlapping_classes(rng)
    all_clusters, is_labeled = rng.integers(0, cluster_count, SAMPLE_COUNT), rng.random(SAMPLE_COUNT) < 0.1
    is_included, result, result_rows = np.ones(SAMPLE_COUNT, bool), None, np.full(SAMPLE_COUNT, -1)
    for _ in range(6):
        vectors, clusters = all_vectors[is_included], encode_labels(all_clusters[is_included])
        classes = np.where(is_labeled[is_included], clusters, NO_CLASS)
        previous = (result, result_rows[is_included]) if result else None
        result = compute_cluster_similarities(vectors, clusters, classes, cluster_neighbor_count=3, previous=previous)

        is_unlabeled, centroids = classes == NO_CLASS, compute_centroids(vectors, clusters)
        expected_margins, _ = compute_margins(vectors, clusters, singleton_similarity=THRESHOLD)
        own, other = result.get_sample_similarities(THRESHOLD)
        np.testing.assert_allclose((own - other)[is_unlabeled], expected_margins[is_unlabeled])
        proposed = np.unique(clusters[is_unlabeled])
        known = np.flatnonzero(get_cluster_classes(clusters, classes) != NO_CLASS)
        for neighbors, expected in (
            (result.known_clusters, known[find_nearest_neighbors(centroids[proposed], centroids[known], 3)]),
            (
                result.proposed_clusters,
                proposed[find_nearest_neighbors(centroids[proposed], centroids[proposed], 4)[:, 1:]],
            ),
        ):
            assert [row[row != NO_NEIGHBOR].tolist() for row in neighbors.clusters[proposed]] == expected.tolist()

        result_rows = np.where(is_included, np.cumsum(is_included) - 1, -1)
        moved_row, toggled_row, relabeled_row = rng.integers(0, SAMPLE_COUNT, 3)
        all_clusters[moved_row] = rng.integers(0, cluster_count + cluster_count // 3)
        is_included[[0, toggled_row]] ^= True
        is_labeled[all_clusters == all_clusters[relabeled_row]] = not is_labeled[relabeled_row]


def test_match_identical_clusters():
    clusters = np.array([0, 0, 1, 1, 2, 3, 4, 4])
    previous_ids = np.array([3, 3, 0, 1, 2, -1, 4, -1])
    assert match_identical_clusters(clusters, previous_ids, np.array([2, 2, 2, 2, 2])).tolist() == [3, -1, -1, -1, -1]
