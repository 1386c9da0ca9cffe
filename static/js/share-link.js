// Making a share link and copying it.
import { copyText } from "./copy.js";
import { post } from "./server.js";

// `more` gives the fields that change with the page, such as the marked steps.
export function installShareLink(more = () => ({})) {
  const area = document.getElementById("share-link");
  if (!area) return;
  const [expiry, field, status] = area.querySelectorAll("select, input, [role=status]");
  // A second press gives the same link, so that there is only one to revoke.
  const made = new Map();
  area.addEventListener("click", async ({ target }) => {
    if (!target.matches("button")) return;
    const fields = { ...JSON.parse(area.dataset.subject), ...more(), days: Number(expiry.value) || null };
    const key = JSON.stringify(fields);
    if (!made.has(key)) made.set(key, post(area.dataset.api, fields));
    try {
      Object.assign(field, { value: (await made.get(key))[target.value], hidden: false });
      status.textContent = (await copyText(field.value)) ? "Copied." : "Copy it from the field.";
    } catch (error) {
      made.delete(key);
      status.textContent = error.message;
    }
  });
}
