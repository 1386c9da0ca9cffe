// An episode's page.
import { showInAddress } from "./address.js";
import { Blank } from "./blank.js";
import { Clock, parseRange } from "./clock.js";
import { installCommands } from "./commands.js";
import { installFilming } from "./filming.js";
import { Follower } from "./follower.js";
import { installMenus } from "./menus.js";
import { installReview } from "./review.js";
import { installSharing } from "./share.js";
import { installTransport } from "./transport.js";
import { explainTrouble, installTrouble } from "./trouble.js";

let clock;
// Where the player was asked to stand, by the link or by hand; null while it may play.
let heldStep = document.getElementById("player")?.dataset.step ?? null;

function linkCommands() {
  const links = document.querySelectorAll("#previous, #next, #gallery, #download");
  return Object.fromEntries([...links].map((link) => [link.id, () => link.click()]));
}

function holdStep() {
  heldStep = clock.playing ? null : clock.step;
  showInAddress(clock);
}

// The charts are most of this page's script, and the video does not wait for them.
async function drawSignals(ownClock, panel) {
  const { installSignals } = await import("./charts/board.js");
  installSignals(ownClock, panel);
}

function startPlayer(player) {
  const [video, view] = [player.querySelector("video"), JSON.parse(player.dataset.view)];
  const range = clock ? clock.range : parseRange(player.dataset.steps);
  clock = new Clock(video ?? new Blank(view), view);
  const commands = installTransport(clock, player);
  if (video) installTrouble(video, player);
  for (const other of player.querySelectorAll("video[data-view]")) {
    new Follower(clock, other, JSON.parse(other.dataset.view));
    explainTrouble(other);
  }
  drawSignals(clock, document.getElementById("readout"));
  clock.setRange(range);
  if (heldStep !== null) clock.seekStep(Number(heldStep));
  else clock.begin(Boolean(video));
  clock.addEventListener("change", holdStep);
  return commands;
}

function start() {
  const player = document.getElementById("player");
  const playing = player ? startPlayer(player) : {};
  installCommands({ ...linkCommands(), ...playing, ...installSharing(clock), ...installReview(clock) });
}

function showVideo(fresh) {
  clock?.removeEventListener("change", holdStep);
  clock?.pause();
  const focused = document.activeElement.id;
  // Parsed anew, since a video from another document does not load by itself.
  document.querySelector(".episode").innerHTML = fresh.innerHTML;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  start();
}

installMenus();
installFilming(showVideo);
start();
