// The picture in one panel: what is drawn on it, and what the pointer does there.

import { classColour } from "../colours.js";
import { clamp, followSize, pointerIn, scoreText, sizeOf } from "../dom.js";
import { isPannable, panBy, zoomBy } from "../scenes/zoom.js";
import { WINDOW_KEYS, app, crop, set, state, watch } from "../state.js";
import { VIEWS, select } from "../views/catalogue.js";
import { area, cellSelection, holds, objectSelection, toScreen, turning, upright } from "./geometry.js";
import { Painter } from "./painter.js";

const MAX_TAGGED = 14; // with more, only the rarer classes and the box under the pointer have tags
const MAX_CANDIDATES = 3000;
const DRAG_PIXELS = 4;

const colourOf = ({ fate = "lost" }) => app.fateColours[fate];
const tagOf = ({ label, score, fate, was }, brief = false) =>
  fate ? `${fate === "relabelled" ? `${was}→` : ""}${label}${brief ? "" : ` · ${scoreText(score)}`}` : `${label} lost`;

/** The smallest box under a point, found or lost. */
function objectAt(side, point) {
  const under = [...side.detections, ...side.lost].filter(
    ({ box, fate }) => fate !== "second guess" && holds(box, point),
  );
  return under.sort((first, second) => area(first.box) - area(second.box))[0];
}

function drawDetections(painter, side, cells) {
  if (state.boxes === "before") {
    for (const { box, label } of cells.candidates(state.conf, MAX_CANDIDATES)) {
      painter.box(box, classColour(label), { width: 0.8, alpha: 0.8, halo: false });
    }
    return;
  }
  const objects = [...side.detections.filter(({ fate }) => fate !== "second guess"), ...side.lost];
  const width = objects.length > MAX_TAGGED ? 1.2 : 1.7;
  for (const object of objects.toReversed()) {
    if (state.boxes === "oriented" && object.corners) {
      painter.outline(object.octagon, "#fff", { width: 0.8, alpha: 0.75, halo: false });
      painter.outline(object.corners, colourOf(object), { width });
    } else painter.box(object.box, colourOf(object), { width, dash: object.fate ? [] : [3, 2] });
  }
  const byClass = Map.groupBy(objects, ({ label }) => label);
  const rarestFirst = [...byClass.values()].sort((first, second) => first.length - second.length);
  let room = MAX_TAGGED;
  for (const members of rarestFirst) {
    const crowded = objects.length > MAX_TAGGED && members.length > objects.length / 2;
    if (!crowded && (room -= members.length) >= 0)
      for (const object of members) painter.tag(object.box, tagOf(object, painter.isSmall), colourOf(object));
  }
}

function draw(canvas, index) {
  const { shown, picture, hover } = state;
  if (!shown || !sizeOf(canvas)[0]) return;
  const { question, answer } = shown;
  if (question.picture.endsWith(picture.id) && String(question.crop) !== String(crop())) {
    // The window has moved and its answer is on the way: show it at once from the overview, with no boxes.
    const zoom = picture.overview.width / picture.width;
    new Painter(canvas, { ...question, crop: crop() }, [0, 0]).picture(
      picture.overview,
      crop().map((length) => length * zoom),
    );
    return;
  }
  const [painter, side, cells] = [new Painter(canvas, question, answer.size), answer.sides[index], shown.cells[index]];
  painter.picture(shown.image);
  const stride = state.overlay || (state.view === "shift" && side.selected.cell.stride);
  if (stride) painter.grid(cells, stride, 0.6);
  for (const { box } of answer.labels) painter.box(box, "#fff", { width: 1, dash: [1, 2] });
  drawDetections(painter, side, cells);

  if (question.selection || VIEWS[state.view].follows.includes("selection")) {
    painter.cell({ ...side.selected, square: cells.square(side.selected.cell) }, "#fff", false);
  }
  if (!hover) return;
  const object = hover.objects && objectAt(side, hover);
  const label = hover.objects && answer.labels.find(({ box }) => holds(box, hover));
  if (object) {
    painter.box(object.box, colourOf(object), { width: 2.6 });
    painter.tag(object.box, tagOf(object), colourOf(object), true);
  } else if (cells.at(hover)) painter.cell(cells.at(hover), "#fff", true);
  if (label) painter.tag(label.box, `label: ${label.label}`, "#fff");
}

/** The pointer's place in the turned picture. */
export function pointerOnPicture(canvas, event) {
  const { question, answer } = state.shown;
  const { x, y } = toScreen(question, answer.size, canvas).inverse().transformPoint(pointerIn(canvas, event));
  return { x, y };
}

function followPointer(canvas, index) {
  let drag = null;
  const pointed = (event) => ({
    ...pointerOnPicture(canvas, event),
    stride: state.overlay || 8,
    objects: !state.overlay,
  });

  canvas.addEventListener("pointerdown", (event) => {
    drag = { ...pointerIn(canvas, event), moved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!state.shown) return;
    const now = pointerIn(canvas, event);
    if (!drag || !isPannable()) return set({ hover: pointed(event) });
    if (!drag.moved && Math.hypot(now.x - drag.x, now.y - drag.y) < DRAG_PIXELS) return;
    const { question, answer } = state.shown;
    const back = toScreen(question, answer.size, canvas).multiply(turning(question, answer.size)).inverse();
    const [from, to] = [drag, now].map(({ x, y }) => back.transformPoint({ x, y }));
    drag = { ...now, moved: true };
    panBy(from.x - to.x, from.y - to.y);
  });
  canvas.addEventListener("pointerup", (event) => {
    const clicked = drag && !drag.moved && state.shown;
    drag = null;
    if (!clicked) return;
    const point = pointed(event);
    const object = point.objects && objectAt(state.shown.answer.sides[index], point);
    const cell = state.shown.cells[index].at(point);
    if (object || cell) select(object ? objectSelection(state.shown, object.box) : cellSelection(state.shown, cell));
  });
  canvas.addEventListener("pointercancel", () => (drag = null));
  canvas.addEventListener("pointerleave", () => set({ hover: null }));
  canvas.addEventListener(
    "wheel",
    (event) => {
      // Where the page scrolls, the wheel is the page's; a pinch, which arrives with Ctrl, still zooms.
      if (!event.ctrlKey && document.documentElement.scrollHeight > innerHeight) return;
      event.preventDefault();
      if (!state.shown) return;
      const anchor = upright(state.shown, pointerOnPicture(canvas, event));
      zoomBy(2 ** (-clamp(event.deltaY, -50, 50) / 300), anchor);
    },
    { passive: false },
  );
}

export function runStage(canvas, index) {
  watch(["shown", "hover", "boxes", "overlay", "view", ...WINDOW_KEYS], () => draw(canvas, index));
  watch(WINDOW_KEYS, () => canvas.classList.toggle("pannable", isPannable()));
  followSize(canvas, () => draw(canvas, index));
  followPointer(canvas, index);
}
