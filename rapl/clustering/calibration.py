"""The probability of each unlabeled sample's class, by a conditional logit model, and the expected accuracy.

The outcomes of a sample are its group's candidate classes, then the three that are named below.
benchmarks/fit_calibration.py writes the coefficients.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from ..constants import NO_CLASS
from .calibration_features import CANDIDATE_COUNT, CalibrationFeatures, FeatureColumns

COEFFICIENTS_PATH = Path(__file__).with_name("calibration.json")
# The most frequent class of a group that has no proposed class, if it is novel; any other novel class; any other known.
GROUP_CLASS, OTHER_NOVEL_CLASS, OTHER_KNOWN_CLASS = range(CANDIDATE_COUNT, CANDIDATE_COUNT + 3)
MAX_PROBABILITY = 0.99  # the fit has no evidence for more
INTERVAL_Z_SCORE = 1.645  # for 90%

type Coefficients = dict[str, dict[str, float]]  # by term and feature name


@dataclass(frozen=True)
class SampleProbabilities:
    proposal: np.ndarray  # (samples,): of the group's proposed class or, if it has none, of GROUP_CLASS
    novel: np.ndarray  # (samples,): of any novel class
    candidates: np.ndarray  # (samples, CANDIDATE_COUNT)


@cache
def load_coefficients() -> Coefficients:
    return json.loads(COEFFICIENTS_PATH.read_text(encoding="utf-8"))


def predict_probabilities(features: CalibrationFeatures) -> SampleProbabilities:
    logits = np.where(get_outcome_mask(features), compute_logits(features, load_coefficients()), -np.inf)
    probabilities, outcomes = softmax(logits, axis=1), get_proposed_outcomes(features)
    probabilities[features.is_constrained] = np.eye(logits.shape[1])[outcomes[features.is_constrained]]
    probabilities = np.minimum(probabilities, MAX_PROBABILITY)
    return SampleProbabilities(
        proposal=probabilities[np.arange(len(outcomes)), outcomes],
        novel=np.minimum(probabilities[:, GROUP_CLASS] + probabilities[:, OTHER_NOVEL_CLASS], MAX_PROBABILITY),
        candidates=probabilities[:, :CANDIDATE_COUNT],
    )


def predict_accuracy(features: CalibrationFeatures) -> tuple[float, float, float]:
    """Return the expected clustering accuracy of the unlabeled samples, and the bounds of its 90% interval."""
    coefficients = load_coefficients()
    probabilities = expit(_compute_linear_term(features.sample_columns, coefficients["accuracy"]))
    accuracy = min(float(np.where(features.is_constrained, 1, probabilities).mean()), MAX_PROBABILITY)
    variances, group_count = coefficients["accuracy_variance"], len(features.is_proposed)
    radius = INTERVAL_Z_SCORE * (variances["collection"] + variances["group"] / group_count) ** 0.5
    return accuracy, max(accuracy - radius, 0.0), min(accuracy + radius, 1.0)


def compute_logits(features: CalibrationFeatures, coefficients: Coefficients) -> np.ndarray:
    """Return the (samples, outcomes) logits, which are linear in `coefficients`."""
    groups, columns = features.group_indices, features.sample_columns
    logits = np.zeros((len(groups), OTHER_KNOWN_CLASS + 1))
    logits[:, :CANDIDATE_COUNT] = _compute_linear_term(features.candidate_columns, coefficients["candidate"])[groups]
    membership = _compute_linear_term(columns, coefficients["proposed_candidate"])
    logits[:, :CANDIDATE_COUNT] += features.is_proposed[groups] * membership[:, None]
    logits[:, GROUP_CLASS] = _compute_linear_term(columns, coefficients["group_class"])
    logits[:, OTHER_NOVEL_CLASS] = coefficients["other_novel"]["is_named"] * features.is_proposed.any(axis=1)[groups]
    logits[:, OTHER_KNOWN_CLASS] = _compute_linear_term(features.group_columns, coefficients["other_known"])[groups]
    return logits


def get_outcome_mask(features: CalibrationFeatures) -> np.ndarray:
    """Return which of the (samples, outcomes) are possible."""
    is_candidate, is_named = features.candidate_classes != NO_CLASS, features.is_proposed.any(axis=1)
    mask = np.column_stack([is_candidate, ~is_named, np.ones_like(is_named), is_candidate.all(axis=1)])
    return mask[features.group_indices]


def get_proposed_outcomes(features: CalibrationFeatures) -> np.ndarray:
    is_proposed = features.is_proposed
    return np.where(is_proposed.any(axis=1), is_proposed.argmax(axis=1), GROUP_CLASS)[features.group_indices]


def _compute_linear_term(columns: FeatureColumns, coefficients: dict[str, float]) -> np.ndarray:
    return np.asarray(sum(coefficients[name] * column for name, column in columns.items()))
