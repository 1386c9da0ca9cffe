// A reel: the ticked matches, or else the page's first few, as one file or in a report.
import { download } from "../lib/download.js";
import { listTicked } from "./bulk.js";

const FEW = 6;
const UNFILMABLE = "[data-video=none], [data-video=failed]";

export function installReel() {
  document.addEventListener("click", act, true); // before adding.js reads the links to cite
}

function act({ target }) {
  const menu = target.closest(".reel");
  if (!menu) return;
  const matches = listMatches();
  const count = matches.length === 1 ? "match" : `${matches.length} matches`;
  const which = `The ${listTicked().length ? "ticked" : "first"} ${count}`;
  menu.querySelector("p").textContent = matches.length ? which : "None of these can be filmed";
  for (const button of menu.querySelectorAll("button")) button.disabled = !matches.length;
  if (!target.matches("button")) return;
  menu.querySelector("summary").focus();
  menu.open = false;
  const { format } = target.dataset;
  if (format) download(format.toUpperCase(), `${target.value}?${spellReel(matches)}`);
  else target.dataset.cite = matches.map(({ moment, steps }) => `/e/${moment}${steps && `?steps=${steps}`}`).join("\n");
}

function listMatches() {
  const shown = [...document.querySelectorAll("[data-moment]")];
  const ticked = listTicked().flatMap((id) => shown.filter(({ dataset }) => dataset.moment === id));
  const first = shown.filter((each) => !each.querySelector(UNFILMABLE)).slice(0, FEW);
  return (ticked.length ? ticked : first).map(({ dataset }) => dataset);
}

function spellReel(matches) {
  const parts = matches.map(({ moment, steps }) => ["e", steps ? `${moment}:${steps}` : moment]);
  return new URLSearchParams([...parts, ["layout", "sequence"], ["overlay", 1], ["download", 1]]);
}
