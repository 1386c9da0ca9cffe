// The list of runs: ticking them, and the small curves, which are slow to work out.
import { installMenus } from "../lib/menus.js";
import { loadPage, send } from "../lib/server.js";

const TRENDS_AT_ONCE = 5;
const form = document.getElementById("runs");
const bar = document.getElementById("ticked");

const boxesIn = (scope) => [...scope.querySelectorAll("input[name=run]")];
const listTicked = () => boxesIn(form).filter((box) => box.checked);

function showTicked() {
  const count = listTicked().length;
  bar.hidden = !count;
  document.getElementById("ticked-count").textContent = `${count} ticked`;
  document.getElementById("compare").disabled = count < 2;
  for (const all of form.querySelectorAll("[data-ticks]")) {
    const boxes = boxesIn(all.closest(all.dataset.ticks));
    all.checked = boxes.length > 0 && boxes.every((box) => box.checked);
    all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  }
}

async function changeTicked(fields) {
  const refusal = bar.querySelector("[role=alert]");
  bar.inert = refusal.hidden = true;
  try {
    for (const box of listTicked()) {
      await send("PATCH", `${form.dataset.api}/${box.dataset.id}`, fields);
      box.checked = false; // a reload would give the tick to whichever run is in its place
    }
    location.reload();
  } catch (error) {
    Object.assign(refusal, { textContent: error.message, hidden: false });
    bar.inert = false;
    showTicked();
  }
}

async function loadTrends() {
  const pending = [...form.querySelectorAll("[data-pending]")];
  while (pending.length) {
    const cells = pending.splice(0, TRENDS_AT_ONCE);
    const ids = new URLSearchParams(cells.map((cell) => ["id", cell.dataset.pending]));
    const page = await loadPage(`${form.dataset.trends}?${ids}`).catch(() => null);
    for (const cell of cells) {
      const loaded = page?.getElementById(cell.id);
      if (loaded) cell.replaceWith(loaded);
      else cell.textContent = "not loaded"; // an empty cell would say that nothing fell
    }
  }
}

if (form) {
  installMenus();
  form.addEventListener("change", ({ target }) => {
    if (target.dataset.ticks) boxesIn(target.closest(target.dataset.ticks)).forEach((box) => (box.checked = target.checked));
    showTicked();
  });
  const [group, regroup, archive] = ["group", "regroup", "archive"].map((id) => document.getElementById(id));
  regroup.addEventListener("click", () => {
    const name = group.value.trim();
    if (name || confirm("Take the ticked runs out of their groups?")) changeTicked({ group: name });
  });
  group.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    regroup.click();
  });
  archive.addEventListener("click", () => changeTicked({ archived: archive.value === "true" }));
  addEventListener("pageshow", showTicked);
  loadTrends();
}
