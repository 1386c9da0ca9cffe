// Number keys tag an episode and open the next one, whose video is loaded ahead.
import { load, post } from "./server.js";
import { attempt, write } from "./writing.js";

const TAGS = "rollreel.triage";
const LAST_DEED = "rollreel.triaged";
const MOST_BYTES_AHEAD = 50e6;
const byId = (id) => document.getElementById(id);

// Returns the command for a number key.
export function installTriage(panel) {
  const boxes = [...byId("triage").querySelectorAll("input")];
  let asked = null;
  let isBusy = false;
  const use = async (box) => {
    if (isBusy) return;
    isBusy = true;
    await attempt(panel, () => tagAndGoOn(panel, box.value.trim()));
    isBusy = false;
  };
  keepTags(boxes);
  byId("triage").addEventListener("keydown", ({ key, target }) => {
    if (key !== "Enter" || !boxes.includes(target)) return;
    target.blur();
    if (target === asked && target.value.trim()) use(target);
  });
  const deed = sessionStorage.getItem(LAST_DEED);
  sessionStorage.removeItem(LAST_DEED);
  byId("triaged").textContent = deed;
  loadAhead(panel, Boolean(deed)).catch(() => {}); // the next page then loads it itself
  return ({ key, repeat }) => {
    const box = boxes[key - 1];
    if (repeat) return;
    if (box.value.trim()) use(box);
    else ask((asked = box));
  };
}

function keepTags(boxes) {
  const legend = () => {
    const used = boxes.filter((box) => box.value.trim());
    const text = used.map((box) => `${box.name} ${box.value}`).join(" · ");
    byId("triage").querySelector("summary span").textContent = text;
  };
  const tags = JSON.parse(localStorage.getItem(TAGS)) ?? [];
  boxes.forEach((box, at) => (box.value = tags[at] ?? ""));
  legend();
  byId("triage").addEventListener("input", () => {
    localStorage.setItem(TAGS, JSON.stringify(boxes.map((box) => box.value)));
    legend();
  });
}

function ask(box) {
  byId("triage").open = true;
  byId("triaged").textContent = `Type the tag for key ${box.name}, then press Enter.`;
  box.focus();
}

async function tagAndGoOn(panel, tag) {
  await write("POST", `${panel.dataset.api}/marks`, { add_tags: [tag], reviewed: true });
  if (!byId("next")) {
    byId("triaged").textContent = `Tagged “${tag}”. There is no next episode.`;
    byId("triaged").scrollIntoView({ block: "nearest" });
    return;
  }
  sessionStorage.setItem(LAST_DEED, `The episode before was tagged “${tag}”.`);
  byId("next").click();
}

// Footage never changes, so the browser's cache serves it to the next page.
async function loadAhead(panel, isTriaging) {
  if (!byId("next")) return;
  const api = `${panel.dataset.episodes}/${byId("next").pathname.split("/").at(-1)}`;
  const { video } = await (await load(api)).json();
  if (video.state === "renderable" && isTriaging) await post(`${api}/render`);
  if (video.state !== "ready") return;
  const response = await fetch(`${api}/video.mp4`, { priority: "low" });
  if (response.headers.get("Content-Length") > MOST_BYTES_AHEAD) await response.body.cancel();
  else await response.arrayBuffer();
}
