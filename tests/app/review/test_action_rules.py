from typing import get_args

import pytest

from app.review.action_rules import get_action_states
from app.review.requests import DecisionCommand
from app.review.view import ViewState

DECISION_COMMANDS = set(get_args(DecisionCommand.__value__))
COMMON_BUTTONS = {"label", "move-to-group", "mark-unsure", "exclude", "note", "zoom"}

# For each view: its additional buttons, and the decisions that it refuses without and with a selection.
EXPECTED_RULES = {
    "proposed-group": ({"take-out", "split", "join-group"}, {"merge", "unlabel"}, {"merge", "unlabel"}),
    "new-group": ({"take-out", "split", "join-group"}, {"take-out", "merge", "unlabel"}, {"merge", "unlabel"}),
    "groups": ({"merge"}, {"take-out", "unlabel"}, {"unlabel"}),
    "similar": ({"take-out", "merge"}, DECISION_COMMANDS, {"unlabel"}),
    "map-selection": ({"merge", "unlabel"}, DECISION_COMMANDS, {"take-out"}),
    "search": ({"merge", "unlabel"}, DECISION_COMMANDS, {"take-out"}),
    "class": ({"unlabel"}, DECISION_COMMANDS, {"take-out"}),
    "set-aside": ({"unlabel"}, DECISION_COMMANDS, {"take-out"}),
}


def open_view(client, name):
    """Open a view that starts with unlabeled leaves, so that only the rule table can refuse a decision."""
    groups, reviewer = client.project.groups().groups, client.project.review()
    match name:
        case "proposed-group" | "new-group":
            client.open_group(proposed=name == "proposed-group")
        case "groups":
            client.send_action("open-groups", group_numbers=[group.number for group in groups[:2]])
        case "similar":
            client.send_action("open-similar", text="Known 0")
        case "map-selection":
            client.send_action("open-map-selection", leaf_ids=groups[0].leaves)
        case "search":
            client.send_action("search", text="00007")
        case "class":
            client.send_action("open-class", text="Known 0")
            reviewer.unlabel(client.view.leaf_ids[:2])
        case "set-aside":
            reviewer.mark_unsure(groups[0].leaves)
            client.send_action("open-set-aside")
            reviewer.undo()
    return client.send_action("show-all")


@pytest.mark.parametrize("view_name", EXPECTED_RULES)
def test_server_accepts_exactly_the_actions_it_advertises(client, view_name):
    actions = open_view(client, view_name).actions
    buttons, refused_without_selection, refused_with_selection = EXPECTED_RULES[view_name]
    target_group = client.project.groups().groups[-1]
    initial_decisions = client.project.labels().decision_state.decisions
    parameters = {
        "move-to-group": {"text": str(target_group.number)},
        "join-group": {"target_leaf_ids": target_group.leaves},
    }
    for selected_count, size in enumerate(["none", "one", "many"]):
        expected_refused = refused_with_selection if selected_count else refused_without_selection
        assert {command for command, state in actions[size].items() if state.is_visible} == COMMON_BUTTONS | buttons
        assert {command for command in DECISION_COMMANDS if not actions[size][command].is_allowed} == expected_refused
        for command in sorted(DECISION_COMMANDS):
            selected_ids = client.view.leaf_ids[:selected_count]
            response = client.post_action(command, selected_ids, **parameters.get(command, {}), seen_entry_id=None)
            assert response.status_code == (400 if command in expected_refused else 200), (command, size, response.text)
            if response.status_code == 200:
                client.project.review().undo()
            assert client.project.labels().decision_state.decisions == initial_decisions


def test_empty_view_offers_no_action():
    states = get_action_states(ViewState())["none"]
    assert set(states) == DECISION_COMMANDS | {"zoom"}
    assert not any(state.is_allowed or state.is_visible for state in states.values())


@pytest.mark.parametrize(
    ("kind", "name", "size", "command", "expected"),
    [
        ("group", "Alba", "none", "label", ["Accept as Alba"]),
        ("group", "", "none", "label", ["Accept as a new class"]),
        ("class", "Alba", "many", "label", ["Label ", " selected as Alba"]),
        ("search", "Alba", "one", "label", ["Label ", " selected as a new class"]),
        ("group", "Alba", "none", "take-out", ["Not this class"]),
        ("group", "Alba", "one", "take-out", ["Take out"]),
        ("group", "", "none", "take-out", ["Take out"]),
        ("group", "", "one", "zoom", ["Zoom"]),
        ("group", "", "many", "zoom", ["Compare"]),
    ],
)
def test_caption(kind, name, size, command, expected):
    view = ViewState(kind=kind, name=name, leaf_ids=[1, 2, 3])
    assert get_action_states(view)[size][command].caption_parts == expected
