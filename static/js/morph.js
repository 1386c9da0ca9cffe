// Makes a node look like a fresh copy by changing only what differs, so that the focus, selected
// text and opened <details> stay as they are.

export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  const isSame = node instanceof Element && node.nodeName === fresh.nodeName && node.id === fresh.id;
  if (!isSame) {
    node.replaceWith(fresh);
    return;
  }
  copyAttributes(node, fresh);
  const [old, wanted] = [[...node.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, at) => (old[at] ? morph(old[at], child) : node.append(child)));
  for (const child of old.slice(wanted.length)) child.remove();
}

function copyAttributes(element, fresh) {
  const names = new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) element.removeAttribute(name);
    else if (value !== element.getAttribute(name)) element.setAttribute(name, value);
  }
}
