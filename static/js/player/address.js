// The address bar names the range and the step that is paused on, so that a reload returns to them.
import { formatRange } from "./clock.js";

let timer;

export function showInAddress(clock) {
  // Browsers limit how often the address may change.
  timer ??= setTimeout(() => {
    timer = undefined;
    const address = withSteps(location, clock);
    if (address !== location.href) history.replaceState(null, "", address);
  }, 400);
}

export function withSteps(link, { playing, step, range }) {
  const address = new URL(link);
  for (const [name, value] of Object.entries({ steps: range && formatRange(range), step: playing ? null : step })) {
    if (value === null) address.searchParams.delete(name);
    else address.searchParams.set(name, value);
  }
  return address.href;
}
