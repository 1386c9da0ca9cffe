// An episode's page.
import { showStepInAddress } from "./address.js";
import { Blank } from "./blank.js";
import { installSignals } from "./charts/board.js";
import { Clock } from "./clock.js";
import { installCommands } from "./commands.js";
import { copyLink } from "./copy.js";
import { installFilming } from "./filming.js";
import { Follower } from "./follower.js";
import { installReview } from "./review.js";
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
  showStepInAddress(heldStep);
}

function startPlayer(player) {
  const [video, view] = [player.querySelector("video"), JSON.parse(player.dataset.view)];
  clock = new Clock(video ?? new Blank(view), view);
  const commands = installTransport(clock, player);
  if (video) installTrouble(video, player);
  for (const other of player.querySelectorAll("video[data-view]")) {
    new Follower(clock, other, JSON.parse(other.dataset.view));
    explainTrouble(other);
  }
  installSignals(clock, document.getElementById("readout"));
  if (heldStep !== null) clock.seekStep(Number(heldStep));
  else if (video && !matchMedia("(prefers-reduced-motion: reduce)").matches) clock.play();
  clock.addEventListener("change", holdStep);
  return { ...commands, copy: () => copyLink({ step: clock.step }) };
}

function start() {
  const player = document.getElementById("player");
  const playing = player ? startPlayer(player) : { copy: copyLink };
  installCommands({ ...linkCommands(), ...playing, ...installReview(clock) });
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

installFilming(showVideo);
start();
