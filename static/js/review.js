// An episode's review panel: its marks, and keeping up with what others write.
import { morph } from "./morph.js";
import { drawNoteMarks, installNotes } from "./notes.js";
import { poll } from "./polling.js";
import { loadPage, mayWrite } from "./server.js";
import { installTriage } from "./triage.js";
import { askName, attempt, submitting, write } from "./writing.js";

const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
let isPolling = false;
let latestRequest = 0;
let latestShown = 0;
let changes = Promise.resolve();

// Called again, on a new panel, when a video arrives. Returns the panel's commands.
export function installReview(clock) {
  const panel = byId("review");
  const tagBox = byId("tagging").elements.tag;
  byId("tagging").addEventListener("submit", submitting(panel, addTag));
  byId("correcting").addEventListener("submit", submitting(panel, correct));
  panel.addEventListener("click", ({ target }) => {
    const tag = target.closest("[data-untag]")?.dataset.untag;
    if (tag) attempt(panel, () => mark({ remove_tags: [tag] }));
    if (target.matches("#rename")) askName().then(refresh);
  });
  panel.addEventListener("keydown", ({ key, target }) => key === "Escape" && target.blur());
  if (!isPolling) poll(refresh, POLL_MS);
  isPolling = true;
  refresh();
  const commands = {
    note: installNotes(panel, clock, refresh),
    triage: installTriage(panel),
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

// A reload would lose the way to the next episode, once this one has left the selection.
async function correct({ outcome, reason }) {
  await mark({ outcome: outcome.value, reason: reason.value });
  const page = await loadPage(location.href);
  for (const part of ["title", "h1", ".facts"]) {
    morph(document.querySelector(part), page.querySelector(part));
  }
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
}
