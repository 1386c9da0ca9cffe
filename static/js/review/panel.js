// An episode's review panel: its marks, and keeping up with what others write.
import { morph, morphParts } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { loadPage, mayWrite } from "../lib/server.js";
import { drawNoteMarks, installNotes } from "./notes.js";
import { installTriage } from "./triage.js";
import { askName, attempt, submitting, write } from "./writing.js";

const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
let latestRequest = 0;
let latestShown = 0;
let changes = Promise.resolve();

// Returns the panel's commands.
export function installReview(clock) {
  const panel = byId("review");
  const tagBox = byId("tagging").elements.tag;
  byId("tagging").addEventListener("submit", submitting(panel, addTag));
  byId("correcting").addEventListener("submit", submitting(panel, correct));
  panel.addEventListener("click", ({ target }) => {
    const tag = target.closest("[data-untag]")?.dataset.untag;
    if (tag) attempt(panel, () => mark({ remove_tags: [tag] }));
    if (target.matches("#uncorrect")) attempt(panel, () => mark({ remove_correction: true }));
    if (target.matches("#rename")) askName().then(refresh);
  });
  panel.addEventListener("keydown", ({ key, target, isComposing }) => key === "Escape" && !isComposing && target.blur());
  poll(refresh, POLL_MS);
  refresh();
  const commands = {
    note: installNotes(panel, clock, refresh),
    ...installTriage(panel, refresh),
    tag: () => tagBox.focus(),
    star: () => toggle("starred", "star"),
    reviewed: () => toggle("reviewed", "reviewed"),
  };
  return mayWrite ? commands : {};
}

async function addTag({ tag }) {
  const sent = tag.value;
  await mark({ add_tags: [sent] });
  if (tag.value === sent) tag.value = "";
}

async function correct({ outcome, reason }) {
  const sent = reason.value;
  await mark({ outcome: outcome.value, reason: sent });
  if (reason.value !== sent) return;
  reason.value = "";
  reason.closest("details").open = false;
}

// In turn, so that a second press undoes the first.
function toggle(field, id) {
  const flip = () => mark({ [field]: byId(id).ariaPressed !== "true" });
  changes = changes.then(() => attempt(byId("review"), flip));
}

async function mark(change) {
  await write("POST", `${byId("review").dataset.api}/marks`, change);
  await refresh();
}

// A server that does not answer is asked again by the next poll.
async function refresh() {
  const own = ++latestRequest;
  const page = await loadPage(byId("review").dataset.latest).catch(() => null);
  if (!page || own < latestShown) return;
  latestShown = own;
  for (const fresh of Array.from(page.body.children)) morph(byId(fresh.id), fresh);
  drawNoteMarks();
  if (byId("corrections").dataset.verdict !== document.querySelector("h1").dataset.verdict) await showVerdict();
}

// A reload would lose what is being typed.
async function showVerdict() {
  const page = await loadPage(location.href).catch(() => null);
  if (page) morphParts(page, ["title", "h1", ".neighbours", "#facts"]);
}
