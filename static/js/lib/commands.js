// Runs a page's commands from keys and from `data-command` buttons, and draws the "?" sheet.
import { FIELDS } from "./morph.js";

// A page has those rows whose command it offers.
const SHORTCUTS = [
  ["filter", ["/"], "Type a filter"],
  ["play", ["Space"], "Play or pause"],
  ["back", ["←", ","], "One step back"],
  ["forward", ["→", "."], "One step forward"],
  ["farBack", ["Shift ←"], "Ten steps back"],
  ["farForward", ["Shift →"], "Ten steps forward"],
  ["start", ["Home"], "First step"],
  ["end", ["End"], "Last step"],
  ["marker", ["m"], "Next marker"],
  ["slower", ["<"], "Slower"],
  ["faster", [">"], "Faster"],
  ["loop", ["l"], "Loop"],
  ["fullscreen", ["f"], "Full screen"],
  ["markIn", ["i"], "Start a clip here"],
  ["markOut", ["o"], "End the clip here"],
  ["unmark", ["x"], "Clear the clip"],
  ["copy", ["c"], "Copy a link to this step or clip"],
  ["markdown", ["y"], "Copy Markdown"],
  ["download", ["d"], "Download the video"],
  ["note", ["n"], "Write a note on this step or clip"],
  ["tag", ["t"], "Add a tag"],
  ["triage", ["1", "2", "3", "4", "5", "6", "7", "8", "9"], "Tag, mark as reviewed, and go on"],
  ["undo", ["u"], "Undo the last triage key"],
  ["star", ["s"], "Star"],
  ["reviewed", ["r"], "Mark as reviewed"],
  ["next", ["j"], "Next match or episode"],
  ["previous", ["k"], "Previous match or episode"],
  ["skip", ["J"], "Next episode, past this one's matches"],
  ["answer", [..."1234567890yn"], "Choose the answer with this key"],
  ["unsure", ["x"], "Cannot tell"],
  ["nextItem", ["j"], "Next item, once this one is answered"],
  ["previousQuestion", ["Backspace"], "Back to the question before"],
  ["previousItem", ["k"], "Back to the item before"],
  ["gallery", ["g"], "Back to the gallery"],
  ["help", ["?"], "These shortcuts"],
];
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→" };
const TYPING_PAUSE_MS = 1000;

let listening;
let typedAt = -Infinity;

// A later call replaces the commands of an earlier one.
export function installCommands(pageCommands) {
  listening?.abort();
  listening = new AbortController();
  const on = (type, handle) => document.addEventListener(type, handle, listening);
  const sheet = document.getElementById("shortcuts");
  const commands = { ...pageCommands, help: () => sheet.showModal() };
  const rows = SHORTCUTS.filter(([command]) => command in commands);
  sheet.querySelector("dl").replaceChildren(...rows.flatMap(drawRow));
  on("click", ({ target }) => {
    commands[target.closest("[data-command]")?.dataset.command]?.();
  });
  on("pointerdown", () => (typedAt = -Infinity));
  document.addEventListener("keydown", noteTyping, { capture: true, signal: listening.signal });
  on("keydown", (event) => {
    const row = rows.find(([, keys]) => keys.includes(keyName(event)));
    if (!row || document.querySelector("dialog[open]") || isForTheBrowser(event)) return;
    event.preventDefault();
    commands[row[0]](event);
  });
}

function keyName({ key, shiftKey }) {
  const name = KEY_NAMES[key] ?? key;
  return shiftKey && key.startsWith("Arrow") ? `Shift ${name}` : name;
}

// Letters that follow a field's without a pause are text too, though the field may have lost the
// focus. Enter, Escape, Tab or a click ends the text.
function noteTyping(event) {
  const isText = event.key?.length === 1 || ["Backspace", "Shift"].includes(event.key);
  typedAt = isText && isTyping(event) ? event.timeStamp : -Infinity;
}

function isTyping({ target, key, isComposing, timeStamp }) {
  // The menu of speeds keeps the focus after a choice, and has a use for digits only.
  const isChoosing = target.matches("select") && (target.id !== "speed" || /\d/.test(key));
  return isComposing || isChoosing || target.matches(FIELDS) || timeStamp - typedAt < TYPING_PAUSE_MS;
}

function isForTheBrowser(event) {
  const { target, key, ctrlKey, metaKey, altKey } = event;
  const isPressing = key === " " && target.matches("button, summary, select, [type=checkbox], [type=radio]");
  return ctrlKey || metaKey || altKey || isPressing || isTyping(event);
}

function drawRow([, keys, label]) {
  const term = element("dt");
  term.append(...keys.map((key) => element("kbd", key)));
  return [term, element("dd", label)];
}

function element(tag, textContent = "") {
  return Object.assign(document.createElement(tag), { textContent });
}
