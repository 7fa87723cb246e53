// Shared by all tabs: the open project, tab navigation and HTTP requests.

export const project = { key: "" };

/** Dispatches "project-opened", and "view-requested" with `{command, text}` as its detail. */
export const appEvents = new EventTarget();

function selectTab(title) {
  document.querySelector(`#app-tabs [role=tab][data-tab-id="${title}"]`)?.click();
}

function waitForPaint() {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

export async function openProject(key) {
  if (!key) return;
  project.key = key;
  const url = new URL(location);
  url.searchParams.set("project", key);
  history.replaceState(null, "", url);
  appEvents.dispatchEvent(new Event("project-opened"));
  await waitForPaint();
  // New import warnings keep the user on the Photos tab, once.
  const warnings = document.querySelector("#import-report .import-warnings:not([data-seen])");
  if (warnings) warnings.dataset.seen = "";
  else selectTab("Review");
}

/** Open the project in the URL, or else the server's default project. Returns its key, or an empty string. */
export async function openInitialProject() {
  const key = await requestJson(`initial-project${location.search}`).catch((error) => {
    alert(error.message);
    return "";
  });
  openProject(key);
  return key;
}

export async function startDownload() {
  await waitForPaint();
  document.getElementById("download")?.click();
}

/** Fetch `/rapl/<path>`. On failure, throws an Error with a message for the user, and the HTTP `status`. */
export async function requestJson(path, options) {
  let response;
  try {
    response = await fetch(`/rapl/${path}`, options);
  } catch {
    throw new Error("RAPL Studio does not answer. Start it again; every decision shown as made is saved.");
  }
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  const message = body.error ?? `The server could not do that (${response.status}).`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** Request a route of the open project: with POST if there is a `body`, otherwise with GET. */
export function requestProject(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  return requestJson(`p/${project.key}/${path}`, options);
}

export function getThumbnailUrl(leafId) {
  return `/rapl/p/${project.key}/leaf/${leafId}/thumbnail`;
}

document.addEventListener("click", ({ target }) => {
  const { openTab, reviewCommand, name } = target.closest("[data-open-tab]")?.dataset ?? {};
  if (openTab) selectTab(openTab);
  if (reviewCommand) {
    appEvents.dispatchEvent(new CustomEvent("view-requested", { detail: { command: reviewCommand, text: name } }));
  }
});
