// Menus are <details>. This loads their content as they open, searches it, and closes them.

export function installMenus() {
  document.addEventListener("toggle", ({ target }) => target.open && fill(target), true);
  document.addEventListener("input", ({ target }) => target.matches(".find") && search(target));
  document.addEventListener("pointerdown", ({ target }) => closeAllBut(target));
  document.addEventListener("focusin", ({ target }) => closeAllBut(target));
  document.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    document.querySelector(".menu[open] summary")?.focus();
    closeAllBut(null);
  });
  // Back may restore the page as it was left.
  addEventListener("pagehide", () => closeAllBut(null));
}

export async function fill(menu) {
  if (!menu.dataset.menu) return;
  const popup = menu.querySelector(".popup");
  popup.replaceChildren();
  const response = await fetch(menu.dataset.menu).catch(() => null);
  if (response?.ok) popup.innerHTML = await response.text();
  else popup.textContent = "The server did not answer. Close this menu and try again.";
}

function search(box) {
  const wanted = box.value.toLowerCase();
  for (const choice of box.form.querySelectorAll("li")) {
    choice.hidden = !choice.dataset.text.toLowerCase().includes(wanted);
  }
}

function closeAllBut(element) {
  if (element?.closest("dialog")) return; // the menu that asked is still in use
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(element)) menu.open = false;
  }
}
