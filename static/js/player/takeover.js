// Asks for a branch or a rescue, and follows its job. A branch then opens beside its parent.
import { morphParts } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { loadPage, post } from "../lib/server.js";

const byId = (id) => document.getElementById(id);

export function installTakeover(clock) {
  const [{ address, api }, form] = [byId("why").dataset, byId("takeover")];
  // Only a job that was asked for here may lead away from the page.
  let [job, isOwn] = [byId("takeovers").dataset.job, false];

  async function refresh() {
    const asked = job;
    const page = await loadPage(`${address}?${new URLSearchParams({ job: job ?? "", with: form?.with.value ?? "" })}`);
    if (asked !== job) return;
    morphParts(page, ["#tries", "#takeovers"]);
    const { job: running, result } = byId("takeovers").dataset;
    job = running;
    if (result && isOwn) location.assign(result);
  }

  async function ask(event) {
    event.preventDefault();
    clock.pause();
    const [kind, refusal] = [event.submitter.value, byId("takeover-refusal")];
    refusal.hidden = true;
    try {
      ({ job } = await post(`${api}/${kind}`, { with: form.with.value, ...(kind === "branch" && { step: clock.step }) }));
      isOwn = true;
      hurry();
    } catch (error) {
      Object.assign(refusal, { textContent: error.message, hidden: false });
    }
  }

  const hurry = poll(async () => job && refresh(), 150);
  form?.addEventListener("submit", ask);
  form?.addEventListener("change", () => refresh().catch(() => {}));
  byId("why").addEventListener("click", ({ target }) => {
    if (!target.dataset.seek) return;
    clock.pause();
    clock.seekStep(Number(target.dataset.seek));
  });
}
