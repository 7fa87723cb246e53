"""The response bodies of the review routes."""

from typing import Literal

from pydantic import BaseModel

from .requests import DecisionCommand
from .view import ViewState

type ToolbarCommand = DecisionCommand | Literal["zoom"]  # the client handles "zoom" itself
type SelectionSize = Literal["none", "one", "many"]


class ActionState(BaseModel):
    is_allowed: bool
    is_visible: bool  # an allowed action without a visible button is still available by keyboard
    caption_parts: list[str]  # to be joined with the number of selected leaves


type ActionStates = dict[ToolbarCommand, ActionState]


class DecisionSummary(BaseModel):
    id: int
    summary: str
    other_user_name: str  # empty for one's own decision


class GroupingOptions(BaseModel):
    new_classes: int | None
    only_new: bool


class StatusPanels(BaseModel):
    """HTML, by `data-panel` attribute. A poll may replace these at any time."""

    queue: str
    progress: str
    banner: str


class GroupPanels(BaseModel):
    """HTML, by `data-panel` attribute. Only the user's own action replaces these."""

    heading: str
    candidates: str
    grid: str
    neighbors: str


class StatusResponse(BaseModel):
    panels: StatusPanels
    class_names: list[str]
    column_names: list[str]  # of the label tables
    undo_target: DecisionSummary | None
    redo_target: DecisionSummary | None
    grouping_options: GroupingOptions
    is_view_outdated: bool
    should_open_first_group: bool
    is_busy: bool  # a job or a regrouping is running
    # The client reloads the map's points when the first changes, and its colors when one of the others does.
    features_version: str
    labels_version: tuple[int, int]  # catalog revision, id of the last log entry
    groups_version: tuple[str, int]  # cache key, id of the last decision applied


class ActionResponse(BaseModel):
    view: ViewState
    panels: GroupPanels
    actions: dict[SelectionSize, ActionStates]
    can_return_to_queue: bool
    message: str
    unlabeled_leaf_ids: list[int]  # of a map selection, whether or not the grid shows them
    prefetch_leaf_ids: list[int]  # of the next group
    status: StatusResponse


class HtmlResponse(BaseModel):
    html: str


class MapPoints(BaseModel):
    """The arrays are base64-encoded and little-endian, with one element per point."""

    kind: str
    caption: str
    leaf_ids: str  # int32
    x: str  # float32
    y: str  # float32


class MapColors(BaseModel):
    """The arrays are base64-encoded little-endian int32, indexed by leaf id."""

    category_codes: str  # a key of `category_names`, or 0
    class_ids: str  # a key of `class_names`, or 0
    statuses: str  # values of rapl.Status
    category_names: dict[int, str]
    class_names: dict[int, str]
    palette: list[str]
