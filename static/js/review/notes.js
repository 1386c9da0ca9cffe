// Writing, editing and finding an episode's notes.
import { newId } from "../lib/ids.js";
import { load } from "../lib/server.js";
import { attempt, openDialog, submitting, write } from "./writing.js";

const byId = (id) => document.getElementById(id);
const DRAFTED = ["text", "first", "last"];

// Returns the command that starts a note. There is no clock where there is nothing to play.
export function installNotes(panel, clock, refresh) {
  const form = byId("noting");
  installComposer(form, panel, clock, refresh);
  const seek = (step) => {
    clock?.pause();
    clock?.seekStep(Number(step));
  };
  const actions = {
    seek: (note) => {
      seek(note.dataset.first);
      byId("player")?.scrollIntoView({ block: "nearest" });
    },
    resolve,
    edit,
    delete: remove,
  };
  byId("notes").addEventListener("click", ({ target, detail }) => {
    const action = actions[target.dataset.action];
    // The second half of a double click on Resolve would land on Reopen.
    if (action && detail < 2) attempt(panel, () => action(target.closest("li"))).then(refresh);
  });
  const marks = Object.assign(document.createElement("div"), { id: "note-marks", ariaHidden: "true" });
  marks.addEventListener("click", ({ target }) => seek(target.dataset.step));
  byId("timeline")?.append(marks);
  return () => form.elements.text.focus();
}

// The steps follow the clock, or its range, until something is typed. A draft outlives the page.
function installComposer(form, panel, clock, refresh) {
  const { text, first, last } = form.elements;
  const key = `rollreel.draft ${panel.dataset.api}`;
  let areStepsChosen = false;
  const follow = () => {
    if (!clock || text.value || areStepsChosen) return;
    [first.value, last.value] = [clock.range?.first ?? clock.step, clock.range?.last ?? ""];
  };
  const keep = () => {
    if (!text.value) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(DRAFTED.map((name) => form.elements[name].value)));
  };
  JSON.parse(sessionStorage.getItem(key))?.forEach((value, at) => {
    form.elements[DRAFTED[at]].value = value;
  });
  clock?.addEventListener("change", follow);
  // Marking a clip is a choice of steps, also in the middle of a note.
  clock?.addEventListener("range", () => {
    if (clock.range) [first.value, last.value] = [clock.range.first, clock.range.last];
    areStepsChosen = false;
    keep();
  });
  follow();
  text.addEventListener("focus", () => clock?.pause());
  text.addEventListener("keydown", ({ key: pressed, ctrlKey, metaKey }) => {
    if (pressed === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  });
  form.addEventListener("input", ({ target }) => {
    areStepsChosen ||= target !== text;
    keep();
  });
  byId("until").hidden = !clock;
  byId("until").addEventListener("click", () => {
    [first.value, last.value] = [Number(first.value), clock.step].toSorted((a, b) => a - b);
    areStepsChosen = true;
    keep();
  });
  const add = async () => {
    const note = { text: text.value, first_step: stepIn(first), last_step: stepIn(last) };
    await write("POST", `${panel.dataset.api}/notes`, { ...note, id: idFor(`${key} sent`, note) });
    sessionStorage.removeItem(`${key} sent`);
    if (text.value === note.text) {
      form.reset();
      text.blur();
    } else if (text.value.startsWith(note.text)) text.setRangeText("", 0, note.text.length);
    areStepsChosen = false;
    keep();
    follow();
    await refresh();
  };
  form.addEventListener("submit", submitting(panel, add));
}

// A note that is sent again, after a reload too, has the same id, so the server stores it once.
function idFor(key, note) {
  const [sent, id] = JSON.parse(sessionStorage.getItem(key)) ?? [];
  if (JSON.stringify(sent) === JSON.stringify(note)) return id;
  const fresh = newId();
  sessionStorage.setItem(key, JSON.stringify([note, fresh]));
  return fresh;
}

function stepIn(input) {
  return input.value === "" ? null : Number(input.value);
}

function resolve(note) {
  return write("PUT", `${note.dataset.note}/resolution`, { resolved: !note.matches(".resolved") });
}

async function remove({ dataset: { note, version } }) {
  if (!confirm("Delete this note for everyone?")) return;
  await write("DELETE", `${note}?version=${version}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

// After a conflict both texts are on show, and saving again is a choice.
function edit(note) {
  const dialog = byId("editing");
  const theirs = dialog.querySelector("blockquote");
  const address = note.dataset.note;
  let version = Number(note.dataset.version);
  theirs.hidden = true;
  const { text, first, last } = dialog.querySelector("form").elements;
  const { first: from = "", last: to = "" } = note.dataset;
  const shown = [from, to === from ? "" : to];
  [text.value, first.value, last.value] = [note.querySelector("p").textContent, ...shown];
  return openDialog(dialog, async () => {
    // Steps that were left alone must not undo somebody else's change to them.
    const isMoved = first.value !== shown[0] || last.value !== shown[1];
    const steps = isMoved && { first_step: stepIn(first), last_step: stepIn(last) };
    await write("PATCH", address, { text: text.value, version, ...steps }).catch(async (error) => {
      if (error.status !== 409) throw error;
      const latest = await (await load(address)).json();
      Object.assign(theirs, { textContent: latest.text, hidden: false });
      version = latest.version;
      throw error;
    });
  });
}

export function drawNoteMarks() {
  const marks = byId("note-marks");
  if (!marks) return;
  const { first_step: first, last_step: last } = JSON.parse(byId("player").dataset.view);
  const place = (step) => `${100 * Math.min(1, Math.max(0, (step - first) / (last - first || 1)))}%`;
  const fresh = [...document.querySelectorAll("#notes [data-first]")].map((note) => {
    const mark = document.createElement("span");
    mark.className = note.className;
    mark.title = `${note.querySelector("b").textContent}: ${note.querySelector("p").textContent}`;
    mark.dataset.step = note.dataset.first;
    mark.style.setProperty("--from", place(note.dataset.first));
    mark.style.setProperty("--to", place(note.dataset.last));
    return mark;
  });
  const isDrawn = (mark, at) => mark.isEqualNode(marks.children[at]);
  if (fresh.length !== marks.children.length || !fresh.every(isDrawn)) marks.replaceChildren(...fresh);
}
