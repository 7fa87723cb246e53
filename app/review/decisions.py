"""Handlers of the actions that append a decision to the log."""

from collections.abc import Callable
from typing import NamedTuple

import rapl

from ..context import RequestContext
from .action_rules import DOUBTFUL_NAME_MESSAGE, TAKE_OUT_MESSAGE, get_refusal_message
from .requests import DecisionCommand, DecisionRequest
from .view import ViewNavigator, ViewState

_CLASS_EXEMPLAR_COUNT = 5  # leaves that represent a class in a cannot-link constraint


class ActionResult(NamedTuple):
    next_view: ViewState
    message: str = ""


def record_decision(context: RequestContext, request: DecisionRequest) -> ActionResult:
    handler = _DecisionHandler(context, request)
    if message := get_refusal_message(request.command, request.view, has_selection=bool(request.selected_leaf_ids)):
        raise rapl.RaplError(message)
    return _HANDLER_METHODS[request.command](handler)


class _DecisionHandler:
    """Applies one decision to the selected leaves or, if there are none, to all leaves of the view."""

    def __init__(self, context: RequestContext, request: DecisionRequest) -> None:
        self._project, self._reviewer = (
            context.project,
            context.create_reviewer(request.evidence_type, request.seen_entry_id),
        )
        self._request, self._view = request, request.view
        self._snapshot = ViewNavigator(context.project)  # from before the decision
        self._leaf_ids = request.selected_leaf_ids or request.view.leaf_ids
        self._unselected_leaf_ids = self._get_view_leaves_except(self._leaf_ids)
        self._only_unlabeled = request.view.shows_only_unlabeled

    def label(self) -> ActionResult:
        entered_name, is_new_class = self._request.text.strip(), self._request.is_new_class
        if self._view.is_name_doubtful and not (entered_name or is_new_class):
            raise rapl.RaplError(DOUBTFUL_NAME_MESSAGE)
        default_name = "" if is_new_class else self._view.default_class_name
        name = entered_name or default_name or None
        if name and (self._request.is_existing_class or not entered_name) and not self._snapshot.labels.find(name):
            raise rapl.ConflictError(f"The class {name} has been changed elsewhere. Look again.")
        return self._advance_view(self._reviewer.label(self._leaf_ids, name, only_unlabeled=self._only_unlabeled))

    def take_out(self) -> ActionResult:
        labels = self._snapshot.labels
        cannot_link_leaf_ids = list(self._unselected_leaf_ids) if self._view.shows_groups else []
        if proposed_class := labels.find(self._view.proposed_class_name):
            cannot_link_leaf_ids += labels.members(proposed_class.id)[:_CLASS_EXEMPLAR_COUNT].tolist()
        if not cannot_link_leaf_ids:
            raise rapl.RaplError(TAKE_OUT_MESSAGE)
        return self._advance_view(self._reviewer.take_out(self._leaf_ids, unlike=cannot_link_leaf_ids))

    def split(self) -> ActionResult:
        if self._unselected_leaf_ids:
            first, second = self._unselected_leaf_ids, self._leaf_ids
        else:
            first, second = self._project.halve(self._leaf_ids)
        return self._advance_view(self._reviewer.split(first, second), removed_leaf_ids=second)

    def merge(self) -> ActionResult:
        return self._move_to_group([])

    def join_group(self) -> ActionResult:
        return self._move_to_group(self._request.target_leaf_ids)

    def move_to_numbered_group(self) -> ActionResult:
        text = self._request.text
        group = self._snapshot.proposals.by_number.get(int(text)) if text.strip().isdecimal() else None
        if not group:
            raise rapl.RaplError(f"There is no group {text}. The list shows each group's number.")
        return self._move_to_group(group.leaves)

    def mark_unsure(self) -> ActionResult:
        return self._advance_view(self._reviewer.mark_unsure(self._leaf_ids, only_unlabeled=self._only_unlabeled))

    def exclude(self) -> ActionResult:
        return self._advance_view(self._reviewer.exclude(self._leaf_ids, only_unlabeled=self._only_unlabeled))

    def unlabel(self) -> ActionResult:
        return self._advance_view(self._reviewer.unlabel(self._leaf_ids))

    def add_note(self) -> ActionResult:
        return ActionResult(self._view, self._reviewer.note(self._leaf_ids, self._request.text).summary)

    def _move_to_group(self, target_leaf_ids: list[int]) -> ActionResult:
        must_link_leaf_ids = target_leaf_ids + self._leaf_ids
        if (self._snapshot.labels.status[must_link_leaf_ids] != rapl.Status.UNLABELED).any():
            raise rapl.RaplError("Only unlabeled leaves can be put in a group. Send them back to the groups first.")
        cannot_link_leaf_ids = self._unselected_leaf_ids if self._view.shows_groups else []
        decision = self._reviewer.join(must_link_leaf_ids, unlike=cannot_link_leaf_ids)
        if cannot_link_leaf_ids:
            return self._advance_view(decision, removed_leaf_ids=self._leaf_ids)
        return ActionResult(ViewNavigator(self._project).open_by_leaf(self._leaf_ids[0], self._view), decision.summary)

    def _advance_view(self, decision: rapl.Decision, removed_leaf_ids: list[int] | None = None) -> ActionResult:
        """Return the view without `removed_leaf_ids` or, if that leaves it empty, the next group.

        `removed_leaf_ids` defaults to every leaf of `decision`, which includes other leaves of the same plants.
        """
        view, groups = self._view, self._snapshot.groups
        if not view.shows_only_unlabeled:
            return ActionResult(view, decision.summary)
        if removed_leaf_ids is None:
            removed_leaf_ids = [*self._leaf_ids, *decision.leaves]
        if remaining_leaf_ids := self._get_view_leaves_except(removed_leaf_ids):
            return ActionResult(view.model_copy(update={"leaf_ids": remaining_leaf_ids}), decision.summary)
        index, navigator = self._snapshot.get_queue_index(view), ViewNavigator(self._project)
        successors = [] if index is None else groups[index + 1 :] + groups[: index + 1]
        surviving_numbers = [group.number for group in successors if group.number in navigator.proposals.by_number]
        return ActionResult(navigator.open_by_numbers(surviving_numbers[:1], view), decision.summary)

    def _get_view_leaves_except(self, leaf_ids: list[int]) -> list[int]:
        excluded_ids = set(leaf_ids)
        return [leaf_id for leaf_id in self._view.leaf_ids if leaf_id not in excluded_ids]


_HANDLER_METHODS: dict[DecisionCommand, Callable[[_DecisionHandler], ActionResult]] = {
    "label": _DecisionHandler.label,
    "take-out": _DecisionHandler.take_out,
    "split": _DecisionHandler.split,
    "merge": _DecisionHandler.merge,
    "join-group": _DecisionHandler.join_group,
    "move-to-group": _DecisionHandler.move_to_numbered_group,
    "mark-unsure": _DecisionHandler.mark_unsure,
    "exclude": _DecisionHandler.exclude,
    "unlabel": _DecisionHandler.unlabel,
    "note": _DecisionHandler.add_note,
}
