// Watches the selection's count. New episodes are announced, and shown unasked only on an empty
// page or in live mode, while nobody is using the results.
import { load, loadPage } from "./server.js";

const POLL_MS = 2000;
const IN_USE = `
  #results :is(.tickable, tbody tr, .pager):hover, #results :focus-visible, .menu[open],
  .histogram[data-dragging], .ticker :checked`;

const results = () => document.getElementById("results");

export function installNews() {
  const button = document.getElementById("news");
  button.addEventListener("click", async () => {
    await refresh();
    button.hidden = true;
    scrollTo(0, 0);
  });
  const poll = async () => {
    // A server that is restarting answers the next time.
    if (!document.hidden) await check(button).catch(() => {});
    setTimeout(poll, POLL_MS);
  };
  setTimeout(poll, POLL_MS / 2);
}

async function check(button) {
  const { total } = await (await load(results().dataset.count)).json();
  const news = () => total - Number(results().dataset.total);
  if (news() !== 0 && mayRefresh()) await refresh(mayRefresh);
  const text = `${news().toLocaleString("en")} new episode${news() === 1 ? "" : "s"} · Show`;
  if (button.textContent !== text) button.textContent = text;
  button.hidden = news() <= 0;
}

function mayRefresh() {
  const { total, live } = results().dataset;
  if (total === "0") return true;
  return live !== undefined && scrollY === 0 && !document.querySelector(IN_USE);
}

// The document gets a "results" event once they are replaced.
export async function refresh(isStillWanted = () => true) {
  const page = await loadPage(results().dataset.page);
  if (!isStillWanted()) return;
  const fresh = page.getElementById("results");
  keepPictures(results(), fresh);
  results().replaceWith(fresh);
  document.dispatchEvent(new Event("results"));
}

// Pictures that are already drawn move over, so that nothing flickers.
function keepPictures(old, fresh) {
  const address = (image) => image.getAttribute("src");
  const drawn = new Map([...old.querySelectorAll("img")].map((image) => [address(image), image]));
  for (const image of fresh.querySelectorAll("img")) {
    if (drawn.has(address(image))) image.replaceWith(drawn.get(address(image)));
  }
}
