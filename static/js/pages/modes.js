// The page of failure modes.
import { installPictures } from "../gallery/pictures.js";
import "../gallery/preview.js";
import { post } from "../lib/server.js";

installPictures();
for (const form of document.querySelectorAll("form[data-tag]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    tagMode(form);
  });
}

// It sends the episodes that the page was drawn with, whatever has arrived since.
async function tagMode(form) {
  const status = form.querySelector("[role=status]");
  const fields = { tag: form.elements.tag.value, episodes: form.dataset.episodes.split(" ") };
  status.textContent = "Tagging…";
  try {
    status.replaceChildren(...describe(await post(form.dataset.tag, fields), form.dataset.gallery));
  } catch (error) {
    status.textContent = error.message;
  }
}

function describe({ tag, tagged, changed }, gallery) {
  const href = new URL(gallery, location.href);
  href.searchParams.set("tag", tag);
  return [
    `Tagged ${tagged.toLocaleString("en")} ${tagged === 1 ? "episode" : "episodes"} as `,
    Object.assign(document.createElement("a"), { href, textContent: tag }),
    changed ? ". These are the ones you saw: the group has changed since. Reload to see how." : ".",
  ];
}
