// The texts and addresses that cite what a player shows.
import { formatRange } from "./clock.js";

const LONGEST_GIF_SECONDS = 10; // for a whole episode; a marked range is always a GIF
const STRIP_FRAMES = 6;
// The menu's options that each kind of export takes.
const CLIP_OPTIONS = ["overlay", "view", "layout", "signal"];
const OPTIONS = { mp4: CLIP_OPTIONS, png: CLIP_OPTIONS, gif: [...CLIP_OPTIONS, "max_mb"], strip: ["overlay", "view", "frames"] };
const EMBED = { width: 560, tallestVideo: 420, controls: 60 };

export class Citation {
  #menu;
  #clock;

  // There is no clock where there is nothing to play.
  constructor(menu, clock) {
    [this.#menu, this.#clock] = [menu, clock];
    // A browser sends no sign-in for a picture or a frame on another site.
    this.needsSignIn = "signIn" in menu.dataset;
  }

  // Their views change when a video arrives.
  get episodes() {
    return JSON.parse(this.#menu.dataset.episodes);
  }

  // Below the server's root: to the range or, without one, to the step shown.
  get path() {
    const step = this.#clock ? [["step", this.#clock.step]] : [];
    return this.#page(this.#clock?.range ? this.#steps : step);
  }

  get link() {
    return this.#public(this.path);
  }

  get markdown() {
    const range = this.#clock?.range;
    const captions = [...document.querySelectorAll("[data-caption]")].map(({ dataset }) => dataset.caption);
    const extent = range ? ` · steps ${range.first}–${range.last}` : "";
    const lines = captions.map((caption) => escapeMarkdown(caption + extent));
    const [link, picture] = [this.#public(this.#page(this.#steps)), this.#picture()];
    if (!picture) return `[${lines.join(" | ")}](${link})\n`;
    const legend = lines.length > 1 ? lines.map((line, at) => `${at + 1}. ${line}`) : lines;
    return `[![${lines.join("; ")}](${this.#public(picture)})](${link})\n\n${legend.join("\n")}\n`;
  }

  get embed() {
    const { width = 3, height = 2 } = this.episodes[0].view;
    const tall = Math.min(Math.round((EMBED.width * height) / width), EMBED.tallestVideo);
    const frame = Object.assign(document.createElement("iframe"), {
      src: this.#public(withQuery(`/embed/${this.episodes[0].id}`, this.#steps)),
      title: document.querySelector("[data-caption]").dataset.caption,
      width: EMBED.width,
      height: tall + EMBED.controls,
      frameBorder: 0,
    });
    return frame.outerHTML;
  }

  // The path of an export, with the options that the menu has.
  file(format) {
    const form = new FormData(this.#menu.querySelector("form"));
    if (!form.get("frames")) form.set("frames", STRIP_FRAMES);
    const options = [...form].filter(([name, value]) => value && OPTIONS[format].includes(name));
    const step = this.#clock?.step ?? 0;
    const range = format === "png" ? { first: step, last: step } : this.#clock?.range;
    const parts = this.episodes.map(({ id, view }) => ["e", range ? `${id}:${within(range, view)}` : id]);
    return withQuery(`/api/clips/clip.${format === "strip" ? "png" : format}`, [...parts, ...options]);
  }

  #picture() {
    if (this.needsSignIn || !this.#menu.querySelector("[data-format]")) return null;
    const isShort = ({ view }) => view.frames / view.fps <= LONGEST_GIF_SECONDS;
    if (this.#clock?.range || this.episodes.every(isShort)) return this.file("gif");
    return this.episodes.length > 1 ? this.file("png") : `/api/episodes/${this.episodes[0].id}/poster`;
  }

  get #steps() {
    return this.#clock?.range ? [["steps", formatRange(this.#clock.range)]] : [];
  }

  #page(parameters) {
    const members = this.episodes.map(({ id }) => ["e", id]);
    if (members.length > 1) return withQuery("/compare", [...members, ...parameters]);
    return withQuery(`/e/${this.episodes[0].id}`, parameters);
  }

  #public(path) {
    return new URL(this.#menu.dataset.public + path, location).href;
  }
}

// Compared episodes differ in length, and one that has ended holds its last frame.
function within({ first, last }, { first_step: least = 0, last_step: most = last }) {
  const clamp = (step) => Math.max(least, Math.min(step, most));
  return formatRange({ first: clamp(first), last: clamp(last) });
}

function withQuery(path, parameters) {
  return parameters.length ? `${path}?${new URLSearchParams(parameters)}`.replaceAll("%3A", ":") : path;
}

// Not every dialect takes a backslash before "<" or "&", but all take entities.
function escapeMarkdown(text) {
  return text
    .replaceAll(/\s+/g, " ")
    .replaceAll(/[&<>|~$@:]/g, (mark) => `&#${mark.codePointAt(0)};`)
    .replaceAll(/[\\`*_[\]{}]/g, "\\$&");
}
