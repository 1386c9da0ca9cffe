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
