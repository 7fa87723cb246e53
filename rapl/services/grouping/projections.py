"""The cached maps. One is computed per version of the features, so a decision never moves a point."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from ...errors import RaplError
from ...features.projection import project_pca, project_tsne, project_umap
from ...filesystem import NPZ_READ_ERRORS, atomic_write_path
from ...storage.store import ProjectStore
from .context import ClusteringContext

PROJECTION_METHODS = {"PCA": project_pca, "UMAP": project_umap, "t-SNE": project_tsne}


@dataclass(frozen=True)
class Projection:
    kind: str
    token: str  # the version of the features
    leaves: np.ndarray
    points: np.ndarray  # (leaves, 2)


def get_cached_projection(store: ProjectStore, kind: str, features_version: str) -> Projection | None:
    with suppress(*NPZ_READ_ERRORS), np.load(_get_path(store, kind), allow_pickle=False) as arrays:
        if str(arrays["token"]) == features_version:
            return Projection(kind, features_version, arrays["leaves"], arrays["points"])
    return None


def compute_projection(store: ProjectStore, kind: str, context: ClusteringContext) -> Projection:
    features = context.features
    if cached := get_cached_projection(store, kind, features.version):
        return cached
    os.environ.setdefault("NUMBA_CACHE_DIR", str(platformdirs.user_cache_path("rapl-studio") / "numba"))
    points = PROJECTION_METHODS[kind](context.get_vectors(features.leaves)).astype(np.float32)
    with atomic_write_path(_get_path(store, kind), durable=True) as temporary_path:
        np.savez(temporary_path, token=features.version, leaves=features.leaves, points=points)
    return Projection(kind, features.version, features.leaves, points)


def _get_path(store: ProjectStore, kind: str) -> Path:
    if kind not in PROJECTION_METHODS:
        raise RaplError(f"There is no map called {kind!r}. Choose one of {', '.join(PROJECTION_METHODS)}.")
    return store.cache_directory / "maps" / f"{kind}.npz"
