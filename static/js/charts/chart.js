// One chart: some signals of one or several episodes, under a legend with their current values.
import { drawBands, drawBars, drawLines, horizonAt, wordColours } from "./kinds.js";
import { colour, element, format } from "./plot.js";

const DASHES = [[], [6, 4], [2, 3], [8, 3, 2, 3]];
const LONGEST_WORD = 24; // that fits beside its signal's name

export function drawChart(figure, names, episodes, steps) {
  const curves = curvesOf(names, episodes);
  const ofKind = (...kinds) => curves.filter(({ kind }) => kinds.includes(kind));
  const [bands, lines, bars] = [ofKind("band"), ofKind("line", "horizon"), ofKind("bars")];
  const words = wordColours(bands);
  const parts = [drawLegend(figure, curves, words)];
  if (bands.length) parts.push(drawBands(figure, bands, steps, words));
  if (lines.length) parts.push(drawLines(figure, lines, steps));
  if (bars.length) parts.push(drawBars(figure, bars));
  return parts;
}

// Colour tells episodes apart or, where there is only one, signals.
function curvesOf(names, episodes) {
  const isAlone = episodes.length === 1;
  return names.flatMap((name, place) =>
    episodes.flatMap(({ signals, letter }, number) => {
      if (!signals.has(name)) return [];
      const dash = DASHES[isAlone ? 0 : place % DASHES.length];
      return { ...signals.get(name), letter, dash, colour: colour(isAlone ? place : number) };
    }),
  );
}

function drawLegend(figure, curves, words) {
  const cells = new Map(curves.map((curve) => [curve, createCell(curve)]));
  const rows = [...Map.groupBy(curves, ({ name }) => name)].map(([name, own]) => {
    const term = element("dt", { title: name }, name);
    if (own[0].note) term.append(" ", element("small", {}, own[0].note));
    return element("div", {}, term, ...own.map((curve) => cells.get(curve)));
  });
  figure.append(element("dl", { className: "legend" }, ...rows));
  const draw = (step) => {
    for (const [curve, cell] of cells) {
      const value = valueAt(curve, step);
      cell.textContent = format(value);
      if (curve.kind === "band") cell.style.setProperty("--colour", words.get(value) ?? "transparent");
    }
  };
  return { draw, destroy() {} };
}

function createCell({ kind, colour, letter, dash, values }) {
  const cell = element("dd", { className: `${kind} ${dash.length ? "dashed" : ""}` });
  cell.classList.toggle("long", kind === "band" && values.some((word) => word?.length > LONGEST_WORD));
  cell.style.setProperty("--colour", colour);
  if (letter) cell.dataset.letter = letter;
  return cell;
}

function valueAt(curve, step) {
  const value = curve.values[step];
  if (curve.kind === "horizon") return horizonAt(curve, step).find(([at]) => at >= step)?.[1];
  if (curve.kind !== "bars") return value;
  if (!Array.isArray(value) || value.includes(null)) return null;
  const likeliest = value.indexOf(Math.max(...value));
  return curve.names[likeliest] ?? likeliest;
}
