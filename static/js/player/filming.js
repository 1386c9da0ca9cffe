// Asks for an episode's video, and follows it until it is there.
import { morph } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { loadPage, post } from "../lib/server.js";

const notice = () => document.getElementById("filming");

// `onVideo` gets a page with the parts that the video changes.
export function installFilming(onVideo) {
  if (!notice()) return;
  const hurry = poll(() => check(onVideo), 50);
  const film = () => request().then(hurry);
  document.addEventListener("click", ({ target }) => target.closest("#film") && film());
  // One that is being filmed may stand behind a page of others, and asking puts it first.
  if (notice().dataset.state === "renderable") film();
  else if (notice().dataset.state === "rendering") request();
}

async function request() {
  const refusal = document.getElementById("refusal");
  refusal.hidden = true;
  await post(notice().dataset.render).catch((error) => {
    Object.assign(refusal, { textContent: error.message, hidden: false });
  });
}

async function check(onVideo) {
  if (!notice()) return;
  const { footage, state } = notice().dataset;
  const page = await loadPage(`${footage}?wait=${state === "rendering"}`);
  if (!notice()) return;
  const fresh = page.getElementById("filming");
  if (fresh) morph(notice(), fresh);
  else onVideo(page);
}
