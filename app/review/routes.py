"""The HTTP endpoints of the Review tab."""

import base64
from typing import Annotated, Literal

from fastapi import APIRouter, BackgroundTasks, Query
from fastapi.responses import FileResponse, Response

import rapl

from ..context import RequestContext, RequestContextDependency
from ..rendering import render_template
from .action_rules import get_action_states
from .actions import perform_action
from .comparison import select_comparison_sets
from .map_data import build_map_colors, build_map_points
from .panels import render_group_panels, render_leaf_detail, render_status_panels
from .requests import ActionRequest
from .responses import (
    ActionResponse,
    DecisionSummary,
    GroupingOptions,
    HtmlResponse,
    MapColors,
    MapPoints,
    StatusResponse,
)
from .view import ViewNavigator, ViewState

router = APIRouter(prefix="/p/{project_key}")
_IMAGE_CACHE_HEADERS = {"Cache-Control": "private, max-age=600"}
_PREFETCH_COUNT = 24


@router.post("/actions")
def post_action(request: ActionRequest, context: RequestContextDependency, tasks: BackgroundTasks) -> ActionResponse:
    view, message = perform_action(context, request)
    navigator, actions = ViewNavigator(context.project), get_action_states(view)
    statuses = navigator.labels.status
    tasks.add_task(context.session.schedule_background_tasks)
    return ActionResponse(
        view=view,
        panels=render_group_panels(context.session.key, navigator, view, actions["one"]),
        actions=actions,
        can_return_to_queue=view.kind != "group",
        message=message,
        unlabeled_leaf_ids=[
            leaf_id
            for leaf_id in (view.leaf_ids if view.kind == "map-selection" else [])
            if leaf_id < len(statuses) and statuses[leaf_id] == rapl.Status.UNLABELED
        ],
        prefetch_leaf_ids=navigator.open_by_offset(1, view).leaf_ids[:_PREFETCH_COUNT] if view.kind == "group" else [],
        status=_build_status(context, navigator, view),
    )


@router.post("/status")
def poll_status(view: ViewState, context: RequestContextDependency) -> StatusResponse:
    context.session.schedule_background_tasks()
    return _build_status(context, ViewNavigator(context.project), view)


@router.get("/leaf/{leaf_id}/{kind}")
def get_leaf_image(
    leaf_id: int, kind: Literal["thumbnail", "crop", "original"], context: RequestContextDependency
) -> Response:
    images = context.project.images
    if kind == "original":
        return Response(images.encode_original(leaf_id), media_type="image/jpeg", headers=_IMAGE_CACHE_HEADERS)
    path = images.get_thumbnail_path(leaf_id) if kind == "thumbnail" else images.get_crop_path(leaf_id)
    return FileResponse(path, headers=_IMAGE_CACHE_HEADERS)


@router.get("/leaf-detail")
def get_leaf_detail(
    leaf_ids: Annotated[list[int], Query(alias="leaf_id", max_length=2)], context: RequestContextDependency
) -> HtmlResponse:
    """Render one leaf, or two side by side."""
    return HtmlResponse(html=render_leaf_detail(context.session.key, context.project.labels(), leaf_ids))


@router.get("/heatmap/{leaf_id}")
def get_heatmap(leaf_id: int, context: RequestContextDependency) -> HtmlResponse:
    positive, negative = select_comparison_sets(ViewNavigator(context.project), leaf_id)
    pool = context.app_state.heatmap_pool
    jpeg = pool.render_heatmap(context.project.folder, leaf_id, positive.leaf_ids, negative.leaf_ids)
    html = render_template(
        "review/heatmap",
        jpeg_base64=base64.b64encode(jpeg).decode(),
        positive_title=positive.title,
        negative_title=negative.title,
    )
    return HtmlResponse(html=html)


@router.get("/demo-score")
def get_demo_score(context: RequestContextDependency) -> HtmlResponse:
    project = context.project
    html = render_template(
        "review/demo_score", project_key=context.session.key, score=project.score_demo(), labels=project.labels()
    )
    return HtmlResponse(html=html)


@router.get("/map-points")
def get_map_points(kind: str, context: RequestContextDependency) -> MapPoints:
    return build_map_points(context.session, kind)


@router.get("/map-ready")
def is_map_ready(kind: str, context: RequestContextDependency) -> bool:
    return context.project.get_cached_map(kind) is not None


@router.get("/map-colors")
def get_map_colors(color_by: str, context: RequestContextDependency) -> MapColors:
    return build_map_colors(context.project, color_by)


def _build_status(context: RequestContext, navigator: ViewNavigator, view: ViewState) -> StatusResponse:
    project, labels, proposals = context.project, navigator.labels, navigator.proposals
    job, options = project.job(), project.discovery_options
    undo_target, redo_target = project.get_undo_redo_targets()
    return StatusResponse(
        panels=render_status_panels(context, navigator, view, job),
        class_names=sorted((leaf_class.name for leaf_class in labels.classes.values()), key=str.casefold),
        column_names=list(labels.catalog.columns),
        undo_target=_summarize_decision(undo_target, context.user_name),
        redo_target=_summarize_decision(redo_target, context.user_name),
        grouping_options=GroupingOptions(new_classes=options.new_classes, only_new=options.only_new),
        is_view_outdated=navigator.is_outdated(view),
        should_open_first_group=view.kind == "empty" and bool(navigator.groups),
        is_busy=context.session.is_regrouping or job.running,
        features_version=project.get_features_version(),
        labels_version=labels.version,
        groups_version=(proposals.cache_key, proposals.decision_id),
    )


def _summarize_decision(decision: rapl.Decision | None, user_name: str) -> DecisionSummary | None:
    if decision is None:
        return None
    other_user_name = "" if decision.who == user_name else decision.who
    return DecisionSummary(id=decision.id, summary=decision.summary, other_user_name=other_user_name)
