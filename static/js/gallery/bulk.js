// Ticking episodes in the gallery, and acting on those or on the whole selection.
import { attempt, submitting, write } from "../review/writing.js";
import { refresh } from "./news.js";

const MOST_COMPARED = 9;
const byId = (id) => document.getElementById(id);
const boxes = () => [...document.querySelectorAll(".ticker input")];
const total = () => Number(byId("results").dataset.total);
const counted = (count) => `${count.toLocaleString("en")} episode${count === 1 ? "" : "s"}`;
// In the order of ticking, which is the order of a comparison.
let ticked = new Set();
let isWhole = false;
let lastBox = null;

export const listTicked = () => [...ticked];

export function installBulk() {
  const bar = byId("bulk");
  const allOnPage = () => boxes().map((box) => box.value);
  document.addEventListener("click", (event) => event.target.matches(".ticker input") && tick(event));
  document.addEventListener("results", draw);
  byId("tick-page").addEventListener("click", () => choose(allOnPage()));
  byId("tick-all").addEventListener("click", () => choose(allOnPage(), true));
  byId("tick-none").addEventListener("click", () => choose([]));
  const tag = (fields, button) => mark({ [button.value]: [fields.tag.value] });
  const correct = ({ outcome, reason }) => mark({ outcome: outcome.value, reason: reason.value });
  byId("bulk-tag").addEventListener("submit", submitting(bar, tag));
  byId("bulk-correct").addEventListener("submit", submitting(bar, correct));
  bar.addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.change) attempt(bar, () => mark(JSON.parse(dataset.change)));
  });
}

// With Shift, everything from the last box to this one.
function tick({ target, shiftKey }) {
  const all = boxes();
  const from = shiftKey && all.includes(lastBox) ? lastBox : target;
  const [start, end] = [all.indexOf(from), all.indexOf(target)].toSorted((a, b) => a - b);
  for (const box of all.slice(start, end + 1)) ticked[target.checked ? "add" : "delete"](box.value);
  lastBox = target;
  choose(ticked);
}

function choose(ids, whole = false) {
  [ticked, isWhole] = [new Set(ids), whole];
  byId("marked").textContent = "";
  draw();
}

function draw() {
  const shown = new Set(boxes().map((box) => box.value));
  ticked = isWhole ? shown : new Set([...ticked].filter((id) => shown.has(id)));
  for (const box of boxes()) box.checked = ticked.has(box.value);
  byId("bulk").hidden = !ticked.size && !byId("marked").textContent;
  byId("ticked").textContent = isWhole ? `All ${counted(total())}` : `${counted(ticked.size)} ticked`;
  byId("tick-page").hidden = !isWhole && ticked.size === shown.size;
  byId("tick-all").hidden = isWhole || total() <= shown.size;
  byId("tick-all").textContent = `All ${total().toLocaleString("en")} that match`;
  drawCompare(byId("compare-ticked"));
}

function drawCompare(link) {
  const fits = !isWhole && ticked.size >= 2 && ticked.size <= MOST_COMPARED;
  const ids = new URLSearchParams([...ticked].map((id) => ["e", id]));
  if (fits) link.href = `${byId("bulk").dataset.compare}?${ids}`;
  else link.removeAttribute("href");
  link.role = "link";
  link.ariaDisabled = String(!fits);
}

async function mark(change) {
  const { marks } = byId("bulk").dataset;
  const { selection } = byId("results").dataset;
  const menu = byId("bulk").querySelector(".menu[open]");
  menu?.querySelector("summary").focus();
  menu?.removeAttribute("open");
  const which = isWhole ? { selection } : { episodes: [...ticked] };
  const { episodes } = await write("POST", marks, { ...which, ...change });
  byId("marked").textContent = `Saved for ${counted(episodes)}.`;
  await refresh();
}
