// Small helpers for the DOM. Strings become text nodes, so a class or file name can never become markup.

export const find = (selector, parent = document) => parent.querySelector(selector);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Set an element's text and attributes. What is unchanged stays untouched, and so needs no new layout. */
export function update(node, { text, ...attributes }) {
  if (text !== undefined && node.textContent !== text) node.textContent = text;
  for (const [name, value] of Object.entries(attributes)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  return node;
}

export const create = (tag, content = {}) => update(document.createElement(tag), content);

/** Give `parent` one child for each entry. Children are reused, which is faster and keeps the keyboard's focus. */
export function fill(parent, tag, entries) {
  while (parent.children.length > entries.length) parent.lastChild.remove();
  entries.forEach((entry, index) => update(parent.children[index] ?? parent.appendChild(create(tag)), entry));
}

export function pointerIn(node, event) {
  const { left, top } = node.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/** Read or write a token. A frame in another site's page may be denied storage; it then forgets on a reload. */
export function stored(kind, name, value) {
  try {
    if (value) window[kind].setItem(`eqyolo-${name}`, value);
    return window[kind].getItem(`eqyolo-${name}`);
  } catch {
    return null;
  }
}

export async function loadImage(src) {
  const image = Object.assign(new Image(), { src });
  await image.decode();
  return image;
}
