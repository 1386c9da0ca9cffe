// The filter bar's histogram and saved views.
import { fill } from "../lib/menus.js";
import { attempt, submitting, write } from "../review/writing.js";

// Dragging over a histogram fills in the form beside it, and letting go sends it.
export function installHistogram() {
  document.addEventListener("pointerdown", (event) => {
    const chart = event.target.closest(".histogram");
    if (chart && event.button === 0 && event.isPrimary) drag(chart, event);
  });
  // Back would otherwise show the dragged range on a page that it does not filter.
  addEventListener("pageshow", () => {
    for (const form of document.querySelectorAll("form.returns")) form.reset();
  });
}

function drag(chart, start) {
  const form = chart.closest(".summary").querySelector(".returns");
  const bins = [...chart.querySelectorAll(".bin")];
  const anchor = binAt(bins, start.clientX);
  const listening = new AbortController();
  const on = (target, type, handle) => target.addEventListener(type, handle, listening);
  const extend = ({ clientX }) => choose(bins, form, anchor, binAt(bins, clientX));
  const finish = (isWanted) => {
    listening.abort();
    delete chart.dataset.dragging;
    for (const bin of bins) bin.classList.remove("chosen");
    if (isWanted) form.requestSubmit();
    else form.reset();
  };
  chart.dataset.dragging = "";
  chart.setPointerCapture(start.pointerId);
  on(chart, "pointermove", extend);
  on(chart, "pointerup", () => finish(true));
  on(chart, "pointercancel", () => finish(false));
  on(document, "keydown", ({ key }) => key === "Escape" && finish(false));
  extend(start);
}

function binAt(bins, x) {
  const index = bins.findLastIndex((bin) => bin.getBoundingClientRect().left <= x);
  return Math.max(index, 0);
}

function choose(bins, form, one, other) {
  const chosen = bins.slice(Math.min(one, other), Math.max(one, other) + 1);
  for (const bin of bins) bin.classList.toggle("chosen", chosen.includes(bin));
  const [from, under] = form.querySelectorAll("[name=value]");
  from.value = chosen[0].dataset.low;
  under.value = chosen.at(-1).dataset.high;
}

// The menu of saved views.
export function installSavedViews() {
  const menu = document.getElementById("views");
  const change = async (method, address, fields) => {
    await write(method, address, fields);
    menu.querySelector("summary").focus();
    await fill(menu);
  };
  const save = ({ view }) => {
    const { views, parameters } = view.form.dataset;
    return change("POST", views, { name: view.value, parameters });
  };
  menu.addEventListener("submit", submitting(menu, save));
  menu.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-forget]");
    if (!button || !confirm(`${button.ariaLabel} for everyone?`)) return;
    attempt(menu, () => change("DELETE", button.dataset.forget));
  });
}
