// How each kind of signal is drawn: as lines, bands or bars.
import { axis, colour, createPlot, cssValue, element, paddedRange, share, stepAxis } from "./plot.js";

const SVG = "http://www.w3.org/2000/svg";
const ROW = 18;
const MOST_BARS = 8;

// Numbers over the steps, and horizons drawn forward from the current one.
// uPlot draws the least and greatest value of each pixel's steps, so no spike is lost.
export function drawLines(parent, curves, steps) {
  const { line: lines = [], horizon: horizons = [] } = Object.groupBy(curves, ({ kind }) => kind);
  const heights = extent(curves, steps.range);
  const plot = createPlot(parent, steps, {
    height: horizons.length || lines.length > 2 ? 104 : 76,
    padding: [6, 12, 0, 0],
    axes: [stepAxis(), axis({ size: 44, space: 18 })],
    y: { range: () => heights },
    columns: lines.map(({ values }) => steps.all.map((step) => values[step] ?? null)),
    series: lines.map(seriesOf),
  });
  const paths = horizons.map((horizon) => addPath(plot.over, horizon));
  const draw = (step) => {
    plot.draw(step);
    horizons.forEach((each, at) => paths[at].setAttribute("d", trail(each, step, steps.range, heights)));
  };
  return { ...plot, draw };
}

// The horizon that holds at a step: the latest one made, while it lasts.
export function horizonAt({ values, lead }, step) {
  const isMade = (made) => values[made]?.some((value) => value !== null);
  const reach = values.find(Array.isArray)?.length ?? 0;
  let made = step;
  while (made > step - reach && !isMade(made)) made--;
  return isMade(made) ? values[made].map((value, at) => [made + lead + at, value]) : [];
}

function seriesOf({ values, colour, dash }) {
  // A value between two gaps has no line, so it gets a dot.
  const isAlone = (at) => values[at] !== null && (values[at - 1] ?? values[at + 1] ?? null) === null;
  const alone = [...values.keys()].filter(isAlone);
  const points = { show: false, filter: () => (alone.length ? alone : null), size: 4, fill: colour };
  return { stroke: colour, width: 1.5, dash, points };
}

function extent(curves, [from, to]) {
  let [least, greatest] = [Infinity, -Infinity];
  for (const { values } of curves) {
    for (const value of values.slice(from, to + 1).flat()) {
      if (value !== null) [least, greatest] = [Math.min(least, value), Math.max(greatest, value)];
    }
  }
  return paddedRange(least, greatest);
}

function addPath(over, { colour }) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  svg.setAttribute("viewBox", "0 0 1 1");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.classList.add("horizon");
  path.style.stroke = colour;
  over.append(svg);
  return svg.appendChild(path);
}

function trail(horizon, step, range, heights) {
  const points = horizonAt(horizon, step)
    .filter(([at, value]) => at >= step && value !== null)
    .map(([at, value]) => `${share(at, range)} ${1 - share(value, heights)}`);
  return points.length ? `M${points[0]}L${points.join("L")}` : "";
}

// The same word has the same colour in every row.
export function wordColours(curves) {
  const words = new Set(curves.flatMap(({ words, values }) => [...words, ...new Set(values)]));
  words.delete(null);
  const colours = Array.from({ length: 9 }, (_, at) => colour(at));
  return new Map([...words].map((word, at) => [word, at ? colours[(at - 1) % 9] : cssValue("--strong-line")]));
}

// Words over the steps, such as discrete actions: a row of colours for each signal.
export function drawBands(parent, curves, steps, colours) {
  const rows = curves.map(({ values }) => runsOf(values, steps.range));
  const paint = ({ ctx, bbox: { left, top, width, height } }) => {
    const row = height / rows.length;
    const x = (step) => Math.round(left + width * Math.min(share(step, steps.range), 1));
    ctx.save();
    ctx.font = `${11 * devicePixelRatio}px Inter, system-ui, sans-serif`;
    [ctx.textAlign, ctx.textBaseline] = ["right", "middle"];
    rows.forEach((runs, at) => {
      for (const { word, from, to } of runs) {
        ctx.fillStyle = colours.get(word);
        ctx.fillRect(x(from), top + (at + 0.1) * row, Math.max(x(to) - x(from), 1), 0.8 * row);
      }
      ctx.fillStyle = cssValue("--muted");
      if (rows.length > 1) ctx.fillText(curves[at].letter ?? at + 1, left - 6, top + (at + 0.5) * row);
    });
    ctx.restore();
  };
  return createPlot(parent, steps, {
    height: ROW * rows.length,
    padding: [0, 12, 0, 44],
    axes: [axis({ show: false }), axis({ show: false })],
    y: { range: [0, 1] },
    columns: [[]],
    series: [{ show: false }],
    hooks: { draw: [paint] },
  });
}

// Runs of one word. The short ones come last, so that none is painted over.
function runsOf(values, [first, last]) {
  const runs = [];
  for (let step = first; step <= last && step < values.length; step++) {
    if (runs.at(-1)?.word === values[step]) runs.at(-1).to++;
    else runs.push({ word: values[step], from: step, to: step + 1 });
  }
  return runs.filter(({ word }) => word !== null).sort((a, b) => b.to - b.from - (a.to - a.from));
}

// The probability of each choice at the current step. Of many choices, the likeliest.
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
