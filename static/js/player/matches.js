// The stretches at which the episode meets a search. Next and Previous go through them before they
// leave the episode. Returns the commands.

const byId = (id) => document.getElementById(id);
const spell = (step) => step.toLocaleString("en");

export function installMatches(clock) {
  if (!byId("matches")) return {};
  const matches = JSON.parse(byId("matches").dataset.matches);
  // The last one that has begun; -1 before the first.
  const current = () => matches.findLastIndex(([first]) => first <= clock.step);
  const goTo = ([first]) => {
    clock.pause();
    clock.seekStep(first);
  };
  const neighbours = {
    next: () => matches[current() + 1],
    previous: () => matches[current() - (clock.step <= matches[current()]?.[1])],
  };
  const leave = (way) => byId(way) && location.assign(byId(way).href);
  const move = (way) => (neighbours[way]() ? goTo(neighbours[way]()) : leave(way));
  for (const way in neighbours) {
    byId(way)?.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      move(way);
    });
  }
  byId("match").addEventListener("click", () => goTo(matches[Math.max(current(), 0)]));
  clock.addEventListener("change", () => draw(matches, Math.max(current(), 0)));
  draw(matches, Math.max(current(), 0));
  return { next: () => move("next"), previous: () => move("previous"), skip: () => leave("next") };
}

function draw(matches, at) {
  const line = byId("matches").children[at];
  if (line.matches(".current")) return;
  byId("matches").querySelector(".current")?.classList.remove("current");
  line.classList.add("current");
  const [[first, last], [count, place]] = [matches[at], byId("match").children];
  count.textContent = matches.length > 1 ? `Match ${spell(at + 1)} of ${spell(matches.length)}` : "Match";
  place.textContent = first === last ? `step ${spell(first)}` : `steps ${spell(first)}–${spell(last)}`;
}
