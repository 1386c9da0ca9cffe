// Runs a page's commands from keys and from `data-command` buttons, and draws the "?" sheet.

// A page has those rows whose command it offers.
const SHORTCUTS = [
  ["filter", ["/"], "Type a filter"],
  ["play", ["Space"], "Play or pause"],
  ["back", ["←", ","], "One frame back"],
  ["forward", ["→", "."], "One frame forward"],
  ["farBack", ["Shift ←"], "Ten frames back"],
  ["farForward", ["Shift →"], "Ten frames forward"],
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
  ["star", ["s"], "Star"],
  ["reviewed", ["r"], "Mark as reviewed"],
  ["next", ["j"], "Next episode"],
  ["previous", ["k"], "Previous episode"],
  ["gallery", ["g"], "Back to the gallery"],
  ["help", ["?"], "These shortcuts"],
];
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→" };

let listening;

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

function isForTheBrowser({ target, key, ctrlKey, metaKey, altKey }) {
  const isTyping = target.matches("textarea, input:not([type=range], [type=checkbox])");
  const isPressing = key === " " && target.matches("button, summary, select, [type=checkbox]");
  return ctrlKey || metaKey || altKey || isTyping || isPressing;
}

function drawRow([, keys, label]) {
  const term = element("dt");
  term.append(...keys.map((key) => element("kbd", key)));
  return [term, element("dd", label)];
}

function element(tag, textContent = "") {
  return Object.assign(document.createElement(tag), { textContent });
}
