"""Train and cluster once per seed, through the same services as a project."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...clustering.constrained import Constraints, cluster_with_constraints
from ...clustering.kmeans import cluster_with_kmeans
from ...clustering.statistics import get_cluster_classes
from ...constants import NO_CLASS
from ...errors import RaplError
from ...progress import ProgressCallback, ignore_progress
from ...settings import TrainingSettings
from ...storage import runs
from ...storage.database import get_timestamp
from ..cache.features import FeatureCache
from ..embedding.extraction import ensure_features
from ..grouping.context import ClusteringContext
from ..grouping.options import DiscoveryOptions
from ..training.fit import FitRequest, fit_model
from ..training.lifecycle import apply_dataset_defaults, resolve_settings
from ..training.training_set import TrainingSet
from .dataset import EvaluationDataset, Split, load_dataset
from .results import EvaluationResult, Metrics, MetricsByProtocol, score_clusters, score_proposed_classes


def evaluate(
    dataset: Path | str,
    *,
    preset: str | None = None,
    protocol: str = "ncd",
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    seeds: int = 3,
    test_share: float = 0.5,
    test_on: Path | str | None = None,
    untrained: bool = False,
    mixed: bool = False,
    unknown_count: bool = False,
    long_tail: bool = False,
    table: Path | str | None = None,
    split_column: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[EvaluationResult]:
    """Train and score once for each seed and each of `variants`, which are titled overrides of the preset.

    Half of the classes are known: the first half in the UFG layout, and a seeded half in class directories.

    Args:
        protocol: "gcd" is `mixed` with the paper's GCD sampling and augmentation.
        mixed: half of each known class is unlabeled too.
        unknown_count: estimate the number of novel classes.
        long_tail: keep from 10% to 100% of each novel class.
        table: a table of files with further columns, such as the plant or the year.
        split_column: a column whose values are not separated within a class, by `mixed` or by the test split.
    """
    if protocol not in ("ncd", "gcd"):
        raise RaplError(f"protocol must be 'ncd' or 'gcd'; got {protocol!r}.")
    if seeds < 1 or not 0 <= test_share < 1:
        raise RaplError(f"seeds must be at least 1 and test_share in [0, 1); got {seeds} and {test_share}.")
    resolved = {
        title: resolve_settings(preset, {"gcd": protocol == "gcd", **overrides})
        for title, overrides in (variants or {"": {}}).items()
    }
    results = []
    with load_dataset(
        Path(dataset),
        test_path=Path(test_on) if test_on else None,
        test_fraction=test_share,
        table_path=Path(table) if table else None,
        split_column=split_column,
        progress=progress,
    ) as data:
        is_mixed = mixed or protocol == "gcd"
        evaluator = _Evaluator(data, FeatureCache(data.store), progress, is_mixed, unknown_count, long_tail, untrained)
        for title, (preset_name, settings) in resolved.items():
            settings = apply_dataset_defaults(data.store, settings, data.train_leaves)
            seeded = (settings.model_copy(update={"seed": settings.seed + offset}) for offset in range(seeds))
            full_title = f"{'untrained' if untrained else preset_name} {title}".strip()
            results.append(EvaluationResult(full_title, settings, list(map(evaluator.evaluate_seed, seeded))))
    return results


@dataclass(frozen=True)
class _Evaluator:
    data: EvaluationDataset
    cache: FeatureCache
    progress: ProgressCallback
    mixed: bool
    unknown_count: bool
    long_tail: bool
    untrained: bool

    def evaluate_seed(self, settings: TrainingSettings) -> MetricsByProtocol:
        split = self.data.sample_split(settings.seed, mixed=self.mixed, long_tail=self.long_tail)
        run_id = None if self.untrained else self._train_model(split, settings)
        use_kmeans = not (self.untrained or settings.get_recipe().use_constrained_clustering)
        kmeans_seed = settings.seed if use_kmeans else None
        if len(self.data.test_leaves):
            self._create_context(split, run_id)  # first, so that PCA and adaptation are not fitted on test leaves
            ensure_features(self.data.store, self.cache, run_id, self.progress, self.data.test_leaves)
        context = self._create_context(split, run_id)
        title = "GCD, unlabeled train split" if self.mixed else "task-aware, unlabeled train split"
        metrics = {title: self._score_train_split(context, split, kmeans_seed)}
        if len(self.data.test_leaves):
            metrics["task-agnostic, test split"] = self._score_test_split(context, split, kmeans_seed)
        return metrics

    def _create_context(self, split: Split, run_id: int | None) -> ClusteringContext:
        store, supervised_leaf_ids = self.data.store, split.leaves[~split.is_hidden]
        if run_id is None:  # shared by all seeds, whichever leaves each keeps
            ensure_features(store, self.cache, None, self.progress, self.data.train_leaves)
        features = ensure_features(
            store, self.cache, run_id, self.progress, split.leaves, supervised_leaf_ids=supervised_leaf_ids
        )
        novel_count, labels = None if self.unknown_count else self._count_novel_classes(split), store.get_labels()
        options = DiscoveryOptions(novel_count, only_new=not self.mixed, known=list(labels.classes))
        return ClusteringContext(features, labels, options, hidden_leaf_ids=split.leaves[split.is_hidden])

    def _count_novel_classes(self, split: Split) -> int:
        return len(self.data.class_ids) - len(split.known_class_ids)

    def _train_model(self, split: Split, settings: TrainingSettings) -> int:
        store, recipe = self.data.store, settings.get_recipe()
        if recipe.use_pretrained_features or self.unknown_count:
            training_set = TrainingSet.from_context(self._create_context(split, None), recipe)
        else:
            classes = np.where(split.is_hidden, NO_CLASS, store.get_labels().class_of[split.leaves])
            closed_class_ids = [] if self.mixed else split.known_class_ids.tolist()
            training_set = TrainingSet.create(split.leaves, classes, self._count_novel_classes(split), closed_class_ids)
        run_id, stored_settings = runs.get_next_run_id(store), settings.model_dump(mode="json")
        runs.save_run(
            store, runs.Run(id=run_id, preset="", settings=stored_settings, device="", started=get_timestamp())
        )
        runs.get_model_path(store, run_id - 1).unlink(missing_ok=True)
        checkpoint_path = runs.get_checkpoint_path(store, run_id)
        checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
        fit_model(
            store,
            FitRequest(training_set, settings, None, checkpoint_path, runs.get_model_path(store, run_id)),
            self.progress,
            on_losses=lambda step, losses: None,
            on_retry=lambda settings, message: warnings.warn(message, stacklevel=1),
        )
        checkpoint_path.unlink(missing_ok=True)
        return run_id

    def _score_train_split(self, context: ClusteringContext, split: Split, kmeans_seed: int | None) -> Metrics:
        true_classes = context.labels.class_of[split.leaves[split.is_hidden]]
        if kmeans_seed is not None:
            count = len(np.unique(context.compute_clusters()[split.is_hidden] if self.unknown_count else true_classes))
            clusters = cluster_with_kmeans(context.pipeline.vectors[split.is_hidden], count, kmeans_seed)
            return score_clusters(true_classes, clusters, split.known_class_ids)
        all_clusters = context.compute_clusters()
        clusters = all_clusters[split.is_hidden]
        proposed_classes = get_cluster_classes(all_clusters, context.classes)[clusters]
        metrics = score_clusters(true_classes, clusters, split.known_class_ids)
        if self.mixed or self.unknown_count:
            metrics |= score_proposed_classes(true_classes, clusters, proposed_classes, split.known_class_ids)
        return metrics

    def _score_test_split(self, context: ClusteringContext, split: Split, kmeans_seed: int | None) -> Metrics:
        """Cluster the test leaves by themselves, in the space that was fitted on the train split."""
        leaves = self.data.test_leaves
        true_classes, vectors = context.labels.class_of[leaves], context.pipeline.transform_leaves(leaves)
        count = len(np.unique(true_classes))
        if kmeans_seed is None or self.unknown_count:
            clusters = cluster_with_constraints(
                vectors,
                Constraints.create_empty(len(leaves)),
                similarity_threshold=context.similarity_scale.threshold,
                novel_count=None if self.unknown_count else count,
                count_estimation_vectors=context.pipeline.pretrained.transform_leaves(leaves),
            )
            count = len(np.unique(clusters))
        if kmeans_seed is not None:
            clusters = cluster_with_kmeans(vectors, count, kmeans_seed)
        return score_clusters(true_classes, clusters, split.known_class_ids)
