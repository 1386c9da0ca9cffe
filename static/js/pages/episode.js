// An episode's page.
import { installCommands } from "../lib/commands.js";
import { installMenus } from "../lib/menus.js";
import { FIELDS, isInUse, morphParts } from "../lib/morph.js";
import { showInAddress, withSteps } from "../player/address.js";
import { Clock, parseRange } from "../player/clock.js";
import { installFilming } from "../player/filming.js";
import { installMatches } from "../player/matches.js";
import { installSharing } from "../player/share.js";
import { installTakeover } from "../player/takeover.js";
import { installTransport } from "../player/transport.js";
import { explainTrouble, installTrouble } from "../player/trouble.js";
import { installReview } from "../review/panel.js";

const viewOf = (element) => JSON.parse(element.dataset.view);
// There is neither where there is nothing to play.
const player = document.getElementById("player");
const clock = player && new Clock(null, viewOf(player));
// Whether the link or the viewer has chosen where the player stands.
let isPlaced = Boolean(player?.dataset.step);
let charts;

function linkCommands() {
  const links = document.querySelectorAll("#previous, #next, #gallery, #download");
  return Object.fromEntries([...links].map((link) => [link.id, () => link.click()]));
}

function startVideos(timeline) {
  const [video, ...others] = player.querySelectorAll("video");
  if (!video) return false;
  clock.setVideo(video, viewOf(video), timeline);
  installTrouble(video, player);
  for (const other of others) {
    clock.addVideo(other, viewOf(other));
    explainTrouble(other);
  }
  return true;
}

function startPlayer() {
  const commands = installTransport(clock, player);
  const isFilmed = startVideos(viewOf(player));
  // The charts are most of this page's script, and the video does not wait for them.
  charts = import("../charts/board.js").then(({ installSignals }) =>
    installSignals(clock, document.getElementById("readout")),
  );
  clock.setRange(parseRange(player.dataset.steps));
  if (isPlaced) clock.seekStep(Number(player.dataset.step));
  else clock.begin(isFilmed);
  clock.addEventListener("change", () => {
    isPlaced = true;
    showInAddress(clock);
  });
  for (const type of ["click", "auxclick", "contextmenu"]) {
    document.querySelector(".neighbours").addEventListener(type, ({ target }) => {
      if (isPlaced && target.href) target.href = withSteps(target.href, clock);
    });
  }
  installTakeover(clock);
  return { ...commands, ...installMatches(clock) };
}

function showVideo(page) {
  const timeline = viewOf(page.getElementById("player"));
  const isWriting = document.activeElement.matches(FIELDS) || isInUse(document.getElementById("tagging"));
  const isBusy = isWriting || document.querySelector("dialog[open], .menu[open]");
  // A video that brings steps of its own needs other controls. The next poll asks again.
  if (!player || timeline.last_step !== viewOf(player).last_step) return isBusy || location.reload();
  const [wasPlaying, mayBegin] = [clock.playing, !isPlaced && !isBusy];
  morphParts(page, ["#screen", "#fullscreen", "#share", "#notices", "#facts"]);
  startVideos(timeline);
  if (wasPlaying) clock.play();
  else if (mayBegin) clock.begin();
  charts.then((reload) => reload());
  installCommands({ ...linkCommands(), ...commands });
}

installMenus();
installFilming(showVideo);
const commands = { ...(player && startPlayer()), ...installSharing(clock), ...installReview(clock) };
installCommands({ ...linkCommands(), ...commands });
