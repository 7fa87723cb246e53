"""Clustering episodes on a fully labeled data set, across protocols and collection sizes, for `fit_calibration`."""

from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rapl.clustering.calibration_features import CalibrationFeatures
from rapl.features.reduction import fit_feature_block
from rapl.progress import ignore_progress
from rapl.services.cache.features import CachedFeatureBlock, FeatureCache, FeatureSet
from rapl.services.cache.images import LeafImageCache
from rapl.services.embedding import extraction
from rapl.services.evaluation.dataset import load_dataset
from rapl.services.grouping.context import ClusteringContext
from rapl.services.grouping.options import DiscoveryOptions
from rapl.services.grouping.scoring import compute_group_features

FIRST_SEED = 4  # the benchmarks report lower seeds
SMALL_CLASS_COUNTS = (30, 12, 6)


@dataclass(frozen=True, kw_only=True)
class Protocol:
    known_fraction: float = 0.5
    is_mixed: bool = True
    only_new: bool = False
    has_count: bool = False
    has_long_tail: bool = False
    has_plants: bool = False
    has_batches: bool = False
    weight: float = 1.0
    seed_count: int = 2


DEFAULT_PROTOCOL = Protocol(weight=6, seed_count=6)
PROTOCOLS = [
    DEFAULT_PROTOCOL,
    Protocol(has_count=True),
    Protocol(has_long_tail=True),
    Protocol(is_mixed=False),
    Protocol(is_mixed=False, only_new=True),
    Protocol(is_mixed=False, only_new=True, has_count=True),
    Protocol(known_fraction=0, weight=0.3),
    Protocol(known_fraction=0.15, weight=0.3),
    Protocol(known_fraction=0.9),
    Protocol(has_plants=True, weight=3),
    Protocol(has_batches=True, weight=3),
]


@dataclass(frozen=True)
class Episode:
    dataset_name: str
    category: str  # "default", "other protocols" or "small"
    weight: float
    features: CalibrationFeatures
    true_classes: np.ndarray  # of the unlabeled leaves
    is_known: np.ndarray


def iter_episodes(directory, table=None, column=None):
    options = {"table_path": table and Path(table), "split_column": column, "progress": ignore_progress}
    with load_dataset(Path(directory), test_path=None, test_fraction=0, **options) as data:
        (spec,) = FeatureCache(data.store).get_specs(None)
        extractor, labels, leaves = extraction.load_extractor(spec), data.store.get_labels(), data.train_leaves
        batches = LeafImageCache(data.store).iter_batches(leaves, spec.image_size, extractor.batch_size)
        raw_features = np.concatenate(list(map(extractor.extract_features, batches)))

        def fit_features(class_ids):
            rows = np.isin(labels.class_of[leaves], class_ids)
            block, _ = fit_feature_block(raw_features[rows], extractor.get_feature_scales())
            return FeatureSet("", leaves[rows], {spec: CachedFeatureBlock(leaves[rows], block)}, True, None)

        all_features = fit_features(data.class_ids)
        has_batches = bool(column) and len(np.unique(data.unit_ids[leaves])) < len(data.class_ids) / 4
        for class_count in [len(data.class_ids), *(n for n in SMALL_CLASS_COUNTS if n < len(data.class_ids))]:
            is_full = class_count == len(data.class_ids)
            for index, protocol in enumerate(PROTOCOLS):
                if (protocol.has_plants and not column) or (protocol.has_batches and not has_batches):
                    continue
                for seed in range(FIRST_SEED, FIRST_SEED + protocol.seed_count):
                    rng = np.random.default_rng([seed, index, class_count])
                    class_ids = rng.permutation(data.class_ids)[:class_count]
                    features = all_features if is_full else fit_features(class_ids)
                    context = create_context(data, features, class_ids, protocol, rng)
                    calibration_features = compute_group_features(
                        context, context.compute_clusters(), context.similarity_scale
                    )[0]
                    true_classes = labels.class_of[context.leaves[calibration_features.rows]]
                    yield Episode(
                        Path(directory).name,
                        ("default" if protocol is DEFAULT_PROTOCOL else "other protocols") if is_full else "small",
                        protocol.weight * (3 if is_full else 0.7),
                        calibration_features,
                        true_classes,
                        np.isin(true_classes, context.classes),
                    )


def create_context(data, features, class_ids, protocol, rng):
    labels = copy(data.store.get_labels())
    known_count = int(protocol.known_fraction * len(class_ids))
    split = data.split_classes(
        *np.split(class_ids, [known_count]), rng, mixed=protocol.is_mixed, long_tail=protocol.has_long_tail
    )
    labels.catalog = catalog = copy(labels.catalog)
    plant_ids = 1 + np.unique(np.stack([labels.class_of, data.unit_ids]), axis=1, return_inverse=True)[1]
    catalog.plant_ids, catalog.batch_ids = plant_ids * protocol.has_plants, data.unit_ids * protocol.has_batches
    novel_count = len(class_ids) - known_count if protocol.has_count else None
    return ClusteringContext(
        FeatureSet("", split.leaves, features.cached_blocks, True, None),
        labels,
        DiscoveryOptions(novel_count, only_new=protocol.only_new, known=list(labels.classes)),
        hidden_leaf_ids=split.leaves[split.is_hidden],
    )
