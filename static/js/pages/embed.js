// The small player. It asks the server for nothing but the video.
import { Clock, parseRange } from "../player/clock.js";
import { installTrouble } from "../player/trouble.js";

const video = document.querySelector("video");
const [controls, play, scrubber, step] = document.querySelectorAll("#controls, #play, #scrubber, #step");
const clock = new Clock(video, JSON.parse(video.dataset.view));
const toggle = () => (clock.playing ? clock.pause() : clock.play());

function draw() {
  play.ariaLabel = clock.playing ? "Pause" : "Play";
  scrubber.value = clock.frame;
  scrubber.ariaValueText = `step ${clock.step}`;
  step.textContent = clock.step;
}

video.controls = controls.hidden = false;
video.addEventListener("click", toggle);
play.addEventListener("click", toggle);
scrubber.addEventListener("input", () => {
  const frame = scrubber.valueAsNumber;
  clock.pause();
  clock.seekFrame(frame);
});
installTrouble(video, controls);
// The fallback's times in the address would pause the video at the end of the range.
video.src = video.src.split("#")[0];
clock.setLoop(true);
clock.setRange(parseRange(video.dataset.steps));
[scrubber.min, scrubber.max] = clock.span;
clock.addEventListener("change", draw);
clock.begin();
