"""Projects of any size with synthetic features, for tests and benchmarks that do not need the encoder."""

import json
import os

import numpy as np

import rapl
from rapl.datasets.synthetic import draw_leaf, generate_cultivars
from rapl.features.reduction import FeatureBlock
from rapl.services.cache.features import CachedFeatureBlock, FeatureCache
from rapl.services.cache.images import LeafImageCache
from rapl.storage.catalog import increment_revision
from rapl.storage.store import ProjectStore

DISTINCT_IMAGE_COUNT = 12


def create_synthetic_blocks(true_classes, *, width=384, noise=1.0, seed=0, domains=None):
    """Return a list of one block, in which classes differ along a quarter of the axes, with isotropic noise.

    `domains`, 0 or 1 for each leaf, adds an offset per domain, and a smaller one per class and domain.
    """
    rng, class_count = np.random.default_rng(seed), true_classes.max() + 1
    vectors = noise * rng.standard_normal((len(true_classes), width), np.float32)
    vectors[:, : width // 4] += 1.8 * rng.standard_normal((class_count, width // 4), np.float32)[true_classes]
    if domains is not None:
        vectors += 0.6 * rng.standard_normal((class_count, 2, width), np.float32)[true_classes, domains]
        vectors += rng.standard_normal((2, width), np.float32)[domains]
    return [FeatureBlock(vectors, 0.3 * np.eye(width, dtype=np.float32))]


def write_synthetic_features(store, leaves, true_classes, **block_options):
    (block,) = create_synthetic_blocks(true_classes, **block_options)
    cache = FeatureCache(store)
    cache.write(cache.get_specs(None)[0], CachedFeatureBlock(leaves, block))


def create_synthetic_project(directory, leaf_count, class_count, *, images=True, two_domains=False, **block_options):
    """Label half of the leaves of half of the classes. Returns each leaf's true class, indexed by leaf id."""
    true_classes = np.arange(leaf_count) % class_count
    domains = np.arange(leaf_count) // class_count % 2 if two_domains else None
    store, rng = ProjectStore(directory, create=True), np.random.default_rng(0)
    photo_directory, image_directory = directory / "uploads/made-up", store.cache_directory / "synthetic"
    photo_directory.mkdir(parents=True)
    image_directory.mkdir(parents=True)
    for index, cultivar in enumerate(
        generate_cultivars(min(class_count, DISTINCT_IMAGE_COUNT), seed=0) if images else []
    ):
        (image_directory / f"{index}.jpg").write_bytes(rapl.encode_jpeg(draw_leaf(cultivar, rng)))
    with store.db.transaction():
        db, labels = store.db, store.get_labels()
        db.execute("INSERT INTO sources (id, name, root) VALUES (1, 'made-up', 'uploads/made-up')")
        known_ids = [store.resolve_given_class(f"Known {index}", labels) for index in range(class_count // 2)]
        for leaf, true_class in enumerate(true_classes.tolist(), 1):
            columns = json.dumps({"day": f"day {leaf % 3}", "plant": f"{true_class}-{(leaf - 1) // class_count // 2}"})
            db.execute("INSERT INTO images VALUES (?, 384, 384, 0, ?)", leaf, bytes(768))
            db.execute("INSERT INTO photos VALUES (?1, 1, ?2, 1, 1, ?1, NULL, ?3)", leaf, f"{leaf:06d}.jpg", columns)
            db.execute("INSERT INTO leaves VALUES (?1, ?1, 0, 0, 1, 1, '')", leaf)
            if true_class < len(known_ids) and leaf <= leaf_count // 2:
                db.execute("INSERT INTO claims VALUES (?, NULL, ?, 'folder')", leaf, known_ids[true_class])
            for path in [photo_directory / f"{leaf:06d}.jpg", LeafImageCache(store)._get_path(leaf)] * images:
                path.parent.mkdir(parents=True, exist_ok=True)
                os.link(image_directory / f"{true_class % DISTINCT_IMAGE_COUNT}.jpg", path)
        increment_revision(db)
    write_synthetic_features(store, np.arange(1, leaf_count + 1), true_classes, domains=domains, **block_options)
    store.db.close()
    return np.concatenate([[-1], true_classes])
