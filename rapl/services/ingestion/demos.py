"""Demo projects. The true labels of their unlabeled leaves are stored in a setting that only `score_demo` reads."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...clustering.metrics import compute_correct_mask
from ...datasets.synthetic import draw_leaf, generate_cultivars
from ...errors import RaplError
from ...io.preview import ImportOptions, preview_import
from ...io.spreadsheet import write_csv
from ...preprocessing.image_io import encode_jpeg
from ...progress import ProgressCallback
from ...storage.leaf_status import Status
from ...storage.store import ProjectStore
from .importer import import_source

SYNTHETIC_NOTICE = "These leaves are synthetic: a program drew them, and the cultivars are made up."
_KNOWN_CLASS_NAMES = ("Alba", "Bruna", "Clara", "Dorata", "Elba", "Fiora")
_NEW_CLASS_NAMES = ("Gemma", "Ilaria", "Livia", "Mirta")
_LEAVES_PER_CLASS = 10
_LABELED_LEAVES_PER_CLASS = 6


@dataclass(frozen=True)
class DemoScore:
    confirmed_count: int  # the number of initially unlabeled leaves that the user has confirmed
    correct_count: int  # how many of those are correct; new classes are first matched one-to-one with the true classes
    true_labels: dict[int, str]  # the true class name of each initially unlabeled leaf, by leaf id


def make_demo(store: ProjectStore, kind: str, progress: ProgressCallback) -> None:
    if kind not in ("synthetic", "grapevines"):
        raise RaplError(f"There is no demo called {kind!r}. Choose synthetic or grapevines.")
    if len(store.get_labels().leaves):
        raise RaplError("A demo needs a new project, and this one has leaves.")
    import_demo = _import_synthetic_demo if kind == "synthetic" else _import_grapevine_demo
    with tempfile.TemporaryDirectory() as temporary_directory:
        notice, label_by_path = import_demo(store, Path(temporary_directory), progress)
    labels = store.get_labels()
    true_labels = {
        leaf_file.leaf_id: label_by_path[leaf_file.path]
        for leaf_file in labels.catalog.get_leaf_files()
        if not labels.class_of[leaf_file.leaf_id] and leaf_file.path in label_by_path
    }
    store.db.set_setting("answers", true_labels)
    store.db.set_setting("notice", notice)


def score_demo(store: ProjectStore) -> DemoScore:
    true_labels = {int(leaf_id): name for leaf_id, name in store.db.get_setting("answers", {}).items()}
    if not true_labels:
        raise RaplError("Only a demo has answers.")
    labels = store.get_labels()
    confirmed_ids = [
        leaf_id for leaf_id in labels.get_leaves_with_status(Status.CONFIRMED).tolist() if leaf_id in true_labels
    ]
    known_class_keys = {
        labels.decision_state.resolve_merged_class(class_id): name_key
        for name_key, class_id in store.get_given_class_ids().items()
    }
    correct_count = sum(
        known_class_keys.get(labels.class_of[leaf_id]) == true_labels[leaf_id].casefold() for leaf_id in confirmed_ids
    )
    new_class_leaf_ids = [
        leaf_id
        for leaf_id in confirmed_ids
        if labels.class_of[leaf_id] not in known_class_keys
        and true_labels[leaf_id].casefold() not in known_class_keys.values()
    ]
    if new_class_leaf_ids:
        true_names = np.array([true_labels[leaf_id] for leaf_id in new_class_leaf_ids])
        correct_count += int(compute_correct_mask(true_names, labels.class_of[new_class_leaf_ids]).sum())
    return DemoScore(len(confirmed_ids), correct_count, true_labels)


def _import_synthetic_demo(
    store: ProjectStore, temporary_directory: Path, progress: ProgressCallback
) -> tuple[str, dict[str, str]]:
    """Return the demo's notice, and the true class name of each photo by path."""
    rng, class_names = np.random.default_rng(0), _KNOWN_CLASS_NAMES + _NEW_CLASS_NAMES
    source_directory, leaf_count = temporary_directory / "synthetic leaves", len(class_names) * _LEAVES_PER_CLASS
    cultivars, label_by_path = generate_cultivars(len(class_names), seed=0), {}
    for file_index, sample_index in enumerate(rng.permutation(leaf_count)):
        progress("Drawing leaves", file_index, leaf_count)
        class_index, index_in_class = divmod(int(sample_index), _LEAVES_PER_CLASS)
        class_name = class_names[class_index]
        is_labeled = class_name in _KNOWN_CLASS_NAMES and index_in_class < _LABELED_LEAVES_PER_CLASS
        subdirectory = f"labeled/{class_name}" if is_labeled else "unlabeled"
        path = f"{subdirectory}/leaf_{file_index + 1:03d}.jpg"
        (source_directory / subdirectory).mkdir(parents=True, exist_ok=True)
        (source_directory / path).write_bytes(encode_jpeg(draw_leaf(cultivars[class_index], rng)))
        label_by_path[path] = class_name
    import_source(store, source_directory, ImportOptions(), copy=True, progress=progress)
    return SYNTHETIC_NOTICE, label_by_path


def _import_grapevine_demo(
    store: ProjectStore, temporary_directory: Path, progress: ProgressCallback
) -> tuple[str, dict[str, str]]:
    """Return the demo's notice, and the true class name of each photo by path."""
    from ...datasets import grapevines

    source_directory, table_path = grapevines.download_dataset(progress)
    preview = preview_import(source_directory, ImportOptions(labels=table_path, encoding="mac_roman"))
    label_by_path = {
        path: names[0] for path in preview.photos if len(set(names := preview.get_given_labels(path))) == 1
    }
    class_names = sorted(set(label_by_path.values()))
    known_names = set(np.random.default_rng(0).permutation(class_names)[: len(class_names) // 2])
    known_rows = [(path, name) for path, name in label_by_path.items() if name in known_names]
    known_table_path = temporary_directory / "known.csv"
    write_csv(known_table_path, [("file_name", "label"), *known_rows])
    options = ImportOptions(labels=known_table_path, split_leaves=True)
    import_source(store, source_directory, options, copy=True, progress=progress)
    return f"Real grapevine leaves, with half of the cultivars hidden. {grapevines.CREDIT}", label_by_path
