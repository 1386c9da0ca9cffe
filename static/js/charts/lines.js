// Numbers over the steps, and horizons drawn forward from the current one.
// uPlot draws the least and greatest value of each pixel's steps, so no spike is lost.
import { axis, createPlot, paddedRange, share, stepAxis } from "./plot.js";

const SVG = "http://www.w3.org/2000/svg";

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
