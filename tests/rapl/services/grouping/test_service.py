import shutil
from dataclasses import asdict

import numpy as np
import pytest

import rapl
from rapl.clustering.parameters import DEFAULT_PARAMETERS, ClusteringParameters
from rapl.services.grouping.context import ClusteringContext
from rapl.services.grouping.regrouping import regroup_leaves
from tests.support.files import write_leaves
from tests.support.proposals import summarize_groups
from tests.support.synthetic_project import create_synthetic_project, write_synthetic_features


def find_group(project, leaf):
    return next(group for group in project.groups().groups if leaf in group.leaves)


def get_novel_groups(project):
    return [group for group in project.groups().groups if not group.class_id]


@pytest.fixture
def pipeline_reuse(monkeypatch):
    """Treat more than 50 leaves as a large collection, which is refitted once more than 20 labels have changed."""
    parameters = ClusteringParameters(max_always_refit_size=50, refit_label_fraction=0.4)
    monkeypatch.setattr("rapl.services.grouping.context.DEFAULT_PARAMETERS", parameters)


def get_regrouping_context(project):
    project.groups()
    return project._grouping.get_context(allow_stale_labels=True)


def test_groups_match_classes_and_known_ones_are_named(synthetic_project):
    groups, labels = synthetic_project.groups().groups, synthetic_project.labels()
    assert len(groups) == 12
    for group in groups:
        (true_class,) = set(synthetic_project.true_classes[group.leaves])
        assert labels.name(group.class_id) == (f"Known {true_class}" if true_class < 6 else "")
    assert [group.probability for group in groups] == sorted((group.probability for group in groups), reverse=True)


def test_new_classes_and_only_new_are_applied(synthetic_project):
    assert sum(not group.class_id for group in synthetic_project.regroup(new_classes=9).groups) == 9
    assert [group.class_id for group in synthetic_project.regroup(new_classes=4, only_new=True).groups] == [0] * 4
    with pytest.raises(rapl.RaplError, match="cannot be 500 new classes among 72"):
        synthetic_project.regroup(new_classes=500)


def test_accept_preserves_other_groups_and_undo_restores_all(synthetic_project):
    before = summarize_groups(synthetic_project.groups())
    synthetic_project.review().label(before[3][1])
    assert (
        summarize_groups(synthetic_project.groups(wait=False))
        == summarize_groups(synthetic_project.groups())
        == before[:3] + before[4:]
    )
    synthetic_project.review().undo()
    assert summarize_groups(synthetic_project.groups(wait=False)) == before


def test_rest_of_group_is_proposed_as_new_class(synthetic_project):
    synthetic_project.regroup(only_new=True)
    group = max(synthetic_project.groups().groups, key=lambda item: len(item.leaves))
    synthetic_project.review().label(group.leaves[:3], "Fresh")
    assert synthetic_project.labels().name(find_group(synthetic_project, group.leaves[-1]).class_id) == "Fresh"
    assert {leaf for leaf, _ in synthetic_project.more_like("Fresh", 5)} == set(group.leaves[3:])


def test_cannot_link_persists(synthetic_project):
    outlier, *remaining = get_novel_groups(synthetic_project)[0].leaves
    synthetic_project.review().take_out([outlier], unlike=remaining)
    assert not set(remaining) & set(find_group(synthetic_project, outlier).leaves)
    synthetic_project.regroup(new_classes=6)
    assert not set(remaining) & set(find_group(synthetic_project, outlier).leaves)
    synthetic_project.review().label(remaining, "Fresh")
    assert synthetic_project.labels().name(find_group(synthetic_project, outlier).class_id) != "Fresh"
    assert outlier not in dict(synthetic_project.more_like("Fresh"))


def test_sequential_outliers_can_share_a_group(synthetic_project):
    first, second, *remaining = get_novel_groups(synthetic_project)[0].leaves
    synthetic_project.review().take_out([first], unlike=[second, *remaining])
    synthetic_project.review().take_out([second], unlike=remaining)
    assert sorted(find_group(synthetic_project, first).leaves) == sorted([first, second])


