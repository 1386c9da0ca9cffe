// The probability of each choice at the current step. Of many choices, the likeliest.
import { element } from "./element.js";

const MOST_BARS = 8;

export function drawBars(parent, curves) {
  const count = Math.max(...curves.map(({ values }) => values.find(Array.isArray).length));
  const rows = Array.from({ length: Math.min(count, MOST_BARS) }, () => createRow(curves));
  parent.append(element("div", { className: "chances" }, ...rows.map(({ row }) => row)));
  const draw = (step) => {
    const chance = ({ values }, choice) => values[step]?.[choice] ?? null;
    const best = (choice) => Math.max(...curves.map((curve) => chance(curve, choice)));
    const choices = [...Array(count).keys()];
    if (count > MOST_BARS) choices.sort((a, b) => best(b) - best(a));
    rows.forEach(({ name, bars }, at) => {
      name.textContent = curves[0].names[choices[at]] ?? choices[at];
      bars.forEach((bar, own) => fill(bar, chance(curves[own], choices[at])));
    });
  };
  return { draw, destroy() {} };
}

function createRow(curves) {
  const name = element("span");
  const bars = curves.map(({ colour }) => {
    const bar = element("span", { className: "bar" });
    bar.style.setProperty("--colour", colour);
    return bar;
  });
  return { name, bars, row: element("div", {}, name, ...bars) };
}

function fill(bar, chance) {
  bar.style.setProperty("--share", `${100 * chance}%`);
  bar.textContent = chance === null ? "–" : `${Math.round(100 * chance)}%`;
}
