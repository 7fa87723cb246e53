"""Fit `rapl/clustering/calibration.json`, and cross-validate it across data sets.

    python -m benchmarks.fit_calibration DIRECTORY[:TABLE:COLUMN] ...

Each directory has a subdirectory per class. COLUMN of TABLE names the plant, year or photo, by whole values of which
the known classes are split. Run it again after any change to the features or the clustering. RAPL_BENCHMARK_CACHE names
the feature cache of `cached_cli`.
"""

import json
import sys
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from benchmarks.cached_cli import install_feature_cache
from benchmarks.calibration_episodes import Episode, iter_episodes
from rapl.clustering import calibration
from rapl.clustering.calibration import GROUP_CLASS, OTHER_KNOWN_CLASS, OTHER_NOVEL_CLASS
from rapl.clustering.metrics import compute_correct_mask

L2_PENALTY = 0.2
MAX_ROWS_PER_EPISODE = 150


@dataclass(frozen=True)
class Problem:
    """One episode as a choice among outcomes: the (samples, outcomes, coefficients) design, its mask and the truth."""

    design: np.ndarray
    mask: np.ndarray
    outcomes: np.ndarray

    def predict_probabilities(self, weights):
        return softmax(np.where(self.mask, self.design @ weights, -np.inf), axis=1)


def create_class_coefficients(features, values=None):
    """Return the coefficients of `compute_logits`, filled from the flat `values` or with zeros."""
    names_by_term = {
        "candidate": features.candidate_columns,
        "proposed_candidate": features.sample_columns,
        "group_class": features.sample_columns,
        "other_novel": ["is_named"],
        "other_known": features.group_columns,
    }
    values = iter(() if values is None else values)
    return {term: {name: float(next(values, 0)) for name in names} for term, names in names_by_term.items()}


def build_class_problem(episode: Episode):
    features, true_classes, groups = episode.features, episode.true_classes, episode.features.group_indices
    unit_vectors = np.eye(sum(map(len, create_class_coefficients(features).values())))
    design = [calibration.compute_logits(features, create_class_coefficients(features, row)) for row in unit_vectors]
    majority = np.array([np.bincount(true_classes[groups == group]).argmax() for group in range(groups.max() + 1)])
    is_candidate, mask = (
        features.candidate_classes[groups] == true_classes[:, None],
        calibration.get_outcome_mask(features),
    )
    outcomes = np.select(
        [is_candidate.any(axis=1), episode.is_known, mask[:, GROUP_CLASS] & (true_classes == majority[groups])],
        [is_candidate.argmax(axis=1), OTHER_KNOWN_CLASS, GROUP_CLASS],
        OTHER_NOVEL_CLASS,
    )
    return Problem(np.stack(design, axis=2, dtype=np.float32), mask, outcomes)


def build_accuracy_problem(episode: Episode):
    """Logistic regression, as a choice between wrong (0) and correct (1) under the Hungarian matching."""
    columns = np.column_stack(np.broadcast_arrays(*episode.features.sample_columns.values()))
    is_correct = compute_correct_mask(episode.true_classes, episode.features.group_indices)
    return Problem(np.stack([0 * columns, columns], axis=1), np.ones((len(columns), 2), bool), is_correct.astype(int))


def fit_weights(problems, episodes):
    """Minimize the L2-penalized cross-entropy by damped Newton steps. Each episode has a total of its `weight`."""
    rng, parts = np.random.default_rng(0), []
    for problem, episode in zip(problems, episodes, strict=True):
        rows = rng.permutation(len(problem.outcomes))[:MAX_ROWS_PER_EPISODE]
        row_weights = problem.mask[rows, problem.outcomes[rows]] * episode.weight / len(rows)
        parts.append((problem.design[rows], problem.mask[rows], problem.outcomes[rows], row_weights))
    *arrays, row_weights = map(np.concatenate, zip(*parts, strict=True))
    problem = Problem(*arrays)
    design, weights = problem.design, np.zeros(problem.design.shape[2])
    for step_size in [0.6] * 2 + [1.0] * 7:
        probabilities = problem.predict_probabilities(weights)
        residuals = (probabilities - np.eye(design.shape[1])[problem.outcomes]) * row_weights[:, None]
        centered = design - np.einsum("so,sof->sf", probabilities, design)[:, None]
        scaled = (centered * np.sqrt(probabilities * row_weights[:, None])[..., None]).reshape(-1, len(weights))
        hessian = scaled.T @ scaled + 2 * L2_PENALTY * np.eye(len(weights))
        weights -= step_size * np.linalg.solve(hessian, np.tensordot(residuals, design) + 2 * L2_PENALTY * weights)
    return weights


