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
export function formatTick(value) {
  const size = Math.abs(value);
  const isExtreme = size && (size < 0.001 || size >= 1e15);
  const text = isExtreme ? value.toExponential(0) : COMPACT.format(value);
  return text.replaceAll("-", "−");
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 });
