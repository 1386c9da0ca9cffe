// Watches the selection. Changes are announced, and shown unasked only in live mode or on
// a page that began empty, while nobody is using the results.
import { isInUse, morph } from "../lib/morph.js";
import { load, loadPage } from "../lib/server.js";

const POLL_MS = 2000;
const IN_USE = `
  #results :is(.tickable, tbody tr, .pager):hover, #results :focus-visible, .menu[open], dialog[open],
  .histogram[data-dragging], .ticker :checked`;

const results = document.getElementById("results");
const isFollowing = results.dataset.total === "0" || "live" in results.dataset;

export function installNews() {
  const button = document.getElementById("news");
  button.addEventListener("click", async () => {
    await showLatest();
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
  const drawn = results.dataset.selection;
  const { counts, added, has_moved: hasMoved } = await (await load(results.dataset.news)).json();
  if (drawn !== results.dataset.selection) return; // these counts are older than the page
  const isCurrent = !added && !hasMoved && results.dataset.counts === counts;
  const isShown = isCurrent || (mayRefresh() && (await showLatest(mayRefresh)));
  const news = `${added.toLocaleString("en")} new episode${added === 1 ? "" : "s"}`;
  const text = `${added ? news : "The list has changed"} · Show`;
  if (button.textContent !== text) button.textContent = text;
  button.hidden = isShown;
}

function mayRefresh() {
  if (results.dataset.total === "0") return true;
  const isAtTop = scrollY === 0 && !("paged" in results.dataset);
  return isFollowing && isAtTop && !document.querySelector(IN_USE) && !isInUse(results);
}

// The first page of the list as it is now. Resolves to whether it is shown.
export async function showLatest(isStillWanted = () => true) {
  const address = results.dataset.latest;
  const page = await loadPage(address);
  if (!isStillWanted()) return false;
  history.replaceState(null, "", address);
  show(page);
  return true;
}

// The same episodes with their present marks, so that what is ticked stays what it was.
export async function refresh() {
  show(await loadPage(results.dataset.drawn));
}

// The document gets a "results" event once they are drawn.
function show(page) {
  morph(results, page.getElementById("results"));
  document.dispatchEvent(new Event("results"));
}
