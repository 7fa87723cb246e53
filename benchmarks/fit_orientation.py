"""Fit the template of `rapl.preprocessing.orientation`, and measure its error on other leaves.

    python -m benchmarks.fit_orientation TRAINING_DIRECTORY ANCHOR_DIRECTORY TEST_DIRECTORY

The first and the last hold JPEGs of leaves on white with the base at the top; each is rotated by a random angle.
ANCHOR_DIRECTORY holds leaves of other species in any orientation. Their target is the geometric estimate, so that the
template does not override it.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from rapl.preprocessing.boxes import crop_to_box
from rapl.preprocessing.orientation import (
    CANDIDATE_ANGLES,
    HARMONIC_COUNT,
    compute_geometric_scores,
    compute_template_features,
)
from rapl.preprocessing.segmentation import segment_leaves

MAX_SAMPLE_COUNT = 1200
MAX_ERROR_DEGREES = 30
FEATURE_SCALE, L2_PENALTY, TARGET_CONCENTRATION = 3, 1e-4, 100


def load_samples(directory, *, is_upright=True):
    """Return the (leaves, angles, features) design tensor, the geometric score first, and each true tip angle."""
    rng, features, angles = np.random.default_rng(0), [], []
    for path in rng.permutation(sorted(Path(directory).rglob("*.jpg")))[:MAX_SAMPLE_COUNT]:
        degrees = rng.uniform(0, 360) * is_upright
        image = np.asarray(Image.open(path).convert("RGB").rotate(degrees, Image.BICUBIC, True, fillcolor="white"))
        for leaf in segment_leaves(image)[:1]:
            scores = compute_geometric_scores(crop_to_box(image, leaf.box), leaf.mask)
            features.append(np.column_stack([scores, FEATURE_SCALE * compute_template_features(leaf.mask)]))
            angles.append(np.radians(90 - degrees) if is_upright else CANDIDATE_ANGLES[scores.argmax()])
    return np.array(features), np.array(angles)


def fit_weights(features, angles):
    """Minimize the cross-entropy of a softmax over the candidate angles."""
    targets = softmax(TARGET_CONCENTRATION * np.cos(CANDIDATE_ANGLES - angles[:, None]), axis=1)

    def compute_loss_and_gradient(weights):
        scores = features @ weights
        loss = (logsumexp(scores, axis=1) - (scores * targets).sum(axis=1)).mean() + L2_PENALTY * weights @ weights
        return loss, np.tensordot(softmax(scores, axis=1) - targets, features) / len(scores) + 2 * L2_PENALTY * weights

    return minimize(compute_loss_and_gradient, np.zeros(features.shape[2]), jac=True, method="L-BFGS-B").x


def main(training_directory, anchor_directory, test_directory):
    samples = load_samples(training_directory), load_samples(anchor_directory, is_upright=False)
    weights = fit_weights(*map(np.concatenate, zip(*samples, strict=True)))
    print("TEMPLATE =", (FEATURE_SCALE * weights[1:] / weights[0]).reshape(HARMONIC_COUNT, -1).round(2).tolist())
    features, angles = load_samples(test_directory)
    for title, scores in (("without the template", features[..., 0]), ("with it", features @ weights)):
        errors = np.degrees(np.arccos(np.cos(CANDIDATE_ANGLES[scores.argmax(axis=1)] - angles)))
        print(f"{title}: {(errors > MAX_ERROR_DEGREES).mean():.1%} are off by more than {MAX_ERROR_DEGREES} degrees")


if __name__ == "__main__":
    main(*sys.argv[1:])
