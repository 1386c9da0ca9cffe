// What every plot over the steps has: a playhead, a click that seeks and a drag that zooms.
import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { element } from "./element.js";
import { formatTick } from "./format.js";

const COLOURS = 9;
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((size) => [size, 2 * size, 5 * size]);

export function colour(number) {
  return cssValue(`--series-${number % COLOURS}`);
}

export function cssValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

export function axis(options) {
  const grid = { stroke: cssValue("--sunken"), width: 1 };
  const values = (_, ticks) => ticks.map(formatTick);
  const font = "11px Inter, system-ui, sans-serif";
  return { stroke: cssValue("--muted"), font, gap: 3, ticks: { show: false }, grid, values, ...options };
}

export function stepAxis() {
  return axis({ size: 18, incrs: WHOLE_STEPS, grid: { show: false } });
}

// `steps` is what the plots share: `all` of them, the `range` in view, `seek` and `zoom`.
export function createPlot(parent, steps, { columns = [], series = [], y, ...options }) {
  const setSelect = ({ select: { left, width } }) => {
    if (width) steps.zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  };
  const settings = {
    width: parent.clientWidth,
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 6 } },
    scales: { x: { time: false, range: () => steps.range }, y },
    series: [{}, ...series],
    ...options,
    hooks: { setSelect: [setSelect], ...options.hooks },
  };
  const plot = new uPlot(settings, [steps.all, ...columns], parent);
  const playhead = element("div", { className: "playhead" });
  plot.over.append(playhead);
  plot.over.addEventListener("click", ({ clientX }) => {
    const { left, width } = plot.over.getBoundingClientRect();
    const [from, to] = steps.range;
    steps.seek(Math.round(from + ((to - from) * (clientX - left)) / width));
  });
  return {
    over: plot.over,
    destroy: () => plot.destroy(),
    draw: (step) => (playhead.style.left = `${100 * share(step, steps.range)}%`),
  };
}

export function share(value, [from, to]) {
  return (value - from) / (to - from);
}

export function paddedRange(least, greatest) {
  return least > greatest ? [0, 1] : uPlot.rangeNum(least, greatest, 0.08, true);
}
