// Makes a node look like a fresh copy by changing only what differs, so that the focus, typed and
// selected text, dialogs and opened <details> stay as they are. Give the items of a list ids.

export const FIELDS = "textarea, [contenteditable], input:not([type=range], [type=checkbox], [type=radio])";

export function morph(node, fresh) {
  if (node.isEqualNode(fresh) || node.matches?.("dialog[open]")) return;
  if (!(node instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  copyAttributes(node, fresh);
  const spare = Map.groupBy(node.childNodes, keyOf);
  const children = [...fresh.childNodes].map((wanted) => {
    const child = spare.get(keyOf(wanted))?.shift();
    if (child) morph(child, wanted);
    // A video that was made in another document would not load.
    return child ?? document.importNode(wanted, true);
  });
  for (const child of [...spare.values()].flat()) if (!isInUse(child)) remove(child);
  arrange(node, children);
}

// Each selector names one element, here and in `page`.
export function morphParts(page, selectors) {
  for (const selector of selectors) morph(document.querySelector(selector), page.querySelector(selector));
}

// Whether it holds an open dialog, or a field that has the focus or unsent text.
export function isInUse(node) {
  if (!(node instanceof Element)) return false;
  const isUsed = (each) =>
    each.matches("dialog[open]") ||
    (each.matches(FIELDS) && (each === document.activeElement || each.value !== each.defaultValue));
  return [node, ...node.querySelectorAll("*")].some(isUsed);
}

// Not `id`, which on a form may be a field of that name.
function keyOf(node) {
  return `${node.nodeName} ${node.getAttribute?.("id")}`;
}

// What is gone, such as a deleted note, leaves the focus to its parent.
function remove(node) {
  if (node.contains(document.activeElement)) {
    node.parentElement.tabIndex = -1;
    node.parentElement.focus({ preventScroll: true });
  }
  node.remove();
}

// Moving an element takes its focus away, so the others move round that one.
function arrange(parent, children) {
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function copyAttributes(element, fresh) {
  const names = new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()]);
  for (const setHere of ["open", "style", "tabindex"]) names.delete(setHere);
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) element.removeAttribute(name);
    else if (value !== element.getAttribute(name)) element.setAttribute(name, value);
  }
}
