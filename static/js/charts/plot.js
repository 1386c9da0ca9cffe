// What every plot over the steps has: a playhead, a click that seeks and a drag that zooms.
// Also what all the charts share: colours, numbers as text, and `element`.
import uPlot from "../../vendor/uplot/uPlot.esm.js";

const COLOURS = 9;
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((size) => [size, 2 * size, 5 * size]);
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 });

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

// A signal's value as text.
export function format(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "string") return value;
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return String(value).replace("-", "−");
  const size = Math.abs(value);
  const isExtreme = size < 0.001 || size >= 1e9;
  const text = isExtreme ? value.toExponential(1) : value.toFixed(size < 1 ? 3 : 2);
  return text.replaceAll("-", "−");
}

// Short enough for an axis.
function formatTick(value) {
  const size = Math.abs(value);
  const isExtreme = size && (size < 0.001 || size >= 1e15);
  const text = isExtreme ? value.toExponential(0) : COMPACT.format(value);
  return text.replaceAll("-", "−");
}

// Children that are strings stay text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
