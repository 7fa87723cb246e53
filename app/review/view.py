"""View state and navigation."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

import rapl

type ListKind = Literal["search", "class", "similar", "set-aside"]
type ViewKind = Literal["empty", "group", "groups", "map-selection"] | ListKind


class ViewState(BaseModel):
    """The content of the leaf grid. The client sends it back with each action, which applies to these leaves."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: ViewKind = "empty"
    leaf_ids: list[int] = []
    group_numbers: list[int] = []
    name: str = ""  # the proposed or listed class, or the search query
    is_name_doubtful: bool = False  # a label action must then name its class, or ask for a new one
    queue_index: int = 0  # where to continue if the group no longer exists
    show_all: bool = False  # do not truncate a large grid

    @property
    def shows_groups(self) -> bool:
        return self.kind in ("group", "groups")

    @property
    def shows_only_unlabeled(self) -> bool:
        """Whether every leaf was unlabeled when the view was opened."""
        return self.shows_groups or self.kind == "similar"

    @property
    def proposed_class_name(self) -> str:
        """The class that the model proposes for the leaves; empty if there is none."""
        return self.name if self.kind in ("group", "similar") else ""

    @property
    def default_class_name(self) -> str:
        """The class that a label action assigns if it names none; empty for a new class."""
        return self.name if self.kind == "class" else self.proposed_class_name


class ViewNavigator:
    """Builds views from one snapshot of a project's groups and labels."""

    def __init__(self, project: rapl.Project) -> None:
        self.project = project
        self.proposals = project.groups(wait=False)
        self.labels = project.labels()
        self.groups = self.proposals.groups

    def get_first_group(self, view: ViewState) -> rapl.Group | None:
        """Return None if `view` has no group or if that group no longer exists."""
        return self.proposals.by_number.get(view.group_numbers[0]) if view.group_numbers else None

    def get_queue_index(self, view: ViewState) -> int | None:
        group = self.get_first_group(view)
        return self.groups.index(group) if group else None

    def find_group_of_leaf(self, leaf_id: int) -> rapl.Group | None:
        return next((group for group in self.groups if leaf_id in group.leaves), None)

    def open_by_index(self, queue_index: int) -> ViewState:
        """`queue_index` wraps around."""
        if not self.groups:
            return ViewState()
        queue_index %= len(self.groups)
        group = self.groups[queue_index]
        return ViewState(
            kind="group",
            leaf_ids=group.leaves,
            group_numbers=[group.number],
            name=self.labels.name(group.class_id),
            is_name_doubtful=group.is_name_doubtful,
            queue_index=queue_index,
        )

    def open_by_offset(self, offset: int, current: ViewState) -> ViewState:
        """Move `offset` groups along the queue. If the current group is gone, its successor counts as the next."""
        queue_index = self.get_queue_index(current)
        return self.open_by_index(current.queue_index + min(offset, 0) if queue_index is None else queue_index + offset)

    def open_by_numbers(self, group_numbers: list[int], current: ViewState) -> ViewState:
        """Open the groups that still exist; if none does, the group at the current queue index."""
        groups = [self.proposals.by_number[number] for number in group_numbers if number in self.proposals.by_number]
        if len(groups) < 2:
            return self.open_by_index(self.groups.index(groups[0]) if groups else current.queue_index)
        return ViewState(
            kind="groups",
            leaf_ids=[leaf_id for group in groups for leaf_id in group.leaves],
            group_numbers=[group.number for group in groups],
            queue_index=current.queue_index,
        )

    def open_by_leaf(self, leaf_id: int, current: ViewState) -> ViewState:
        """Open the leaf's group, else its class, else the leaf alone."""
        if leaf_id not in self.labels.leaves:
            return self.open_by_offset(0, current)
        if group := self.find_group_of_leaf(leaf_id):
            return self.open_by_numbers([group.number], current)
        if class_name := self.labels.name(self.labels.class_of[leaf_id]):
            return self.open_list("class", class_name, current)
        return ViewState(kind="map-selection", leaf_ids=[leaf_id], queue_index=current.queue_index)

    def open_list(self, kind: ListKind, name: str, current: ViewState) -> ViewState:
        """`name` is the class name or, for a search, the query."""
        labels = self.labels
        if kind == "similar":
            leaf_ids = [leaf_id for leaf_id, _ in self.project.more_like(name)]
        elif kind == "set-aside":
            leaf_ids = labels.get_leaves_with_status(rapl.Status.UNSURE, rapl.Status.EXCLUDED).tolist()
        elif kind == "class":
            leaf_class = labels.find(name)
            leaf_ids = labels.members(leaf_class.id).tolist() if leaf_class else []
        else:
            query_key = rapl.get_name_key(name)
            leaf_ids = [
                leaf_id
                for leaf_class in labels.classes.values()
                if query_key in rapl.get_name_key(leaf_class.name)
                for leaf_id in labels.members(leaf_class.id).tolist()
            ] + labels.catalog.search_leaves(name)
        return ViewState(kind=kind, leaf_ids=list(dict.fromkeys(leaf_ids)), name=name, queue_index=current.queue_index)

    def is_outdated(self, view: ViewState) -> bool:
        """Whether the open group's leaves or proposed class have changed since `view` was built."""
        if view.kind != "group":
            return False
        queue_index = self.get_queue_index(view)
        latest = ViewState() if queue_index is None else self.open_by_index(queue_index)
        return (set(latest.leaf_ids), latest.name) != (set(view.leaf_ids), view.name)
