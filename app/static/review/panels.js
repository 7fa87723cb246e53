// Writes server responses to the DOM. Their fields are defined in app/review/responses.py.

import { getElement } from "./dom.js";

const renderedHtml = new WeakMap();

/** Replace the content of each `data-panel` element whose HTML has changed. */
export function renderPanels(htmlByPanel) {
  for (const [name, html] of Object.entries(htmlByPanel)) {
    const panel = document.querySelector(`#review [data-panel=${name}]`);
    if (renderedHtml.get(panel) === html) continue;
    panel.innerHTML = html;
    renderedHtml.set(panel, html);
  }
}

/** Inputs are written only if their value differs from `previousStatus`, so that a poll does not interrupt typing. */
export function renderStatus(status, previousStatus, view) {
  renderPanels(status.panels);
  if (String(status.class_names) !== String(previousStatus.class_names)) {
    getElement("class-names").replaceChildren(...status.class_names.map((name) => new Option(name)));
  }
  if (JSON.stringify(status.grouping_options) !== JSON.stringify(previousStatus.grouping_options)) {
    getElement("new-classes").value = status.grouping_options.new_classes ?? "";
    getElement("only-new").checked = status.grouping_options.only_new;
  }
  for (const item of document.querySelectorAll("#review .queue-item")) {
    const isCurrent = view.group_numbers.includes(Number(item.dataset.groupNumber));
    item.classList.toggle("current", isCurrent);
    item.querySelector("input").checked = isCurrent && view.group_numbers.length > 1;
  }
  for (const [id, target] of Object.entries({ undo: status.undo_target, redo: status.redo_target })) {
    Object.assign(getElement(id), { disabled: !target, title: target?.summary ?? "" });
  }
  getElement("outdated").hidden = !status.is_view_outdated;
  if (getElement("show-crops").checked) updateImageSources();
}

/** Apply the server's action states to the buttons that name one in `data-action`. */
export function renderToolbars(actionsBySelectionSize, selectedCount) {
  const actions = actionsBySelectionSize[["none", "one"][selectedCount] ?? "many"];
  for (const button of document.querySelectorAll("#review [data-action]")) {
    const action = actions[button.dataset.action];
    button.hidden = !action.is_visible;
    button.disabled = !action.is_allowed;
    button.firstElementChild.textContent = action.caption_parts.join(selectedCount);
  }
  // Every view that has leaves can zoom. The Accept button alone is hidden where a group's name is doubtful.
  getElement("label-toolbar").hidden = getElement("edit-toolbar").hidden = !actions.zoom.is_visible;
}

export function updateImageSources() {
  const kind = getElement("show-crops").checked ? "crop" : "thumbnail";
  for (const image of document.querySelectorAll("#grid img, #neighbors img")) {
    image.src = image.src.replace(/\w+$/, kind);
  }
}

export function showStatus(message, { isError = false } = {}) {
  Object.assign(getElement("status-message"), { textContent: message, className: isError ? "error" : "" });
}

export function clearErrorStatus() {
  if (getElement("status-message").classList.contains("error")) showStatus("");
}
