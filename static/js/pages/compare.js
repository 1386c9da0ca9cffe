// Several episodes in step. The clock runs through the steps of the longest, and every video follows.
import { installSignals } from "../charts/board.js";
import { installCommands } from "../lib/commands.js";
import { installMenus } from "../lib/menus.js";
import { morph } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { loadPage, post } from "../lib/server.js";
import { showInAddress } from "../player/address.js";
import { Clock, parseRange } from "../player/clock.js";
import { installSharing } from "../player/share.js";
import { installTransport } from "../player/transport.js";
import { explainTrouble } from "../player/trouble.js";

const player = document.getElementById("player");
const clock = new Clock(null, JSON.parse(player.dataset.view));
const reloadSignals = installSignals(clock, document.getElementById("readout"));

function follow(viewport) {
  const video = viewport.querySelector("video");
  clock.addVideo(video, JSON.parse(video.dataset.view));
  explainTrouble(video);
}

async function checkFilming() {
  const awaited = () => player.querySelectorAll(".viewport:is([data-state=renderable], [data-state=rendering])");
  if (!awaited().length) return;
  const page = await loadPage(player.dataset.footage);
  for (const viewport of awaited()) {
    morph(viewport, page.getElementById(viewport.id));
    if (viewport.dataset.state !== "ready") continue;
    follow(viewport);
    reloadSignals();
  }
}

function askForVideos() {
  const episodes = [...player.querySelectorAll("[data-state=renderable]")].map(({ dataset }) => dataset.id);
  const hurry = poll(checkFilming, 250);
  if (!episodes.length) return;
  post(player.dataset.render, { episodes }).then(hurry, (error) => {
    Object.assign(document.getElementById("refusal"), { textContent: error.message, hidden: false });
  });
}

installMenus();
installCommands({ ...installTransport(clock, player), ...installSharing(clock) });
player.querySelectorAll(".viewport[data-state=ready]").forEach(follow);
askForVideos();
clock.setRange(parseRange(player.dataset.steps));
if (player.dataset.step) clock.seekStep(Number(player.dataset.step));
else clock.begin(Boolean(player.querySelector("video")));
clock.addEventListener("change", () => showInAddress(clock));
