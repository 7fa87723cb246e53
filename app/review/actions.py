"""Dispatches an action request, and handles navigation, undo, redo and regrouping."""

from typing import assert_never

import rapl

from ..context import RequestContext
from .decisions import ActionResult, record_decision
from .requests import (
    ActionRequest,
    DecisionRequest,
    NavigateRequest,
    NavigationRequest,
    OpenGroupsRequest,
    OpenIndexRequest,
    OpenLeafRequest,
    OpenListRequest,
    OpenMapSelectionRequest,
    RegroupRequest,
    RetryEmbeddingRequest,
    UndoRedoRequest,
)
from .view import ViewNavigator, ViewState

_QUEUE_OFFSETS = {"next": 1, "previous": -1, "refresh": 0}


def perform_action(context: RequestContext, request: ActionRequest) -> ActionResult:
    """Raise RaplError, without changing the project, if the action is refused."""
    match request:
        case DecisionRequest():
            return record_decision(context, request)
        case UndoRedoRequest():
            return _undo_or_redo(context, request)
        case RegroupRequest():
            groups = context.project.regroup(new_classes=request.new_classes, only_new=request.only_new).groups
            message = f"Regrouped into {rapl.format_count(len(groups), 'group')}"
            return ActionResult(ViewNavigator(context.project).open_by_index(0), message)
        case RetryEmbeddingRequest():
            context.session.submit_job("discover")
            return ActionResult(request.view)
        case _:
            return ActionResult(_navigate(ViewNavigator(context.project), request))


def _navigate(navigator: ViewNavigator, request: NavigationRequest) -> ViewState:
    view = request.view
    match request:
        case NavigateRequest(command="show-all"):
            return view.model_copy(update={"show_all": True})
        case NavigateRequest(command="reload"):
            return navigator.open_by_numbers(view.group_numbers, view) if view.shows_groups else view
        case NavigateRequest(command="open-set-aside"):
            return navigator.open_list("set-aside", "", view)
        case NavigateRequest():
            return navigator.open_by_offset(_QUEUE_OFFSETS[request.command], view)
        case OpenGroupsRequest():
            return navigator.open_by_numbers(request.group_numbers, view)
        case OpenIndexRequest():
            return navigator.open_by_index(request.queue_index)
        case OpenLeafRequest():
            return navigator.open_by_leaf(request.leaf_id, view)
        case OpenMapSelectionRequest():
            return ViewState(kind="map-selection", leaf_ids=request.leaf_ids, queue_index=view.queue_index)
        case OpenListRequest(command="open-similar"):
            group = navigator.get_first_group(view)
            nearest_class = (
                navigator.labels.name(group.nearest_class_ids[0]) if group and group.nearest_class_ids else ""
            )
            return navigator.open_list("similar", request.text or view.name or nearest_class, view)
        case OpenListRequest():
            return navigator.open_list("search" if request.command == "search" else "class", request.text, view)
        case _:
            assert_never(request)


def _undo_or_redo(context: RequestContext, request: UndoRedoRequest) -> ActionResult:
    """An undo opens the leaves that it affects. A redo refreshes the current group."""
    reviewer = context.create_reviewer(request.evidence_type)
    is_undo = request.command == "undo"
    target = context.project.get_undo_redo_targets()[0 if is_undo else 1]
    if target and target.who != context.user_name and not request.is_confirmed:
        raise rapl.ConflictError(f"Nothing was changed: the decision to {request.command} is by {target.who}.")
    expected_id = request.expected_decision_id or (target.id if target else None)
    entry = (reviewer.undo if is_undo else reviewer.redo)(expected=expected_id)
    affected_leaf_ids = target.leaves if target and is_undo else []
    navigator = ViewNavigator(context.project)
    if affected_leaf_ids:
        return ActionResult(navigator.open_by_leaf(affected_leaf_ids[0], request.view), entry.summary)
    return ActionResult(navigator.open_by_offset(0, request.view), entry.summary)
