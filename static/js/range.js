// Marking a clip's first and last step, by keys, by buttons and by dragging. Returns the commands.

const GRIP_PX = 12;

export function installRange(clock, player) {
  const view = JSON.parse(player.dataset.view);
  installDragging(clock, player.querySelector("#lane"), view);
  clock.addEventListener("range", () => draw(clock, player));
  return {
    markIn() {
      const [{ step }, last] = [clock, clock.range?.last];
      clock.setRange({ first: step, last: last >= step ? last : view.last_step });
    },
    markOut() {
      const [{ step }, first] = [clock, clock.range?.first];
      clock.setRange({ first: first <= step ? first : view.first_step, last: step });
    },
    unmark: () => clock.setRange(null),
  };
}

// A drag that starts on one end of the range moves that end. Any other marks a new range.
function installDragging(clock, lane, view) {
  let anchor = null;
  const frameAt = (x) => {
    const { left, width } = lane.getBoundingClientRect();
    return Math.round(Math.max(0, Math.min((x - left) / width, 1)) * clock.lastFrame);
  };
  const anchorFor = (x) => {
    const { left, right } = lane.querySelector("span").getBoundingClientRect();
    const [toFirst, toLast] = [Math.abs(x - left), Math.abs(x - right)];
    if (!clock.range || Math.min(toFirst, toLast) > GRIP_PX) return view.first_step + frameAt(x);
    return toFirst < toLast ? clock.range.last : clock.range.first;
  };
  lane.addEventListener("pointerdown", ({ button, clientX, pointerId }) => {
    if (button !== 0) return;
    anchor = anchorFor(clientX);
    lane.setPointerCapture(pointerId);
  });
  lane.addEventListener("pointermove", ({ clientX }) => {
    if (anchor === null) return;
    clock.pause();
    clock.seekFrame(frameAt(clientX));
    clock.setRange({ first: Math.min(anchor, clock.step), last: Math.max(anchor, clock.step) });
  });
  lane.addEventListener("lostpointercapture", () => (anchor = null));
}

function draw(clock, player) {
  const [lane, unmark] = player.querySelectorAll("#lane, #unmark");
  const [from, to] = clock.span.map((frame) => `${(100 * frame) / (clock.lastFrame || 1)}%`);
  lane.style.setProperty("--from", from);
  lane.style.setProperty("--to", to);
  lane.toggleAttribute("data-marked", Boolean(clock.range));
  unmark.hidden = !clock.range;
  if (!clock.range) return;
  unmark.querySelector("b").textContent = `${clock.range.first}–${clock.range.last}`;
  document.getElementById("range-problem")?.remove();
}
