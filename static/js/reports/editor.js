// A report's editor: the preview, saving, and what to do when somebody else saved first.
import { load, send } from "../server.js";
import { attempt, submitting, write } from "../writing.js";
import { showReport } from "./figures.js";

const PREVIEW_DELAY_MS = 400;

const form = document.getElementById("editor");
const preview = document.getElementById("preview");
const conflict = document.getElementById("conflict");
const { title, text, version } = form.elements;
const { api, pages, report } = form.dataset;
let isLeaving = false;
let timer;

async function save() {
  const fields = { title: title.value, text: text.value };
  try {
    const { id } = await (report
      ? write("PUT", `${api}/${report}`, { ...fields, version: Number(version.value) })
      : write("POST", api, fields));
    leave(`${pages}/${id}`);
  } catch (error) {
    if (error.status === 409) await showConflict();
    if (error.status === 404) return saveAsNew(fields, error);
    throw error;
  }
}

async function saveAsNew(fields, error) {
  if (!confirm("Somebody deleted this report. Save your text as a new one?")) throw error;
  leave(`${pages}/${(await write("POST", api, fields)).id}`);
}

async function showConflict() {
  const read = async (query) => (await load(`${api}/${report}${query}`)).json();
  const [theirs, base] = await Promise.all([read(""), read(`?version=${version.value}`)]);
  // "Add to report" only appends, and then that is all there is to take over.
  const isAppended = theirs.text.startsWith(`${base.text}\n`);
  const renamed = theirs.title === base.title ? "" : ` The title is now “${theirs.title}”.`;
  conflict.querySelector("b").textContent = `${theirs.edited_by} ${isAppended ? "added" : "saved"} this:${renamed}`;
  conflict.querySelector("textarea").value = theirs.text.slice(isAppended ? base.text.length : 0).trim();
  Object.assign(conflict.dataset, { version: theirs.version, title: theirs.title, baseTitle: base.title });
  conflict.hidden = false;
}

function settle({ target }) {
  if (!target.matches("button")) return;
  if (target.value === "both") {
    text.value = `${text.value.trimEnd()}\n\n${conflict.querySelector("textarea").value}`;
    if (title.value === conflict.dataset.baseTitle) title.value = conflict.dataset.title;
  }
  version.value = conflict.dataset.version;
  conflict.hidden = form.querySelector(".problem").hidden = true;
  text.focus();
  showPreview();
}

async function remove() {
  if (!confirm("Delete this report and all its versions? This cannot be undone.")) return;
  await send("DELETE", `${api}/${report}?version=${version.value}`);
  leave(pages);
}

function leave(address) {
  isLeaving = true;
  location.assign(address);
}

function showPreview() {
  return attempt(preview, async () => {
    const asked = text.value;
    const request = { method: "POST", headers: { "Content-Type": "application/json" } };
    const response = await load(`${pages}/preview`, { ...request, body: JSON.stringify({ text: asked, report }) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").body;
    if (asked === text.value) showReport(preview.querySelector(".report"), fresh);
  });
}

form.addEventListener("submit", submitting(form, save));
conflict.addEventListener("click", settle);
document.getElementById("delete")?.addEventListener("click", () => attempt(form, remove));
text.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(showPreview, PREVIEW_DELAY_MS);
});
form.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || !["s", "Enter"].includes(event.key)) return;
  event.preventDefault();
  form.requestSubmit();
});
addEventListener("beforeunload", (event) => {
  if (!isLeaving && [title, text].some((field) => field.value !== field.defaultValue)) event.preventDefault();
});
showPreview();
