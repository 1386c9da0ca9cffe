// Several episodes in step. The clock runs through the steps of the longest, and every video follows.
import { showInAddress } from "./address.js";
import { Blank } from "./blank.js";
import { installSignals } from "./charts/board.js";
import { Clock, frameOf, parseRange, stepOf } from "./clock.js";
import { installCommands } from "./commands.js";
import { Follower } from "./follower.js";
import { installMenus } from "./menus.js";
import { morph } from "./morph.js";
import { poll } from "./polling.js";
import { loadPage, post } from "./server.js";
import { installSharing } from "./share.js";
import { installTransport } from "./transport.js";
import { explainTrouble } from "./trouble.js";

const player = document.getElementById("player");
const view = JSON.parse(player.dataset.view);
const followers = [];
const clock = new Clock(new Blank(view, () => followers.some(({ isLate }) => isLate)), view);
const reloadSignals = installSignals(clock, document.getElementById("readout"));

function follow(stage) {
  const video = stage.querySelector("video");
  const own = JSON.parse(video.dataset.view);
  followers.push(new Follower(clock, video, own));
  explainTrouble(video);
  const label = () => (stage.querySelector(".shown").textContent = describe(own));
  clock.addEventListener("change", label);
  label();
}

// Says so when a video cannot show the clock's step.
function describe(own) {
  const shown = stepOf(own, frameOf(own, clock.step));
  if (clock.step > own.last_step) return `ended at step ${shown}`;
  return own.stride > 1 || shown !== clock.step ? `step ${shown}` : "";
}

async function checkFilming() {
  const awaited = () => player.querySelectorAll(".stage:is([data-state=renderable], [data-state=rendering])");
  if (!awaited().length) return;
  const page = await loadPage(player.dataset.footage);
  for (const stage of awaited()) {
    const fresh = page.getElementById(stage.id);
    if (fresh.dataset.state === "ready") showVideo(stage, fresh);
    else morph(stage, fresh);
  }
}

function showVideo(stage, fresh) {
  // Parsed anew, since a video from another document does not load by itself.
  stage.outerHTML = fresh.outerHTML;
  follow(document.getElementById(fresh.id));
  reloadSignals();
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
player.querySelectorAll(".stage[data-state=ready]").forEach(follow);
askForVideos();
clock.setRange(parseRange(player.dataset.steps));
if (player.dataset.step) clock.seekStep(Number(player.dataset.step));
else clock.begin(followers.length > 0);
clock.addEventListener("change", () => showInAddress(clock));
