// Asks for an episode's video and follows it until it is there. Then it readies those that follow.
import { morph } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { load, loadPage, post } from "../lib/server.js";

const MOST_BYTES_AHEAD = 50e6;
const STARTING_MS = 500; // a worker on this machine would slow the start of this page's video
const notice = () => document.getElementById("filming");

// `onVideo` gets a page with the parts that the video changes.
export function installFilming(onVideo) {
  installAhead();
  if (!notice()) return;
  const hurry = poll(() => check(onVideo), 50);
  const film = () => request().then(hurry);
  document.addEventListener("click", ({ target }) => target.closest("#film") && film());
  // One that is being filmed may stand behind a page of others, and asking puts it first.
  if (notice().dataset.state === "renderable") film();
  else if (notice().dataset.state === "rendering") request();
}

function installAhead() {
  const addresses = document.querySelector(".episode").dataset;
  if (!addresses.following) return;
  const ids = addresses.following.split(" ");
  const [next] = ids;
  const hurry = poll(async () => {
    if (notice()?.matches("[data-state=renderable], [data-state=rendering]")) return;
    while (ids.length) {
      const state = await filmAhead(addresses, ids[0]);
      if (state === "rendering") return;
      // Without it, the next page loads the video itself.
      if (ids.shift() === next && state === "ready") loadAhead(`${addresses.episodes}/${next}/video.mp4`).catch(() => {});
    }
  }, 250);
  hurry();
}

// Resolves to its video's state, which is "rendering" for as long as it is worth asking again.
async function filmAhead(addresses, id) {
  const readState = async () => (await (await load(`${addresses.episodes}/${id}`)).json()).video.state;
  const state = await readState();
  if (state !== "renderable") return state;
  if (performance.now() < STARTING_MS) return "rendering";
  const { episodes } = await post(addresses.previews, { video: id });
  return episodes.length ? "rendering" : readState();
}

// Footage never changes, so the browser's cache serves it to the next page.
async function loadAhead(address) {
  const response = await fetch(address, { priority: "low" });
  if (response.headers.get("Content-Length") > MOST_BYTES_AHEAD) await response.body.cancel();
  else await response.arrayBuffer();
}

async function request() {
  const refusal = document.getElementById("refusal");
  refusal.hidden = true;
  await post(notice().dataset.render).catch((error) => {
    Object.assign(refusal, { textContent: error.message, hidden: false });
  });
}

async function check(onVideo) {
  if (!notice()) return;
  const { footage, state } = notice().dataset;
  const page = await loadPage(`${footage}?wait=${state === "rendering"}`);
  if (!notice()) return;
  const fresh = page.getElementById("filming");
  if (fresh) morph(notice(), fresh);
  else onVideo(page);
}
