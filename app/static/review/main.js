// The review client. It sends commands in order and displays the responses; the server validates and renders.
// The commands and their parameters are defined in app/review/requests.py.

import { appEvents, getThumbnailUrl, project, requestProject } from "../client.js";
import { ActionQueue } from "./action_queue.js";
import { loadHeatmap, showDialog, showLeafDetail, showPrompt, toggleZoom } from "./dialogs.js";
import { getElement } from "./dom.js";
import { bindShortcuts } from "./keyboard.js";
import { LeafMap } from "./map.js";
import {
  clearErrorStatus,
  renderPanels,
  renderStatus,
  renderToolbars,
  showStatus,
  updateImageSources,
} from "./panels.js";
import { LeafSelection } from "./selection.js";

const EMPTY_VIEW = { kind: "empty", leaf_ids: [], group_numbers: [] };
const REPEATABLE_COMMANDS = new Set(["next", "undo", "redo", "toggle-group"]);
const CONFLICT_STATUS = 409;
const EVIDENCE_TYPE_STORAGE_KEY = "rapl-evidence-type";
const FAST_POLL_INTERVAL_MS = 400;
const IDLE_POLL_INTERVAL_MS = 1000;

let root;
let leafMap;
let selection;
let view = EMPTY_VIEW;
let status = {};
let actionStates = null;
let canReturnToQueue = true;
let sentActionCount = 0;
let seenEntryId = null; // from the last action's response: a poll does not redraw the leaves

const actionQueue = new ActionQueue({
  onError: (error, discardedCount) => {
    const suffix = discardedCount ? " The keys pressed after that were not applied." : "";
    const showError = () => showStatus(error.message + suffix, { isError: true });
    showError();
    if (error.status === CONFLICT_STATUS) actionQueue.enqueue(() => sendAction("reload").then(showError));
  },
  onBusyChange: (isBusy) => root.toggleAttribute("data-busy", isBusy),
});

// These bypass the queue, so that the keys that follow them reach the input.
const IMMEDIATE_COMMANDS = {
  accept: () => {
    const input = getElement("class-name");
    runCommand("label", { text: input.value });
    input.value = "";
  },
  "focus-class-name": () => getElement("class-name").focus(),
  "focus-search": () => getElement("search").focus(),
  "show-help": () => showDialog(getElement("help").innerHTML),
  "prompt-move": () => showPrompt("Move to group number", (text) => runCommand("move-to-group", { text })),
  "prompt-note": () => {
    const notes = new Set(
      [...root.querySelectorAll(selection.leafIds.size ? ".tile.selected" : ".tile")].map((tile) => tile.dataset.note),
    );
    const note = notes.size === 1 ? [...notes][0] : "";
    showPrompt("Note", (text) => text !== note && runCommand("note", { text }), note);
  },
  "load-heatmap": ({ leaf_id }) => loadHeatmap(leaf_id),
};

// These read the client's state when their turn comes. Any other command is sent to the server unchanged.
const QUEUED_COMMANDS = {
  "choose-candidate": ({ candidate_index }) => {
    const button = getElement("candidates").querySelectorAll("button")[candidate_index];
    return button && sendAction("label", getControlParameters(button));
  },
  "select-all": () => selection.replace(view.leaf_ids),
  cancel: () => (selection.leafIds.size ? selection.replace([]) : canReturnToQueue && sendAction("refresh")),
  zoom: ({ selected_leaf_ids }) => {
    const leafIds = selected_leaf_ids ?? [...selection.leafIds].slice(0, 2);
    return showLeafDetail(leafIds.length ? leafIds : [getPrimaryLeafId()]);
  },
  compare: ({ leaf_id }) => showLeafDetail([getPrimaryLeafId(), leaf_id]),
  explain: async () => {
    await showLeafDetail([getPrimaryLeafId()]);
    loadHeatmap(getPrimaryLeafId());
  },
  "show-demo-score": async () => showDialog((await requestProject("demo-score")).html),
  undo: () => sendUndoOrRedo("undo", status.undo_target),
  redo: () => sendUndoOrRedo("redo", status.redo_target),
  "toggle-group": ({ group_numbers: [groupNumber] }) => {
    const otherNumbers = view.group_numbers.filter((number) => number !== groupNumber);
    const wasOpen = otherNumbers.length < view.group_numbers.length;
    return sendAction("open-groups", { group_numbers: wasOpen ? otherNumbers : [...otherNumbers, groupNumber] });
  },
  regroup: () => {
    const classCount = getElement("new-classes").value;
    return sendAction("regroup", {
      new_classes: classCount === "" ? null : Number(classCount),
      only_new: getElement("only-new").checked,
    });
  },
};

