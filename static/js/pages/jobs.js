// The pages of jobs: they keep themselves up to date, and send their forms to the API.
import { morph } from "../lib/morph.js";
import { poll } from "../lib/polling.js";
import { loadPage, post } from "../lib/server.js";

async function refresh() {
  const page = await loadPage(location.href);
  for (const part of document.querySelectorAll("main [data-live]:not([data-live] *)")) {
    morph(part, page.getElementById(part.id));
  }
}

let isSending = false;

async function send(form) {
  const refusal = form.querySelector("[role=alert]") ?? document.getElementById("refusal");
  refusal.hidden = true;
  isSending = true;
  try {
    const job = await post(form.action, Object.fromEntries(new FormData(form)));
    if (!location.pathname.endsWith(job.id)) return location.assign(job.id); // a sibling page
    hurry();
  } catch (error) {
    Object.assign(refusal, { textContent: error.message, hidden: false });
  }
  isSending = false;
}

const hurry = poll(refresh, 1000);
document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!isSending) send(event.target);
});
// The second half of a double click on Cancel would land on Retry.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});
// Back may restore this page as it was left, in the middle of sending.
addEventListener("pageshow", () => (isSending = false));
