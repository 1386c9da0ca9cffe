// The one owner of the video. Controls send it requests, and follow its "change" events.
import { showFrame } from "./stills.js";

const TURN_MS = 33; // two refreshes of a usual display

// The frame of this step or, where a stride skipped it, the last one before it.
export function frameOf({ first_step: first, last_step: last, stride, frames }, step) {
  return step >= last ? frames - 1 : Math.max(0, Math.floor((step - first) / stride));
}

export function stepOf({ first_step: first, last_step: last, stride }, frame) {
  return Math.min(first + frame * stride, last);
}

// A range is { first, last } in steps, with both ends included, or null.
export function parseRange(text) {
  const [first, last] = text.split("-").map(Number);
  return text ? { first, last } : null;
}

export function formatRange({ first, last }) {
  return `${first}-${last}`;
}

export class Clock extends EventTarget {
  #video;
  #view;
  #frame = 0;
  #range = null;
  #loops = false;
  #turn = null;

  constructor(video, view) {
    super();
    this.#video = video;
    this.#view = view;
    video.addEventListener("loadedmetadata", () => this.playing || this.seekFrame(this.#frame));
    video.addEventListener("play", () => this.#announce());
    video.addEventListener("pause", () => this.#settle());
    this.#followFrames();
  }

  get frame() {
    return this.#frame;
  }

  get lastFrame() {
    return this.#view.frames - 1;
  }

  get step() {
    return stepOf(this.#view, this.#frame);
  }

  // The step with its fraction, for videos that follow.
  get position() {
    const { first_step: first, fps, stride } = this.#view;
    return first + this.#video.currentTime * fps * stride;
  }

  get stepsPerSecond() {
    return this.#view.fps * this.#view.stride * this.speed;
  }

  get stalled() {
    return this.#video.seeking || this.#video.readyState < HTMLMediaElement.HAVE_FUTURE_DATA;
  }

  get playing() {
    return !this.#video.paused;
  }

  get speed() {
    return this.#video.playbackRate;
  }

  get loops() {
    return this.#loops;
  }

  get range() {
    return this.#range;
  }

  // The first and last frame that playing shows.
  get span() {
    if (!this.#range) return [0, this.lastFrame];
    return [frameOf(this.#view, this.#range.first), frameOf(this.#view, this.#range.last)];
  }

  // As a page opens: at the start of the range, and playing unless motion is unwelcome.
  begin(mayPlay = true) {
    if (this.#range) this.seekStep(this.#range.first);
    else this.#announce();
    if (mayPlay && !matchMedia("(prefers-reduced-motion: reduce)").matches) this.play();
  }

  play() {
    const [first, last] = this.span;
    if (this.#frame < first || this.#frame >= last) this.seekFrame(first);
    if (first === last) return this.pause();
    // A refusal leaves it paused, and trouble.js explains a video that cannot load.
    this.#video.play().catch(() => this.#announce());
  }

  pause() {
    this.#video.pause();
  }

  seekFrame(frame) {
    this.#cancelTurn();
    this.#setFrame(frame);
    showFrame(this.#video, this.#frame, this.#view.fps);
  }

  seekStep(step) {
    this.seekFrame(frameOf(this.#view, step));
  }

  setSpeed(speed) {
    this.#video.defaultPlaybackRate = this.#video.playbackRate = speed;
    this.#announce();
  }

  setLoop(loops) {
    this.#loops = loops;
    this.#video.loop = loops && !this.#range;
    this.#announce();
  }

  // Playing loops within a range, while seeking may leave it. Also sends a "range" event.
  setRange(range) {
    this.#range = range;
    this.#cancelTurn();
    this.dispatchEvent(new Event("range"));
    this.setLoop(this.#loops);
  }

  // A pause lands anywhere near the announced frame, and a busy browser drops even the last one.
  // Seeking makes the picture and the step agree.
  #settle() {
    if (this.playing) return;
    const { ended } = this.#video;
    this.seekFrame(ended ? this.lastFrame : this.#frame);
    if (ended && this.#range) this.play();
  }

  #followFrames() {
    this.#video.requestVideoFrameCallback((_, { mediaTime }) => {
      if (this.playing && !this.#video.seeking) {
        this.#reach(Math.round(mediaTime * this.#view.fps));
      }
      this.#followFrames();
    });
  }

  // The last frame of a range has its time on show, less a margin in which no later one may appear.
  #reach(frame) {
    const [first, last] = this.span;
    this.#setFrame(Math.max(first, Math.min(frame, last)));
    const frameMs = 1000 / (this.#view.fps * this.speed);
    const spareMs = (last + 1 - frame) * frameMs - TURN_MS;
    if (!this.#range) return;
    if (spareMs <= 0) this.#turnBack();
    else if (frame === last) this.#turn ??= setTimeout(() => this.#turnBack(), spareMs);
  }

  #turnBack() {
    this.#cancelTurn();
    const [first, last] = this.span;
    if (first === last) this.pause();
    else if (this.playing) this.#video.currentTime = (first + 0.1) / this.#view.fps;
  }

  #cancelTurn() {
    clearTimeout(this.#turn);
    this.#turn = null;
  }

  #setFrame(frame) {
    this.#frame = Math.max(0, Math.min(frame, this.lastFrame));
    this.#announce();
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
