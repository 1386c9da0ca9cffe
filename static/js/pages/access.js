// The pages for accounts and share links: asking before a removal, and copying a new secret.
import { copyText } from "../lib/copy.js";
import { sendOnce } from "../lib/forms.js";

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else sendOnce(event);
});

document.querySelector("[data-copy]")?.addEventListener("click", async ({ target }) => {
  const field = document.getElementById(target.dataset.copy);
  if (await copyText(field.value)) target.textContent = "Copied";
  else field.select();
});
