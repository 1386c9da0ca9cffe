// Saving what the server exports, and the messages that tell how that goes.
import { load } from "./server.js";

const RETRY_MS = 2000;
const BRIEF_MS = 4000;

// Has the server export a clip, saves it, and tells how that went.
// Dismissing the message cancels.
export async function download(name, address) {
  const cancel = new AbortController();
  const busy = toast("busy", `Making the ${name}…`, () => cancel.abort());
  const onWait = (reason) => (busy.querySelector("p").textContent = `${reason} Still trying…`);
  try {
    const reduced = await save(await loadPatiently(address, cancel.signal, onWait));
    if (reduced) toast("caution", `Saved the ${name}. ${decodeURIComponent(reduced)}`);
    else toast("done", `Saved the ${name}.`);
  } catch (error) {
    if (!cancel.signal.aborted) toast("bad", `No ${name} was made. ${error.message}`);
  }
  busy.remove();
}

// The server answers 503 while an episode waits to be filmed, or many exports wait.
async function loadPatiently(address, signal, onWait) {
  try {
    return await load(address, { signal });
  } catch (error) {
    if (error.status !== 503) throw error;
    onWait(error.message);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    return loadPatiently(address, signal, onWait);
  }
}

// Returns what the server says that it reduced.
async function save(response) {
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: fileName(response) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return response.headers.get("Rollreel-Reduced");
}

function fileName({ headers }) {
  const [, encoded, plain] = /filename(?:\*=utf-8''([^;]+)|="([^"]+)")/i.exec(headers.get("Content-Disposition")) ?? [];
  return encoded ? decodeURIComponent(encoded) : (plain ?? "");
}

// Messages at the top of the window, clear of the controls, and above a full screen too.
// `kind` is "done", which goes by itself, "busy", "caution" or "bad". Returns its element.
export function toast(kind, text, onDismiss = () => {}) {
  const stack = document.getElementById("toasts");
  const message = document.getElementById("toast").content.firstElementChild.cloneNode(true);
  const remove = () => message.remove();
  message.dataset.kind = kind;
  message.querySelector("p").textContent = text;
  message.querySelector("button").addEventListener("click", () => {
    remove();
    onDismiss();
  });
  stack.querySelector("[data-kind=done]")?.remove();
  // Whatever entered the top layer last lies uppermost.
  stack.hidePopover();
  stack.showPopover();
  stack.append(message);
  if (kind === "done") setTimeout(remove, BRIEF_MS);
  return message;
}
