import numpy as np
import pytest

import rapl
from rapl.progress import ignore_progress
from rapl.services.evaluation.dataset import load_dataset
from tests.support.files import write_leaves

PATHS = [f"{'ABCD'[index % 4]}/{index}.jpg" for index in range(32)]


@pytest.fixture
def open_dataset(photos, tmp_path):
    """Four classes of eight leaves: two from each of four years."""
    write_leaves(photos, *PATHS)
    rows = (f"{path},{2020 + index // 8},{'x' * index}\n" for index, path in enumerate(PATHS))
    (tmp_path / "table.csv").write_text("file,year,incomplete\n" + "".join(rows))

    def open_dataset(split_column="year", test_fraction=0):
        options = {"table_path": tmp_path / "table.csv", "split_column": split_column, "test_fraction": test_fraction}
        return load_dataset(photos, test_path=None, progress=ignore_progress, **options)

    return open_dataset


def get_units(dataset, leaves):
    labels = dataset.store.get_labels()
    return {(labels.class_of[leaf], labels.catalog.columns["year"][leaf]) for leaf in leaves.tolist()}


def test_splits_never_separate_a_value_of_the_split_column(open_dataset):
    with open_dataset(test_fraction=0.25) as dataset:
        test_units = get_units(dataset, dataset.test_leaves)
        assert len(test_units) == 4 and not test_units & get_units(dataset, dataset.train_leaves)
        for seed in range(10):
            split = dataset.sample_split(seed, mixed=True, long_tail=False)
            labeled_units = get_units(dataset, split.leaves[~split.is_hidden])
            assert len(labeled_units) == 4 and not labeled_units & get_units(dataset, split.leaves[split.is_hidden])
            assert {class_id for class_id, _ in labeled_units} == set(split.known_class_ids)


def test_long_tail_subsamples_only_novel_classes(open_dataset):
    with open_dataset() as dataset:
        novel_sizes = set()
        for seed in range(20):
            split = dataset.sample_split(seed, mixed=False, long_tail=True)
            sizes = np.bincount(dataset.store.get_labels().class_of[split.leaves], minlength=5)
            assert sizes[split.known_class_ids].tolist() == [8, 8] and (~split.is_hidden).sum() == 16
            novel_sizes.update(sizes[np.setdiff1d(dataset.class_ids, split.known_class_ids)])
        assert min(novel_sizes) == 1 and max(novel_sizes) >= 6


@pytest.mark.parametrize(("column", "message"), [("vine", "'vine'.* year"), ("incomplete", r"no value .*A/0\.jpg")])
def test_invalid_split_column_is_rejected(open_dataset, column, message):
    with pytest.raises(rapl.RaplError, match=message), open_dataset(column):
        pass
