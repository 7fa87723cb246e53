"""Two-fold cross-validation over the known classes.

Whitening overfits the classes that it is fitted on, so each fold is measured in a space fitted on the other. Its
classes then behave like novel ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from ..constants import NO_CLASS
from .array_ops import encode_labels, l2_normalize, split_indices_by_cluster
from .nuisance import (
    Domains,
    NuisanceStrength,
    compute_domain_means,
    fit_domain_encoder,
    fit_nuisance_transform,
    sample_landmark_rows,
    scale_similarities,
)
from .reduction import FeatureBlock
from .whitening import whiten_held_out

MAX_SAMPLES_PER_CLASS = 50
MAX_SAMPLES_PER_FOLD = 600
MIN_CLASS_COUNT = 6  # with two or more samples; with fewer, a nuisance axis cannot be told from a class difference
MIN_CROSS_BATCH_CLASS_COUNT = 3
MIN_BATCH_EFFECT = 0.1
BATCH_GAIN_SCALE, MAX_BATCH_GAIN = 4.0, 3.0  # the gain overcompensates the effect, for the reason below
# A pairwise loss undervalues the links across domains that hold a cluster together, so the strongest setting within
# this factor of the lowest loss is chosen.
LOSS_TOLERANCE = 1.12
NEGLIGIBLE_LOSS = 0.02
_STRENGTHS = [
    NuisanceStrength(),
    NuisanceStrength(0.5),
    *(NuisanceStrength(1, gain) for gain in (0, 0.5, 1, 1.5, 2, 3)),
]
_INVERSE_TEMPERATURES = (0.5, 0.8, 1.2, 1.8, 2.6)


@dataclass(frozen=True)
class Fold:
    """Held-out labeled samples and the landmarks, whitened without the labels of the former."""

    rows: np.ndarray
    classes: np.ndarray
    vectors: np.ndarray
    domains: Domains
    landmark_vectors: np.ndarray
    landmark_domains: Domains

    @property
    def positive_mask(self) -> np.ndarray:
        return (self.classes[:, None] == self.classes) & ~np.eye(len(self.classes), dtype=bool)

    def compensate_vectors(self, strength: NuisanceStrength) -> np.ndarray:
        if not strength.centering:
            return self.vectors
        transform = fit_nuisance_transform(self.landmark_vectors, self.landmark_domains, strength)
        return transform.transform(self.vectors, self.domains)


def iter_folds(
    blocks: Sequence[FeatureBlock], classes: np.ndarray, batch_ids: np.ndarray | None = None
) -> Iterator[Fold]:
    """The domains are the batches if `batch_ids` is given, and are otherwise learned on the first block."""
    labeled_rows, landmark_rows = np.flatnonzero(classes != NO_CLASS), sample_landmark_rows(len(classes))
    members = [labeled_rows[indices] for indices in split_indices_by_cluster(encode_labels(classes[labeled_rows]))]
    for fold_members in filter(None, (members[::2], members[1::2])):
        held_out_rows, training_classes = np.concatenate(fold_members), classes.copy()
        training_classes[held_out_rows] = NO_CLASS
        rows = np.concatenate([rows[:: 1 + len(rows) // MAX_SAMPLES_PER_CLASS] for rows in fold_members])
        rows = rows[:MAX_SAMPLES_PER_FOLD]
        output_rows, count = np.concatenate([rows, landmark_rows]), len(rows)
        vectors = whiten_held_out(blocks, classes, held_out_rows=held_out_rows, output_rows=output_rows)
        encoder = fit_domain_encoder(blocks[0].vectors, training_classes, use_batches=batch_ids is not None)
        output_batch_ids = np.zeros_like(output_rows) if batch_ids is None else batch_ids[output_rows]
        domains = encoder.transform(blocks[0].vectors[output_rows], output_batch_ids)
        held_out, landmarks = slice(count), slice(count, None)
        yield Fold(
            rows,
            classes[rows],
            vectors[held_out],
            domains.select_rows(held_out),
            vectors[landmarks],
            domains.select_rows(landmarks),
        )


def select_nuisance_strength(
    blocks: Sequence[FeatureBlock], classes: np.ndarray, batch_ids: np.ndarray
) -> NuisanceStrength:
    """Use the batches if the known classes show that they matter and are not confounded; else the learned axes."""
    is_labeled = classes != NO_CLASS
    class_batch_pairs = np.unique(np.stack([classes[is_labeled], batch_ids[is_labeled]]), axis=1)
    cross_batch_class_count = (np.bincount(encode_labels(class_batch_pairs[0])) >= 2).sum()
    if cross_batch_class_count >= MIN_CROSS_BATCH_CLASS_COUNT:
        folds = list(iter_folds(blocks, classes, batch_ids))
        plain_loss, centered_loss = _compute_losses(folds, [NuisanceStrength(), NuisanceStrength(1)])
        effect = _estimate_batch_effect(folds)
        if centered_loss <= LOSS_TOLERANCE * plain_loss + NEGLIGIBLE_LOSS and effect > MIN_BATCH_EFFECT:
            return NuisanceStrength(1, min(BATCH_GAIN_SCALE * effect, MAX_BATCH_GAIN), use_batches=True)
    if (np.bincount(encode_labels(classes[is_labeled])) >= 2).sum() < MIN_CLASS_COUNT:
        return NuisanceStrength()
    losses = _compute_losses(list(iter_folds(blocks, classes)), _STRENGTHS)
    return _STRENGTHS[np.flatnonzero(losses <= LOSS_TOLERANCE * losses.min())[-1]]


def _estimate_batch_effect(folds: list[Fold]) -> float:
    """Return how much higher, relatively, the within-class similarity is within a batch than across batches."""
    within, across = [], []
    for fold in folds:
        centered = fold.compensate_vectors(NuisanceStrength(1))
        similarities, is_same_batch = centered @ centered.T, fold.domains.compute_affinity(fold.domains) > 0
        within.extend(similarities[fold.positive_mask & is_same_batch])
        across.extend(similarities[fold.positive_mask & ~is_same_batch])
    if not within or not across:
        return 0.0
    return float(np.mean(within)) / max(float(np.mean(across)), 1e-3) - 1


def _compute_losses(folds: list[Fold], strengths: list[NuisanceStrength]) -> np.ndarray:
    """Return each strength's contrastive loss of every positive pair against its negatives, at the best temperature."""
    losses = np.zeros((len(strengths), len(_INVERSE_TEMPERATURES)))
    for fold in folds:
        is_positive, is_negative = fold.positive_mask, fold.classes[:, None] != fold.classes
        if not is_positive.any() or not is_negative.any():
            continue
        means = compute_domain_means(fold.domains.compute_affinity(fold.landmark_domains), fold.landmark_vectors)
        affinity, anchor_rows = fold.domains.compute_affinity(fold.domains), np.nonzero(is_positive)[0]
        for index, strength in enumerate(strengths):
            centered = l2_normalize(fold.vectors - strength.centering * means)
            similarities = scale_similarities(centered @ centered.T, affinity, strength.gain)
            similarities /= similarities[is_negative].std() + 1e-9
            for column, scale in enumerate(_INVERSE_TEMPERATURES):
                negative_scores = logsumexp(np.where(is_negative, scale * similarities, -np.inf), axis=1)
                margins = scale * similarities[is_positive] - negative_scores[anchor_rows]
                losses[index, column] += np.logaddexp(0, -margins).mean()
    return losses.min(axis=1)
