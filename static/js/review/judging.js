// The panel of a run's page that judges its episodes again. Only what was previewed is applied.
import { load } from "../lib/server.js";
import { submitting, write } from "./writing.js";

const byId = (id) => document.getElementById(id);

export function installJudging(panel) {
  const { api, selection, run } = panel.dataset;
  const [asking, preview] = [byId("asking"), byId("preview")];
  let asked = null;

  function close() {
    asked = null;
    preview.hidden = true;
  }

  async function show(fields) {
    close();
    asked = fields;
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) };
    const html = await working("Reading the episodes…", async () => (await load(`${api}/preview.html`, request)).text());
    if (asked !== fields) return;
    preview.replaceChildren(...new DOMParser().parseFromString(html, "text/html").body.children);
    preview.hidden = false;
    preview.focus();
  }

  async function apply() {
    await working("Changing the episodes…", () => write("POST", api, asked));
    location.reload();
  }

  const on = (form, act) => form?.addEventListener("submit", submitting(panel, act));
  on(asking, ({ kind, text }) => show({ selection, [kind.value]: text.value }));
  on(byId("undoing"), ({ undo }) => show({ selection: run, undo: undo.value }));
  on(preview, apply);
  preview.addEventListener("reset", () => {
    close();
    asking.elements.text.focus();
  });
  asking.addEventListener("input", () => {
    close();
    asking.elements.text.placeholder = asking.elements.kind.selectedOptions[0].dataset.example;
  });
}

async function working(status, action) {
  byId("working").textContent = status;
  try {
    return await action();
  } finally {
    byId("working").textContent = "";
  }
}
