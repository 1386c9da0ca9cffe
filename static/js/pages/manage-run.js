// Renaming, grouping, archiving and deleting a run.
import { send } from "../lib/server.js";

const { api, list } = document.getElementById("manage").dataset;

function handle(id, act) {
  const form = document.getElementById(id);
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [button, refusal] = [form.querySelector("button"), form.querySelector("[role=alert]")];
    button.disabled = refusal.hidden = true;
    try {
      await act(form.elements);
    } catch (error) {
      Object.assign(refusal, { textContent: error.message, hidden: false });
    }
    button.disabled = false;
  });
}

async function change(fields) {
  await send("PATCH", api, fields);
  location.reload();
}

handle("rename", ({ name }) => change({ name: name.value.trim() }));
handle("regroup", ({ group }) => change({ group: group.value }));
handle("archive", ({ archived }) => change({ archived: archived.value === "true" }));
handle("delete", async ({ confirm }) => {
  await send("DELETE", `${api}?${new URLSearchParams({ confirm: confirm.value })}`, {});
  location.replace(list);
});
