"""The metrics of an evaluation, in per cent, and their summary over seeds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from ...clustering.metrics import compute_correct_mask
from ...constants import NO_CLASS
from ...settings import TrainingSettings

METRIC_NAMES = ("All", "Old", "New", "NMI", "ARI", "Count error", "Name precision", "Name recall")

type Metrics = dict[str, float]
type MetricsByProtocol = dict[str, Metrics]


@dataclass(frozen=True)
class EvaluationResult:
    title: str
    settings: TrainingSettings
    seeds: list[MetricsByProtocol]

    def summary(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Return the mean and standard deviation of each metric over the seeds."""

        def summarize(protocol: str, name: str) -> tuple[float, float]:
            values = [seed[protocol][name] for seed in self.seeds if name in seed[protocol]]
            return float(np.mean(values)), float(np.std(values))

        return {
            protocol: {name: summarize(protocol, name) for name in metrics}
            for protocol, metrics in self.seeds[0].items()
        }

    def table(self) -> str:
        summary = self.summary()
        names = [name for name in METRIC_NAMES if any(name in metrics for metrics in summary.values())]
        lines = [f"{self.title:34}" + "".join(f"{name:>16}" for name in names)]
        for protocol, metrics in summary.items():
            cells = ("{:.1f} +- {:.1f}".format(*metrics[name]) if name in metrics else "" for name in names)
            lines.append(f"{protocol:34}" + "".join(f"{cell:>16}" for cell in cells))
        return "\n".join(lines)

    def as_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "settings": self.settings.model_dump(),
            "summary": self.summary(),
            "seeds": self.seeds,
        }


def score_clusters(true_classes: np.ndarray, clusters: np.ndarray, known_class_ids: np.ndarray) -> Metrics:
    is_correct, is_known = compute_correct_mask(true_classes, clusters), np.isin(true_classes, known_class_ids)
    metrics = {
        "All": is_correct.mean(),
        "NMI": normalized_mutual_info_score(true_classes, clusters),
        "ARI": adjusted_rand_score(true_classes, clusters),
    }
    metrics |= {name: is_correct[mask].mean() for name, mask in (("Old", is_known), ("New", ~is_known)) if mask.any()}
    return {name: 100 * float(value) for name, value in metrics.items()}


def score_proposed_classes(
    true_classes: np.ndarray, clusters: np.ndarray, proposed_classes: np.ndarray, known_class_ids: np.ndarray
) -> Metrics:
    """Score the number of novel clusters and, if known classes occur, the proposed classes (NO_CLASS for novel)."""
    is_known, is_named = np.isin(true_classes, known_class_ids), proposed_classes != NO_CLASS
    novel_count = len(np.unique(true_classes[~is_known]))
    metrics = {"Count error": abs(len(np.unique(clusters[~is_named])) - novel_count) / novel_count}
    if is_known.any():
        correct_count = (proposed_classes == true_classes).sum()
        metrics |= {
            "Name precision": correct_count / max(is_named.sum(), 1),
            "Name recall": correct_count / is_known.sum(),
        }
    return {name: 100 * float(value) for name, value in metrics.items()}
