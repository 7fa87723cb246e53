"""The cached features of the leaves, one file per extractor. Reading them does not import torch."""

import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import RaplError
from ...features.reduction import FeatureBlock, PcaTransform
from ...filesystem import NPZ_READ_ERRORS, atomic_write_path
from ...storage.runs import get_active_run_id, get_run, get_runs
from ...storage.store import ProjectStore
from .extractor_spec import PRELIMINARY_SPEC, ExtractorSpec, create_trained_spec, select_pretrained_spec


@dataclass(frozen=True)
class CachedFeatureBlock:
    leaves: np.ndarray  # ascending ids, one for each row of `block`
    block: FeatureBlock
    pca: PcaTransform | None = None
    pca_sample_count: int = 0
    version: str = ""  # changes with every write

    def select_leaves(self, leaves: np.ndarray) -> FeatureBlock:
        if np.array_equal(leaves, self.leaves):
            return self.block
        if not np.isin(leaves, self.leaves).all():
            raise RaplError("Some of these leaves have not been looked at yet. Find groups first (rapl discover).")
        return self.block.select_rows(np.searchsorted(self.leaves, leaves))


@dataclass(frozen=True)
class FeatureSet:
    """The available blocks of one model. Each covers all of `leaves`."""

    version: str
    leaves: np.ndarray
    cached_blocks: dict[ExtractorSpec, CachedFeatureBlock]
    is_complete: bool  # no block and no leaf is missing
    run_id: int | None

    def get_blocks(self, leaves: np.ndarray) -> list[FeatureBlock]:
        return [cached.select_leaves(leaves) for cached in self.cached_blocks.values()]

    def without_trained_block(self) -> "FeatureSet":
        """Return the blocks that depend on no label; or this very set, if all or none of its blocks are such."""
        pretrained = {spec: cached for spec, cached in self.cached_blocks.items() if not spec.model}
        return replace(self, cached_blocks=pretrained) if 0 < len(pretrained) < len(self.cached_blocks) else self

    def with_block(self, spec: ExtractorSpec, cached: CachedFeatureBlock) -> "FeatureSet":
        leaves = np.intersect1d(self.leaves, cached.leaves)
        return replace(self, leaves=leaves, cached_blocks=self.cached_blocks | {spec: cached})


class FeatureCache:
    def __init__(self, store: ProjectStore) -> None:
        self._store = store
        self._blocks_by_key: dict[str, tuple[int, CachedFeatureBlock]] = {}  # with the file's modification time
        self._trained_specs_by_run: dict[int, ExtractorSpec] = {}
        self._active: tuple[object, FeatureSet | None] = None, None

    def get_specs(self, run_id: int | None) -> tuple[ExtractorSpec, ...]:
        """Return the extractors of a run's model, the trained one last; for None, the pretrained one."""
        pretrained = select_pretrained_spec(self._store.get_labels().catalog.median_leaf_size)
        if run_id is None:
            return (pretrained,)
        if (trained := self._trained_specs_by_run.get(run_id)) is None:
            trained = self._trained_specs_by_run[run_id] = create_trained_spec(
                self._store, get_run(self._store, run_id)
            )
        assert trained.model
        return (pretrained, trained) if trained.model.settings.get_recipe().use_pretrained_features else (trained,)

    def get_active_features(self) -> FeatureSet | None:
        """Return the features of the model in use. The result is memoized."""
        run_id = get_active_run_id(self._store)
        versions = [cached and cached.version for cached in map(self.read, (PRELIMINARY_SPEC, *self.get_specs(run_id)))]
        key, active = (versions, self._store.get_labels().catalog.revision), self._active
        if active[0] != key:
            active = self._active = key, self.get_features(run_id)
        return active[1]

    def get_features(self, run_id: int | None, leaves: np.ndarray | None = None) -> FeatureSet | None:
        """Return the features of `leaves`, by default of the whole project; None if there are none.

        While the model's first block is missing, the preliminary block stands in for it.
        """
        model_specs = self.get_specs(run_id)
        specs = model_specs if self.read(model_specs[0]) else (PRELIMINARY_SPEC,)
        if (first := self.read(specs[0])) is None:
            return None
        requested = self._store.get_labels().leaves if leaves is None else leaves
        leaves = first.leaves[np.isin(first.leaves, requested)]
        blocks = {
            spec: cached for spec in specs if (cached := self.read(spec)) and np.isin(leaves, cached.leaves).all()
        }
        version = "+".join([*(cached.version for cached in blocks.values()), str(leaves.sum())])
        return FeatureSet(
            version, leaves, blocks, tuple(blocks) == model_specs and len(leaves) == len(requested), run_id
        )

    def read(self, spec: ExtractorSpec) -> CachedFeatureBlock | None:
        """Return None if the file is missing or unreadable."""
        path = self.get_path(spec)
        try:
            modified_time = path.stat().st_mtime_ns
            if self._blocks_by_key.get(path.stem, (None,))[0] != modified_time:
                self._blocks_by_key[path.stem] = modified_time, _load_block(path)
        except NPZ_READ_ERRORS:
            return None
        return self._blocks_by_key[path.stem][1]

    def write(self, spec: ExtractorSpec, cached: CachedFeatureBlock) -> None:
        """Store the block under a new version, and delete the files of all extractors that no model has."""
        arrays = {
            "token": uuid.uuid4().hex[:12],
            "leaves": cached.leaves,
            "vectors": cached.block.vectors,
            "fitted_on": cached.pca_sample_count,
        }
        arrays |= {} if cached.block.view_scatter is None else {"view_scatter": cached.block.view_scatter}
        arrays |= {} if cached.pca is None else {"centre": cached.pca.mean, "axes": cached.pca.components}
        with atomic_write_path(self.get_path(spec), durable=True) as temporary_path:
            np.savez(temporary_path, **arrays)  # type: ignore[arg-type]
        run_ids = [None, *(run.id for run in get_runs(self._store))]
        valid_paths = {self.get_path(valid_spec) for run_id in run_ids for valid_spec in self.get_specs(run_id)}
        valid_paths.add(self.get_path(spec))
        for path in set(self.get_path(spec).parent.glob("[!.]*.npz")) - valid_paths:
            path.unlink(missing_ok=True)

    def invalidate(self, run_id: int) -> None:
        self._trained_specs_by_run.pop(run_id, None)  # an out-of-memory retry changes the settings
        self.get_path(self.get_specs(run_id)[-1]).unlink(missing_ok=True)

    def get_path(self, spec: ExtractorSpec) -> Path:
        return self._store.cache_directory / "features" / f"{spec.cache_key}.npz"


def _load_block(path: Path) -> CachedFeatureBlock:
    with np.load(path, allow_pickle=False) as arrays:
        block = FeatureBlock(arrays["vectors"], arrays.get("view_scatter"))
        pca = PcaTransform(arrays["centre"], arrays["axes"]) if "axes" in arrays else None
        return CachedFeatureBlock(arrays["leaves"], block, pca, int(arrays["fitted_on"]), str(arrays["token"]))
