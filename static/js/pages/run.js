// A run's page, and that of groups. A chart or grid holds hundreds of links.
// Tab stops at it once, and arrow keys move within it.
import { installJudging } from "../review/judging.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 };

function neighbour(links, link, key) {
  const cell = link.closest("td, th");
  if (!cell || key === "ArrowLeft" || key === "ArrowRight") return links[links.indexOf(link) + STEPS[key]];
  const column = links.filter((each) => each.closest("td, th").cellIndex === cell.cellIndex);
  return column[column.indexOf(link) + STEPS[key]];
}

for (const group of document.querySelectorAll("[data-roving]")) {
  const links = [...group.querySelectorAll("a")];
  const stopAt = (link) => links.forEach((each) => each.setAttribute("tabindex", each === link ? 0 : -1));
  stopAt(links[0]);
  group.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = neighbour(links, event.target, event.key);
    if (!next) return;
    stopAt(next);
    next.focus();
  });
}

const judging = document.getElementById("judging");
if (judging) installJudging(judging);
