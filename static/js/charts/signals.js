// Turns a trace into named signals. Each has a `kind` and a value for every step from 0 to N:
// a number (line), a word (band), probabilities (bars), or numbers for the steps to come (horizon).

const MOST_PARTS = 512;
const MOST_PARTS_AT_FIRST = 8;
const MOST_CHARTS_AT_FIRST = 12;
const PROBABILITIES = /(?<!log_?)prob(s|abilities)$/;
const FORESIGHT = /(^|_)(pred|predicted|predictions?|plan|planned|horizon|forecast|chunk)(_|$)/;
const SYNONYMS = { actions: "action", rewards: "reward", obs: "observation", observations: "observation" };

// A Map by name. `chart` names the chart that a signal is on until the viewer chooses otherwise.
// It is null for one that repeats others, and false for one of too many.
export function readSignals(trace) {
  const ofAgents = Object.entries(trace.agents).flatMap(([agent, own]) =>
    signalsOf(own).map((signal) => ({
      ...signal,
      name: `${agent}: ${signal.name}`,
      group: `${agent}: ${signal.group}`,
      truth: signal.truth && `${agent}: ${signal.truth}`,
    })),
  );
  // A team's action only repeats its agents'.
  const own = signalsOf(ofAgents.length ? { ...trace, actions: [] } : trace);
  return new Map([...own, ...ofAgents].map((signal) => [signal.name, signal]));
}

// Lists of names, one for each chart.
export function firstLayout(signals) {
  const shown = signals.filter(({ chart }) => chart);
  const charts = [...Map.groupBy(shown, ({ chart }) => chart)]
    .sort(([a], [b]) => (b === "action") - (a === "action"))
    .map(([, group]) => [...new Set(group.flatMap(({ truth, name }) => [truth ?? name, name]))]);
  return charts.slice(0, MOST_CHARTS_AT_FIRST).map((names) => names.slice(0, MOST_PARTS_AT_FIRST));
}

// The signals that belong on a first layout, but that it has no room for.
export function leftOut(signals, layout) {
  const shown = new Set(layout.flat());
  return signals.filter(({ name, chart }) => chart !== null && !shown.has(name));
}

function signalsOf({ rewards, actions, signals, observations, labels }) {
  const ifRewarded = (...derived) => (rewards.some((reward) => reward !== null) ? derived : []);
  const observed = split("observation", observations ?? [], labels.observation);
  const basics = [
    ...actionSignals(actions, labels.action, labels.first_action),
    ...ifRewarded(line("reward", [null, ...rewards]), line("return so far", returnsSoFar(rewards))),
  ];
  const taken = new Set([...basics.map(({ group }) => group), "observation"]);
  const recorded = Object.entries(signals).flatMap(([name, values]) =>
    recordedSignals(taken.has(name) ? `${name} (signal)` : name, values, labels),
  );
  const all = [
    ...basics,
    ...recorded,
    ...(signals.entropy ? [] : recorded.filter(({ kind }) => kind === "bars").slice(0, 1).map(entropy)),
    ...ifRewarded(realisedReturn(rewards, labels.discount, "value" in signals)),
    ...observed.map((each, at) => ({ ...each, chart: at < MOST_PARTS_AT_FIRST && each.name })),
  ];
  return all.map((signal) => (signal.kind === "horizon" ? withTruth(signal, all) : signal));
}

function line(name, values, group = name) {
  return { kind: "line", name, group, chart: group, values };
}

function band(name, values, group = name, words = []) {
  return { ...line(name, values, group), kind: "band", words };
}

// The names are those of a discrete action's choices, or of a vector's parts.
function actionSignals(actions, names = [], first = 0) {
  const made = actions.filter((action) => action !== null);
  const isChoice = (action) => Number.isInteger(action) && action >= first && action < first + MOST_PARTS;
  if (!made.length || !made.every(isChoice)) return split("action", actions, names);
  const word = (_, at) => names[at] ?? String(first + at);
  const words = Array.from({ length: Math.max(...new Set(made)) - first + 1 }, word);
  return [
    band("action", actions.map((action) => (action === null ? null : words[action - first])), "action", words),
    { ...line("action number", actions, "action"), chart: null },
  ];
}

