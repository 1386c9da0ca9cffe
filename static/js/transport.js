// The controls under the video. Returns their commands, which buttons and keys share.
import { installRange } from "./range.js";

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
    ...installRange(clock, player),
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
  find("#step").textContent = clock.step;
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
  else if (player.requestFullscreen) player.closest(".footage").requestFullscreen();
  else player.querySelector("video")?.webkitEnterFullscreen(); // an iPhone has only this
}
