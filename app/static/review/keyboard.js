// Keyboard shortcuts. They are disabled while a text field has the focus or a dialog is open.

const COMMAND_BY_KEY = {
  enter: "accept",
  n: "focus-class-name",
  arrowright: "next",
  j: "next",
  arrowleft: "previous",
  k: "previous",
  z: "undo",
  y: "redo",
  x: "take-out",
  s: "split",
  m: "prompt-move",
  g: "merge",
  u: "mark-unsure",
  e: "exclude",
  b: "unlabel",
  t: "prompt-note",
  v: "zoom",
  w: "explain",
  l: "open-similar",
  a: "select-all",
  escape: "cancel",
  "/": "focus-search",
  "?": "show-help",
};
// Enter belongs to a control that has the keyboard focus, except the tab that is already selected.
const FOCUSED_CONTROL_SELECTOR = ":is(button, a, summary):focus-visible:not([aria-selected=true])";
const CONTROL_KEY_COMMANDS = ["undo", "redo", "select-all"];
const AUTO_REPEAT_COMMANDS = ["next", "previous"];

export function bindShortcuts(root, runCommand) {
  const handleKeyDown = (event) => {
    const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select");
    if (!root.offsetParent || isTyping || event.altKey || root.querySelector("dialog[open], :popover-open")) return;
    if (event.key === "Enter" && event.target.matches(FOCUSED_CONTROL_SELECTOR)) return;
    let command = /^[1-4]$/.test(event.key) ? "choose-candidate" : COMMAND_BY_KEY[event.key.toLowerCase()];
    if (command === "undo" && event.shiftKey) command = "redo";
    if (!command || ((event.ctrlKey || event.metaKey) && !CONTROL_KEY_COMMANDS.includes(command))) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.repeat && !AUTO_REPEAT_COMMANDS.includes(command)) return;
    runCommand(command, command === "choose-candidate" ? { candidate_index: event.key - 1 } : {});
  };
  document.addEventListener("keydown", handleKeyDown, { capture: true });
}
