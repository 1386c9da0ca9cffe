// What a clock drives: a stand-in for a video, videos that follow it, and exact paused frames.

const [SLOWEST, FASTEST] = [1 / 16, 16]; // the rates that browsers play
const CATCH_UP_SECONDS = 0.1;
const MOST_DRIFT_SECONDS = { starting: 0.01, playing: 0.3 };

// Stands in for a <video>, so that a Clock can drive a trace alone, or videos that follow it.
export class Blank extends EventTarget {
  currentTime = 0;
  playbackRate = 1;
  readyState = HTMLMediaElement.HAVE_ENOUGH_DATA;
  loop = false;
  paused = true;
  #view;
  #mustWait;
  #onFrame;
  #request;

  constructor(view, mustWait = () => false) {
    super();
    this.#view = view;
    this.#mustWait = mustWait;
  }

  get seeking() {
    return this.#mustWait();
  }

  get ended() {
    return this.currentTime >= this.#view.frames / this.#view.fps;
  }

  async play() {
    if (!this.paused) return;
    this.paused = false;
    this.#advance(performance.now());
    this.dispatchEvent(new Event("play"));
  }

  pause() {
    if (this.paused) return;
    this.paused = true;
    cancelAnimationFrame(this.#request);
    this.dispatchEvent(new Event("pause"));
  }

  requestVideoFrameCallback(callback) {
    this.#onFrame = callback;
  }

  #advance(before) {
    this.#request = requestAnimationFrame(() => {
      // The real time, as videos keep it; a frame's own lags when the page is busy.
      const now = performance.now();
      if (!this.seeking) this.currentTime += ((now - before) / 1000) * this.playbackRate;
      if (this.ended && this.loop) this.currentTime = 0;
      if (this.ended) return this.pause();
      const { fps } = this.#view;
      this.#advance(now);
      this.#onFrame(now, { mediaTime: Math.floor(this.currentTime * fps) / fps });
    });
  }
}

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

// Keeps one more video on a clock's step, whatever its length, fps and stride.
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

// Makes a paused video show exactly one frame.
export function showFrame(video, frame, fps) {
  // At a frame's very start, rounding often shows the one before.
  video.currentTime = (frame + 0.5) / fps;
  // Just after a pause, Chromium now and then keeps the old picture. A second seek replaces it.
  video.onseeked = () => {
    if (video.seeking) return;
    video.onseeked = null;
    const isWanted = video.paused && Math.floor(video.currentTime * fps) === frame;
    if (isWanted && !isShowing(video, frame, fps)) video.currentTime = (frame + 0.6) / fps;
  };
}

function isShowing(video, frame, fps) {
  try {
    const picture = new VideoFrame(video);
    const shown = Math.round((picture.timestamp / 1e6) * fps);
    picture.close();
    return shown === frame;
  } catch {
    return true; // This browser cannot tell.
  }
}
