// Two editors' changes to one text, and the places where somebody has to choose.
import { diff3Merge, diffIndices } from "../../vendor/node-diff3/diff3.js";

// The parts of the result in order: each a text, or a conflict with `mine` and `theirs`.
export function mergeTexts(mine, base, theirs) {
  const [a, o, b] = [mine, base, theirs].map((text) => linesOf(`${text}\n`));
  return diff3Merge(a, o, b).map(({ ok, conflict }) => ok?.join("") ?? mergeNeighbours(conflict));
}

// To diff3, changes that only touch are a conflict. With the line ends between them, they are not.
function mergeNeighbours({ a, o, b }) {
  const regions = diff3Merge(...[a, o, b].map((lines) => lines.join("").match(/\n|[^\n]+/g) ?? []));
  const merged = regions.map(({ ok, conflict }) => ok ?? withoutBlanks(conflict));
  return merged.includes(null) ? { mine: a.join(""), theirs: b.join("") } : merged.flat().join("");
}

// Empty lines, such as an Enter at the end, give way to text that was added at the same place.
function withoutBlanks({ a, o, b }) {
  const isBlank = (pieces) => !pieces.join("").trim();
  if (!isBlank(o)) return null;
  return isBlank(a) ? b : isBlank(b) ? a : null;
}

// A blank line parts two paragraphs, but would end a table or loosen a list.
export function keepBoth(mine, theirs) {
  return /^(\n|\s*(\||[-*+] |\d+\. ))/.test(theirs) ? mine + theirs : `${mine}\n${theirs}`;
}

// Replaces only the lines that differ, so that the caret stays where somebody is typing.
export function rewrite(field, text) {
  const lines = linesOf(field.value);
  for (const { buffer1: [start, count], buffer2Content } of diffIndices(lines, linesOf(text)).toReversed()) {
    const offsetOf = (line) => lines.slice(0, line).join("").length;
    const [from, to, fresh] = [offsetOf(start), offsetOf(start + count), buffer2Content.join("")];
    // A last line that only gains a line end keeps its caret too.
    const kept = fresh.startsWith(field.value.slice(from, to)) ? to - from : 0;
    field.setRangeText(fresh.slice(kept), from + kept, to, "preserve");
  }
}

function linesOf(text) {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}
