"""Which actions a view allows. This one table drives both the client's buttons and the server's refusals.

Checks that depend on the project's current data, such as for leaves that were decided elsewhere, are in `decisions`.
"""

from dataclasses import dataclass

from .responses import ActionState, ActionStates, SelectionSize, ToolbarCommand
from .view import ViewKind, ViewState

NO_SELECTION_MESSAGE = "Select some leaves first."
DOUBTFUL_NAME_MESSAGE = "The name of this group is in doubt. Choose one of the candidates, or type a name."
TAKE_OUT_MESSAGE = "Select the leaves to take out of the group, and leave at least one in it."

_UNLABELED_KINDS: tuple[ViewKind, ...] = ("group", "groups", "similar")
_MIXED_STATUS_KINDS: tuple[ViewKind, ...] = ("map-selection", "search", "class", "set-aside")
_NONEMPTY_KINDS = _UNLABELED_KINDS + _MIXED_STATUS_KINDS
_SELECTION_SIZES: tuple[SelectionSize, ...] = ("none", "one", "many")


@dataclass(frozen=True)
class _Rule:
    caption: str
    visible_in: tuple[ViewKind, ...] = _NONEMPTY_KINDS
    refused_in: tuple[ViewKind, ...] = ()
    needs_selection_or_proposed_class: bool = False
    refusal_message: str = ""


_RULES: dict[ToolbarCommand, _Rule] = {
    "label": _Rule("Accept"),
    "take-out": _Rule(
        "Take out",
        visible_in=("group", "similar"),
        refused_in=("empty", *_MIXED_STATUS_KINDS),
        needs_selection_or_proposed_class=True,
        refusal_message=TAKE_OUT_MESSAGE,
    ),
    "split": _Rule("Split", visible_in=("group",)),
    "move-to-group": _Rule("Move"),
    "merge": _Rule(
        "Merge",
        visible_in=("groups", "similar", "map-selection", "search"),
        refused_in=("group",),
        refusal_message="Tick the other groups in the list first.",
    ),
    "join-group": _Rule("Join it", visible_in=("group",)),
    "unlabel": _Rule(
        "Back to groups",
        visible_in=_MIXED_STATUS_KINDS,
        refused_in=_UNLABELED_KINDS,
        refusal_message="These leaves are in the groups already.",
    ),
    "mark-unsure": _Rule("Unsure"),
    "exclude": _Rule("Junk"),
    "note": _Rule("Note"),
    "zoom": _Rule("Zoom"),
}


def get_refusal_message(command: ToolbarCommand, view: ViewState, *, has_selection: bool) -> str | None:
    """Return why `command` is not allowed in `view`, or None if it is allowed."""
    if not has_selection and not (view.shows_groups and view.leaf_ids):
        return NO_SELECTION_MESSAGE
    rule = _RULES[command]
    lacks_operand = rule.needs_selection_or_proposed_class and not (has_selection or view.proposed_class_name)
    return rule.refusal_message if view.kind in rule.refused_in or lacks_operand else None


def get_action_states(view: ViewState) -> dict[SelectionSize, ActionStates]:
    """Return each action's state for every selection size, so that changing the selection needs no request."""
    return {
        size: {
            command: ActionState(
                is_allowed=get_refusal_message(command, view, has_selection=size != "none") is None,
                is_visible=view.kind in rule.visible_in and not (command == "label" and view.is_name_doubtful),
                caption_parts=_get_caption_parts(command, view, size),
            )
            for command, rule in _RULES.items()
        }
        for size in _SELECTION_SIZES
    }


def _get_caption_parts(command: ToolbarCommand, view: ViewState, size: SelectionSize) -> list[str]:
    caption = _RULES[command].caption
    match command:
        case "label":
            class_name = view.default_class_name or "a new class"
            return [f"{caption} as {class_name}"] if size == "none" else ["Label ", f" selected as {class_name}"]
        case "take-out" if size == "none" and view.proposed_class_name:
            return ["Not this class"]
        case "zoom" if size == "many":
            return ["Compare"]
    return [caption]
