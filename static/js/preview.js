// Plays the card under the pointer. A browser has few connections and decoders, so there is
// one video at a time, and it is let go on leaving.

const DWELL_MS = 120; // a pointer that only crosses a card loads nothing
let card = null;
let timer;

export function installPreviews() {
  document.addEventListener("pointerover", ({ target, pointerType }) => {
    if (pointerType !== "touch") moveTo(target);
  });
  document.addEventListener("focusin", ({ target }) => {
    if (target.matches(":focus-visible")) moveTo(target);
  });
  document.documentElement.addEventListener("pointerleave", () => moveTo(null));
  document.addEventListener("visibilitychange", () => moveTo(null));
}

function moveTo(element) {
  const next = element?.closest(".card:has([data-preview])") ?? null;
  if (next === card) return;
  release();
  card = next;
  if (card) timer = setTimeout(play, DWELL_MS);
}

function play() {
  const video = document.createElement("video");
  const picture = card.querySelector(".picture");
  Object.assign(video, { src: picture.dataset.preview, muted: true, loop: true, playsInline: true });
  picture.append(video);
  video.play().catch(() => {}); // the poster stays, and the player gives the reason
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
