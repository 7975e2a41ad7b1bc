// The link to Python, which holds the page's settings. One frame request is in flight, and only the newest changes
// wait behind it, so the last angle always wins.

import { Cells } from "./cells.js";
import { find, loadImage, stored } from "./dom.js";

const RETRY_MILLISECONDS = 2000;
// Python sends a key for each of these with every frame, and its listener runs when the key changes.
const EVENTS = ["controls_changed", "view_changed", "gallery_changed", "audit_changed", "warned"];
const UNREACHABLE = { error: "The app does not answer. Is it still running?", retry: true };

/** `frame` is what is on screen; `hover` is a point of its turned picture; `centre` is where a pan is heading. */
export const state = { tab: null, keys: {}, frame: null, scene: null, hover: null, centre: null, colourMap: null };
export const effects = {}; // what Python may ask the browser to do, by name
export const frameListeners = [];

let changes = null;
let inFlight = false;
let serial = 0;
let keptUntil = 0;

/** Names this tab, and orders its requests, so that Python can ignore one that a newer one has overtaken. */
export const ticket = () => ({ tab: state.tab, serial: ++serial });
export const pending = (name) => changes?.[name];

/** Each frame clears the status, so a notice says for how many milliseconds it must stay. */
export function setStatus(text = "", stay = 0) {
  if (!text && Date.now() < keptUntil) return;
  keptUntil = Date.now() + stay;
  if (find("#status").textContent !== text) find("#status").textContent = text;
}

export function setFragment(fragment) {
  if (location.hash !== fragment) history.replaceState(null, "", location.pathname + location.search + fragment);
}

async function openTab() {
  const visitor = stored("localStorage", "visitor");
  const reply = await server.open_tab({ visitor, previous: stored("sessionStorage", "tab"), link: location.hash });
  if (!reply) return;
  Object.assign(state, { tab: reply.tab, colourMap: reply.colourMap, keys: {} });
  stored("localStorage", "visitor", reply.visitor);
  stored("sessionStorage", "tab", reply.tab);
}

async function loadHeat(overlay) {
  return overlay && { ...overlay, image: await loadImage(overlay.image) };
}

/** The scene (the window's pixels, and the models' class names) is sent only when it changes. */
async function unpack({ frame, scene }) {
  if (scene) {
    const [image, overview] = await Promise.all([scene.image, scene.overview].map(loadImage));
    state.scene = { ...scene, image, overview };
  }
  for (const [index, side] of frame.sides.entries()) {
    side.cells &&= new Cells(side.cells, state.scene.classNames[index]);
    side.heat &&= await loadHeat(side.heat);
  }
  return { ...frame, ...state.scene, toTurned: new DOMMatrix(frame.toTurned) };
}

/** Run an event's listener, if its key is new. */
export function fire(event, key) {
  if (key === "" || key === (state.keys[event] ?? null)) return;
  state.keys[event] = key;
  trigger(event);
}

/** The picture and its boxes are replaced together, so boxes never sit on a picture at another angle. */
function show(reply, frame) {
  setStatus(reply.error);
  if (reply.retry) setTimeout(() => change({}), RETRY_MILLISECONDS);
  if (!reply.keys) return;
  setFragment(reply.fragment);
  for (const event of EVENTS) fire(event, reply.keys[event]);
  for (const [name, value] of reply.effects) effects[name](value);
  if (!frame) return;
  state.frame = frame;
  for (const listener of frameListeners) listener(frame);
}

async function catchUp() {
  inFlight = true;
  await null; // let all the changes of one event land first
  while (changes) {
    if (!state.tab) await openTab().catch(() => null);
    const asked = { ...ticket(), changes, scene: state.scene?.key, dark: document.body.classList.contains("dark") };
    changes = null;
    const reply = (await server.frame(asked).catch(() => null)) ?? UNREACHABLE;
    if (reply.expired && state.frame) return location.reload(); // the app has restarted, and knows nothing of this page
    if (reply.expired) state.tab = null;
    if (reply.retry) changes = { ...asked.changes, ...changes };
    if (!pending("centre")) state.centre = null;
    const frame = reply.frame && (await unpack(reply).catch(() => null));
    setTimeout(show, 0, reply, frame); // once the next request has left, so that Python works while this draws
    if (reply.retry) break;
  }
  inFlight = false;
}

/** Send changes that were made in the viewer, and fetch the frame that follows. */
export function change(more) {
  changes = { ...changes, ...more };
  if (!inFlight) catchUp();
}

let heatInFlight = false;

/** Fetch the Grad-CAM of the cell under the pointer, and go on until it is that of the cell now under it. */
export async function followWithHeat(redraw) {
  const { frame, hover } = state;
  const cell = frame.gradCam && hover && frame.sides.find((side) => side.cells)?.cells.at(hover);
  if (heatInFlight || !cell || frame.pointed?.name === cell.name) return;
  heatInFlight = true;
  const { x, y } = frame.toTurned.inverse().transformPoint(cell.centre);
  const asked = { ...ticket(), angle: frame.angle, selection: { x, y, stride: cell.stride } };
  const reply = await server.grad_cam(asked).catch(() => null);
  frame.pointed = { name: cell.name, heats: await Promise.all((reply?.overlays ?? []).map(loadHeat)) };
  heatInFlight = false;
  redraw();
  followWithHeat(redraw);
}