export function mount(element) {
  root = element.querySelector("#review");
  selection = new LeafSelection(getElement("grid"), () => {
    if (actionStates) renderToolbars(actionStates, selection.leafIds.size);
  });
  leafMap = new LeafMap(handleMapSelection);
  bindShortcuts(root, runCommand);
  root.addEventListener("click", handleClick);
  // A button that took the focus would also receive the next Enter.
  root.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
  root.addEventListener("mouseover", ({ target }) => leafMap.setHoveredLeaf(getTileLeafId(target)));
  bindSubmit(getElement("class-name"), (text) => text.trim() && runCommand("label", { text }));
  bindSubmit(getElement("search"), (text) => (text.trim() ? runCommand("search", { text }) : runCommand("refresh")));
  for (const id of ["new-classes", "only-new"]) getElement(id).addEventListener("change", () => runCommand("regroup"));
  const evidenceType = getElement("evidence-type");
  evidenceType.value = sessionStorage.getItem(EVIDENCE_TYPE_STORAGE_KEY) ?? evidenceType.value;
  evidenceType.addEventListener("change", () => sessionStorage.setItem(EVIDENCE_TYPE_STORAGE_KEY, evidenceType.value));
  getElement("show-crops").addEventListener("change", updateImageSources);
  appEvents.addEventListener("project-opened", resetView);
  appEvents.addEventListener("view-requested", ({ detail }) => runCommand(detail.command, { text: detail.text }));
  if (project.key) resetView();
  pollStatus();
}

function resetView() {
  actionQueue.enqueue(() => {
    view = EMPTY_VIEW;
    return sendAction("refresh");
  });
}

/** Enter submits the input's text and Escape discards it. Both return the focus to the shortcuts. */
function bindSubmit(input, onSubmit) {
  input.addEventListener("keydown", ({ key, isComposing }) => {
    if (isComposing || (key !== "Enter" && key !== "Escape")) return;
    if (key === "Enter") onSubmit(input.value);
    input.value = "";
    root.focus();
  });
}

function runCommand(command, parameters = {}) {
  if (command in IMMEDIATE_COMMANDS) {
    IMMEDIATE_COMMANDS[command](parameters);
  } else if (project.key) {
    const handler = QUEUED_COMMANDS[command];
    actionQueue.enqueue(() => (handler ? handler(parameters) : sendAction(command, parameters)));
  }
}

/** Another user's decision is undone or redone only after a question. */
function sendUndoOrRedo(command, target) {
  const userName = target?.other_user_name;
  if (userName && !confirm(`This decision is by ${userName}: ${target.summary}. Do you want to ${command} it?`)) return;
  return sendAction(command, { expected_decision_id: target?.id, is_confirmed: Boolean(userName) });
}

function getPrimaryLeafId() {
  return [...selection.leafIds][0] ?? view.leaf_ids[0];
}

function getTileLeafId(element) {
  const tile = element.closest(".tile");
  return tile ? Number(tile.dataset.leafId) : null;
}

