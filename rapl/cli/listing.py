"""The groups that `rapl groups` last printed, so that `rapl accept` confirms only what the user saw."""

import json
from pathlib import Path

from ..api import Project
from ..errors import ConflictError
from ..filesystem import atomic_write_path
from ..services.grouping.group import Group


def save_listing(project: Project, groups: list[Group]) -> None:
    with atomic_write_path(_get_path(project)) as temporary_path:
        listing = {group.number: _summarize_group(project, group) for group in groups}
        temporary_path.write_text(json.dumps(listing), encoding="utf-8")


def require_as_listed(project: Project, group: Group) -> None:
    """Raise if there is a listing, and `group` has other leaves or another name in it."""
    try:
        listing = json.loads(_get_path(project).read_bytes())
    except (OSError, ValueError):
        return
    if listing.get(str(group.number)) != _summarize_group(project, group):
        raise ConflictError(f"Group {group.number} has changed since it was listed. List it again with rapl groups.")


def _summarize_group(project: Project, group: Group) -> list[object]:
    return [project.labels().name(group.class_id), sorted(group.leaves)]


def _get_path(project: Project) -> Path:
    return project.folder / "cache/listed-groups.json"
