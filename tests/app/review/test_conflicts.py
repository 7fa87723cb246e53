"""An action applies only to what its user saw."""

import pytest

import rapl


@pytest.mark.parametrize("other_command", ["label", "mark-unsure", "exclude"])
def test_map_selection_does_not_overwrite_another_decision(client, stale_client, other_command):
    leaf_ids = client.view.leaf_ids
    stale_client.send_action("open-map-selection", leaf_ids=leaf_ids)
    client.send_action(other_command, leaf_ids[:1])
    stale_client.assert_refused("Look again", "label", leaf_ids, text="Mine")
    assert not client.project.labels().find("Mine")
    assert stale_client.send_action("reload").view.leaf_ids == leaf_ids
    stale_client.send_action("label", leaf_ids, text="Mine")
    assert client.project.labels().find("Mine").size == len(leaf_ids)


@pytest.mark.parametrize("command", ["split", "take-out", "mark-unsure", "note"])
def test_same_action_from_a_stale_tab_is_refused(client, stale_client, command):
    selected_ids = client.view.leaf_ids[:1]
    client.send_action(command, selected_ids, text="First")
    stale_client.assert_refused("", command, selected_ids, text="Second")


def test_undo_elsewhere_is_a_conflict(client, stale_client):
    leaf_ids = client.view.leaf_ids
    client.send_action("label")
    stale_client.send_action("open-map-selection", leaf_ids=leaf_ids)
    client.send_action("undo")
    stale_client.assert_refused("Undid", "exclude", leaf_ids)


def test_decisions_on_other_leaves_and_notes_are_no_conflict(client, stale_client):
    client.send_action("note", text="Torn")
    client.send_action("next")
    client.send_action("label")
    assert "Labeled" in stale_client.send_action("label").message


def test_displayed_class_is_not_recreated_or_swapped(client):
    reviewer = client.project.review()
    reviewer.rename_class("Known 1", "Mataro")
    client.assert_refused("changed elsewhere", "label", text="Known 1", is_existing_class=True)
    reviewer.rename_class("Known 2", "Known 1")
    client.assert_refused("Renamed Known 2", "label", text="Known 1", is_existing_class=True)


@pytest.mark.parametrize("command", ["undo", "redo"])
def test_decision_of_another_user_needs_a_confirmation(client, command):
    reviewer = client.project.review("Other")
    reviewer.label(client.view.leaf_ids, "Theirs")
    if command == "redo":
        reviewer.undo()
    assert getattr(client.poll_status(), f"{command}_target").other_user_name == "Other"
    client.assert_refused("by Other", command)
    client.send_action(command, is_confirmed=True)
    assert bool(client.project.labels().find("Theirs")) == (command == "redo")


def test_large_map_selection_names_all_of_its_unlabeled_leaves(client, monkeypatch):
    monkeypatch.setattr("app.review.panels.MAX_TILE_COUNT", 8)
    response = client.send_action("open-map-selection", leaf_ids=list(range(1, 97)))
    assert response.unlabeled_leaf_ids == client.project.labels().get_leaves_with_status(rapl.Status.UNLABELED).tolist()