def fit_with_cross_validation(problems, episodes):
    """Return the weights from all episodes, and each episode's probabilities from a fit without its data set."""
    weights_by_dataset = {}
    for name in {episode.dataset_name for episode in episodes}:
        kept = [pair for pair in zip(problems, episodes, strict=True) if pair[1].dataset_name != name]
        weights_by_dataset[name] = fit_weights(*zip(*kept, strict=True))
    return fit_weights(problems, episodes), [
        problem.predict_probabilities(weights_by_dataset[episode.dataset_name])
        for problem, episode in zip(problems, episodes, strict=True)
    ]


def score_proposals(probabilities, problem, episode):
    """Return the calibration error over five bins, the mean overconfidence and the AUROC."""
    proposed = calibration.get_proposed_outcomes(episode.features)
    scores, is_correct = probabilities[np.arange(len(proposed)), proposed], proposed == problem.outcomes
    errors = np.bincount(np.minimum((5 * scores).astype(int), 4), scores - is_correct) / len(scores)
    return (
        np.abs(errors).sum(),
        errors.sum(),
        roc_auc_score(is_correct, scores) if 0 < is_correct.mean() < 1 else np.nan,
    )


def main(arguments):
    install_feature_cache()
    episodes = [episode for argument in arguments for episode in iter_episodes(*argument.split(":"))]
    class_problems, accuracy_problems = (
        list(map(build, episodes)) for build in (build_class_problem, build_accuracy_problem)
    )
    class_weights, class_predictions = fit_with_cross_validation(class_problems, episodes)
    accuracy_weights, accuracy_predictions = fit_with_cross_validation(accuracy_problems, episodes)
    accuracy_errors = np.array(
        [
            predictions[:, 1].mean() - problem.outcomes.mean()
            for predictions, problem in zip(accuracy_predictions, accuracy_problems, strict=True)
        ]
    )
    group_counts = np.array([len(episode.features.is_proposed) for episode in episodes])
    root_weights = np.sqrt([episode.weight for episode in episodes])
    variance_design = np.column_stack([root_weights, root_weights / group_counts])
    variances = nnls(variance_design, root_weights * accuracy_errors**2)[0]
    coefficients = create_class_coefficients(episodes[0].features, class_weights.round(3)) | {
        "accuracy": dict(zip(episodes[0].features.sample_columns, accuracy_weights.round(3), strict=True)),
        "accuracy_variance": dict(zip(("collection", "group"), variances.round(5), strict=True)),
    }
    calibration.COEFFICIENTS_PATH.write_text(json.dumps(coefficients, indent=2) + "\n", encoding="utf-8")

    scores = np.array(list(map(score_proposals, class_predictions, class_problems, episodes)))
    radii = calibration.INTERVAL_Z_SCORE * np.sqrt(variances[0] + variances[1] / group_counts)
    table = 100 * np.column_stack([scores, abs(accuracy_errors), abs(accuracy_errors) <= radii])
    print("Fitted without the set: calibration error, overconfidence, AUROC, error of the estimate, interval coverage")
    titles = np.array([f"{episode.dataset_name}, {episode.category}" for episode in episodes])
    for title in dict.fromkeys(titles):
        print(f"{title:28}", *(f"{value:6.1f}" for value in np.nanmean(table[titles == title], axis=0)))


if __name__ == "__main__":
    main(sys.argv[1:])
