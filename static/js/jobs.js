// The pages of jobs: they keep themselves up to date, and send their forms to the API.
import { morph } from "./morph.js";
import { poll } from "./polling.js";
import { loadPage, post } from "./server.js";

async function refresh() {
  const page = await loadPage(location.href);
  for (const part of document.querySelectorAll("main [data-live]:not([data-live] *)")) {
    morph(part, page.getElementById(part.id));
  }
}

async function send(form) {
  const refusal = form.querySelector("[role=alert]") ?? document.getElementById("refusal");
  refusal.hidden = true;
  try {
    const job = await post(form.action, Object.fromEntries(new FormData(form)));
    if (location.pathname.endsWith(job.id)) hurry();
    else location.assign(job.id); // a sibling of this page
  } catch (error) {
    Object.assign(refusal, { textContent: error.message, hidden: false });
  }
}

const hurry = poll(refresh, 1000);
let sending = null;
document.addEventListener("submit", (event) => {
  event.preventDefault();
  // A double click starts one job.
  sending ??= send(event.target).then(() => setTimeout(() => (sending = null), 300));
});