def test_queue_order_after_take_out_and_split(synthetic_project):
    outlier, *remaining = get_novel_groups(synthetic_project)[0].leaves
    synthetic_project.review().take_out([outlier], unlike=remaining)
    assert synthetic_project.groups().groups[-1].leaves == [outlier]
    synthetic_project.review().split(remaining[:3], remaining[3:])
    groups = synthetic_project.groups().groups
    first, second = (groups.index(find_group(synthetic_project, remaining[index])) for index in (0, 3))
    assert abs(first - second) == 1


def test_stale_feature_files_are_replaced(project, photos):
    project.import_photos(write_leaves(photos, "A/1.jpg", "2.jpg", "3.jpg"))
    project.discover()
    project.review().label([2], "Fresh")
    directory = project.folder / "cache/features"
    for number, path in enumerate(list(directory.iterdir())):
        path.rename(directory / f"other-{number}.npz")
    assert project.needs_embedding()
    assert sum(len(group.leaves) for group in project.discover().groups) == 1
    assert not list(directory.glob("other*")) and project.labels().members(project.labels().find("Fresh").id) == [2]


def test_join_persists_and_bisect_recovers_joined_groups(synthetic_project):
    first, second, *_ = get_novel_groups(synthetic_project)
    synthetic_project.review().join(first.leaves + second.leaves)
    assert find_group(synthetic_project, second.leaves[0]).number == first.number
    synthetic_project.regroup()
    both = find_group(synthetic_project, first.leaves[0]).leaves
    assert set(both) >= {*first.leaves, *second.leaves}
    synthetic_project.review().split(*synthetic_project.halve(first.leaves + second.leaves))
    assert sorted(find_group(synthetic_project, second.leaves[0]).leaves) == sorted(second.leaves)


def test_plants_are_must_linked(synthetic_project):
    synthetic_project.plant_column = "plant"
    plants = synthetic_project.labels().catalog.plant_ids
    numbers = synthetic_project.regroup(new_classes=20).get_group_numbers(97)
    assert all(len(set(numbers[plants == plant])) == 1 for plant in set(plants[1:]))
    assert not synthetic_project.groups().inconsistent_plant_leaf_ids
    leaf = get_novel_groups(synthetic_project)[0].leaves[0]
    assert (
        sorted(synthetic_project.review().label([leaf], "Fresh").leaves)
        == np.flatnonzero(plants == plants[leaf]).tolist()
    )
    synthetic_project.plant_column = "day"
    synthetic_project._store.db.execute("UPDATE photos SET columns = json_object('day', 'item') WHERE id IN (95, 96)")
    synthetic_project.plant_column = "day"
    assert {95, 96} <= set(synthetic_project.groups().inconsistent_plant_leaf_ids)


def test_label_error_is_detected(synthetic_project):
    assert synthetic_project.suspects() == []
    synthetic_project._store.db.execute("UPDATE claims SET class = 2 WHERE photo = 1")
    synthetic_project.plant_column = None
    assert synthetic_project.suspects() == [(1, "Known 0")]


def test_decisions_do_not_change_projection(synthetic_project):
    before = synthetic_project.map("t-SNE").points
    synthetic_project.review().label(synthetic_project.groups().groups[0].leaves)
    assert (synthetic_project.map("t-SNE").points == before).all()


def test_demo_accuracy_with_pretrained_encoder(demo):
    for group in demo.groups().groups:
        demo.review().label(group.leaves, demo.labels().name(group.class_id) or None)
    assert demo.score_demo().correct_count > 0.9 * 64


def test_new_photos_are_proposed_without_training(demo, photos):
    known = next(item for item in demo.labels().catalog.get_leaf_files() if item.path.startswith("labeled/Alba"))
    (photos / "new.jpg").write_bytes(demo.images.encode_original(known.leaf_id))
    demo.import_photos(photos)
    totals = set()
    demo.discover(progress=lambda phase, done, total: totals.add(total))
    assert totals == {1} and demo.labels().name(find_group(demo, 101).class_id) == "Alba"


