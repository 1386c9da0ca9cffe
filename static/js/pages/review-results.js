// A review's results: settling items, setting outcomes, closing and deleting.
import { copyText } from "../lib/copy.js";
import { installMenus } from "../lib/menus.js";
import { morph } from "../lib/morph.js";
import { loadPage } from "../lib/server.js";
import { attempt, write } from "../review/writing.js";

const results = document.getElementById("review-results");
const { api, list } = results.dataset;

function change(method, path, fields) {
  return attempt(results, async () => {
    await write(method, api + path, fields);
    morph(results, (await loadPage(location.href)).getElementById(results.id));
  });
}

async function remove() {
  if (!confirm("Delete this review, with all its answers and metrics?")) return;
  await write("DELETE", api, {});
  location.replace(list);
}

async function copy(button) {
  const link = new URL(button.dataset.copy, location.href).href;
  button.textContent = (await copyText(link)) ? "Copied" : link;
}

installMenus();
results.addEventListener("change", ({ target }) => {
  const [{ question }, { item }] = [target.dataset, target.closest("[data-item]").dataset];
  change("POST", "/settlements", { item, question, option: target.value || null });
});
results.addEventListener("click", ({ target }) => {
  const { dataset } = target;
  if (dataset.copy) copy(target);
  if (dataset.outcomes) change("POST", "/outcomes", { question: dataset.outcomes });
  if (dataset.closed) change("PATCH", "", { closed: JSON.parse(dataset.closed) });
  if ("delete" in dataset) attempt(results, remove);
});
