import pytest

import rapl


def get_class_names(project, leaf_ids):
    labels = project.labels()
    return {labels.name(labels.class_of[leaf_id]) for leaf_id in leaf_ids}


def find_group(project, leaf_id):
    return next(group for group in project.groups().groups if leaf_id in group.leaves)


def test_label_accepts_proposed_class_and_opens_next_group(client):
    leaf_ids = client.open_group(proposed=True)
    name, next_group = client.view.name, client.project.groups().groups[client.view.queue_index + 1]
    response = client.send_action("label")
    assert get_class_names(client.project, leaf_ids) == {name}
    assert response.message == f"Labeled {len(leaf_ids)} leaves as {name}"
    assert response.view.group_numbers == [next_group.number]


def test_label_without_name_creates_provisional_class(client):
    leaf_ids = client.open_group(proposed=False)
    assert "New class 1" in client.send_action("label", text="  ").status.class_names
    assert get_class_names(client.project, leaf_ids) == {"New class 1"}
    assert client.project.labels().find("New class 1").provisional


def test_label_applies_only_to_selection(client):
    leaf_ids = client.open_group(proposed=True)
    assert client.send_action("label", leaf_ids[:2], text="Alba").view.leaf_ids == leaf_ids[2:]
    assert get_class_names(client.project, leaf_ids[:2]) == {"Alba"}
    assert get_class_names(client.project, leaf_ids[2:]) == {""}


def test_label_removes_leaves_of_same_plant_from_view(client):
    client.project.plant_column = "plant"
    client.project.groups()
    leaf_ids = client.open_group(proposed=False)
    remaining_ids = client.send_action("label", leaf_ids[:1], text="Alba").view.leaf_ids
    labeled_ids = set(client.project.history()[-1].leaves)
    assert len(labeled_ids) == 2
    assert set(remaining_ids) == set(leaf_ids) - labeled_ids


def test_label_in_class_view_relabels_and_keeps_view(client):
    view = client.send_action("open-class", text="Known 0").view
    assert client.send_action("label", view.leaf_ids[:1], text="Known 1").view == view
    assert get_class_names(client.project, view.leaf_ids[:1]) == {"Known 1"}


def test_labeling_last_group_opens_empty_view(client):
    for _ in client.project.groups().groups:
        response = client.send_action("label")
    assert response.view.kind == "empty"
    assert "Every leaf has been decided" in response.panels.grid
    client.assert_refused("Select some leaves first", "label")


def test_evidence_type_is_validated_and_recorded(client):
    client.assert_refused("guess", "label", evidence_type="guess")
    client.send_action("label", evidence_type="DNA")
    assert client.project.history()[-1].basis == "DNA"


def test_take_out_selection(client):
    removed_id, *remaining_ids = client.open_group(proposed=False)
    assert client.send_action("take-out", [removed_id]).view.leaf_ids == remaining_ids
    assert set(find_group(client.project, removed_id).leaves).isdisjoint(remaining_ids)


def test_take_out_whole_group_rejects_proposed_class(client):
    leaf_ids = client.open_group(proposed=True)
    class_id = client.project.labels().find(client.view.name).id
    client.send_action("take-out")
    assert class_id not in {find_group(client.project, leaf_id).class_id for leaf_id in leaf_ids}


def test_take_out_of_every_leaf_is_refused_without_proposed_class(client):
    client.assert_refused("leave at least one", "take-out", client.open_group(proposed=False))


def test_split_off_selection(client):
    leaf_ids = client.open_group(proposed=False)
    response = client.send_action("split", leaf_ids[-2:])
    assert response.view.leaf_ids == leaf_ids[:-2]
    assert leaf_ids[-2:] in [group.leaves for group in client.project.groups(wait=False).groups]


def test_merge_then_split_recovers_groups(client):
    groups = [group for group in client.project.groups().groups if not group.class_id][:2]
    client.send_action("open-groups", group_numbers=[group.number for group in groups])
    merged_view = client.send_action("merge").view
    assert merged_view.kind == "group"
    assert set(merged_view.leaf_ids) == {*groups[0].leaves, *groups[1].leaves}
    assert set(client.send_action("split").view.leaf_ids) in [set(group.leaves) for group in groups]


