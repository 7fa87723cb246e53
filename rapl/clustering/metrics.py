"""Clustering accuracy, retrieval precision and the confidence interval of a mean."""

import numpy as np

from ..constants import NO_CLASS
from ..features.array_ops import encode_labels


def compute_correct_mask(true_classes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return whether each sample is correct under the Hungarian matching of clusters to classes."""
    from scipy.optimize import linear_sum_assignment

    true_classes, clusters = encode_labels(true_classes), encode_labels(clusters)
    contingency = np.zeros((clusters.max() + 1, true_classes.max() + 1), int)
    np.add.at(contingency, (clusters, true_classes), 1)
    matched_classes = np.full(len(contingency), NO_CLASS)
    rows, columns = linear_sum_assignment(contingency, maximize=True)
    matched_classes[rows] = columns
    return matched_classes[clusters] == true_classes


def compute_average_precisions(vectors: np.ndarray, classes: np.ndarray, unit_ids: np.ndarray) -> np.ndarray:
    """Return each class's mean average precision, with each of its samples as the query, in the order of class ids.

    Args:
        vectors: the queries, followed by any distractors.
        classes: of the queries. Each has at least two.
        unit_ids: of the queries, or 0. A query ignores its class's samples of its own unit, unless there are no others.
    """
    precisions = np.empty(len(classes))
    for row, similarities in enumerate(vectors[: len(classes)] @ vectors.T):
        is_same_class = classes == classes[row]
        is_positive = is_same_class & (unit_ids != unit_ids[row])
        if not (unit_ids[row] and is_positive.any()):
            is_positive = is_same_class & (np.arange(len(classes)) != row)
        positives = np.sort(similarities[: len(classes)][is_positive])[::-1]
        negatives, ranks = np.delete(similarities, np.flatnonzero(is_same_class)), 1 + np.arange(len(positives))
        precisions[row] = (ranks / (ranks + (negatives >= positives[:, None]).sum(axis=1))).mean()
    class_indices = encode_labels(classes)
    return np.bincount(class_indices, precisions) / np.bincount(class_indices)


def compute_mean_interval(values: np.ndarray, lower_bound: float) -> tuple[float, float, float]:
    """Return the mean of two or more `values` and its 90% Student's t interval, clipped to [`lower_bound`, 1]."""
    from scipy.special import stdtrit

    mean, radius = float(values.mean()), float(stdtrit(len(values) - 1, 0.95) * values.std(ddof=1) / len(values) ** 0.5)
    return mean, max(mean - radius, lower_bound), min(mean + radius, 1.0)
