"""Renders the panels of the Review tab."""

import rapl

from ..context import RequestContext
from ..rendering import render_template
from .responses import ActionStates, GroupPanels, StatusPanels
from .view import ViewNavigator, ViewState

QUEUE_WINDOW_SIZE = 60
QUEUE_WINDOW_STEP = 20
MAX_TILE_COUNT = 96  # a larger view shows its first and last MAX_TILE_COUNT / 2 leaves, unless `show_all` is set
_MAX_NEIGHBOR_CLASSES = 3
_NEIGHBOR_THUMBNAIL_COUNT = 5


def render_status_panels(
    context: RequestContext, navigator: ViewNavigator, view: ViewState, job: rapl.JobStatus
) -> StatusPanels:
    project, session, labels, groups = context.project, context.session, navigator.labels, navigator.groups
    queue_index = navigator.get_queue_index(view)
    step_index = (view.queue_index if queue_index is None else queue_index) // QUEUE_WINDOW_STEP
    start_index = max(0, min((step_index - 1) * QUEUE_WINDOW_STEP, len(groups) - QUEUE_WINDOW_SIZE))
    return StatusPanels(
        queue=render_template(
            "review/queue",
            project_key=session.key,
            labels=labels,
            groups=groups[start_index : start_index + QUEUE_WINDOW_SIZE],
            start_index=start_index,
            group_count=len(groups),
        ),
        progress=render_template(
            "review/progress", project_name=project.folder.name, counts=labels.counts(), group_count=len(groups)
        ),
        banner=render_template(
            "review/banner",
            demo_notice=project.notice,
            is_temporary=context.workspace.quotas is not None,
            missing_sources=project.get_missing_sources(),
            regroup_error=session.regroup_error,
            confounding_warnings=session.confounding_warnings,
            queue_position=session.scheduler.get_queue_position(project),
            job=job,
            ended_run=session.get_ended_run(),
            active_run_id=project.model,
            is_preliminary=navigator.proposals.is_preliminary,
            needs_embedding=project.needs_embedding(),
        ),
    )


def render_group_panels(
    project_key: str, navigator: ViewNavigator, view: ViewState, single_leaf_actions: ActionStates
) -> GroupPanels:
    group = navigator.get_first_group(view) if view.kind == "group" else None
    return GroupPanels(
        heading=render_template("review/heading", view=view),
        candidates=_render_candidates(navigator, view, group),
        grid=_render_grid(project_key, navigator, view, group, single_leaf_actions),
        neighbors=_render_neighbors(project_key, navigator, view, group, single_leaf_actions),
    )


def render_leaf_detail(project_key: str, labels: rapl.Labels, leaf_ids: list[int]) -> str:
    files = {file.leaf_id: file for file in reversed(labels.catalog.get_leaf_files(leaf_ids))}  # the first file wins
    return render_template(
        "review/leaf_detail",
        project_key=project_key,
        labels=labels,
        files=[files[leaf_id] for leaf_id in leaf_ids if leaf_id in files],
    )


def _render_candidates(navigator: ViewNavigator, view: ViewState, group: rapl.Group | None) -> str:
    """The proposed name, the runner-up and "a new class"; every candidate if the name is doubtful."""
    candidates = group.get_candidates(view.leaf_ids) if group else []
    if group and not view.is_name_doubtful:
        other_ids = [class_id for class_id, _ in candidates if class_id not in (0, group.class_id)]
        candidates = [candidate for candidate in candidates if candidate.class_id not in other_ids[1:]]
    # A doubtful group that has gone since the view was opened can still be accepted as a new class.
    choices: list[tuple[int, float | None]] = [*candidates] or ([(0, None)] if view.is_name_doubtful else [])
    return render_template("review/candidates", view=view, labels=navigator.labels, candidates=choices)


def _render_grid(
    project_key: str, navigator: ViewNavigator, view: ViewState, group: rapl.Group | None, actions: ActionStates
) -> str:
    labels, half_count = navigator.labels, MAX_TILE_COUNT // 2
    hidden_count = 0 if view.show_all else max(0, len(view.leaf_ids) - MAX_TILE_COUNT)
    leaf_ids = view.leaf_ids[:half_count] + view.leaf_ids[-half_count:] if hidden_count else view.leaf_ids
    files = {file.leaf_id: file for file in reversed(labels.catalog.get_leaf_files(leaf_ids))}  # the first file wins
    return render_template(
        "review/grid",
        project_key=project_key,
        labels=labels,
        view=view,
        actions=actions,
        leaf_ids=[leaf_id for leaf_id in leaf_ids if leaf_id in files],
        files=files,
        hidden_count=hidden_count,
        truncation_index=half_count,
        probabilities=group.probabilities if group else {},
        ambiguous_leaf_ids=set(group.ambiguous_leaf_ids if group else []),
        inconsistent_plant_leaf_ids=set(navigator.proposals.inconsistent_plant_leaf_ids),
        counts=labels.counts(),
    )


def _render_neighbors(
    project_key: str, navigator: ViewNavigator, view: ViewState, group: rapl.Group | None, actions: ActionStates
) -> str:
    labels, groups_by_number = navigator.labels, navigator.proposals.by_number
    proposed_class = labels.find(view.proposed_class_name)
    class_ids = dict.fromkeys(
        [*([proposed_class.id] if proposed_class else []), *(group.nearest_class_ids if group else [])]
    )
    classes = [labels.classes[class_id] for class_id in class_ids if class_id in labels.classes]
    group_numbers = group.nearest_group_numbers if group else []
    return render_template(
        "review/neighbors",
        project_key=project_key,
        labels=labels,
        actions=actions,
        classes=classes[:_MAX_NEIGHBOR_CLASSES],
        groups=[groups_by_number[number] for number in group_numbers if number in groups_by_number],
        thumbnail_count=_NEIGHBOR_THUMBNAIL_COUNT,
    )
