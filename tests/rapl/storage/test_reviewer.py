import sqlite3
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import rapl
from tests.support.files import write_leaves
from tests.support.synthetic_project import write_synthetic_features


def test_label_with_existing_name_extends_the_class(synthetic_project):
    synthetic_project.review().label([50, 51, 52, 53, 54], " known 0")
    leaf_class = synthetic_project.labels().find("Known 0")
    assert (leaf_class.given, leaf_class.confirmed) == (4, 5)
    synthetic_project.review().undo()
    assert synthetic_project.labels().find("Known 0").confirmed == 0


def test_rename_clears_provisional_flag(synthetic_project):
    reviewer = synthetic_project.review()
    reviewer.label([50])
    assert synthetic_project.labels().find("New class 1").provisional
    reviewer.rename_class("New class 1", "Syrah")
    reviewer.label([51])
    assert not synthetic_project.labels().find("Syrah").provisional and synthetic_project.labels().find("New class 2")


@pytest.mark.parametrize(
    ("make_decision", "expected_message"),
    [
        (lambda reviewer: reviewer.label([999], "A"), "no leaf 999"),
        (lambda reviewer: reviewer.label([-1], "A"), "no leaf -1"),
        (lambda reviewer: reviewer.label([], "A"), "at least one"),
        (lambda reviewer: reviewer.label([50], " "), "needs a name"),
        (lambda reviewer: reviewer.label([1], "A", only_unlabeled=True), "elsewhere"),
        (lambda reviewer: reviewer.rename_class("Known 0", "known 1"), "Merge"),
        (lambda reviewer: reviewer.merge_classes("Known 0", "Known 0"), "different"),
        (lambda reviewer: reviewer.undo(), "nothing to undo"),
    ],
)
def test_rejected_decision_changes_nothing(synthetic_project, make_decision, expected_message):
    with pytest.raises(rapl.RaplError, match=expected_message):
        make_decision(synthetic_project.review())
    assert synthetic_project.history() == [] and len(synthetic_project.labels().classes) == 6


def test_undo_rejects_stale_expected_id(synthetic_project):
    own_decision = synthetic_project.review("Ada").label([50], "A")
    rapl.Project(synthetic_project.folder).review("Ben").label([51], "B")
    with pytest.raises(rapl.RaplError, match="moved on"):
        synthetic_project.review("Ada").undo(expected=own_decision.id)
    assert synthetic_project.labels().find("B")


def test_decision_log_is_append_only(synthetic_project):
    synthetic_project.review().label([50], "A")
    for sql in ("DELETE FROM decisions", "UPDATE decisions SET who = 'x'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            synthetic_project._store.db.fetch_all(sql)


LEAF_IDS = st.lists(st.integers(1, 8), min_size=1, max_size=4, unique=True)
CLASS_NAMES = st.sampled_from("ABCD")


class LabelsStateMachine(RuleBasedStateMachine):
    """Compares a project with a reference model: (status, class name) by leaf id, copied for undo and redo."""

    def __init__(self):
        super().__init__()
        self.temporary_directory = tempfile.TemporaryDirectory()
        directory = Path(self.temporary_directory.name)
        self.photos = write_leaves(
            directory / "photos", "A/1.jpg", "A/2.jpg", "B/3.jpg", *(f"unlabeled/{index}.jpg" for index in range(5))
        )
        self.project = rapl.Project(directory / "project", create=True)
        self.project.import_photos(self.photos)
        leaves = self.project.labels().leaves
        write_synthetic_features(self.project._store, leaves, leaves % 3, width=16)
        self.expected_labels = {1: ("given", "A"), 2: ("given", "A"), 3: ("given", "B")} | dict.fromkeys(
            range(4, 9), ("unlabeled", "")
        )
        self.undo_stack, self.redo_stack = [], []

    def teardown(self):
        self.project.close()
        self.temporary_directory.cleanup()

    def record_decision(self, changes):
        self.undo_stack.append(self.expected_labels)
        self.expected_labels, self.redo_stack = self.expected_labels | changes, []

    def get_members(self, name):
        return [leaf for leaf, (_, label) in self.expected_labels.items() if label == name]

    @rule(leaves=LEAF_IDS, name=CLASS_NAMES)
    def label(self, leaves, name):
        self.project.review().label(leaves, name)
        self.record_decision(dict.fromkeys(leaves, ("confirmed", name)))

    @rule(
        leaves=LEAF_IDS,
        method_and_status=st.sampled_from(
            [("exclude", "excluded"), ("mark_unsure", "unsure"), ("unlabel", "unlabeled")]
        ),
    )
    def set_status(self, leaves, method_and_status):
        method_name, status = method_and_status
        getattr(self.project.review(), method_name)(leaves)
        self.record_decision(dict.fromkeys(leaves, (status, "")))

    @rule(leaves=LEAF_IDS, method_name=st.sampled_from(["take_out", "join", "split"]))
    def add_constraint(self, leaves, method_name):
        other_leaves, reviewer = (
            [leaf for leaf in self.expected_labels if leaf not in leaves][:3],
            self.project.review(),
        )
        reviewer.split(leaves, other_leaves) if method_name == "split" else getattr(reviewer, method_name)(
            leaves, unlike=other_leaves
        )
        self.record_decision({})

    @rule(old_name=CLASS_NAMES, new_name=CLASS_NAMES)
    def change_class(self, old_name, new_name):
        if not (members := self.get_members(old_name)):
            return None
        if old_name == new_name:
            self.project.review().dissolve_class(old_name)
            return self.record_decision(dict.fromkeys(members, ("unlabeled", "")))
        (self.project.review().merge_classes if self.get_members(new_name) else self.project.review().rename_class)(
            old_name, new_name
        )
        return self.record_decision({leaf: (self.expected_labels[leaf][0], new_name) for leaf in members})

    @precondition(lambda self: self.undo_stack)
    @rule()
    def undo(self):
        self.project.review().undo()
        self.redo_stack.append(self.expected_labels)
        self.expected_labels = self.undo_stack.pop()

    @precondition(lambda self: self.redo_stack)
    @rule()
    def redo(self):
        self.project.review().redo()
        self.undo_stack.append(self.expected_labels)
        self.expected_labels = self.redo_stack.pop()

    @rule()
    def reimport_photos(self):
        self.project.import_photos(self.photos)

    @rule()
    def reopen_project(self):
        self.project.close()
        self.project = rapl.Project(self.project.folder)

    @rule(from_scratch=st.booleans())
    def regroup(self, from_scratch):
        groups = (self.project.regroup() if from_scratch else self.project.groups()).groups
        unlabeled_leaves = [leaf for leaf, (status, _) in self.expected_labels.items() if status == "unlabeled"]
        assert sorted(leaf for group in groups for leaf in group.leaves) == unlabeled_leaves
        assert len({group.number for group in groups}) == len(groups)

    @invariant()
    def check_labels_match_model(self):
        labels = self.project.labels()
        actual_labels = {
            leaf: (rapl.Status(labels.status[leaf]).serialized_name, labels.name(labels.class_of[leaf]))
            for leaf in self.expected_labels
        }
        assert actual_labels == self.expected_labels


TestLabelsStateMachine = LabelsStateMachine.TestCase
TestLabelsStateMachine.settings = settings(max_examples=40, stateful_step_count=30, deadline=None, derandomize=True)
