// Replays the unsearched episodes for their observations, follows the jobs, and searches again.
import { load, post } from "../lib/server.js";
import { showLatest } from "./news.js";

const POLL_MS = 1000;
const spell = (count) => count.toLocaleString("en");
const sum = (jobs, field) => jobs.reduce((total, job) => total + job[field], 0);

export function installReplay() {
  document.addEventListener("click", ({ target }) => target.matches("#replay") && replay(target));
}

// Its notice lies outside the results, which may be drawn anew meanwhile.
async function replay(button) {
  const notice = document.getElementById("replaying");
  const tell = (text) => {
    notice.hidden = !text;
    if (notice.textContent !== text) notice.textContent = text;
  };
  notice.classList.add("busy");
  try {
    tell("Asking for the replays…");
    const { queued, jobs: ids } = await post(button.dataset.observations);
    const jobs = await follow(ids.map((id) => `${notice.dataset.jobs}/${id}`), queued, tell);
    tell("Searching again…");
    await showLatest();
    tell(explain(jobs));
  } catch (error) {
    tell(error.message);
  }
  notice.classList.remove("busy");
}

async function follow(addresses, queued, tell) {
  const jobs = new Map();
  const isOpen = (address) => !jobs.get(address)?.finished_at;
  while (addresses.some(isOpen)) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    for (const address of addresses.filter(isOpen)) {
      try {
        jobs.set(address, await (await load(address)).json());
      } catch (error) {
        if (error.status < 500) throw error; // a server that is restarting answers the next time
      }
    }
    const known = [...jobs.values()];
    const wait = known.find((job) => job.waiting_for)?.waiting_for.replaceAll("`", "") ?? "";
    tell(`Replayed ${spell(sum(known, "done"))} of ${spell(queued)}. ${wait}`.trim());
  }
  return [...jobs.values()];
}

// Empty if all went well.
function explain(jobs) {
  if (!jobs.length) return "No new replay was queued. The Jobs page shows any that are under way.";
  const stopped = jobs.find(({ state }) => state !== "done");
  if (stopped) return stopped.error ? `A replay failed. ${stopped.error}` : "The replay was cancelled.";
  const errors = sum(jobs, "errors");
  return errors ? `${spell(errors)} could not be replayed. The Jobs page says why.` : "";
}
