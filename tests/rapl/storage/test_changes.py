import json
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rapl
from rapl.storage.changes import (
    CannotLink,
    Change,
    MergeClass,
    MustLink,
    RemoveMustLink,
    SetClassName,
    SetNote,
    SetStatus,
    SplitGroup,
    deserialize_changes,
    serialize_changes,
)
from rapl.storage.decision_log import DecisionKind
from rapl.storage.leaf_status import Status

STORED_JSON = [
    (SetStatus([3, 1], Status.UNLABELED), '{"leaves": [3, 1], "status": "unlabeled", "class": 0}'),
    (SetStatus([1], Status.GIVEN, 2), '{"leaves": [1], "status": "given", "class": 2}'),
    (SetStatus([1], Status.CONFIRMED, 2), '{"leaves": [1], "status": "confirmed", "class": 2}'),
    (SetStatus([1], Status.UNSURE), '{"leaves": [1], "status": "unsure", "class": 0}'),
    (SetStatus([1], Status.EXCLUDED), '{"leaves": [1], "status": "excluded", "class": 0}'),
    (MustLink([2, 1]), '{"together": [2, 1]}'),
    (RemoveMustLink([1]), '{"free": [1]}'),
    (CannotLink([1], [2, 3]), '{"apart": [1], "from": [2, 3]}'),
    (SplitGroup([1, 2], [3]), '{"halves": [[1, 2], [3]]}'),
    (SetNote([1], "torn"), '{"leaves": [1], "note": "torn"}'),
    (SetClassName(2, "Béclan", True), r'{"class": 2, "name": "B\u00e9clan", "provisional": true}'),
    (MergeClass(2, 1), '{"class": 2, "into": 1}'),
]
CHANGE_TYPES = get_args(Change.__value__)


@pytest.mark.parametrize(("change", "stored_json"), STORED_JSON)
def test_stored_json_of_change(change, stored_json):
    assert serialize_changes([change]) == f"[{stored_json}]"
    assert deserialize_changes(f"[{stored_json}]", decision_id=1) == [change]


def test_stored_json_is_pinned_for_every_change_type():
    assert {type(change) for change, _ in STORED_JSON} == set(CHANGE_TYPES)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.one_of([st.builds(change_type) for change_type in CHANGE_TYPES]), max_size=5))
def test_serialization_round_trip(changes):
    assert deserialize_changes(serialize_changes(changes), decision_id=1) == changes


def test_stored_row_of_every_decision_kind(synthetic_project):
    reviewer = synthetic_project.review()
    decisions = [
        reviewer.label([50]),
        reviewer.unlabel([50]),
        reviewer.exclude([51]),
        reviewer.mark_unsure([52]),
        reviewer.note([53], " torn "),
        reviewer.take_out([54], unlike=[56, 55]),
        reviewer.split([57, 58], [59]),
        reviewer.join([61, 60], unlike=[62]),
        reviewer.rename_class("Known 0", "Alba"),
        reviewer.merge_classes("Known 1", "Alba"),
        reviewer.undo(),
        reviewer.redo(),
    ]
    rows = synthetic_project._store.db.fetch_all("SELECT kind, changes FROM decisions ORDER BY id")
    assert [(kind, json.loads(changes)) for kind, changes in rows] == [
        (
            "label",
            [
                {"class": 7, "name": "New class 1", "provisional": True},
                {"leaves": [50], "status": "confirmed", "class": 7},
            ],
        ),
        ("unlabeled", [{"leaves": [50], "status": "unlabeled", "class": 0}]),
        ("excluded", [{"leaves": [51], "status": "excluded", "class": 0}]),
        ("unsure", [{"leaves": [52], "status": "unsure", "class": 0}]),
        ("note", [{"leaves": [53], "note": "torn"}]),
        ("take out", [{"free": [54]}, {"apart": [54], "from": [55, 56]}]),
        ("split", [{"halves": [[57, 58], [59]]}]),
        ("join", [{"together": [61, 60]}, {"apart": [61, 60], "from": [62]}]),
        ("rename", [{"class": 1, "name": "Alba", "provisional": False}]),
        ("merge", [{"class": 2, "into": 1}]),
        ("undo", []),
        ("redo", []),
    ]
    assert {decision.kind for decision in decisions} == set(DecisionKind)
    assert synthetic_project.history() == decisions
    expected_leaves = [[50], [50], [51], [52], [53], [54], [57, 58, 59], [61, 60], [], [], [], []]
    assert [decision.leaves for decision in decisions] == expected_leaves


@pytest.mark.parametrize(
    ("kind", "stored_json", "expected_message"),
    [
        ("join", '[{"must_link": [1]}]', "unknown change.*must_link"),
        ("join", '[{"together": [1], "weight": 2}]', "unknown change.*weight"),
        ("join", '[{"apart": [1]}]', "unknown change.*apart"),
        ("join", '[{"together": 1}]', "unknown change.*together"),
        ("join", "[1]", "unknown change"),
        ("label", '[{"leaves": [1], "status": "rejected", "class": 0}]', "unknown change.*rejected"),
        ("revert", "[]", "unknown kind.*revert"),
    ],
)
def test_unknown_log_entry_is_rejected_on_every_load(project, kind, stored_json, expected_message):
    project._store.db.execute("INSERT INTO decisions VALUES (1, ?, '', 'Ada', '', 'eye', ?)", kind, stored_json)
    for load in (project.labels, project.history, project.labels):
        with pytest.raises(rapl.RaplError, match=f"Decision 1 .*{expected_message}"):
            load()
