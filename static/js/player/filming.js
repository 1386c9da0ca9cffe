// Asks for an episode's video and follows it until it is there. Then it readies the next one's.
import { morph } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { load, loadPage, post } from "../lib/server.js";

const MOST_BYTES_AHEAD = 50e6;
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
  const next = document.getElementById("next");
  if (!next) return;
  const [id, { api }] = [next.pathname.split("/").at(-1), document.querySelector(".episode").dataset];
  let isDone = false;
  const hurry = poll(async () => {
    if (isDone || notice()?.matches("[data-state=renderable], [data-state=rendering]")) return;
    isDone = await loadAhead(api, id);
  }, 250);
  hurry();
}

// Resolves to whether nothing is left to do. Footage never changes, so the browser's cache serves
// it to the next page.
async function loadAhead(api, id) {
  const readState = async () => (await (await load(`${api}/episodes/${id}`)).json()).video.state;
  const state = await readState();
  if (state === "rendering") return false;
  if (state === "renderable") {
    const { episodes } = await post(`${api}/previews`, { video: id });
    return !episodes.length && (await readState()) === "renderable";
  }
  if (state !== "ready") return true;
  const response = await fetch(`${api}/episodes/${id}/video.mp4`, { priority: "low" });
  if (response.headers.get("Content-Length") > MOST_BYTES_AHEAD) await response.body.cancel();
  else await response.arrayBuffer();
  return true;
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
