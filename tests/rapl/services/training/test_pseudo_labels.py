from dataclasses import replace

import numpy as np

from rapl.constants import NO_CLASS
from rapl.features.array_ops import l2_normalize
from rapl.services.training.pseudo_labels import compute_pseudo_labels
from rapl.services.training.training_set import TrainingSet
from rapl.settings import make_settings

TRUE_CLASSES, DOMAINS = np.repeat(np.arange(4), 6), np.arange(24) % 2


def create_pseudo_labels(preset, novel_count=2):
    vectors = l2_normalize(np.eye(8)[TRUE_CLASSES] + 0.1 * np.random.default_rng(0).normal(size=(24, 8))).astype(
        np.float32
    )
    training_set = TrainingSet.create(
        np.arange(24), np.where(TRUE_CLASSES < 2, TRUE_CLASSES, NO_CLASS), novel_count, [0, 1]
    )
    training_set = replace(
        training_set, pretrained_vectors=vectors, domain_coordinates=np.zeros((24, 0)), batch_ids=DOMAINS
    )
    return compute_pseudo_labels(training_set, make_settings(preset), vectors)


def test_positives_share_a_class_and_prefer_another_domain():
    positives = create_pseudo_labels("quick").positive_indices.numpy()
    assert (TRUE_CLASSES[positives] == TRUE_CLASSES[:, None]).all()
    assert 0.8 < (DOMAINS[positives] != DOMAINS[:, None]).mean() < 1


def test_paper_recipe_uses_only_the_leaf_itself_as_positive():
    pseudo_labels = create_pseudo_labels("paper")
    assert pseudo_labels.positive_indices.tolist() == [[row] for row in range(24)]
    assert pseudo_labels.ensemble_assignments is None


def test_impure_cluster_gives_no_cross_class_positives():
    """With novel_count=1 both novel classes share a cluster, but not in every member of the ensemble."""
    positives = create_pseudo_labels("quick", novel_count=1).positive_indices.numpy()
    assert (TRUE_CLASSES[positives] == TRUE_CLASSES[:, None]).all()


def test_leaves_and_proxy_of_a_class_are_coassociated():
    pseudo_labels = create_pseudo_labels("quick")
    assignments = pseudo_labels.ensemble_assignments.numpy()
    row_classes = np.array([*TRUE_CLASSES, 0, 1, *pseudo_labels.novel_proxies.argmax(dim=1)])
    is_coassociated = ((assignments[:, None] == assignments) & (assignments >= 0)).any(axis=2)
    assert (is_coassociated == (row_classes[:, None] == row_classes)).all()
