import pytest

from rapl.io.directory_labels import infer_directory_labels


@pytest.mark.parametrize(
    "expected",
    [
        {"Labelled/A": "A", "Unlabelled": None, "UNLABELED/x": None, "unknown": None, "": None},
        {"A": "A", "B": "B", "unlabeled": None},
        {"Merlot": "Merlot"},
        {"wrap/A": "A", "wrap/B": "B", "wrap": None},
        {"train/A": "A", "test/A": "A", "test/B": "B"},
        {"A/plant1": "A", "A/plant2": "A", "B/plant1": "B"},
        {"PI 5/plant 1": "PI 5", "PI 6/plant 1": "PI 6"},
        {"2023/Merlot": "Merlot", "2024/Merlot": "Merlot", "2024/Syrah": "Syrah"},
        {"labeled/A/north": "A", "labeled/B/south": "B", "unlabeled/north": None},
    ],
)
def test_infers_classes_from_common_layouts(expected):
    result = infer_directory_labels(set(expected))
    assert (result.classes, result.question) == (expected, "")


def test_ambiguous_nesting_requires_class_level():
    directories = {"red/Merlot", "white/Melon"}
    assert "red/Merlot" in infer_directory_labels(directories).question
    result = infer_directory_labels(directories, class_level=2)
    assert (result.classes, result.question) == ({"red/Merlot": "Merlot", "white/Melon": "Melon"}, "")


def test_root_directory_of_zip_is_not_a_class():
    assert infer_directory_labels({"holiday"}, is_zip=True).classes == {"holiday": None}
