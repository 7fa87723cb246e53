"""A labeled data set in a temporary project, and its seeded splits."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import RaplError
from ...features.array_ops import encode_labels
from ...io.preview import ImportOptions
from ...progress import ProgressCallback
from ...storage.labels import Labels
from ...storage.store import ProjectStore
from ...text import get_name_key
from ..ingestion.importer import import_source

MIN_CLASS_COUNT = 4


@dataclass(frozen=True)
class Split:
    leaves: np.ndarray  # of the train split
    is_hidden: np.ndarray  # whether each leaf's label is withheld
    known_class_ids: np.ndarray


@dataclass(frozen=True)
class EvaluationDataset:
    store: ProjectStore
    train_leaves: np.ndarray
    test_leaves: np.ndarray
    class_ids: np.ndarray  # sorted by name
    unit_ids: np.ndarray  # by leaf id; the leaves of a class that share one are never separated
    has_fixed_split: bool

    def sample_split(self, seed: int, *, mixed: bool, long_tail: bool) -> Split:
        """Make half of the classes known.

        Args:
            mixed: hide the labels of half of each known class too.
            long_tail: keep a log-uniform fraction, from 10% to 100%, of each novel class.
        """
        rng, class_ids = np.random.default_rng(seed), self.class_ids
        class_ids = class_ids if self.has_fixed_split else class_ids[rng.permutation(len(class_ids))]
        known_ids, novel_ids = np.split(class_ids, [len(class_ids) // 2])
        return self.split_classes(known_ids, novel_ids, rng, mixed=mixed, long_tail=long_tail)

    def split_classes(
        self, known_ids: np.ndarray, novel_ids: np.ndarray, rng: np.random.Generator, *, mixed: bool, long_tail: bool
    ) -> Split:
        """Like `sample_split`, with the given classes. The leaves of any other class are left out."""
        leaves, classes = self.train_leaves, self.store.get_labels().class_of[self.train_leaves]
        is_hidden = np.isin(classes, novel_ids) | _sample_units(classes, self.unit_ids[leaves], 0.5 * mixed, rng)
        is_kept = np.isin(classes, [*known_ids, *novel_ids])
        for class_id in novel_ids if long_tail else ():
            rows = rng.permutation(np.flatnonzero(classes == class_id))
            is_kept[rows[max(1, round(len(rows) * 10 ** rng.uniform(-1, 0))) :]] = False
        return Split(leaves[is_kept], is_hidden[is_kept], known_ids)


@contextmanager
def load_dataset(
    path: Path,
    *,
    test_path: Path | None,
    test_fraction: float,
    table_path: Path | None,
    split_column: str | None,
    progress: ProgressCallback,
) -> Iterator[EvaluationDataset]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory, ExitStack() as stack:
        store = ProjectStore(Path(directory).resolve(), create=True)
        stack.callback(store.db.close)
        options = ImportOptions(labels=table_path, label_column="") if table_path else ImportOptions()
        leaves = _import_labeled_leaves(store, path, options, progress)
        other_leaves = _import_labeled_leaves(store, test_path, ImportOptions(), progress) if test_path else leaves
        labels = store.get_labels()
        unit_ids = _get_unit_ids(labels, leaves, split_column)
        train_leaves = _split_train_test(labels, leaves, unit_ids, test_fraction)[0]
        test_leaves = _split_train_test(labels, other_leaves, unit_ids, test_fraction)[1]
        class_ids = np.unique(labels.class_of[train_leaves]).tolist()
        if len(class_ids) < MIN_CLASS_COUNT:
            raise RaplError(f"An evaluation needs at least {MIN_CLASS_COUNT} classes, and {path} has {len(class_ids)}.")
        has_fixed_split = "split" in labels.catalog.columns
        class_ids.sort(key=lambda class_id: labels.name(class_id).zfill(12 * has_fixed_split))  # UFG names are numbers
        yield EvaluationDataset(store, train_leaves, test_leaves, np.array(class_ids), unit_ids, has_fixed_split)


def _import_labeled_leaves(
    store: ProjectStore, path: Path, options: ImportOptions, progress: ProgressCallback
) -> np.ndarray:
    source_name = import_source(store, path, options, copy=False, progress=progress).source
    labels = store.get_labels()
    sources = labels.catalog.sources
    leaves = np.unique(
        [file.leaf_id for file in labels.catalog.get_leaf_files() if sources[file.source_id].name == source_name]
    )
    return np.intersect1d(leaves.astype(int), np.flatnonzero(labels.class_of))


def _get_unit_ids(labels: Labels, leaves: np.ndarray, split_column: str | None) -> np.ndarray:
    unit_ids = np.arange(len(labels.class_of))
    if split_column is None:
        return unit_ids
    if (values := labels.catalog.columns.get(split_column)) is None:
        raise RaplError(
            f"split_column={split_column!r} is not a column of the table, which has: "
            f"{', '.join(labels.catalog.columns) or 'none'}."
        )
    if missing := sorted(set(leaves.tolist()) - values.keys()):
        example = labels.catalog.get_leaf_files(missing[:1])[0].path
        raise RaplError(
            f"split_column={split_column!r} has no value for {len(missing)} of the leaves, such as {example}."
        )
    unit_ids[list(values)] = len(unit_ids) + encode_labels(np.array(list(map(get_name_key, values.values()))))
    return unit_ids


def _split_train_test(
    labels: Labels, leaves: np.ndarray, unit_ids: np.ndarray, test_fraction: float
) -> tuple[np.ndarray, np.ndarray]:
    fixed_splits = np.array(list(map(labels.catalog.columns.get("split", {}).get, leaves.tolist())), object)
    if fixed_splits.any():
        return leaves[fixed_splits == "train"], leaves[fixed_splits == "test"]
    is_test = _sample_units(labels.class_of[leaves], unit_ids[leaves], test_fraction, np.random.default_rng(0))
    return leaves[~is_test], leaves[is_test]


def _sample_units(classes: np.ndarray, unit_ids: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of `fraction` of each class's units, rounded down."""
    is_sampled = np.zeros(len(classes), bool)
    for class_id in np.unique(classes):
        rows = np.flatnonzero(classes == class_id)
        units = rng.permutation(np.unique(unit_ids[rows]))
        is_sampled[rows] = np.isin(unit_ids[rows], units[: int(fraction * len(units))])
    return is_sampled
