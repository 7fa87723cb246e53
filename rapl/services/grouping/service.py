"""Cache the proposals, and keep them current with the features and the decisions."""

from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from ...errors import RaplError
from ...storage.decision_log import Decision
from ...storage.labels import Labels
from ...storage.store import ProjectStore
from ..cache.features import FeatureCache
from .context import ClusteringContext
from .options import load_discovery_options
from .proposals import Proposals
from .regrouping import RegroupingState, regroup_leaves

MAX_CACHED_GROUPINGS = 50  # one per decision, so that undo and redo restore identical groups


class GroupingService:
    def __init__(self, store: ProjectStore, features: FeatureCache) -> None:
        self._store, self._features = store, features
        self._directory = store.cache_directory / "groups"
        self._context: ClusteringContext | None = None
        self._state: RegroupingState | None = None
        self._loaded: tuple[object, Proposals] = None, Proposals()  # memoized with their keys
        self._applied: tuple[object, Proposals] = None, Proposals()

    def get_context(self, *, allow_stale_labels: bool = False, allow_stale_pipeline: bool = False) -> ClusteringContext:
        """Return the context of the active features, by default with a pipeline that is fitted on the current labels.

        Args:
            allow_stale_labels: accept any earlier context of the same features, such as that of the last regrouping.
            allow_stale_pipeline: require the current labels, but accept the pipeline of the last regrouping where
                `ClusteringContext.reuse_pipeline` does.
        """
        features, labels = self._features.get_active_features(), self._store.get_labels()
        if features is None:
            raise RaplError("The leaves have not been looked at yet. Find groups first (rapl discover).")
        context, state, options = self._context, self._state, load_discovery_options(self._store)
        if state and state.context.features.version != features.version:
            state = self._state = None
        if state and allow_stale_labels:
            return state.context
        if (
            not context
            or context.features.version != features.version
            or (not allow_stale_labels and (context.labels, context.options) != (labels, options))
        ):
            context = self._context = ClusteringContext(features, labels, options)
        return context.reuse_pipeline(state.context) if state and allow_stale_pipeline else context

    def has_features(self) -> bool:
        return self._features.get_active_features() is not None

    def get_cached_proposals(self) -> Proposals:
        """Return the last computed proposals, with the later decisions applied without clustering."""
        labels = self._store.get_labels()
        cached, later_decisions = self._load_proposals(labels)
        applied = self._applied
        if applied[0] != (cached, labels):
            applied = self._applied = (cached, labels), cached.apply_decisions(later_decisions or [], labels)
        return applied[1]

    def compute_proposals(self) -> Proposals:
        """Return the proposals for all current decisions, clustering if they are not cached."""
        if not self.has_features():
            return Proposals()
        self._directory.mkdir(parents=True, exist_ok=True)
        with FileLock(self._directory / ".lock"):
            context = self.get_context()
            labels, decisions = context.labels, context.labels.decision_state.decisions
            cache_key = f"{context.features.version} {labels.catalog.revision} {context.options.token}"
            cached, later_decisions = self._load_proposals(labels)
            is_incremental = cached.cache_key == cache_key and later_decisions is not None
            if is_incremental and not later_decisions:
                return cached
            state = self._state
            if is_incremental and state:
                context = context.reuse_pipeline(state.context)
            previous = cached.apply_decisions(later_decisions or [], labels)
            proposals, self._state = regroup_leaves(context, previous, is_incremental=is_incremental, state=state)
            proposals = replace(
                proposals,
                cache_key=cache_key,
                decision_id=decisions[-1].id if decisions else 0,
                is_preliminary=not context.features.is_complete,
            )
            path = self._directory / f"{proposals.decision_id}.json"
            proposals.save(path)
            self._loaded = (path, path.stat().st_mtime_ns), proposals
            newest_first = sorted(self._list_files().values(), key=lambda path: -path.stat().st_mtime_ns)
            for stale_path in set(newest_first[MAX_CACHED_GROUPINGS if is_incremental else 1 :]) - {path}:
                stale_path.unlink(missing_ok=True)
            return proposals

    def _list_files(self) -> dict[int, Path]:
        return {int(path.stem): path for path in self._directory.glob("*.json") if path.stem.isdecimal()}

    def _load_proposals(self, labels: Labels) -> tuple[Proposals, list[Decision] | None]:
        """Return the latest proposals in the history of `labels` with the decisions since; else any, with None."""
        paths, decisions = self._list_files(), labels.decision_state.decisions
        if not paths:
            return Proposals(), None
        applied_count = next((count for count in range(len(decisions), 0, -1) if decisions[count - 1].id in paths), 0)
        decision_id = decisions[applied_count - 1].id if applied_count else 0
        path = paths.get(decision_id) or paths[min(paths)]
        try:
            key, loaded = (path, path.stat().st_mtime_ns), self._loaded
            if loaded[0] != key:
                loaded = self._loaded = key, Proposals.load(path)
        except FileNotFoundError:  # pruned by another process since the listing
            return self._load_proposals(labels)
        except (ValueError, KeyError, TypeError):  # damaged
            path.unlink(missing_ok=True)
            return self._load_proposals(labels)
        return loaded[1], decisions[applied_count:] if decision_id in paths else None
