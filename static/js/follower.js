// Keeps one more video on a clock's step, whatever its length, fps and stride.
import { showFrame } from "./stills.js";

const [SLOWEST, FASTEST] = [1 / 16, 16]; // the rates that browsers play
const CATCH_UP_SECONDS = 0.1;
const MOST_DRIFT_SECONDS = { starting: 0.01, playing: 0.3 };

// The frame of this step or, where it has none, the last one before it. Exports choose the same.
function frameOf({ first_step: first, last_step: last, stride, frames }, step) {
  return step >= last ? frames - 1 : Math.max(0, Math.floor((step - first) / stride));
}

// Says so when a video cannot show the clock's step. `length` is its episode's.
function describe(view, step, length) {
  const shown = Math.min(view.first_step + frameOf(view, step) * view.stride, view.last_step);
  if (step > shown && shown >= length) return `ended at step ${shown}`;
  return view.stride > 1 || shown !== step ? `frame of step ${shown}` : "";
}

export class Follower {
  #clock;
  #video;
  #view;
  #heldFrame = null;
  #isScheduled = false;

  constructor(clock, video, view) {
    [this.#clock, this.#video, this.#view] = [clock, video, view];
    clock.addEventListener("change", () => this.#follow());
    clock.addEventListener("change", () => this.#label());
    this.#label();
    video.addEventListener("loadedmetadata", () => {
      this.#heldFrame = null;
      this.#follow();
    });
    this.#follow();
  }

  // Whether the others should wait for it.
  get isLate() {
    return this.#runs && (this.#video.seeking || this.#video.readyState < HTMLMediaElement.HAVE_FUTURE_DATA);
  }

  get #rate() {
    return this.#clock.stepsPerSecond / (this.#view.fps * this.#view.stride);
  }

  // Otherwise it is moved from frame to frame.
  get #runs() {
    const { playing, step } = this.#clock;
    const isWithin = step >= this.#view.first_step && step < this.#view.last_step;
    return playing && isWithin && !this.#video.error && this.#rate >= SLOWEST && this.#rate <= FASTEST;
  }

  #label() {
    const label = this.#video.parentElement.querySelector(".shown");
    if (!label) return;
    const { name, length } = label.dataset;
    label.textContent = [name, describe(this.#view, this.#clock.step, length)].filter(Boolean).join(" · ");
  }

  #follow() {
    if (this.#runs) this.#run();
    else this.#hold(frameOf(this.#view, this.#clock.step));
    if (!this.#clock.playing || this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      this.#follow();
    });
  }

  #hold(frame) {
    this.#video.pause();
    // While playing, a new seek would cancel the last before it shows.
    if (frame === this.#heldFrame || (this.#clock.playing && this.#video.seeking)) return;
    this.#heldFrame = frame;
    showFrame(this.#video, frame, this.#view.fps);
  }

  // Small drift is made up by playing a little faster or slower, which nobody sees.
  #run() {
    const [video, rate, { first_step: first, fps, stride }] = [this.#video, this.#rate, this.#view];
    const wanted = (this.#clock.position - first) / (fps * stride);
    const behind = (wanted - video.currentTime) / rate;
    const allowed = MOST_DRIFT_SECONDS[this.#heldFrame === null ? "playing" : "starting"];
    this.#heldFrame = null;
    if (Math.abs(behind) > allowed && !video.seeking) video.currentTime = wanted;
    if (this.#clock.stalled) return video.pause();
    const nudge = clamp(1 + behind / CATCH_UP_SECONDS, 0.25, 2);
    video.playbackRate = clamp(rate * nudge, SLOWEST, FASTEST);
    // An ended video would start over.
    if (video.paused && !video.ended) video.play().catch(() => {});
  }
}

function clamp(value, least, greatest) {
  return Math.max(least, Math.min(value, greatest));
}
