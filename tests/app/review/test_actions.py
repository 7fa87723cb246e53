import pytest

import rapl
from app.review import panels
from app.state.project_session import ProjectSession


def test_next_and_previous_wrap_around(client):
    numbers = [group.number for group in client.project.groups().groups]
    commands = ["next", "refresh", "previous", "previous", "next"]
    opened_numbers = [client.send_action(command).view.group_numbers[0] for command in commands]
    assert opened_numbers == [numbers[index] for index in (1, 1, 0, -1, 0)]


def test_next_from_decided_group_opens_its_successor(client, stale_client):
    successor = client.send_action("label").view
    assert stale_client.send_action("next").view == successor


def test_open_index_prefetches_next_group(client):
    groups = client.project.groups().groups
    response = client.send_action("open-index", queue_index=3)
    assert (response.view.leaf_ids, response.prefetch_leaf_ids) == (groups[3].leaves, groups[4].leaves)
    assert not response.can_return_to_queue


def test_open_groups_ignores_unknown_numbers(client):
    first, second, third, *_ = client.project.groups().groups
    assert client.send_action("open-groups", group_numbers=[999]).view.group_numbers == [first.number]
    response = client.send_action("open-groups", group_numbers=[third.number, 999, second.number])
    assert (response.view.kind, response.view.leaf_ids) == ("groups", third.leaves + second.leaves)
    assert f"Groups {third.number} + {second.number}" in response.panels.heading


def test_open_leaf_opens_group_class_or_leaf(client):
    group, excluded_id = client.project.groups().groups[-1], client.view.leaf_ids[0]
    client.send_action("exclude", [excluded_id])
    assert client.send_action("open-leaf", leaf_id=group.leaves[0]).view.group_numbers == [group.number]
    assert client.send_action("open-leaf", leaf_id=999).view.group_numbers == [group.number]
    view = client.send_action("open-leaf", leaf_id=1).view
    assert (view.kind, view.name) == ("class", "Known 0")
    view = client.send_action("open-leaf", leaf_id=excluded_id).view
    assert (view.kind, view.leaf_ids) == ("map-selection", [excluded_id])


def test_refresh_returns_from_list_to_same_group(client):
    group_view = client.send_action("open-index", queue_index=2).view
    response = client.send_action("open-map-selection", leaf_ids=[5, 60])
    assert response.view.leaf_ids == [5, 60]
    assert response.can_return_to_queue
    assert client.send_action("refresh").view == group_view


@pytest.mark.parametrize(
    ("command", "text", "expected_ids"),
    [
        ("search", "00005", [5, *range(50, 60)]),
        ("search", "OWN 3", [4, 16, 28, 40]),
        ("search", "no match", []),
        ("open-class", "known 3", [4, 16, 28, 40]),
        ("open-class", "Known", []),
    ],
)
def test_list_leaves(client, command, text, expected_ids):
    assert client.send_action(command, text=text).view.leaf_ids == expected_ids


def test_open_similar_ranks_unlabeled_class_members_first(client):
    assert set(client.send_action("open-similar", text="Known 3").view.leaf_ids[:4]) == {52, 64, 76, 88}
    client.assert_refused("no class called", "open-similar", text="Unknown")


def test_open_similar_defaults_to_nearest_class(client):
    client.open_group(proposed=False)
    group = client.project.groups().by_number[client.view.group_numbers[0]]
    assert client.send_action("open-similar").view.name == client.project.labels().name(group.nearest_class_ids[0])


def test_show_all_expands_truncated_grid(client, monkeypatch):
    monkeypatch.setattr(panels, "MAX_TILE_COUNT", 10)
    grid = client.send_action("search", text=".jpg").panels.grid
    assert grid.count('class="tile"') == 10
    assert "Show 86 more" in grid
    assert client.send_action("show-all").panels.grid.count('class="tile"') == 96


def test_undo_reopens_group_and_redo_reapplies_decision(client):
    leaf_ids = client.view.leaf_ids
    decision = client.send_action("label").status.undo_target
    response = client.send_action("undo", expected_decision_id=decision.id)
    assert (response.message, response.view.leaf_ids) == (f"Undid: {decision.summary}", leaf_ids)
    assert (response.status.undo_target, response.status.redo_target) == (None, decision)
    assert client.send_action("redo", expected_decision_id=decision.id).status.undo_target == decision
    assert client.project.labels().counts()["confirmed"] == len(leaf_ids)


@pytest.mark.parametrize("command", ["undo", "redo"])
def test_undo_or_redo_of_empty_log_is_refused(client, command):
    client.assert_refused(f"nothing to {command}", command)


def test_repeated_undo_and_redo_are_refused(client):
    first, second = (client.send_action("label").status.undo_target for _ in range(2))
    client.send_action("undo", expected_decision_id=second.id)
    client.assert_refused("moved on elsewhere", "undo", expected_decision_id=second.id)
    client.send_action("undo", expected_decision_id=first.id)
    client.send_action("redo", expected_decision_id=first.id)
    client.assert_refused("moved on elsewhere", "redo", expected_decision_id=first.id)


def test_regroup_with_class_count(client):
    client.assert_refused("cannot be 999 new classes", "regroup", new_classes=999)
    response = client.send_action("regroup", new_classes=9, only_new=True)
    assert response.message == "Regrouped into 9 groups"
    assert response.status.grouping_options.model_dump() == {"new_classes": 9, "only_new": True}


def test_retry_embedding_submits_job(client, monkeypatch):
    submitted_kinds, view = [], client.view
    monkeypatch.setattr(ProjectSession, "submit_job", lambda session, kind: submitted_kinds.append(kind))
    assert client.send_action("retry-embedding").view == view
    assert submitted_kinds == ["discover"]


@pytest.mark.parametrize(
    ("command", "parameters"),
    [
        ("delete", {}),
        ("open-index", {}),
        ("open-leaf", {"leaf_id": "first"}),
        ("label", {"name": "Alba"}),
        ("label", {"view": {"kind": "table"}}),
    ],
)
def test_malformed_request_is_rejected(client, command, parameters):
    assert client.post_action(command, **parameters).status_code == 422
    assert client.project.history() == []


def test_doubtful_name_must_be_chosen(client, monkeypatch):
    monkeypatch.setattr(rapl.Group, "is_name_doubtful", property(lambda group: True))
    index = next(index for index, group in enumerate(client.project.groups().groups) if group.class_id)
    response = client.send_action("open-index", queue_index=index)
    assert not response.actions["none"]["label"].is_visible and "which class" in response.panels.heading
    assert response.panels.candidates.count("<button") == 4
    client.assert_refused("in doubt", "label")
    assert not client.project.history()
    client.send_action("label", is_new_class=True)
    labels = client.project.labels()
    assert labels.classes[labels.class_of[response.view.leaf_ids[0]]].provisional


def test_oversized_request_is_refused(client, monkeypatch):
    monkeypatch.setattr("app.security.MAX_BODY_BYTES", 2000)
    assert client.post_action("note", text="x" * 1000).status_code == 200
    assert client.post_action("note", text="x" * 3000).status_code == 413
