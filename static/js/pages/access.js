// The pages for accounts and share links: asking before a removal, and copying a new secret.
import { copyText } from "../lib/copy.js";
import { sendOnce } from "../lib/forms.js";

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else sendOnce(event);
});

// The server never sees the fragment of the page that was asked for.
const signOn = document.getElementById("sign-on");
if (signOn && location.hash) {
  const address = new URL(signOn.href);
  address.searchParams.set("next", address.searchParams.get("next") + location.hash);
  signOn.href = address;
}

document.querySelector("[data-copy]")?.addEventListener("click", async ({ target }) => {
  const field = document.getElementById(target.dataset.copy);
  if (await copyText(field.value)) target.textContent = "Copied";
  else field.select();
});
