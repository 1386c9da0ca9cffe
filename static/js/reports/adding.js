// "Add to report": asks which report, and cites the button's `data-cite` at the end of it.
import { newId } from "../lib/ids.js";
import { loadPage } from "../lib/server.js";
import { openDialog, write } from "../review/writing.js";

let isAsking = false;

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-cite]");
  if (!button || isAsking) return;
  isAsking = true;
  await ask(button.dataset.cite, button.dataset.dialog).catch((error) => alert(error.message));
  isAsking = false;
});

async function ask(link, address) {
  const page = await loadPage(address);
  const [dialog, added] = ["adding", "added"].map((id) => page.getElementById(id));
  document.getElementById("added")?.remove();
  document.body.append(dialog, added, document.getElementById("naming") ? "" : page.getElementById("naming"));

  const { report, title } = dialog.querySelector("form").elements;
  const showTitle = () => (title.hidden = title.disabled = report.value !== "");
  report.addEventListener("change", showTitle);
  showTitle();

  // With the version or the id, a second try after a lost answer adds nothing more.
  const ownId = newId();
  await openDialog(dialog, async ({ comment }) => {
    const { api, pages } = dialog.dataset;
    const version = Number(report.selectedOptions[0].dataset.version);
    const { id } = await (report.value
      ? write("POST", `${api}/${report.value}/citations`, { link, comment: comment.value, version })
      : write("POST", api, { id: ownId, link, title: title.value, text: comment.value }));
    added.querySelector("a").href = `${pages}/${id}`;
  });
  dialog.remove();
  if (dialog.returnValue === "saved") added.showModal();
}
