import numpy as np
import pytest

import rapl
from tests.support.synthetic_project import create_synthetic_project


def get_probabilities_and_outcomes(directory, noise):
    true_classes = create_synthetic_project(directory, 480, 60, images=False, width=96, noise=noise)
    with rapl.Project(directory) as project:
        labels, probabilities, outcomes = project.labels(), [], []
        true_class_by_id = {class_id: true_classes[labels.members(class_id)[0]] for class_id in labels.classes}
        for group in project.groups().groups:
            expected = true_class_by_id.get(group.class_id, np.bincount(true_classes[group.leaves]).argmax())
            is_possible = bool(group.class_id) or expected not in true_class_by_id.values()
            probabilities += [group.probabilities[leaf_id] for leaf_id in group.leaves]
            outcomes += list((true_classes[group.leaves] == expected) & is_possible)
    return np.array(probabilities), np.array(outcomes)


def test_probabilities_track_correctness_as_noise_rises(tmp_path):
    easy, easy_outcomes = get_probabilities_and_outcomes(tmp_path / "easy", noise=0.7)
    hard, hard_outcomes = get_probabilities_and_outcomes(tmp_path / "hard", noise=1.6)
    assert easy_outcomes.mean() > 0.95 and easy.mean() > 0.9
    assert hard_outcomes.mean() < 0.8 and hard.mean() == pytest.approx(hard_outcomes.mean(), abs=0.15)
    assert hard[hard_outcomes].mean() > hard[~hard_outcomes].mean() + 0.1


@pytest.mark.parametrize(
    ("probabilities", "expected_level", "expected_ambiguous_ids"),
    [
        ({1: 0.99, 2: 0.9}, "high", []),
        ({1: 0.99, 2: 0.89}, "medium", []),
        ({1: 0.99, 2: 0.49}, "low", [2]),
        ({1: 0.99}, None, []),
    ],
)
def test_confidence_level_is_that_of_least_probable_leaf(probabilities, expected_level, expected_ambiguous_ids):
    group = rapl.Group(1, [1, 2], probabilities=probabilities)
    assert (group.confidence_level, group.ambiguous_leaf_ids) == (expected_level, expected_ambiguous_ids)
    assert (group.probability is None) == (expected_level is None)


def test_probabilities_survive_reopening_and_are_dropped_with_their_class(synthetic_project):
    groups = synthetic_project.groups().groups
    with rapl.Project(synthetic_project.folder) as reopened:
        assert [group.probabilities for group in reopened.groups().groups] == [group.probabilities for group in groups]
    named = next(group for group in groups if group.class_id)
    synthetic_project.review().dissolve_class(synthetic_project.labels().name(named.class_id))
    assert synthetic_project.groups(wait=False).by_number[named.number].probability is None
    assert all(group.probability for group in synthetic_project.groups().groups)


def test_outcomes_of_a_leaf_are_coherent(tmp_path):
    create_synthetic_project(tmp_path, 240, 30, images=False, width=48, noise=1.4)
    with rapl.Project(tmp_path) as project:
        for group in project.groups().groups:
            for leaf_id in group.leaves:
                candidates = dict(group.get_candidates([leaf_id]))
                assert sum(candidates.values()) <= 1.003 and 0 in candidates
                if group.class_id:
                    assert candidates[group.class_id] == group.probabilities[leaf_id]
                else:
                    assert candidates[0] >= group.probabilities[leaf_id]
        assert {group.is_name_doubtful for group in project.groups().groups} == {False, True}
        assert all(len(group.get_candidates()) == 1 for group in project.regroup(only_new=True).groups)


def test_leaf_of_a_labeled_plant_has_its_class_with_certainty(tmp_path):
    create_synthetic_project(tmp_path, 120, 20, images=False, width=24, noise=2.5)
    with rapl.Project(tmp_path) as project:
        project.plant_column = "plant"
        labels = project.labels()
        is_linked = np.isin(labels.catalog.plant_ids, labels.catalog.plant_ids[labels.class_of > 0])
        probabilities = {
            leaf: value for group in project.groups().groups for leaf, value in group.probabilities.items()
        }
        assert {value for leaf, value in probabilities.items() if is_linked[leaf]} == {0.99}
        assert np.mean([value for leaf, value in probabilities.items() if not is_linked[leaf]]) < 0.7


@pytest.mark.parametrize(("runner_up_probability", "is_doubtful"), [(0.29, False), (0.31, True)])
def test_name_is_doubtful_below_twice_the_runner_up(runner_up_probability, is_doubtful):
    probabilities = {1: [0.05, 0.6, runner_up_probability, 0]}
    group = rapl.Group(1, [1], 7, candidate_class_ids=[0, 7, 8, None], candidate_probabilities=probabilities)
    assert group.is_name_doubtful == is_doubtful
    assert [candidate.class_id for candidate in group.get_candidates()] == [7, 8, 0]
