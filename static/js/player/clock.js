// The one owner of the videos. Controls send it requests, and follow its "change" events.
// It runs on a video that has a frame for every step, or else on a Blank that the videos follow.
import { Blank, Follower, showFrame } from "./videos.js";

const TURN_MS = 33; // two refreshes of a usual display

// A timeline is a view with a frame for every step.
function timelineOf({ fps, stride, first_step, last_step }) {
  return { fps: fps * stride, frames: last_step - first_step + 1, stride: 1, first_step, last_step };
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
  #timeline;
  #listening;
  #followers = [];
  #frame = 0;
  #range = null;
  #loops = false;
  #turn = null;

  constructor(video, view, timeline) {
    super();
    this.setVideo(video, view, timeline);
  }

  // `video` may be null. The step, range, speed and looping stay as they are.
  setVideo(video, view, timeline = timelineOf(view)) {
    const old = this.#video;
    this.#listening?.abort();
    old?.pause();
    const hasEveryStep = video && view.frames === timeline.frames && view.stride === 1;
    const mustWait = () => this.#followers.some(({ isLate }) => isLate);
    this.#video = hasEveryStep ? video : new Blank(timeline, mustWait);
    this.#timeline = timeline;
    this.#listening = new AbortController();
    const on = (type, handle) => this.#video.addEventListener(type, handle, { signal: this.#listening.signal });
    on("loadedmetadata", () => this.playing || this.seekFrame(this.#frame));
    on("play", () => this.#announce());
    on("pause", () => this.#settle());
    this.#followFrames();
    if (video && !hasEveryStep) this.addVideo(video, view);
    if (!old) return;
    this.setSpeed(old.playbackRate);
    this.setLoop(this.#loops);
    this.seekFrame(this.#frame);
  }

  addVideo(video, view) {
    this.#followers.push(new Follower(this, video, view));
  }

  // Of the timeline, where frames and steps go one to one.
  get frame() {
    return this.#frame;
  }

  get lastFrame() {
    return this.#timeline.frames - 1;
  }

  get step() {
    return this.#timeline.first_step + this.#frame;
  }

  // The step with its fraction, for videos that follow.
  get position() {
    return this.#timeline.first_step + this.#video.currentTime * this.#timeline.fps;
  }

  get stepsPerSecond() {
    return this.#timeline.fps * this.speed;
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
    return [this.#frameOf(this.#range.first), this.#frameOf(this.#range.last)];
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
    const wasPlaying = this.playing;
    this.#video.pause();
    // The pause event may come late, and until then the picture would be ahead of the step.
    if (wasPlaying) this.seekFrame(this.#frame);
  }

  seekFrame(frame) {
    this.#cancelTurn();
    this.#setFrame(frame);
    showFrame(this.#video, this.#frame, this.#timeline.fps);
  }

  seekStep(step) {
    this.seekFrame(this.#frameOf(step));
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

  #frameOf(step) {
    return Math.max(0, Math.min(step - this.#timeline.first_step, this.lastFrame));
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
        this.#reach(Math.round(mediaTime * this.#timeline.fps));
      }
      this.#followFrames();
    });
  }

  // The last frame of a range has its time on show, less a margin in which no later one may appear.
  #reach(frame) {
    const [first, last] = this.span;
    this.#setFrame(Math.max(first, Math.min(frame, last)));
    const frameMs = 1000 / (this.#timeline.fps * this.speed);
    const spareMs = (last + 1 - frame) * frameMs - TURN_MS;
    if (!this.#range) return;
    if (spareMs <= 0) this.#turnBack();
    else if (frame === last) this.#turn ??= setTimeout(() => this.#turnBack(), spareMs);
  }

  #turnBack() {
    this.#cancelTurn();
    const [first, last] = this.span;
    if (first === last) this.pause();
    else if (this.playing) this.#video.currentTime = (first + 0.1) / this.#timeline.fps;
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
