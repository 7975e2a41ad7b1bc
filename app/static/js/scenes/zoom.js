// Zooming, and moving the window over the overview. The models see exactly the window, at exactly this scale.

import { byId, clamp, pointerIn, setOptions } from "../dom.js";
import { DEFAULT_WINDOW, WINDOW_KEYS, app, crop, set, state, watch } from "../state.js";
import { refit } from "./pictures.js";

const OVERVIEW_PIXELS = 400;
const MIN_SEEN_SIDE = 16;
const MAX_SCALE = 8;
const KEY_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const [slider, overview, sideChoice] = ["zoom", "overview", "window-side"].map(byId);

export const isPannable = () =>
  Boolean(state.picture) && (crop()[2] < state.picture.width || crop()[3] < state.picture.height);

/** Apply a move of the window. A selection that it leaves behind is dropped. */
function moveWindow(changes) {
  set(changes);
  const [left, top, width, height] = crop();
  const { x = left, y = top } = state.selection ?? {};
  if (x < left || y < top || x > left + width || y > top + height) set({ selection: null });
}

export function panBy(across, down) {
  const [, , width, height] = crop();
  const within = (middle, size, side) => clamp(middle, size / 2, side - size / 2);
  const { centre, picture } = state;
  moveWindow({
    centre: [
      within(within(centre[0], width, picture.width) + across, width, picture.width),
      within(within(centre[1], height, picture.height) + down, height, picture.height),
    ],
  });
}

/** Zoom about a point of the picture, which keeps its place in the window: by default the selection. */
function zoomTo(wanted, anchor = state.selection) {
  if (!state.picture) return;
  const smallest = Math.min(MIN_SEEN_SIDE / Math.max(state.picture.width, state.picture.height), 1);
  const scale = Number(clamp(wanted, smallest, MAX_SCALE).toPrecision(3));
  const [left, top, width, height] = crop();
  const towards = (start, size, fixed = start + size / 2) => {
    const point = clamp(fixed, start, start + size);
    return point + ((0.5 - (point - start) / size) * state.windowSide) / scale;
  };
  moveWindow({ scale, centre: [towards(left, width, anchor?.x), towards(top, height, anchor?.y)] });
}

export const zoomBy = (factor, anchor) => zoomTo(state.scale * factor, anchor);

function drawOverview() {
  overview.hidden = !isPannable();
  if (overview.hidden) return;
  const { picture } = state;
  const zoom = OVERVIEW_PIXELS / Math.max(picture.width, picture.height);
  Object.assign(overview, { width: Math.ceil(picture.width * zoom), height: Math.ceil(picture.height * zoom) });
  const pen = overview.getContext("2d");
  pen.drawImage(picture.overview, 0, 0, overview.width, overview.height);
  const frame = crop().map((length) => length * zoom);
  pen.rect(0, 0, overview.width, overview.height);
  pen.rect(...frame);
  Object.assign(pen, { fillStyle: "#0007", strokeStyle: "#fff", lineWidth: 4 });
  pen.fill("evenodd");
  pen.strokeRect(...frame);
}

export function runZoom() {
  slider.addEventListener("input", () => zoomTo(2 ** slider.valueAsNumber));
  byId("fit").addEventListener("click", () => refit({ search: true }));
  sideChoice.addEventListener("change", () => moveWindow({ windowSide: Number(sideChoice.value) }));
  for (const type of ["pointerdown", "pointermove"]) {
    overview.addEventListener(type, (event) => {
      if (!event.buttons) return;
      overview.setPointerCapture(event.pointerId);
      const { x, y } = pointerIn(overview, event);
      moveWindow({
        centre: [(x / overview.clientWidth) * state.picture.width, (y / overview.clientHeight) * state.picture.height],
      });
    });
  }
  overview.addEventListener("keydown", (event) => {
    if (!KEY_DIRECTIONS[event.key]) return;
    event.preventDefault();
    panBy(...KEY_DIRECTIONS[event.key].map((direction) => (direction * crop()[2]) / 4));
  });

  watch(WINDOW_KEYS, drawOverview);
  watch(["scale"], () => {
    slider.value = Math.log2(state.scale);
    slider.nextElementSibling.value = `${Number(state.scale.toPrecision(2))}×`;
  });
  watch(["windowSide"], () => {
    const sides = [...new Set([DEFAULT_WINDOW, 416, 640, 960, app.limits.window, state.windowSide])].sort(
      (first, second) => first - second,
    );
    setOptions(
      sideChoice,
      sides.map((side) => [side, `${side} px`]),
      state.windowSide,
    );
  });
}
