"""The map's points and colors, encoded for JavaScript typed arrays."""

import base64

import numpy as np

import rapl

from ..state.project_session import ProjectSession
from .responses import MapColors, MapPoints


def build_map_points(session: ProjectSession, kind: str) -> MapPoints:
    """Return the projection `kind` or, while that is not cached, the PCA projection."""
    projection = session.project.get_cached_map(kind) or session.project.map("PCA")
    fallback_reason = "could not be drawn" if session.has_projection_failed else "is being drawn"
    return MapPoints(
        kind=projection.kind,
        caption=kind if projection.kind == kind else f"PCA, while {kind} {fallback_reason}",
        leaf_ids=_encode_array(projection.leaves, "<i4"),
        x=_encode_array(projection.points[:, 0], "<f4"),
        y=_encode_array(projection.points[:, 1], "<f4"),
    )


def build_map_colors(project: rapl.Project, color_by: str) -> MapColors:
    """`color_by` is "group", "class" or "column:<column name>"."""
    labels, proposals = project.labels(), project.groups(wait=False)
    class_names = {class_id: leaf_class.name for class_id, leaf_class in labels.classes.items()}
    if color_by == "group":
        category_codes = proposals.get_group_numbers(len(labels.status)).clip(0)
        category_names = {group.number: f"Group {group.number}" for group in proposals.groups}
    elif color_by == "class":
        category_codes, category_names = labels.class_of.copy(), class_names
        for group in proposals.groups:
            category_codes[group.leaves] = group.class_id
    else:
        value_by_leaf = labels.catalog.columns.get(color_by.removeprefix("column:"), {})
        category_names = dict(enumerate(sorted(set(value_by_leaf.values())), 1))
        code_by_value = {value: code for code, value in category_names.items()}
        category_codes = np.zeros(len(labels.status), int)
        category_codes[list(value_by_leaf)] = [code_by_value[value] for value in value_by_leaf.values()]
    return MapColors(
        category_codes=_encode_array(category_codes, "<i4"),
        class_ids=_encode_array(labels.class_of, "<i4"),
        statuses=_encode_array(labels.status, "<i4"),
        category_names=category_names,
        class_names=class_names,
        palette=list(rapl.PALETTE),
    )


def _encode_array(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
