// Messages at the top of the window, clear of the controls, and above a full screen too.

const BRIEF_MS = 4000;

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
