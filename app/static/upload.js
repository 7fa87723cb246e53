// Uploads each file under its relative path. Gradio's file component drops the directory names, which are the classes.

import { requestJson } from "./client.js";

const CONCURRENT_UPLOAD_COUNT = 3;

/** After an upload, call `sendEvent` with its kind and the path of its top-level directory or file. */
export function bindEvents(element, sendEvent) {
  element.addEventListener("change", async ({ target }) => {
    const status = element.querySelector("[role=status]");
    const uploadId = crypto.getRandomValues(new Uint32Array(2)).join("");
    const getPath = (file) => `${uploadId}/${file.webkitRelativePath || file.name}`;
    const pendingFiles = [...target.files];
    const fileCount = pendingFiles.length;
    if (!fileCount) return;
    const rootName = getPath(pendingFiles[0]).split("/")[1];
    const uploadPendingFiles = async () => {
      while (pendingFiles.length) {
        const file = pendingFiles.pop();
        status.textContent = `Uploading ${fileCount - pendingFiles.length} of ${fileCount}…`;
        await requestJson(`upload?path=${encodeURIComponent(getPath(file))}`, { method: "PUT", body: file });
      }
    };
    try {
      await Promise.all(Array.from({ length: CONCURRENT_UPLOAD_COUNT }, uploadPendingFiles));
      status.textContent = `Uploaded ${rootName}`;
      sendEvent({ kind: target.dataset.kind, location: `${uploadId}/${rootName}` });
    } catch (error) {
      pendingFiles.length = 0;
      status.textContent = error.message;
    }
    target.value = "";
  });
}
