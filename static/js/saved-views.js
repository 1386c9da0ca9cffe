// The menu of saved views.
import { fill } from "./menus.js";
import { attempt, submitting, write } from "./writing.js";

export function installSavedViews() {
  const menu = document.getElementById("views");
  const change = async (method, address, fields) => {
    await write(method, address, fields);
    menu.querySelector("summary").focus();
    await fill(menu);
  };
  const save = ({ view }) => {
    const { views, parameters } = view.form.dataset;
    return change("POST", views, { name: view.value, parameters });
  };
  menu.addEventListener("submit", submitting(menu, save));
  menu.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-forget]");
    if (!button || !confirm(`${button.ariaLabel} for everyone?`)) return;
    attempt(menu, () => change("DELETE", button.dataset.forget));
  });
}
