// The Share menu: copying citations, pinning what they cite, and exports. Returns its commands.
import { copyText } from "../lib/copy.js";
import { download, toast } from "../lib/download.js";
import { mayWrite, post } from "../lib/server.js";
import { installShareLink } from "../lib/share-link.js";
import { Citation } from "./citation.js";

const GAP = 4;

export function installSharing(clock) {
  const menu = document.getElementById("share");
  const citation = new Citation(menu, clock);
  const { root } = menu.dataset;
  const pin = installPin(menu, citation);
  installShareLink(() => ({ steps: clock?.range ? `${clock.range.first}-${clock.range.last}` : null }));
  const copy = async (name, text, advice = "") => {
    close(menu);
    const pinning = mayWrite && pin(true);
    if (await copyText(text)) toast("done", `Copied the ${name}. ${advice}`.trim());
    else prompt(`Copy the ${name}:`, text);
    await pinning;
  };
  const exportAs = (format) => {
    close(menu);
    download(format === "strip" ? format : format.toUpperCase(), `${root}${citation.file(format)}&download=1`);
  };
  menu.addEventListener("click", ({ target }) => target.dataset.format && exportAs(target.dataset.format));
  menu.querySelector("[data-cite]").addEventListener("click", ({ currentTarget }) => {
    currentTarget.dataset.cite = citation.path;
    close(menu);
  });
  menu.querySelector("form").addEventListener("submit", (event) => event.preventDefault());
  // Opening the menu gives its popup a size.
  new ResizeObserver(() => place(menu)).observe(menu.querySelector(".popup"));
  for (const type of ["scroll", "resize"]) addEventListener(type, () => place(menu));
  menu.addEventListener("toggle", () => {
    if (clock) describe(menu, clock);
    place(menu);
    // What is copied or saved should be what is on show while the menu is open.
    if (menu.open && !clock?.range) clock?.pause();
  });
  if (clock) {
    clock.addEventListener("change", () => describe(menu, clock));
    describe(menu, clock);
  }
  return {
    copy: () => copy("link", citation.link),
    markdown: () => copy("Markdown", citation.markdown, menu.querySelector("#no-picture")?.textContent),
    embed: () => copy("embed code", citation.embed),
  };
}

// Returns a function that pins or releases. Requests go in turn, so that the last one holds.
function installPin(menu, { episodes }) {
  const box = menu.querySelector("#pinned");
  let isPinned = box.checked;
  let requests = Promise.resolve();
  const send = async (pinned) => {
    try {
      await post(`${menu.dataset.root}/api/pins`, { episodes: episodes.map(({ id }) => id), pinned });
      isPinned = pinned;
    } catch (error) {
      toast("caution", `${pinned ? "Not pinned" : "Still pinned"}. ${error.message}`);
    }
    box.checked = isPinned;
  };
  const pin = (pinned) => (requests = requests.then(() => send(pinned)));
  box.addEventListener("change", () => pin(box.checked));
  return pin;
}

function describe(menu, { range }) {
  const extent = menu.querySelector("#extent");
  const text = range ? `Steps ${range.first}–${range.last}` : "All steps";
  if (extent.textContent !== text) extent.textContent = text;
}

// Tells the stylesheet where the button is. A popup that does not fit above it stands beside it.
function place(menu) {
  if (!menu.open) return;
  const { top, left, right } = menu.getBoundingClientRect();
  const height = menu.querySelector(".popup").offsetHeight + GAP;
  const sizes = { top: top - height, right: document.documentElement.clientWidth - (height + GAP > top ? left - GAP : right), height };
  for (const [name, pixels] of Object.entries(sizes)) menu.style.setProperty(`--${name}`, `${pixels}px`);
}

function close(menu) {
  if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
  menu.open = false;
}
