// Changes that carry their author's name, and the forms that make them.
import { load, send } from "../lib/server.js";

let isNamed = false;

// Asks for a name first, if the server knows none.
export async function write(method, address, fields) {
  const { author } = document.getElementById("naming").dataset;
  isNamed ||= Boolean((await (await load(author)).json()).name) || (await askName());
  if (!isNamed) throw new Error("Nothing was saved. Give your name to review.");
  return send(method, address, fields);
}

// Resolves to whether a name was given.
export function askName() {
  const dialog = document.getElementById("naming");
  const closed = openDialog(dialog, async ({ author }) => {
    await send("PUT", dialog.dataset.author, { name: author.value });
  });
  return closed.then(() => dialog.returnValue === "saved");
}

// The dialog stays open, with what was typed, until `save` succeeds or it is cancelled.
export function openDialog(dialog, save) {
  const open = new AbortController();
  const on = (type, handle) => dialog.addEventListener(type, handle, { signal: open.signal });
  on("keydown", (event) => event.stopPropagation()); // the page's shortcuts wait
  on("click", ({ target }) => target.matches("[data-close]") && dialog.close());
  const saveAndClose = (fields) => save(fields).then(() => dialog.close("saved"));
  on("submit", submitting(dialog, saveAndClose));
  dialog.returnValue = "";
  dialog.querySelector(".problem").hidden = true;
  dialog.showModal();
  return new Promise((resolve) => on("close", resolve)).then(() => open.abort());
}

// A submit handler. A second press while the first is on its way does nothing. Give the form
// `method="dialog"`, so that a press before this script has loaded keeps what was typed.
export function submitting(area, save) {
  return async (event) => {
    event.preventDefault();
    const { target: form, submitter } = event;
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    await attempt(area, () => save(form.elements, submitter));
    form.ariaBusy = null;
  };
}

// What goes wrong is told in the area's `.problem`.
export async function attempt(area, action) {
  const problem = area.querySelector(".problem");
  problem.hidden = true;
  try {
    await action();
  } catch (error) {
    Object.assign(problem, { textContent: error.message, hidden: false });
    problem.scrollIntoView({ block: "nearest" });
  }
}
