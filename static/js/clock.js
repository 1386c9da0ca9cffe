// The one owner of the video. Controls send it requests, and follow its "change" events.
import { showFrame } from "./stills.js";

// The frame of this step or, where a stride skipped it, the last one before it.
export function frameOf({ first_step: first, last_step: last, stride, frames }, step) {
  return step >= last ? frames - 1 : Math.max(0, Math.floor((step - first) / stride));
}

export function stepOf({ first_step: first, last_step: last, stride }, frame) {
  return Math.min(first + frame * stride, last);
}

export class Clock extends EventTarget {
  #video;
  #view;
  #frame = 0;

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
    return this.#video.loop;
  }

  play() {
    if (this.#frame === this.lastFrame) this.seekFrame(0);
    // A refusal leaves it paused, and trouble.js explains a video that cannot load.
    this.#video.play().catch(() => this.#announce());
  }

  pause() {
    this.#video.pause();
  }

  seekFrame(frame) {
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
    this.#video.loop = loops;
    this.#announce();
  }

  // A pause lands anywhere near the announced frame; seeking to it makes both agree.
  #settle() {
    if (this.playing) return;
    if (this.#video.ended) this.#setFrame(this.lastFrame);
    else this.seekFrame(this.#frame);
  }

  #followFrames() {
    this.#video.requestVideoFrameCallback((_, { mediaTime }) => {
      if (this.playing && !this.#video.seeking) {
        this.#setFrame(Math.round(mediaTime * this.#view.fps));
      }
      this.#followFrames();
    });
  }

  #setFrame(frame) {
    this.#frame = Math.max(0, Math.min(frame, this.lastFrame));
    this.#announce();
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
