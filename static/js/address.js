// The address bar names the range and the step that is paused on, so that a reload returns to them.
import { formatRange } from "./clock.js";

let wanted;
let timer;

export function showInAddress({ playing, step, range }) {
  wanted = { steps: range && formatRange(range), step: playing ? null : step };
  // Browsers limit how often the address may change.
  timer ??= setTimeout(() => {
    timer = undefined;
    const address = new URL(location);
    for (const [name, value] of Object.entries(wanted)) {
      if (value === null) address.searchParams.delete(name);
      else address.searchParams.set(name, value);
    }
    if (address.href !== location.href) history.replaceState(null, "", address);
  }, 400);
}
