// Stands in for the <video> of an episode that has none, so that a Clock can drive its trace.

export class Blank extends EventTarget {
  currentTime = 0;
  playbackRate = 1;
  loop = false;
  paused = true;
  seeking = false;
  #view;
  #onFrame;
  #request;

  constructor(view) {
    super();
    this.#view = view;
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
    this.#request = requestAnimationFrame((now) => {
      this.currentTime += (Math.max(now - before, 0) / 1000) * this.playbackRate;
      if (this.ended && this.loop) this.currentTime = 0;
      if (this.ended) return this.pause();
      const { fps } = this.#view;
      this.#advance(now);
      this.#onFrame(now, { mediaTime: Math.floor(this.currentTime * fps) / fps });
    });
  }
}
