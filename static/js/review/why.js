// Fills the section "Why" of a diff or a run, from the page that has only that.
import { loadPage } from "../lib/server.js";

const section = document.getElementById("why");
try {
  const page = await loadPage(section.dataset.address);
  section.replaceChildren(...page.getElementById("why").children);
} catch (error) {
  section.querySelector("[role=status]").textContent = error.message;
}
section.removeAttribute("aria-busy");
