// Several episodes in step. The clock runs through the steps of the longest, and every video follows.
import { showStepInAddress } from "./address.js";
import { Blank } from "./blank.js";
import { installSignals } from "./charts/board.js";
import { Clock, frameOf, stepOf } from "./clock.js";
import { installCommands } from "./commands.js";
import { copyLink } from "./copy.js";
import { Follower } from "./follower.js";
import { morph } from "./morph.js";
import { poll } from "./polling.js";
import { loadPage, post } from "./server.js";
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

const copy = () => {
  const members = new URLSearchParams(location.search).getAll("e");
  copyLink([...members.map((id) => ["e", id]), ["step", clock.step]]);
};
installCommands({ ...installTransport(clock, player), copy });
player.querySelectorAll(".stage[data-state=ready]").forEach(follow);
askForVideos();
if (player.dataset.step) clock.seekStep(Number(player.dataset.step));
else if (followers.length && !matchMedia("(prefers-reduced-motion: reduce)").matches) clock.play();
clock.addEventListener("change", () => showStepInAddress(clock.playing ? null : clock.step));
