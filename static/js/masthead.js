// The account's menu closes as the others do, also on a page that has none of those.

const menu = document.getElementById("own");
document.addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target)));
document.addEventListener("keydown", ({ key }) => (menu.open &&= key !== "Escape"));
