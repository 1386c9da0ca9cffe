// A report's page: its menus, and the videos that are still being filmed.
import { installMenus } from "../lib/menus.js";
import { loadPage } from "../lib/server.js";
import { installShareLink } from "../lib/share-link.js";
import { showReport } from "../reports/figures.js";

const POLL_MS = 2000;
const article = document.querySelector(".report");

async function awaitFilming() {
  if (!article.querySelector("[data-filming]")) return;
  // A server that is restarting answers the next time.
  const page = document.hidden ? null : await loadPage(location.href).catch(() => null);
  const waiting = (root) => root.querySelectorAll("[data-filming]").length;
  if (page && waiting(page) !== waiting(article)) showReport(article, page.querySelector(".report"));
  setTimeout(awaitFilming, POLL_MS);
}

// Has the server cut the videos before anybody presses play. One at a time leaves connections free.
async function prepareCuts() {
  for (const { src } of article.querySelectorAll("video[data-cut]")) {
    await fetch(src, { headers: { Range: "bytes=0-0" }, cache: "no-store" }).catch(() => {});
  }
}

installMenus();
installShareLink();
prepareCuts();
awaitFilming();
