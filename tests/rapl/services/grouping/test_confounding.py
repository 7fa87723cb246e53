from itertools import combinations

import numpy as np
import pytest

import rapl
from rapl.services.grouping.confounding import MIN_ALIGNMENT_SCORE, measure_alignment
from tests.support.columns import set_column


def get_aligned_names(project):
    project.groups()
    return [alignment.column for alignment in project.detect_confounding().aligned_columns]


def test_agreement_matches_pair_enumeration():
    rng = np.random.default_rng(0)
    groups, units = rng.integers(6, size=120), rng.integers(50, size=120)
    values = np.where(rng.random(120) < 0.8, groups % 3, rng.integers(3, size=120))

    def compute_agreement(rows):
        return np.mean([values[i] == values[j] for i, j in combinations(rows, 2) if units[i] != units[j]])

    rows_by_group = [np.flatnonzero(groups == group) for group in range(6)]
    weights = [len(set(units[rows])) for rows in rows_by_group]
    alignment = measure_alignment("day", groups, values, units)
    assert alignment.expected_agreement == pytest.approx(compute_agreement(range(120)))
    assert alignment.observed_agreement == pytest.approx(
        np.average(list(map(compute_agreement, rows_by_group)), weights=weights)
    )


@pytest.mark.parametrize(("leaf_count", "group_count"), [(16, 2), (20, 10), (40, 8), (300, 100)])
@pytest.mark.parametrize("probabilities", [[0.5, 0.5], [0.8, 0.2], [0.1] * 10])
def test_false_positive_rate_for_independent_values(leaf_count, group_count, probabilities):
    rng, units = np.random.default_rng(0), np.arange(leaf_count)
    alignments = [
        measure_alignment(
            "day", units % group_count, rng.choice(len(probabilities), leaf_count, p=probabilities), units
        )
        for _ in range(200)
    ]
    assert sum(bool(alignment and alignment.score >= MIN_ALIGNMENT_SCORE) for alignment in alignments) <= 2


@pytest.mark.parametrize(
    ("groups", "values", "units"),
    [
        pytest.param([], [], [], id="empty"),
        pytest.param(np.arange(12) % 2, np.arange(12) % 2, np.arange(12), id="few leaves"),
        pytest.param(np.arange(60) % 6, np.zeros(60), np.arange(60), id="constant"),
        pytest.param(np.arange(60) % 6, np.arange(60), np.arange(60), id="value per leaf"),
        pytest.param(np.arange(160) // 8, np.arange(160) // 4, np.arange(160) // 4, id="value per unit"),
        pytest.param(np.arange(60), np.arange(60) % 2, np.arange(60), id="singleton groups"),
        pytest.param(np.arange(60) // 3, np.arange(60) < 3, np.arange(60), id="rare value"),
    ],
)
def test_degenerate_input_has_no_alignment(groups, values, units):
    assert measure_alignment("day", *(np.array(ids, int) for ids in (groups, values, units))) is None


def test_only_the_aligned_column_is_reported(synthetic_project):
    true_classes = synthetic_project.true_classes
    set_column(synthetic_project, "scanner", true_classes % 2)
    set_column(synthetic_project, "random", np.random.default_rng(0).integers(3, size=97))
    set_column(synthetic_project, "barcode", np.arange(97))
    set_column(synthetic_project, "vine", true_classes)
    set_column(synthetic_project, "empty", [None, "x", *[None] * 95])
    assert get_aligned_names(synthetic_project) == ["day", "scanner"]  # the synthetic day is a function of the class
    report = synthetic_project.detect_confounding()
    assert report.aligned_columns[1].score == pytest.approx(1)
    (warning,) = report.get_warnings()
    assert "“day” and “scanner”" in warning.summary and "100% of the time" in warning.advice
    assert warning.suggests_batch_column


def test_plant_column_is_not_reported(synthetic_project):
    synthetic_project.plant_column = "day"
    assert get_aligned_names(synthetic_project) == []


def test_batch_per_class_is_reported_and_ignored(synthetic_project):
    set_column(synthetic_project, "visit", synthetic_project.true_classes)
    synthetic_project.batch_column = "visit"
    assert "visit" in get_aligned_names(synthetic_project)
    report = synthetic_project.detect_confounding()
    assert report.is_batch_column_ignored and "“visit” is not used" in report.get_warnings()[-1].summary
    assert not any(warning.suggests_batch_column for warning in report.get_warnings())
    synthetic_project.review().label([12], "Known 0")
    assert not synthetic_project.detect_confounding().is_batch_column_ignored


def test_missing_value_is_not_a_batch(synthetic_project):
    set_column(synthetic_project, "year", [None, "2024", *[None] * 95])
    synthetic_project.batch_column = "year"
    assert synthetic_project.detect_confounding().is_batch_column_ignored


def test_empty_project_has_no_warnings(project):
    assert project.detect_confounding().get_warnings() == []


def test_batch_column_setter(synthetic_project):
    initial_revision = synthetic_project.labels().catalog.revision
    for _ in range(2):
        synthetic_project.batch_column = "day"
    catalog = synthetic_project.labels().catalog
    assert catalog.revision == initial_revision + 1 and set(catalog.batch_ids[1:]) == {1, 2, 3}
    with pytest.raises(rapl.RaplError, match=r"'year'.*Choices: 'day', 'plant'"):
        synthetic_project.batch_column = "year"
    assert synthetic_project.batch_column == "day"
    synthetic_project.batch_column = ""
    assert synthetic_project.batch_column is None and not synthetic_project.labels().catalog.batch_ids.any()