def test_merge_of_one_group_is_refused(client):
    client.assert_refused("Tick the other groups", "merge")


def test_join_group(client):
    target_ids = client.open_group(proposed=False, index=1)
    leaf_ids = client.open_group(proposed=False)
    assert client.send_action("join-group", target_leaf_ids=target_ids).view.leaf_ids == target_ids + leaf_ids


def test_move_selection_to_group(client):
    target_ids = client.open_group(proposed=False, index=1)
    (target_number,) = client.view.group_numbers
    moved_id, *remaining_ids = client.open_group(proposed=False)
    assert client.send_action("move-to-group", [moved_id], text=f" {target_number} ").view.leaf_ids == remaining_ids
    assert target_ids[0] in find_group(client.project, moved_id).leaves


@pytest.mark.parametrize("text", ["", "0", "999", "-1", "three"])
def test_move_to_unknown_group_is_refused(client, text):
    client.assert_refused(f"There is no group {text}.", "move-to-group", text=text)


def test_move_of_labeled_leaf_is_refused(client):
    (group_number,) = client.view.group_numbers
    leaf_ids = client.send_action("open-class", text="Known 0").view.leaf_ids
    client.assert_refused("Only unlabeled leaves", "move-to-group", leaf_ids[:1], text=str(group_number))


@pytest.mark.parametrize(
    ("command", "status"), [("mark-unsure", rapl.Status.UNSURE), ("exclude", rapl.Status.EXCLUDED)]
)
def test_set_aside_and_unlabel(client, command, status):
    leaf_id, *remaining_ids = client.view.leaf_ids
    assert client.send_action(command, [leaf_id]).view.leaf_ids == remaining_ids
    assert client.project.labels().get_leaves_with_status(status).tolist() == [leaf_id]
    assert client.send_action("open-set-aside").view.leaf_ids == [leaf_id]
    client.send_action("unlabel", [leaf_id])
    assert client.project.labels().status[leaf_id] == rapl.Status.UNLABELED


def test_unlabel_in_group_is_refused(client):
    client.assert_refused("in the groups already", "unlabel")


def test_note_keeps_view_and_is_escaped(client):
    view = client.view
    response = client.send_action("note", view.leaf_ids[:1], text='"<torn>')
    assert response.view == view
    assert client.project.labels().decision_state.notes == {view.leaf_ids[0]: '"<torn>'}
    assert 'title="&#34;&lt;torn&gt;"' in response.panels.grid


def test_unknown_leaf_is_refused(client):
    client.assert_refused("no leaf 999", "label", [999])


@pytest.mark.parametrize("command", ["label", "exclude"])
def test_repeated_request_is_refused(client, command):
    assert client.post_action(command).status_code == 200
    client.assert_refused("decided elsewhere", command)


@pytest.mark.parametrize("command", ["label", "mark-unsure", "exclude"])
def test_stale_view_cannot_change_decided_leaves(client, stale_client, command):
    leaf_ids = client.view.leaf_ids
    client.send_action("label", leaf_ids[:1], text="First")
    stale_client.assert_refused("decided elsewhere", command)
    assert get_class_names(client.project, leaf_ids) == {"First", ""}


def test_stale_view_cannot_join_decided_leaves(client, stale_client):
    target_ids = client.open_group(proposed=False, index=1)
    client.send_action("label")
    stale_client.assert_refused("Only unlabeled leaves", "join-group", target_leaf_ids=target_ids)


def test_stale_view_cannot_accept_renamed_class(client):
    client.open_group(proposed=True)
    client.project.review().rename_class(client.view.name, "Renamed")
    client.assert_refused("has been changed elsewhere", "label")


def test_decision_after_regrouping_applies_to_displayed_leaves(client, stale_client):
    displayed_ids = stale_client.open_group(proposed=False)
    client.send_action("regroup", new_classes=1)
    assert stale_client.poll_status().is_view_outdated
    stale_client.send_action("label", text="Alba")
    assert sorted(client.project.history()[-1].leaves) == sorted(displayed_ids)
