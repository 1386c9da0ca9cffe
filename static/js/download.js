// Has the server export a clip, saves it, and tells how that went.
import { load } from "./server.js";
import { toast } from "./toasts.js";

const POLL_MS = 500;

// `episodes` are the addresses of their JSON. Dismissing the message cancels.
export async function download(name, address, episodes) {
  const cancel = new AbortController();
  const busyWith = async (text, work) => {
    const remove = toast("busy", text, () => cancel.abort());
    return work().finally(remove);
  };
  try {
    const isAwaited = () => awaitsFilming(episodes, cancel.signal);
    if (await isAwaited()) await busyWith(`The ${name} waits for filming…`, () => waitWhile(isAwaited));
    const reduced = await busyWith(`Making the ${name}…`, () => save(address, cancel.signal));
    if (reduced) toast("caution", `Saved the ${name}. ${decodeURIComponent(reduced)}`);
    else toast("done", `Saved the ${name}.`);
  } catch (error) {
    if (!cancel.signal.aborted) toast("bad", `No ${name} was made. ${error.message}`);
  }
}

// The page has asked for the filming itself, and shows a refusal if there was one.
async function awaitsFilming(episodes, signal) {
  const states = await Promise.all(
    episodes.map(async (address) => (await (await load(address, { signal })).json()).video.state),
  );
  const isRefused = document.querySelector("#refusal:not([hidden])");
  return states.includes("rendering") || (states.includes("renderable") && !isRefused);
}

async function waitWhile(isSo) {
  while (await isSo()) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}

// Returns what the server says that it reduced.
async function save(address, signal) {
  const response = await load(address, { signal });
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: fileName(response) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return response.headers.get("Rollreel-Reduced");
}

function fileName({ headers }) {
  const [, encoded, plain] = /filename(?:\*=utf-8''([^;]+)|="([^"]+)")/i.exec(headers.get("Content-Disposition")) ?? [];
  return encoded ? decodeURIComponent(encoded) : (plain ?? "");
}
