// The controls under the video. Returns their commands, which buttons and keys share.

const GRIP_PX = 12;

export function installTransport(clock, player) {
  const [scrubber, speed] = player.querySelectorAll("#scrubber, #speed");
  const goTo = (frame) => {
    clock.pause();
    clock.seekFrame(frame);
  };
  const shiftSpeed = (by) => {
    const option = speed.options[speed.selectedIndex + by];
    if (option) clock.setSpeed(Number(option.value));
  };
  scrubber.addEventListener("input", () => goTo(scrubber.valueAsNumber));
  speed.addEventListener("change", () => clock.setSpeed(Number(speed.value)));
  clock.addEventListener("change", () => draw(clock, player));
  rememberSettings(clock);
  return {
    ...installMarkers(clock, player),
    ...(player.querySelector("#lane") && installRange(clock, player)),
    play: () => (clock.playing ? clock.pause() : clock.play()),
    back: () => goTo(clock.frame - 1),
    forward: () => goTo(clock.frame + 1),
    farBack: () => goTo(clock.frame - 10),
    farForward: () => goTo(clock.frame + 10),
    start: () => goTo(0),
    end: () => goTo(clock.lastFrame),
    slower: () => shiftSpeed(-1),
    faster: () => shiftSpeed(1),
    loop: () => clock.setLoop(!clock.loops),
    fullscreen: () => toggleFullScreen(player),
  };
}

function installMarkers(clock, player) {
  const markers = [...player.querySelectorAll("[data-marker]")];
  const goTo = (marker) => {
    clock.pause();
    clock.seekStep(Number(marker.dataset.marker));
  };
  const next = () => goTo(markers.find(({ dataset }) => Number(dataset.marker) > clock.step) ?? markers[0]);
  for (const marker of markers) marker.addEventListener("click", () => goTo(marker));
  return markers.length ? { marker: next } : {};
}

function draw(clock, player) {
  const find = (selector) => player.querySelector(selector);
  const scrubber = find("#scrubber");
  scrubber.value = clock.frame;
  scrubber.ariaValueText = `step ${clock.step}`;
  scrubber.style.setProperty("--played", `${(100 * clock.frame) / (clock.lastFrame || 1)}%`);
  player.toggleAttribute("data-playing", clock.playing);
  find("#step")?.replaceChildren(clock.step);
  find("#play").ariaLabel = clock.playing ? "Pause" : "Play";
  find("[data-command=loop]").ariaPressed = clock.loops;
  // Writing to a select while it is open would fight the person choosing.
  if (Number(find("#speed").value) !== clock.speed) find("#speed").value = clock.speed;
}

// Speed and looping last from one episode to the next, within this tab.
function rememberSettings(clock) {
  let saved = sessionStorage.getItem("player") ?? "[1,false]";
  const [speed, loops] = JSON.parse(saved);
  clock.setSpeed(speed);
  clock.setLoop(loops);
  clock.addEventListener("change", () => {
    const settings = JSON.stringify([clock.speed, clock.loops]);
    if (settings !== saved) sessionStorage.setItem("player", (saved = settings));
  });
}

// With the review panel, since nothing outside a full screen can take the focus.
function toggleFullScreen(player) {
  if (document.fullscreenElement) document.exitFullscreen();
  else if (player.requestFullscreen) (player.closest(".footage") ?? player).requestFullscreen();
  else player.querySelector("video")?.webkitEnterFullscreen(); // an iPhone has only this
}

// Marking a clip's first and last step, by keys, by buttons and by dragging. Returns the commands.
function installRange(clock, player) {
  const view = JSON.parse(player.dataset.view);
  installDragging(clock, player.querySelector("#lane"), view);
  clock.addEventListener("range", () => drawRange(clock, player));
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

function drawRange(clock, player) {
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
