// Making a share link and copying it.
import { copyText } from "./copy.js";
import { newId } from "./ids.js";
import { post } from "./server.js";

// `more` gives the fields that change with the page, such as the marked steps.
export function installShareLink(more = () => ({})) {
  // For this key the server gives the same link until it is revoked, so there is only one to revoke.
  const key = newId() + newId() + newId();
  // The buttons of an episode arrive with its video.
  document.addEventListener("click", async ({ target }) => {
    if (!target.matches("#share-link button")) return;
    const area = target.closest("#share-link");
    const [expiry, field, status] = area.querySelectorAll("select, input, [role=status]");
    const fields = { ...JSON.parse(area.dataset.subject), ...more(), days: Number(expiry.value) || null, key };
    status.textContent = "Making the link…";
    try {
      Object.assign(field, { value: (await post(area.dataset.api, fields))[target.value], hidden: false });
      status.textContent = (await copyText(field.value)) ? "Copied." : "Copy it from the field.";
    } catch (error) {
      field.hidden = true;
      status.textContent = error.message;
    }
  });
}
