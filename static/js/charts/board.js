// The panel of charts. It follows a clock, and asks it to seek.
import { load } from "../lib/server.js";
import { drawChart } from "./chart.js";
import { element } from "./plot.js";
import { firstLayout, leftOut, readSignals } from "./signals.js";

const MOST_NAMED = 3;

// Fills partials/signals.html with the traces that it names.
export function installSignals(clock, panel) {
  const board = new Board(clock, panel);
  const [notice, more] = panel.querySelectorAll("[role=alert], [data-does=observe]");
  const show = async (observations) => {
    try {
      const read = async ({ trace, letter }) => {
        const loaded = await (await load(`${trace}?observations=${observations}`)).json();
        return { letter, length: loaded.rewards.length, signals: readSignals(loaded) };
      };
      board.show(await Promise.all(JSON.parse(panel.dataset.episodes).map(read)));
      if (observations) more?.remove();
    } catch (error) {
      Object.assign(notice, { textContent: error.message, hidden: false });
    }
  };
  more?.addEventListener("click", () => show(true));
  show(!more);
  return () => show(!more?.isConnected);
}

class Board {
  #clock;
  #panel;
  #list;
  #episodes = [];
  #signals = new Map();
  #parts = [];
  #range = null;

  constructor(clock, panel) {
    [this.#clock, this.#panel, this.#list] = [clock, panel, panel.querySelector(".charts")];
    this.#button("add").addEventListener("click", () => this.#edit(this.#layout.length));
    this.#button("reset").addEventListener("click", () => this.#arrange(null));
    this.#button("unzoom").addEventListener("click", () => this.#zoom(null));
    let [step, width] = [];
    clock.addEventListener("change", () => step === (step = clock.step) || this.#draw());
    new ResizeObserver(() => width === (width = this.#list.clientWidth) || this.#build()).observe(this.#list);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#build());
  }

  // Each episode is `{ signals, letter, length }`, with the signals from `readSignals`.
  show(episodes) {
    this.#episodes = episodes;
    this.#signals = new Map(episodes.flatMap(({ signals }) => [...signals]));
    this.#build();
  }

  // The viewer's charts last from one episode of an environment to the next.
  get #storageKey() {
    return `charts of ${this.#panel.dataset.env}`;
  }

  get #layout() {
    return JSON.parse(localStorage.getItem(this.#storageKey)) ?? firstLayout([...this.#signals.values()]);
  }

  #arrange(layout) {
    if (layout) localStorage.setItem(this.#storageKey, JSON.stringify(layout));
    else localStorage.removeItem(this.#storageKey);
    this.#build();
    this.#button("add").focus();
  }

  #edit(place) {
    const [layout, dialog] = [this.#layout, this.#panel.querySelector("dialog")];
    pickSignals(dialog, [...this.#signals.values()], layout[place] ?? [], (names) => {
      this.#arrange(layout.toSpliced(place, 1, ...(names.length ? [names] : [])));
      this.#list.querySelector(`[data-place="${place}"]`)?.scrollIntoView({ block: "nearest" });
    });
  }

  #zoom(range) {
    this.#range = range;
    // Later, since the plot that asks is still handling its drag.
    setTimeout(() => this.#build());
  }

  #build() {
    const [steps, scrolled] = [this.#steps(), this.#list.scrollTop];
    const focused = this.#list.querySelector("figure:focus-within")?.dataset.place;
    for (const part of this.#parts) part.destroy();
    this.#list.replaceChildren();
    this.#parts = this.#layout.flatMap((wanted, place) => {
      const names = wanted.filter((name) => this.#signals.has(name));
      return names.length ? drawChart(this.#addFigure(names, place), names, this.#episodes, steps) : [];
    });
    this.#list.querySelector(`[data-place="${focused}"] .edit`)?.focus({ preventScroll: true });
    this.#sayWhatIsLeftOut();
    this.#button("unzoom").hidden = !this.#range;
    this.#button("reset").hidden = !localStorage.getItem(this.#storageKey);
    this.#draw();
    // uPlot takes its size in a microtask.
    queueMicrotask(() => (this.#list.scrollTop = scrolled));
  }

  // Under the chart that they would be on, or else under all of them.
  #sayWhatIsLeftOut() {
    const isEmpty = this.#episodes.length && !this.#signals.size;
    if (isEmpty) this.#list.append(element("p", { className: "muted" }, "No actions, rewards or signals were recorded."));
    if (localStorage.getItem(this.#storageKey)) return;
    const layout = this.#layout;
    const placeOf = ({ chart }) => layout.findIndex((names) => this.#signals.get(names.at(-1)).chart === chart);
    for (const [place, signals] of Map.groupBy(leftOut([...this.#signals.values()], layout), placeOf)) {
      const names = signals.slice(0, MOST_NAMED).map(({ name }) => name).join(", ");
      const more = signals.length > MOST_NAMED ? ` and ${signals.length - MOST_NAMED} more` : "";
      const parent = this.#list.querySelector(`[data-place="${place}"]`) ?? this.#list;
      parent.append(element("p", { className: "left-out muted" }, `Not shown: ${names}${more}.`));
    }
  }

  #steps() {
    const lengths = this.#episodes.map(({ length }) => length + 1);
    const all = [...Array(Math.max(2, ...lengths)).keys()];
    const seek = (step) => {
      this.#clock.pause();
      this.#clock.seekStep(step);
    };
    const zoom = (from, to) => this.#zoom([Math.max(Math.floor(from), 0), Math.ceil(to)]);
    return { all, range: this.#range ?? [0, all.length - 1], seek, zoom };
  }

  #addFigure(names, place) {
    const label = `Change the chart of ${names[0]}`;
    const edit = element("button", { className: "edit", title: label, ariaLabel: label }, "⋯");
    edit.addEventListener("click", () => this.#edit(place));
    const figure = element("figure", {}, edit);
    figure.dataset.place = place;
    return this.#list.appendChild(figure);
  }

  #draw() {
    for (const part of this.#parts) part.draw(this.#clock.step);
  }

  #button(does) {
    return this.#panel.querySelector(`[data-does=${does}]`);
  }
}

// The dialog that chooses one chart's signals.
// `onChoice` gets the ticked names, unless the dialog is cancelled.
function pickSignals(dialog, signals, chosen, onChoice) {
  const groups = [...Map.groupBy(signals, ({ group }) => group).values()];
  const box = ({ name }) => {
    const input = element("input", { type: "checkbox", value: name, checked: chosen.includes(name) });
    return element("label", {}, input, name);
  };
  const choices = dialog.querySelector(".choices");
  choices.replaceChildren(...groups.map((group) => element("div", {}, ...group.map(box))));
  dialog.querySelector("[value=remove]").hidden = !chosen.length;
  dialog.querySelector("form").onsubmit = ({ submitter }) => {
    const ticked = [...choices.querySelectorAll(":checked")].map(({ value }) => value);
    dialog.close();
    if (submitter.value !== "cancel") onChoice(submitter.value === "remove" ? [] : ticked);
  };
  dialog.showModal();
}
