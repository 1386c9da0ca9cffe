// Films the page's cards on request, and turns cards into posters as their videos arrive.
import { poll } from "../lib/polling.js";
import { loadPage, post } from "../lib/server.js";

const IDS_PER_REQUEST = 200; // proxies refuse long addresses
const MOST_TO_FILM = 1000;

const unfilmed = (state = "") => [...document.querySelectorAll(`.absent[data-video${state}]`)];
const idOf = (picture) => picture.dataset.episode;

export function installPictures() {
  const hurry = poll(refresh, 500);
  document.addEventListener("click", ({ target }) => {
    if (target.closest("#film")) film(target.closest("#film")).then(hurry);
    filmAhead(target.closest("a")?.querySelector("[data-video=renderable]"));
  });
}

// The episode's page asks too, and shows any refusal. This lets filming begin while it loads.
function filmAhead(picture) {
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

async function refresh() {
  const pictures = unfilmed();
  let why = null;
  while (pictures.length) why = (await update(pictures.splice(0, IDS_PER_REQUEST))) ?? why;
  drawWait(document.getElementById("waiting"), why);
  drawButton(document.getElementById("film"));
}

// Returns the reason why some of them wait, if they do.
async function update(pictures) {
  const address = document.getElementById("results").dataset.pictures;
  const ids = new URLSearchParams(pictures.map((picture) => ["id", idOf(picture)]));
  const page = await loadPage(`${address}&${ids}`);
  for (const picture of pictures) {
    const fresh = page.querySelector(`[data-episode="${idOf(picture)}"]`);
    if (fresh && !fresh.isEqualNode(picture)) picture.replaceWith(fresh);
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
