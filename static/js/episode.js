// An episode's page.
import { Blank } from "./blank.js";
import { Clock } from "./clock.js";
import { installCommands } from "./commands.js";
import { copyLink } from "./copy.js";
import { installFilming } from "./filming.js";
import { installReadout } from "./readout.js";
import { installReview } from "./review.js";
import { installTransport } from "./transport.js";
import { installTrouble } from "./trouble.js";

let clock;
// Where the player was asked to stand, by the link or by hand; null while it may play.
let heldStep = document.getElementById("player")?.dataset.step ?? null;
let timer;

function linkCommands() {
  const links = document.querySelectorAll("#previous, #next, #gallery, #download");
  return Object.fromEntries([...links].map((link) => [link.id, () => link.click()]));
}

// The address bar names the step that is paused on, so that a reload returns to it.
function holdStep() {
  heldStep = clock.playing ? null : clock.step;
  // Browsers limit how often the address may change.
  timer ??= setTimeout(() => {
    timer = undefined;
    const address = new URL(location);
    if (heldStep === null) address.searchParams.delete("step");
    else address.searchParams.set("step", heldStep);
    if (address.href !== location.href) history.replaceState(null, "", address);
  }, 400);
}

function startPlayer(player) {
  const [video, view] = [player.querySelector("video"), JSON.parse(player.dataset.view)];
  clock = new Clock(video ?? new Blank(view), view);
  const commands = installTransport(clock, player);
  if (video) installTrouble(video, player);
  installReadout(clock, document.getElementById("readout"));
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
