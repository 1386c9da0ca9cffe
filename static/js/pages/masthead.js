// The account's menu, and signing out.
import { sendOnce } from "../lib/forms.js";

// It closes as the other menus do, also on a page that has none of those.
const menu = document.getElementById("own");
document.addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target)));
document.addEventListener("keydown", ({ key }) => (menu.open &&= key !== "Escape"));

// Back shows a page from memory or the cache, without asking the server whether it still may.
const signedOut = `signed-out:${menu.dataset.signIn}`;
menu.addEventListener("submit", (event) => {
  event.stopPropagation();
  sendOnce(event);
  localStorage.setItem(signedOut, "yes");
  sessionStorage.clear(); // drafts are not for whoever signs in next
});
addEventListener("pageshow", ({ persisted }) => {
  const isBack = persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (isBack && localStorage.getItem(signedOut)) {
    document.body.hidden = true;
    location.reload();
  }
});
