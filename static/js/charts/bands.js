// Words over the steps, such as discrete actions: a row of colours for each signal.
import { axis, colour, createPlot, cssValue, share } from "./plot.js";

const ROW = 18;

// The same word has the same colour in every row.
export function wordColours(curves) {
  const words = new Set(curves.flatMap(({ words, values }) => [...words, ...new Set(values)]));
  words.delete(null);
  const colours = Array.from({ length: 9 }, (_, at) => colour(at));
  return new Map([...words].map((word, at) => [word, at ? colours[(at - 1) % 9] : cssValue("--strong-line")]));
}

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
