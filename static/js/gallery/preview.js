// Plays the card under the pointer. A browser has few connections and decoders, so there is
// one video at a time, and it is let go on leaving. It is a script of its own, so that it waits
// for no other.

const DWELL_MS = 120; // a pointer that only crosses a card loads nothing
let card = null;
let timer;

document.addEventListener("pointerover", ({ target, pointerType }) => {
  if (pointerType !== "touch") moveTo(target);
});
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(":focus-visible")) moveTo(target);
});
document.documentElement.addEventListener("pointerleave", () => moveTo(null));
document.addEventListener("visibilitychange", () => moveTo(null));
document.addEventListener("filmed", ({ target }) => target.closest(".card:is(:hover, :focus-visible)") && moveTo(target, 0));
// The pointer may have arrived before this script.
if (!matchMedia("(pointer: coarse)").matches) moveTo(document.querySelector(".card:hover"), 0);

function moveTo(element, dwell = DWELL_MS) {
  const next = element?.closest(".card:has([data-preview])") ?? null;
  if (next === card) return;
  release();
  card = next;
  if (card) timer = setTimeout(play, dwell);
}

function play() {
  const video = document.createElement("video");
  const picture = card.querySelector(".picture");
  Object.assign(video, { src: picture.dataset.preview, muted: true, loop: true, playsInline: true });
  if (card.dataset.steps) loopMatch(video, card.dataset.steps, picture.dataset);
  picture.append(video);
  video.play().catch(() => {}); // the poster stays, and the player gives the reason
}

function loopMatch(video, steps, { first, pace }) {
  const [from, to] = steps.split("-").map((step) => (step - first + 0.1) / pace);
  const rewind = () => (video.currentTime = from);
  const watch = (_, { mediaTime }) => {
    if (mediaTime + 1 / pace > to && !video.seeking) rewind();
    video.requestVideoFrameCallback(watch);
  };
  video.loop = false;
  video.addEventListener("ended", () => {
    rewind();
    video.play().catch(() => {});
  });
  video.requestVideoFrameCallback(watch);
  rewind();
}

function release() {
  clearTimeout(timer);
  const video = card?.querySelector("video");
  if (!video) return;
  // Removing the element alone would leave its connection open.
  video.removeAttribute("src");
  video.load();
  video.remove();
}
