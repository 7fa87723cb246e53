// The modal dialogs: a text prompt, and a container for help, leaf details and the demo score.

import { requestProject } from "../client.js";
import { getElement } from "./dom.js";

export function showDialog(html) {
  const dialog = getElement("content-dialog");
  dialog.lastElementChild.innerHTML = html;
  dialog.showModal();
}

export function showPrompt(label, onSubmit, initialText = "") {
  const dialog = getElement("prompt-dialog");
  const input = dialog.querySelector("input");
  dialog.querySelector("span").textContent = label;
  input.value = initialText;
  dialog.querySelector("form").onsubmit = () => onSubmit(input.value);
  dialog.showModal();
}

/** Show one leaf, or two side by side. Undefined ids are ignored. */
export async function showLeafDetail(leafIds) {
  const query = new URLSearchParams(leafIds.filter(Boolean).map((leafId) => ["leaf_id", leafId]));
  if (query.size) showDialog((await requestProject(`leaf-detail?${query}`)).html);
}

/** Load the heat map into the open leaf detail. It can take seconds, so callers do not wait for it. */
export async function loadHeatmap(leafId) {
  const container = document.querySelector(`[data-heatmap-for="${leafId}"]`);
  if (!container) return;
  container.textContent = "Working it out…";
  try {
    container.innerHTML = (await requestProject(`heatmap/${leafId}`)).html;
  } catch (error) {
    container.textContent = error.message;
  }
}

/** Toggle between the fitted and the full-resolution image, centered on the clicked point. */
export function toggleZoom(frame, { offsetX, offsetY, target }) {
  const fractionX = offsetX / target.clientWidth;
  const fractionY = offsetY / target.clientHeight;
  frame.classList.toggle("full-size");
  frame.scrollTo(
    fractionX * frame.scrollWidth - frame.clientWidth / 2,
    fractionY * frame.scrollHeight - frame.clientHeight / 2,
  );
}
