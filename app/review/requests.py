"""The request bodies of the action route, discriminated by `command`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from .view import ViewState

type DecisionCommand = Literal[
    "label", "take-out", "split", "merge", "join-group", "move-to-group", "mark-unsure", "exclude", "unlabel", "note"
]


class _BaseRequest(BaseModel):
    """The client's state, which it sends with every command."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    view: ViewState = ViewState()
    selected_leaf_ids: list[int] = []
    evidence_type: str = "eye"  # one of rapl.EVIDENCE_TYPES
    seen_entry_id: int | None = None  # the last log entry when the view was rendered


class NavigateRequest(_BaseRequest):
    command: Literal["next", "previous", "refresh", "reload", "show-all", "open-set-aside"]


class OpenGroupsRequest(_BaseRequest):
    command: Literal["open-groups"]
    group_numbers: list[int]


class OpenIndexRequest(_BaseRequest):
    command: Literal["open-index"]
    queue_index: int


class OpenLeafRequest(_BaseRequest):
    command: Literal["open-leaf"]
    leaf_id: int


class OpenMapSelectionRequest(_BaseRequest):
    command: Literal["open-map-selection"]
    leaf_ids: list[int]


class OpenListRequest(_BaseRequest):
    command: Literal["search", "open-class", "open-similar"]
    text: str = ""  # the query or the class name


class DecisionRequest(_BaseRequest):
    """Applies to the selected leaves or, if there are none, to the open groups."""

    command: DecisionCommand
    text: str = ""  # the class name of "label", the group number of "move-to-group" or the text of "note"
    is_existing_class: bool = False  # for "label": `text` was displayed as a class, so it must not create one
    is_new_class: bool = False  # for "label": create a provisional class, whatever the view proposes
    target_leaf_ids: list[int] = []  # for "join-group": the other group's leaves, as displayed


class UndoRedoRequest(_BaseRequest):
    command: Literal["undo", "redo"]
    expected_decision_id: int | None = None  # the request is refused if another decision would be affected
    is_confirmed: bool = False  # required if the decision is another user's


class RegroupRequest(_BaseRequest):
    command: Literal["regroup"]
    new_classes: int | None = None
    only_new: bool = False


class RetryEmbeddingRequest(_BaseRequest):
    command: Literal["retry-embedding"]


NavigationRequest = (
    NavigateRequest | OpenGroupsRequest | OpenIndexRequest | OpenLeafRequest | OpenMapSelectionRequest | OpenListRequest
)
ActionRequest = Annotated[
    NavigationRequest | DecisionRequest | UndoRedoRequest | RegroupRequest | RetryEmbeddingRequest,
    Field(discriminator="command"),
]
