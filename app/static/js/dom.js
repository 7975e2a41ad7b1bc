// Building elements. Strings become text nodes, so a class or file name can never become markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Set a node's text, and an element's attributes. What is as it was stays untouched, and so needs no new layout. */
export function update(element, text, attributes = {}) {
  if (element.textContent !== text) element.textContent = text;
  for (const [name, value] of Object.entries(attributes))
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
}

/** Fill a select with [value, text] pairs. */
export function setOptions(select, pairs, chosen) {
  select.replaceChildren(...pairs.map(([value, text]) => html("option", { value }, text)));
  select.value = chosen;
  return select;
}

const sizes = new WeakMap();

/** Call `redraw` whenever a canvas's size changes. `sizeOf` then knows it without forcing a layout in every frame. */
export function followSize(canvas, redraw) {
  new ResizeObserver(([{ contentRect }]) => {
    sizes.set(canvas, [contentRect.width, contentRect.height]);
    redraw();
  }).observe(canvas);
}

export const sizeOf = (canvas) => sizes.get(canvas) ?? [0, 0];

const STAGE_COLOUR = getComputedStyle(document.documentElement).getPropertyValue("--stage");

/** Match a canvas's pixels to its size on screen, and return a cleared pen that works in CSS pixels. */
export function penFor(canvas) {
  const [width, height] = sizeOf(canvas).map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d", { alpha: false }); // the browser then has nothing to blend
  pen.reset();
  pen.fillStyle = STAGE_COLOUR;
  pen.fillRect(0, 0, width, height);
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

export function pointerIn(element, event) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return {
    x: ((event.clientX - left) * element.clientWidth) / width,
    y: ((event.clientY - top) * element.clientHeight) / height,
  };
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const NUMBERS = new Intl.NumberFormat("en");
export const counted = (count, one, many = `${one}s`) => `${NUMBERS.format(count)} ${count === 1 ? one : many}`;
export const scoreText = (score) => (score >= 0.005 ? score.toFixed(2) : score.toExponential(0));
