// An episode's page.
import { Clock } from "./clock.js";
import { installCommands } from "./commands.js";
import { copyLink } from "./copy.js";
import { installReadout } from "./readout.js";
import { installTransport } from "./transport.js";
import { installTrouble } from "./trouble.js";

function linkCommands() {
  const links = document.querySelectorAll("#previous, #next, #gallery, #download");
  return Object.fromEntries([...links].map((link) => [link.id, () => link.click()]));
}

// The address bar names the step that is paused on, so that a reload returns to it.
function keepStepInAddress(clock) {
  let timer;
  const write = () => {
    const address = new URL(location);
    if (clock.playing) address.searchParams.delete("step");
    else address.searchParams.set("step", clock.step);
    if (address.href !== location.href) history.replaceState(null, "", address);
  };
  clock.addEventListener("change", () => {
    // Browsers limit how often the address may change.
    timer ??= setTimeout(() => {
      timer = undefined;
      write();
    }, 400);
  });
}

function startPlayer(player) {
  const video = player.querySelector("video");
  const clock = new Clock(video, JSON.parse(player.dataset.view));
  const commands = installTransport(clock, player);
  installTrouble(video, player);
  installReadout(clock, document.getElementById("readout"));
  if ("step" in player.dataset) clock.seekStep(Number(player.dataset.step));
  else if (!matchMedia("(prefers-reduced-motion: reduce)").matches) clock.play();
  keepStepInAddress(clock);
  return { ...commands, copy: () => copyLink({ step: clock.step }) };
}

const player = document.getElementById("player");
installCommands({ ...linkCommands(), ...(player ? startPlayer(player) : { copy: copyLink }) });
