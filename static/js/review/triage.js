// Number keys tag an episode and open the next one.
import { load } from "../lib/server.js";
import { attempt, write } from "./writing.js";

const TAGS = "rollreel.triage";
const HISTORY = "rollreel.triage-history";
const MOST_UNDONE = 100;
const byId = (id) => document.getElementById(id);

// Returns the commands for a number key and for undoing one. `refresh` reloads the panel's marks.
export function installTriage(panel, refresh) {
  const boxes = [...byId("triage").querySelectorAll("input")];
  let asked = null;
  let isBusy = false;
  const run = async (action) => {
    if (isBusy) return;
    isBusy = true;
    await attempt(panel, async () => {
      const address = await action();
      if (address) return location.assign(address);
      await refresh();
      showLastEntry();
      byId("triaged").scrollIntoView({ block: "nearest" });
    });
    isBusy = false;
  };
  const use = (box) => run(() => tagEpisode(panel, box.value.trim()));
  const undo = () => lastEntry() && run(undoLastEntry);
  keepTags(boxes);
  keepPlace();
  byId("triage").addEventListener("keydown", ({ key, target }) => {
    if (key !== "Enter" || !boxes.includes(target)) return;
    target.blur();
    if (target === asked && target.value.trim()) use(target);
  });
  byId("triaged").addEventListener("click", ({ target }) => target.matches("button") && undo());
  showLastEntry();
  addEventListener("pageshow", ({ persisted }) => persisted && showLastEntry());
  return {
    triage: ({ key, repeat }) => {
      const box = boxes[key - 1];
      if (repeat) return;
      if (box.value.trim()) use(box);
      else ask((asked = box));
    },
    undo: (event) => event?.repeat || undo(),
  };
}

// An address without the list's snapshot would lose its place once a mark takes it out of the filter.
function keepPlace() {
  const asOf = document.querySelector("[data-as-of]")?.dataset.asOf;
  const address = new URL(location);
  if (!asOf || address.searchParams.has("as_of")) return;
  address.searchParams.set("as_of", asOf);
  history.replaceState(null, "", address);
}

function keepTags(boxes) {
  const legend = () => {
    const used = boxes.filter((box) => box.value.trim());
    const text = used.map((box) => `${box.name} ${box.value}`).join(" · ");
    byId("triage").querySelector("summary span").textContent = text;
  };
  const tags = JSON.parse(localStorage.getItem(TAGS)) ?? [];
  boxes.forEach((box, at) => (box.value = tags[at] ?? ""));
  legend();
  byId("triage").addEventListener("input", () => {
    localStorage.setItem(TAGS, JSON.stringify(boxes.map((box) => box.value)));
    legend();
  });
}

function ask(box) {
  byId("triage").open = true;
  byId("triaged").textContent = `Type the tag for key ${box.name}, then press Enter.`;
  box.focus();
}

// Resolves to the next episode's address. The entry is kept first, as the answer may get lost.
async function tagEpisode(panel, tag) {
  const before = await (await load(panel.dataset.api)).json();
  const last = lastEntry();
  const isRepeat = last?.from === location.pathname && last.tag === tag && !last.isSaved;
  const entry = {
    tag,
    from: location.pathname,
    search: location.search,
    to: byId("next")?.pathname,
    marks: `${panel.dataset.api}/marks`,
    inverse: {
      remove_tags: before.tags.includes(tag) ? [] : [tag],
      reviewed: before.reviewed_by ? null : false,
    },
  };
  const entries = isRepeat ? readHistory() : [...readHistory(), entry];
  writeHistory(entries);
  await write("POST", entry.marks, { add_tags: [tag], reviewed: true });
  lastEntry(entries).isSaved = true;
  writeHistory(entries);
  return byId("next")?.href;
}

// Resolves to the address of the episode, unless it is this one.
async function undoLastEntry() {
  const entries = readHistory();
  const entry = lastEntry(entries);
  await write("POST", entry.marks, entry.inverse);
  writeHistory(entries.filter((each) => each !== entry));
  return entry.from === location.pathname ? null : entry.from + entry.search;
}

// The latest key that was pressed on this episode or led to it.
function lastEntry(entries = readHistory()) {
  return entries.findLast(({ from, to }) => [from, to].includes(location.pathname));
}

function readHistory() {
  return JSON.parse(sessionStorage.getItem(HISTORY)) ?? [];
}

function writeHistory(entries) {
  sessionStorage.setItem(HISTORY, JSON.stringify(entries.slice(-MOST_UNDONE)));
}

function showLastEntry() {
  const entry = lastEntry();
  if (!entry?.isSaved) return byId("triaged").replaceChildren();
  const text =
    entry.from === location.pathname
      ? `Tagged “${entry.tag}”.${byId("next") ? "" : " There is no next episode."} `
      : `The episode before was tagged “${entry.tag}”. `;
  const button = { type: "button", className: "quiet", textContent: "Undo" };
  byId("triaged").replaceChildren(text, Object.assign(document.createElement("button"), button));
}
