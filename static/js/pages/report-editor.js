// A report's editor: its draft, the preview, saving, and merging with somebody who saved first.
import { newId } from "../lib/ids.js";
import { load, send } from "../lib/server.js";
import { showReport } from "../reports/figures.js";
import { keepBoth, mergeTexts, rewrite } from "../reports/merging.js";
import { attempt, submitting, write } from "../review/writing.js";

const PREVIEW_DELAY_MS = 400;

const [form, preview, conflicts, status] = ["editor", "preview", "conflicts", "status"].map((id) =>
  document.getElementById(id),
);
const { title, text } = form.elements;
const { api, pages } = form.dataset;

// The browser would restore the text without its version, so the draft of each history entry is
// stored whole. `clean` is what needs no saving, and `unanswered` a save that may have arrived.
if (!history.state?.draft) history.replaceState({ draft: newId() }, "");
const storageKey = `draft ${history.state.draft}`;
const draft = JSON.parse(sessionStorage.getItem(storageKey)) ?? {
  id: form.dataset.report ?? newId(),
  version: Number(form.dataset.version ?? 0),
  clean: { title: title.defaultValue, text: text.defaultValue },
  typed: readFields(),
  unanswered: null,
};
let rival = null; // the version that conflicts, its base, and the choices made so far
let timer;

function readFields() {
  return { title: title.value, text: text.value };
}

function isSame(one, other) {
  return one.title === other.title && one.text === other.text;
}

function remember(note = "") {
  draft.typed = readFields();
  const isClean = isSame(draft.typed, draft.clean) && !draft.unanswered;
  status.textContent = `${note} ${isClean ? "" : "Unsaved changes."}`.trim();
  if (isClean) sessionStorage.removeItem(storageKey);
  else sessionStorage.setItem(storageKey, JSON.stringify(draft));
}

function restore() {
  for (const field of [title, text]) {
    if (field.value !== draft.typed[field.name]) field.value = draft.typed[field.name];
  }
  remember();
  showPreview();
}

async function save(_, submitter) {
  rival = null;
  conflicts.hidden = true;
  let note = "";
  // Each answer but the last was a 409 or a 404, or settled an earlier save.
  while (true) {
    const fields = draft.unanswered ?? readFields();
    const isEarlier = !isSame(fields, readFields());
    try {
      await store(fields);
      if (!isEarlier) break;
    } catch (error) {
      if (error.status === 404 && confirm("Somebody deleted this report. Save your text as a new one?")) {
        Object.assign(draft, { id: newId(), version: 0 });
      } else if (error.status === 409) {
        note = await mergeLatest();
        if (!note) return;
      } else throw error;
    }
  }
  remember(`${note} Saved version ${draft.version}.`);
  // Whoever pressed Ctrl+S, or has typed since, is still writing.
  if (submitter && isSame(readFields(), draft.clean)) location.assign(`${pages}/${draft.id}`);
}

async function store(fields) {
  const { id, version } = draft;
  draft.unanswered = fields;
  remember();
  try {
    const saved = await (version
      ? write("PUT", `${api}/${id}`, { ...fields, version })
      : write("POST", api, { ...fields, id }));
    Object.assign(draft, { version: saved.version, clean: fields, unanswered: null });
    history.replaceState(history.state, "", `${pages}/${id}/edit`);
  } catch (error) {
    if (error.status < 500) draft.unanswered = null;
    remember();
    throw error;
  }
}

async function mergeLatest() {
  const read = async (query) => (await load(`${api}/${draft.id}${query}`)).json();
  const [theirs, base] = await Promise.all([read(""), draft.version ? read(`?version=${draft.version}`) : draft.clean]);
  rival = { theirs, base, choices: new Map() };
  return merge();
}

// Returns a note if nothing is left to choose. Until then the text and its version stay as they are.
function merge() {
  const { theirs, base, choices } = rival;
  const parts = [title, text].map(({ name, value }) =>
    mergeTexts(value, base[name], theirs[name]).map((part) => choices.get(JSON.stringify(part)) ?? part),
  );
  const panels = parts.flatMap((own, at) => own.filter(isConflict).map((part) => drawConflict(part, at === 0)));
  conflicts.querySelector("b").textContent = theirs.edited_by;
  conflicts.querySelector("ol").replaceChildren(...panels);
  conflicts.hidden = panels.length === 0;
  if (panels.length) return null;
  [title, text].forEach((field, at) => rewrite(field, parts[at].join("").replace(/\n$/, "")));
  Object.assign(draft, { version: theirs.version, clean: { title: theirs.title, text: theirs.text } });
  rival = null;
  showPreview();
  return `Merged with the changes of ${theirs.edited_by}.`;
}

function isConflict(part) {
  return typeof part !== "string";
}

function drawConflict(part, isTitle) {
  const panel = document.getElementById("conflict").content.firstElementChild.cloneNode(true);
  const { mine, theirs } = part;
  const texts = { mine, theirs, both: keepBoth(mine, theirs) };
  for (const shown of panel.querySelectorAll("textarea")) shown.value = texts[shown.dataset.side].trim();
  if (isTitle || !mine || !theirs) panel.querySelector("[value=both]").remove();
  panel.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    rival.choices.set(JSON.stringify(part), texts[target.value]);
    remember(merge() ?? "");
    (conflicts.querySelector("button") ?? text).focus();
  });
  return panel;
}

async function remove() {
  if (!confirm("Delete this report and all its versions? This cannot be undone.")) return;
  await send("DELETE", `${api}/${draft.id}?version=${draft.version}`);
  Object.assign(draft, { clean: readFields(), unanswered: null });
  remember();
  location.assign(pages);
}

function showPreview() {
  return attempt(preview, async () => {
    const asked = text.value;
    const body = JSON.stringify({ text: asked, report: draft.version ? draft.id : null });
    const response = await load(`${pages}/preview`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").body;
    if (asked === text.value) showReport(preview.querySelector(".report"), fresh);
  });
}

form.addEventListener("submit", submitting(form, save));
document.getElementById("delete")?.addEventListener("click", () => attempt(form, remove));
form.addEventListener("input", () => {
  remember();
  clearTimeout(timer);
  timer = setTimeout(() => {
    if (rival) remember(merge() ?? "");
    showPreview();
  }, PREVIEW_DELAY_MS);
});
form.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || !["s", "Enter"].includes(event.key)) return;
  event.preventDefault();
  form.requestSubmit(event.key === "Enter" ? document.getElementById("save") : null);
});
addEventListener("beforeunload", (event) => isSame(readFields(), draft.clean) || event.preventDefault());
// A browser may empty the fields of a page that it kept for Back.
addEventListener("pageshow", ({ persisted }) => persisted && restore());
restore();
