"""Extract and cache the features of the leaves that have none."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...errors import RaplError
from ...features.reduction import FeatureBlock, fit_feature_block
from ...models.weights import fetch_weights
from ...progress import ProgressCallback
from ...storage.runs import get_run
from ...storage.store import ProjectStore
from ..cache.device_profile import save_device_profile
from ..cache.extractor_spec import PRELIMINARY_SPEC, ExtractorSpec
from ..cache.features import CachedFeatureBlock, FeatureCache, FeatureSet
from ..cache.images import LeafImageCache
from .adaptation import add_pseudo_label_scatter
from .loading import load_extractor
from .pipeline import reduce_features

PCA_SAMPLE_SIZE = 2000


def ensure_features(
    store: ProjectStore,
    cache: FeatureCache,
    run_id: int | None,
    progress: ProgressCallback,
    leaves: np.ndarray | None = None,
    *,
    supervised_leaf_ids: np.ndarray | None = None,
) -> FeatureSet:
    """Call `update_feature_block` for each extractor of a run's model, and return the complete features."""
    for spec in cache.get_specs(run_id):
        update_feature_block(store, cache, spec, progress, leaves, supervised_leaf_ids=supervised_leaf_ids)
    if (features := cache.get_features(run_id, leaves)) is None:
        raise RaplError("The project has no leaves. Import photos first.")
    return features


def update_feature_block(
    store: ProjectStore,
    cache: FeatureCache,
    spec: ExtractorSpec,
    progress: ProgressCallback,
    leaves: np.ndarray | None = None,
    *,
    supervised_leaf_ids: np.ndarray | None = None,
) -> None:
    """Add the missing `leaves` to one block.

    Args:
        leaves: by default all of the project's, and then a PCA that the project has outgrown is refitted.
        supervised_leaf_ids: the leaves whose labels may adapt a trained block; by default those of its run's classes.
    """
    cached = cache.read(spec)
    if leaves is None:
        leaves = store.get_labels().leaves
        if cached and cached.pca and 2 * cached.pca_sample_count < min(len(leaves), PCA_SAMPLE_SIZE):
            cached = None
    missing = np.random.default_rng(0).permutation(np.setdiff1d(leaves, cached.leaves) if cached else leaves)
    if not len(missing):
        return
    fetch_weights(spec.encoder, progress)
    extractor, images, message, done_count = load_extractor(spec), LeafImageCache(store), _get_progress_message(spec), 0

    start_time = time.monotonic()

    def iter_features(leaf_ids: np.ndarray) -> Iterator[np.ndarray]:
        nonlocal done_count
        for batch in images.iter_batches(
            leaf_ids, spec.image_size, extractor.batch_size, use_raw_image=spec.use_raw_image
        ):
            progress(message, done_count, len(missing))
            yield extractor.extract_features(batch)
            done_count += len(batch)

    if cached:
        embedded, block, pca, pca_sample_count = cached.leaves, cached.block, cached.pca, cached.pca_sample_count
    else:
        embedded = missing[:PCA_SAMPLE_SIZE]
        sample, pca_sample_count = np.concatenate(list(iter_features(embedded))), len(embedded)
        if spec.pooling == "regions":  # training changes the wide late layers most, so their share is not reduced
            block, pca = fit_feature_block(sample, 1.0 if spec.model else extractor.get_feature_scales())
        else:
            block, pca = FeatureBlock(reduce_features(sample, None), None), None
    remaining = missing[~np.isin(missing, embedded)]
    vectors = np.concatenate([block.vectors, *(reduce_features(batch, pca) for batch in iter_features(remaining))])
    embedded = np.concatenate([embedded, remaining])
    order = np.argsort(embedded)
    updated = CachedFeatureBlock(embedded[order], replace(block, vectors=vectors[order]), pca, pca_sample_count)
    if not cached and spec.model and (pretrained := cache.get_features(None)):
        labels = store.get_labels()
        if supervised_leaf_ids is None:
            class_ids = map(labels.decision_state.resolve_merged_class, get_run(store, spec.model.run_id).classes)
            supervised_leaf_ids = np.flatnonzero(np.isin(labels.class_of, list(class_ids)))
        features = pretrained.with_block(spec, updated)
        updated = replace(updated, block=add_pseudo_label_scatter(updated.block, features, labels, supervised_leaf_ids))
    cache.write(spec, updated)
    if not spec.model:
        megapixels = len(missing) * sum((view.image_size or spec.image_size) ** 2 for view in spec.views) / 1e6
        save_device_profile(store, time.monotonic() - start_time, megapixels, is_training=False)
    progress(message, len(missing), len(missing))


def _get_progress_message(spec: ExtractorSpec) -> str:
    if spec.model:
        return "Looking with the trained model"
    return "Taking a first look" if spec == PRELIMINARY_SPEC else "Looking at the leaves"
