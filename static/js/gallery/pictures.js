// Asks for the posters of the unfilmed cards on screen, and for the video of one that the pointer
// rests on. Films the page's cards on request, and shows what arrives.
import { morph } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { loadPage, post } from "../lib/server.js";

const IDS_PER_REQUEST = 200; // proxies refuse long addresses
const MOST_TO_FILM = 1000;
const REST_MS = 300;
const SETTLE_MS = 100;
const ASK_AGAIN_MS = 10_000; // the server forgets what it has no time for, and a worker may start

const unfilmed = (state = "") => [...document.querySelectorAll(`[data-video${state}]`)];
const idOf = (picture) => picture.dataset.episode;
const addresses = () => document.getElementById("results").dataset;
const askedAt = new Map();

export function installPictures() {
  let timer;
  const hurrySoon = () => {
    clearTimeout(timer);
    timer = setTimeout(hurry, SETTLE_MS);
  };
  // While pictures keep arriving, the next is near.
  const hurry = poll(async () => (await refresh()) && hurrySoon(), 500);
  hurry();
  addEventListener("scroll", hurrySoon, { passive: true });
  document.addEventListener("results", hurrySoon);
  installResting(hurry);
  document.addEventListener("click", ({ target }) => {
    if (target.closest("#film")) film(target.closest("#film")).then(hurry);
    filmOpened(target.closest("a")?.querySelector("[data-video=renderable]"));
  });
}

// Only a pointer that has moved counts, so cards that scroll past under it are not filmed.
function installResting(hurry) {
  let timer;
  let rested = null;
  const restOn = (element) => {
    const link = element?.closest("a");
    if (link === rested) return;
    clearTimeout(timer);
    rested = link;
    const picture = link?.querySelector("[data-video=renderable]");
    const ask = () => link.matches(":hover, :focus-visible") && preview({ video: idOf(picture) }).then(hurry);
    if (picture) timer = setTimeout(ask, REST_MS);
  };
  document.addEventListener("pointermove", ({ target, pointerType }) => pointerType !== "touch" && restOn(target));
  document.addEventListener("focusin", ({ target }) => restOn(target));
}

// Resolves to whether any is under way. A card does without what it cannot get.
function preview(wanted) {
  return post(addresses().previews, wanted).then(({ episodes }) => episodes.length > 0, () => false);
}

async function askForPosters() {
  const now = performance.now();
  const isDue = (id) => now - (askedAt.get(id) ?? -Infinity) > ASK_AGAIN_MS;
  const shown = unfilmed("=renderable").filter((each) => "plotted" in each.dataset && isOnScreen(each)).map(idOf);
  const posters = shown.filter(isDue).slice(0, IDS_PER_REQUEST);
  for (const id of posters) askedAt.set(id, now);
  return posters.length > 0 && preview({ posters });
}

function isOnScreen(picture) {
  const { top, bottom, width } = picture.getBoundingClientRect();
  return width > 0 && bottom > 0 && top < innerHeight;
}

// The episode's page asks too, and shows any refusal. This lets filming begin while it loads.
function filmOpened(picture) {
  const address = document.getElementById("film")?.dataset.render;
  if (!picture || !address) return;
  post(address, { episodes: [idOf(picture)] }, { keepalive: true }).catch(() => {});
}

async function film(button) {
  const episodes = unfilmed("=renderable").slice(0, MOST_TO_FILM).map(idOf);
  const refusal = document.getElementById("refusal");
  refusal.hidden = true;
  await post(button.dataset.render, { episodes }).catch((error) => {
    Object.assign(refusal, { textContent: error.message, hidden: false });
  });
}

// Resolves to whether posters were asked for or have arrived.
async function refresh() {
  const countPlots = () => document.querySelectorAll("[data-plotted]").length;
  const [hasAsked, plots] = [await askForPosters(), countPlots()];
  let why = null;
  for (const [layout, kind] of [["cards", ".picture"], ["table", ".thumb"]]) {
    const pictures = unfilmed().filter((picture) => picture.matches(kind));
    while (pictures.length) why = (await update(pictures.splice(0, IDS_PER_REQUEST), layout)) ?? why;
  }
  drawWait(document.getElementById("waiting"), why);
  drawButton(document.getElementById("film"));
  return hasAsked || countPlots() < plots;
}

// Returns the reason why some of them wait, if they do.
async function update(pictures, layout) {
  const ids = new URLSearchParams(pictures.map((picture) => ["id", idOf(picture)]));
  const page = await loadPage(`${addresses().pictures}?layout=${layout}&${ids}`);
  for (const picture of pictures) {
    const fresh = page.querySelector(`[data-episode="${idOf(picture)}"]`);
    // An answer may be older than one that has brought the video.
    if (!fresh || !picture.dataset.video) continue;
    morph(picture, fresh);
    if (picture.dataset.preview) picture.dispatchEvent(new Event("filmed", { bubbles: true }));
  }
  return page.getElementById("waiting");
}

function drawWait(notice, why) {
  if (!notice) return;
  notice.hidden = !why;
  if (why && why.textContent !== notice.textContent) notice.replaceChildren(...why.childNodes);
}

// It stays when nothing is left to film, or the page would move.
function drawButton(button) {
  if (!button) return;
  const [left, busy] = [unfilmed("=renderable").length, unfilmed("=rendering").length];
  const offer = left === 1 ? "Film this one" : `Film these ${left.toLocaleString("en")}`;
  const report = busy ? `Filming ${busy.toLocaleString("en")}…` : "None to film";
  button.querySelector("span").textContent = left ? offer : report;
  button.disabled = !left;
}
