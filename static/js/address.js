// The address bar names the step that is paused on, so that a reload returns to it.

let wanted;
let timer;

// With null, it names none.
export function showStepInAddress(step) {
  wanted = step;
  // Browsers limit how often the address may change.
  timer ??= setTimeout(() => {
    timer = undefined;
    const address = new URL(location);
    if (wanted === null) address.searchParams.delete("step");
    else address.searchParams.set("step", wanted);
    if (address.href !== location.href) history.replaceState(null, "", address);
  }, 400);
}
