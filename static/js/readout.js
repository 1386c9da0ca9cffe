// At step k: the action chosen there, the reward that led there, and the return so far.
import { load } from "./server.js";

const MISSING = "–";
const MOST_VALUES = 32;

export async function installReadout(clock, panel) {
  try {
    const trace = await (await load(panel.dataset.trace)).json();
    const returns = runningTotals(trace.rewards);
    const [action, reward, total] = panel.querySelectorAll("[data-shows]");
    // Widened from the start, so that a long name moves nothing when its turn comes.
    if (trace.labels.action?.some((name) => name.length > 8)) action.classList.add("long");
    const draw = () => {
      drawAction(action, trace.actions[clock.step], trace.labels.action ?? []);
      reward.textContent = format(trace.rewards[clock.step - 1]);
      total.textContent = format(returns[clock.step]);
    };
    clock.addEventListener("change", draw);
    draw();
  } catch (error) {
    Object.assign(panel.querySelector("p"), { textContent: error.message, hidden: false });
  }
}

// After a reward that is not a number, the total is not one either.
function runningTotals(rewards) {
  let total = 0;
  return [0, ...rewards.map((reward) => (total += reward ?? NaN))];
}

// The names are those of a discrete action's choices, or of a vector's parts.
function drawAction(element, action, names) {
  const values = Array.isArray(action) ? action.flat(Infinity) : [nameOf(action, names)];
  const texts = values.slice(0, MOST_VALUES).map(format);
  if (values.length > MOST_VALUES) texts[MOST_VALUES - 1] = "…";
  // Once wide it stays so, or the last step, which has no action, would move the others.
  if (values.length > 1 || texts[0]?.length > 8) element.classList.add("long");
  const labels = Array.isArray(action) && names.length === values.length ? names : [];
  element.replaceChildren(...texts.map((text, at) => drawValue(text, labels[at])));
}

function nameOf(action, names) {
  return (Number.isInteger(action) && names[action]) || action;
}

function drawValue(textContent, name) {
  const span = Object.assign(document.createElement("span"), { textContent });
  if (name) span.title = name;
  return span;
}

function format(value) {
  if (value === null || value === undefined || Number.isNaN(value)) return MISSING;
  if (typeof value === "string") return value;
  if (typeof value !== "number") return JSON.stringify(value, rounded);
  if (Number.isInteger(value)) return String(value).replace("-", "−");
  const isTiny = Math.abs(value) < 0.001;
  const text = isTiny ? value.toExponential(1) : value.toFixed(Math.abs(value) < 1 ? 3 : 2);
  return text.replaceAll("-", "−");
}

function rounded(_, value) {
  return typeof value === "number" && !Number.isInteger(value) ? +value.toPrecision(3) : value;
}
