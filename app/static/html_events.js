// Event delegation for server-rendered HTML in a Gradio component.
// Event data must not have a key named `path`: Gradio takes it for a file reference and rejects the event.

import { appEvents } from "./client.js";

/** On a click on an element with `data-command`, call `sendEvent` with its dataset and the text input of its row. */
export function bindEvents(element, sendEvent) {
  const drafts = new Map(); // unsent text, by the `data-draft-key` of its input
  appEvents.addEventListener("project-opened", () => drafts.clear());
  element.addEventListener("click", ({ target, detail: clickCount }) => {
    const button = target.closest("[data-command]");
    if (!button || clickCount > 1) return; // after the first click, another row may be under the pointer
    const inputText = button.closest(".form-row")?.querySelector("input")?.value ?? "";
    const evidenceType = document.getElementById("evidence-type")?.value ?? "eye";
    const seenEntryId = element.querySelector("[data-seen-entry-id]")?.dataset.seenEntryId;
    drafts.delete(button.closest(".form-row")?.querySelector("input")?.dataset.draftKey);
    sendEvent({ ...button.dataset, inputText, evidenceType, seenEntryId });
  });
  element.addEventListener("input", ({ target }) => drafts.set(target.dataset.draftKey, target.value));
  // Gradio reuses the inputs by position when the rows change, so their text is restored by key.
  new MutationObserver(() => {
    for (const input of element.querySelectorAll("[data-draft-key]"))
      input.value = drafts.get(input.dataset.draftKey) ?? "";
  }).observe(element, { subtree: true, childList: true, attributeFilter: ["data-draft-key", "data-seen-entry-id"] });
  element.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target.matches(".form-row input")) target.nextElementSibling.click();
  });
}