function recordedSignals(name, values, labels) {
  const sample = values.find(isPresent);
  if (!Array.isArray(sample)) return split(name, values);
  if (FORESIGHT.test(name)) return horizons(name, values, sample);
  const isAboutActions = /action/.test(name) || PROBABILITIES.test(name);
  const names = isAboutActions && labels.action?.length === sample.length ? labels.action : [];
  const parts = split(name, values, names);
  const isChoices = PROBABILITIES.test(name) && !Array.isArray(sample[0]);
  const hidden = (signal) => ({ ...signal, chart: null });
  if (isChoices) return [{ ...line(name, values), kind: "bars", names }, ...parts.map(hidden)];
  return [...parts, ...horizons(name, values, sample).map(hidden)];
}

// One signal for each number or word in the values, however they are nested.
function split(name, values, names = [], group = name) {
  const sample = values.find(isPresent);
  if (sample === undefined) return [];
  if (typeof sample === "string") return [band(name, values.map(asWord), group)];
  if (typeof sample !== "object") return [line(name, values.map(asNumber), group)];
  const keys = Array.isArray(sample) ? Object.keys(sample) : keysOf(values);
  const parts = [];
  for (const key of keys) {
    if (parts.length >= MOST_PARTS) break;
    const label = Array.isArray(sample) && names.length === keys.length && names[key];
    const part = label ? `${name} ${label}` : `${name}[${key}]`;
    parts.push(...split(part, values.map((value) => value?.[key] ?? null), [], group));
  }
  return parts;
}

function keysOf(values) {
  return [...new Set(values.flatMap((value) => (value instanceof Object ? Object.keys(value) : [])))];
}

// Rows are steps. With several columns, each is a horizon of its own.
function horizons(name, values, sample) {
  const rest = name.replace(FORESIGHT, "_").replace(/^_|_$/g, "") || "action";
  const about = Object.hasOwn(SYNONYMS, rest) ? SYNONYMS[rest] : rest;
  const columns = Array.isArray(sample[0]) ? [...sample[0].keys()].slice(0, MOST_PARTS) : [null];
  return columns.map((column) => {
    const own = column === null ? `${name} ahead` : `${name}[${column}] ahead`;
    const pick = (row) => asNumber(column === null ? row : row?.[column]);
    return {
      ...line(own, values.map((rows) => (Array.isArray(rows) ? rows.map(pick) : null)), name),
      kind: "horizon",
      chart: column < MOST_PARTS_AT_FIRST / 2 && own,
      about,
      column: column ?? 0,
      // A plan starts with this step's action, and a prediction with the next state.
      lead: about === "action" ? 0 : 1,
    };
  });
}

function withTruth(horizon, all) {
  const isAbout = ({ kind, group }) => kind === "line" && group === horizon.about;
  return { ...horizon, truth: all.filter(isAbout)[horizon.column]?.name };
}

// After a reward that is not a number, the total is not one either.
function returnsSoFar(rewards) {
  let total = 0;
  return [0, ...rewards.map((reward) => asNumber((total += reward ?? NaN)))];
}

// What a value at step k estimates: the discounted rewards after it.
function realisedReturn(rewards, discount = 1, isShown) {
  let total = 0;
  const later = rewards.toReversed().map((reward) => asNumber((total = (reward ?? NaN) + discount * total)));
  const note = discount === 1 ? "undiscounted" : `γ ${+discount.toPrecision(6)}`;
  return { ...line("realised return", [...later.reverse(), 0]), chart: isShown ? "value" : null, note };
}

function entropy({ values }) {
  const of = (probs) => probs.reduce((sum, p) => (p > 0 ? sum - p * Math.log(p) : sum), 0);
  return line("entropy", values.map((probs) => (Array.isArray(probs) && isPresent(probs) ? of(probs) : null)));
}

function isPresent(value) {
  return Array.isArray(value) ? value.some(isPresent) : value !== null;
}

function asNumber(value) {
  return typeof value === "boolean" || Number.isFinite(value) ? Number(value) : null;
}

function asWord(value) {
  return value === null || typeof value === "string" ? value : JSON.stringify(value);
}