async function sendAction(command, parameters = {}) {
  sentActionCount++;
  leafMap.deferRedraw();
  const response = await requestProject("actions", {
    command,
    view,
    selected_leaf_ids: [...selection.leafIds],
    evidence_type: getElement("evidence-type").value,
    seen_entry_id: seenEntryId,
    ...parameters,
  });
  const isSameView =
    response.view.kind === view.kind && String(response.view.group_numbers) === String(view.group_numbers);
  view = response.view;
  seenEntryId = response.status.labels_version[1];
  actionStates = response.actions;
  canReturnToQueue = response.can_return_to_queue;
  renderPanels(response.panels);
  applyStatus(response.status);
  if (command === "open-map-selection") {
    selection.replace(response.unlabeled_leaf_ids);
  } else {
    const keepsSelection = isSameView && (parameters.selected_leaf_ids || ["show-all", "note"].includes(command));
    selection.replace(keepsSelection ? view.leaf_ids.filter((leafId) => selection.leafIds.has(leafId)) : []);
  }
  if (!isSameView) {
    getElement("grid").scrollTop = 0;
    const nameInput = getElement("class-name"); // a name typed ahead, for this view, still has the focus
    if (document.activeElement !== nameInput) nameInput.value = "";
  }
  root.querySelector(".queue-item.current")?.scrollIntoView({ block: "nearest" });
  if (response.message) showStatus(response.message);
  else clearErrorStatus();
  for (const leafId of response.prefetch_leaf_ids) new Image().src = getThumbnailUrl(leafId);
}

async function pollStatus() {
  const actionCountAtStart = sentActionCount;
  if (project.key && root.offsetParent && !actionQueue.isBusy) {
    try {
      const response = await requestProject("status", view);
      // An action that was sent in the meantime makes the response stale.
      if (actionCountAtStart === sentActionCount && !actionQueue.isBusy) {
        applyStatus(response);
        if (response.should_open_first_group) runCommand("refresh");
      }
    } catch (error) {
      showStatus(error.message, { isError: true });
    }
  }
  setTimeout(pollStatus, status.is_busy || !root.offsetParent ? FAST_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
}

function applyStatus(newStatus) {
  renderStatus(newStatus, status, view);
  status = newStatus;
  leafMap.update(status, view.leaf_ids);
}

function handleClick(event) {
  const zoomFrame = event.target.closest(".zoom");
  const control = event.target.closest("[data-command]");
  const tileLeafId = getTileLeafId(event.target);
  if (zoomFrame) toggleZoom(zoomFrame, event);
  else if (control) {
    // The second click of a double click would apply to the next group or leaf, which the user has not seen.
    if (event.detail < 2 || REPEATABLE_COMMANDS.has(control.dataset.command)) activateControl(control, tileLeafId);
  } else if (tileLeafId && event.shiftKey) selection.extendTo(tileLeafId);
  else if (tileLeafId) selection.toggle(tileLeafId);
}

/** Return the parameters in a control's data attributes. */
function getControlParameters(control) {
  const { command, text, isNewClass, groupNumber, queueIndex, leafId, targetLeafIds } = control.dataset;
  return {
    ...(text && { text }),
    ...(text && command === "label" && { is_existing_class: true }),
    ...(isNewClass && { is_new_class: true }),
    ...(groupNumber && { group_numbers: [Number(groupNumber)] }),
    ...(queueIndex && { queue_index: Number(queueIndex) }),
    ...(leafId && { leaf_id: Number(leafId) }),
    ...(targetLeafIds && { target_leaf_ids: targetLeafIds.split(" ").map(Number) }),
  };
}

/** A control in a tile applies to that leaf. */
function activateControl(control, tileLeafId) {
  if (!control.closest("[popover], dialog")) root.focus();
  const parameters = { ...getControlParameters(control), ...(tileLeafId && { selected_leaf_ids: [tileLeafId] }) };
  runCommand(control.dataset.command, parameters);
}

function handleMapSelection(leafIds, { isLasso }) {
  root.focus();
  const openLeafIds = new Set(view.leaf_ids);
  if (leafIds.every((leafId) => openLeafIds.has(leafId))) actionQueue.enqueue(() => selection.replace(leafIds));
  else if (isLasso) runCommand("open-map-selection", { leaf_ids: leafIds });
  else runCommand("open-leaf", { leaf_id: leafIds[0] });
}