@pytest.mark.parametrize(
    "names",
    [
        ["1.jpg"],
        ["1.jpg", "2.jpg", "3.jpg"],
        ["A/1.jpg", "A/2.jpg"],
        ["A/1.jpg", "B/2.jpg", "3.jpg"],
        ["A/1.jpg", "A/2.jpg", "3.jpg", "4.jpg"],
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_collections(project, photos, names):
    project.import_photos(write_leaves(photos, *names))
    groups = project.discover().groups
    assert sum(len(group.leaves) for group in groups) == sum("/" not in name for name in names)
    assert np.isfinite([group.probability for group in groups]).all() and np.isfinite(project.map("t-SNE").points).all()
    assert project.estimate() is None and project.suspects() == []
    shutil.rmtree(project.folder / "cache")
    assert [sorted(item.leaves) for item in project.discover().groups] == [sorted(item.leaves) for item in groups]


def test_class_in_two_domains_is_one_group(tmp_path):
    truth = create_synthetic_project(tmp_path / "two", 240, 20, images=False, two_domains=True, noise=0.5)
    with rapl.Project(tmp_path / "two") as project:
        context = project._grouping.get_context()
        first, second = np.flatnonzero(truth[1:] == 19)[:2]
        assert (
            context.pipeline.vectors[first] @ context.pipeline.vectors[second]
            > 1.05 * context.pipeline.whitened_vectors[first] @ context.pipeline.whitened_vectors[second]
        )
        assert [len(set(truth[group.leaves])) for group in project.groups().groups] == [1] * 20


def test_small_collection_is_refitted_after_each_decision(synthetic_project):
    pipeline = get_regrouping_context(synthetic_project).pipeline
    synthetic_project.review().label([96])
    assert get_regrouping_context(synthetic_project).pipeline is not pipeline


@pytest.mark.usefixtures("pipeline_reuse")
def test_pipeline_is_reused_until_enough_labels_change(synthetic_project):
    pipeline, is_reused = get_regrouping_context(synthetic_project).pipeline, []
    for group in get_novel_groups(synthetic_project)[:3]:
        synthetic_project.review().label(group.leaves)
        is_reused.append(get_regrouping_context(synthetic_project).pipeline is pipeline)
        assert (synthetic_project._grouping.get_context(allow_stale_pipeline=True).pipeline is pipeline) == is_reused[
            -1
        ]
        assert synthetic_project.get_pipeline() is not pipeline
    assert is_reused == [True, True, False]


@pytest.mark.usefixtures("pipeline_reuse")
@pytest.mark.parametrize("change", ["from_scratch", "catalog", "features"])
def test_pipeline_is_not_reused_after(synthetic_project, change):
    previous = get_regrouping_context(synthetic_project)
    synthetic_project.review().label([96])
    match change:
        case "from_scratch":
            synthetic_project.regroup()
        case "catalog":
            synthetic_project.plant_column = "plant"
        case "features":
            true_classes = synthetic_project.true_classes[1:]
            write_synthetic_features(synthetic_project._store, np.arange(1, 97), true_classes, width=96, seed=1)
    if change != "from_scratch":
        assert synthetic_project._grouping.get_context(allow_stale_pipeline=True).pipeline is not previous.pipeline
    assert get_regrouping_context(synthetic_project).pipeline is not previous.pipeline


@pytest.mark.usefixtures("pipeline_reuse")
def test_pipeline_is_not_reused_with_hidden_labels(synthetic_project):
    context = get_regrouping_context(synthetic_project)
    hidden = ClusteringContext(context.features, context.labels, hidden_leaf_ids=[1])
    assert hidden.reuse_pipeline(context) is hidden
    assert context.reuse_pipeline(hidden) is context


@pytest.mark.usefixtures("pipeline_reuse")
def test_reused_pipeline_follows_excluded_and_restored_leaves(synthetic_project):
    synthetic_project.review().exclude([50])
    pipeline = get_regrouping_context(synthetic_project).pipeline
    synthetic_project.review().unlabel([50])
    synthetic_project.review().exclude([60])
    context = get_regrouping_context(synthetic_project)
    assert context.pipeline is pipeline and 50 in context.leaves and 60 not in context.leaves
    np.testing.assert_allclose(context.vectors, pipeline.transform_leaves(context.leaves), atol=1e-5)
    np.testing.assert_allclose(context.whitened_vectors, pipeline.whiten_leaves(context.leaves), atol=1e-5)


@pytest.mark.usefixtures("pipeline_reuse")
@pytest.mark.parametrize("seed", range(4))
def test_regrouping_with_state_equals_regrouping_without(tmp_path, monkeypatch, seed):
    monkeypatch.setitem(vars(DEFAULT_PARAMETERS), "max_iterations", 100)  # they are equal only after convergence
    rng, reuse_count = np.random.default_rng(seed), 0
    create_synthetic_project(tmp_path / "noisy", 160, 20, images=False, width=24, noise=1.4, seed=seed)
    with rapl.Project(tmp_path / "noisy") as project:
        if seed % 2:
            project.plant_column = "plant"
        reviewer = project.review()
        for step in range(14):
            pipeline = get_regrouping_context(project).pipeline
            group, other = rng.permutation([group for group in project.groups().groups if len(group.leaves) > 3])[:2]
            match step % 7:
                case 0:
                    reviewer.label(group.leaves, project.labels().name(group.class_id) or None)
                case 1:
                    reviewer.take_out(group.leaves[:1], unlike=group.leaves[1:])
                case 2:
                    reviewer.exclude(group.leaves[:2])
                case 3:
                    reviewer.join(group.leaves[:1] + other.leaves[:1])
                case 4:
                    reviewer.undo()
                    reviewer.label(group.leaves[:2])
                case 5:
                    reviewer.unlabel(project.labels().get_leaves_with_status(rapl.Status.EXCLUDED))
                case 6:
                    reviewer.merge_classes(*(item.name for item in list(project.labels().classes.values())[:2]))
            previous, context = project.groups(wait=False), get_regrouping_context(project)
            reuse_count += context.pipeline is pipeline
            expected, _ = regroup_leaves(context, previous, is_incremental=True)
            assert [asdict(group) for group in project.groups().groups] == [
                asdict(group) | {"probabilities": pytest.approx(group.probabilities, abs=2e-3)}
                for group in expected.groups
            ]
    assert reuse_count >= 10


def test_split_holds_for_all_of_its_leaves_and_is_not_logged_twice(synthetic_project):
    leaf_ids, reviewer = get_novel_groups(synthetic_project)[0].leaves, synthetic_project.review()
    reviewer.split(leaf_ids[2:], leaf_ids[:2])
    for proposals in (synthetic_project.groups(), synthetic_project.regroup()):
        numbers = proposals.get_group_numbers(97)
        assert set(numbers[leaf_ids[:2]]).isdisjoint(numbers[leaf_ids[2:]])
    with pytest.raises(rapl.RaplError, match="already"):
        reviewer.split(leaf_ids[:2], leaf_ids[2:])
    with pytest.raises(rapl.RaplError, match="already"):
        reviewer.take_out(leaf_ids[:1], unlike=leaf_ids[2:])
    reviewer.join(leaf_ids)
    assert sorted(find_group(synthetic_project, leaf_ids[0]).leaves) == sorted(leaf_ids)


def test_joins_are_transitive_until_a_leaf_is_moved_away(synthetic_project):
    first, second, third, fourth = (group.leaves[0] for group in get_novel_groups(synthetic_project)[:4])
    reviewer = synthetic_project.review()
    reviewer.join([first, second])
    reviewer.join([third, second])
    assert len(set(synthetic_project.regroup().get_group_numbers(97)[[first, second, third]])) == 1
    reviewer.join([fourth, second], unlike=[first, third])
    numbers = synthetic_project.regroup().get_group_numbers(97)
    assert numbers[first] == numbers[third] != numbers[second] == numbers[fourth]
