// The picture in one panel: what is drawn on it, and what the pointer does there.

import { change, followWithHeat, pending, state } from "./connection.js";
import { clamp, pointerIn } from "./dom.js";
import { Painter, followSize, isDrawable, pointerOnPicture, toScreen } from "./painter.js";

const DRAG_PIXELS = 4;

export const drawers = [];
export const redraw = () => drawers.forEach((draw) => draw());
export const toUpright = (point) => state.frame.toTurned.inverse().transformPoint(point);

export function setHover(hover) {
  state.hover = hover;
  redraw();
  if (hover) followWithHeat(redraw);
}

export function selectObject({ box: [x1, y1, x2, y2] }) {
  const { x, y } = toUpright({ x: (x1 + x2) / 2, y: (y1 + y2) / 2 });
  change({ selection: { x, y, size: [x2 - x1, y2 - y1], angle: state.frame.angle } });
}

export function selectCell({ centre, stride }) {
  const { x, y } = toUpright(centre);
  change({ selection: { x, y, stride } });
}

export function panTo(x, y) {
  const [[, , across, down], [width, height]] = [state.frame.window, state.frame.size];
  state.centre = [clamp(x, across / 2, width - across / 2), clamp(y, down / 2, height - down / 2)];
  change({ centre: state.centre });
  redraw();
}

export const windowCentre = ([left, top, across, down] = state.frame.window) =>
  state.centre ?? [left + across / 2, top + down / 2];

/** The smallest of these objects under a point. */
function objectAt(objects, { x, y }) {
  const area = ({ box: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);
  // A point lies in a convex outline if it is on the same side of every edge.
  const side = ([ax, ay], [bx, by]) => Math.sign((bx - ax) * (y - ay) - (by - ay) * (x - ax));
  const holds = ({ outline }) => outline && new Set(outline.map((to, i) => side(outline.at(i - 1), to))).size === 1;
  return objects.filter(holds).sort((first, second) => area(first) - area(second))[0];
}

function drawObjects(painter, { objects, candidates }, tagged) {
  for (const { outline, colour } of candidates ?? []) painter.outline(outline, colour, { width: 0.8, halo: false });
  const drawn = candidates ? [] : objects.filter(({ outline }) => outline);
  for (const { outline, octagon, colour, change: how } of drawn.toReversed()) {
    if (octagon) painter.outline(octagon, "#fffb", { width: 0.8, halo: false });
    painter.outline(outline, colour, { width: drawn.length > 14 ? 1.2 : 1.7, dash: how === "lost" ? [3, 2] : [] });
  }
  const wanted = drawn.filter((object) => tagged && object.tagged);
  if (wanted.length) painter.keepClear(drawn.map(({ outline }) => outline));
  for (const { outline, tag, brief, colour } of wanted) painter.tag(outline, painter.isSmall ? brief : tag, colour);
}

function drawStage(canvas, index) {
  const { frame, hover, centre } = state;
  const [painter, side] = [new Painter(canvas), frame.sides[index]];
  if (centre) {
    // The window has moved and its answer is on the way: show it at once from the overview, with no boxes.
    const [, , across, down] = frame.window;
    const zoom = frame.overview.width / frame.size[0];
    const part = [centre[0] - across / 2, centre[1] - down / 2, across, down].map((length) => length * zoom);
    return painter.picture(frame.overview, part);
  }
  painter.picture(frame.image);
  if (side.cells && side.stride) painter.grid(side.cells, side.cells.grid(side.stride), frame.gradCam ? 0.25 : 0.6);
  const heat = hover && frame.pointed ? frame.pointed.heats[index] : side.heat;
  if (heat) painter.heat(heat);
  for (const { outline } of frame.labels) painter.outline(outline, "#fff", { width: 1, dash: [1, 2] });
  drawObjects(painter, side, !heat);
  if (side.selected && !(heat && hover)) painter.cell(side.selected);
  if (!hover) return;
  const [object, label] = hover.objects ? [objectAt(side.objects, hover), objectAt(frame.labels, hover)] : [];
  const cell = side.cells?.at(hover);
  if (object) {
    painter.outline(object.outline, object.colour, { width: 2.6 });
    painter.tag(object.outline, object.tag, object.colour, true);
  } else if (cell) {
    painter.cell(cell);
    painter.tag(cell.outline, `${cell.label} · ${cell.score}`, "#fff", true);
  }
  if (label) painter.tag(label.outline, label.tag, "#fff", true);
}

export function startStage(canvas, index) {
  const draw = () => isDrawable(canvas) && drawStage(canvas, index);
  drawers.push(draw);
  followSize(canvas, draw);
  const pointed = (event) => {
    const { grid, gradCam } = state.frame;
    return {
      ...pointerOnPicture(canvas, event),
      stride: grid || state.frame.pointerStride,
      objects: !grid && !gradCam,
    };
  };
  let drag = null;
  canvas.onpointerdown = (event) => {
    drag = state.frame && { ...pointerIn(canvas, event), centre: windowCentre(), moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!state.frame) return;
    if (!drag || !state.frame.pannable) return setHover(pointed(event));
    const now = pointerIn(canvas, event);
    drag.moved ||= Math.hypot(now.x - drag.x, now.y - drag.y) >= DRAG_PIXELS;
    const back = toScreen(canvas).multiply(state.frame.toTurned).inverse();
    const moved = back.transformPoint({ x: drag.x - now.x, y: drag.y - now.y, w: 0 });
    if (drag.moved) panTo(drag.centre[0] + moved.x, drag.centre[1] + moved.y);
  };
  canvas.onpointerup = (event) => {
    const point = drag && !drag.moved && pointed(event);
    drag = null;
    if (!point) return;
    const side = state.frame.sides[index];
    const [object, cell] = [(point.objects || !side.cells) && objectAt(side.objects, point), side.cells?.at(point)];
    if (object) selectObject(object);
    else if (cell) selectCell(cell);
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = () => setHover(null);
  canvas.onwheel = (event) => {
    // Where the page scrolls, the wheel is the page's; a pinch, which arrives with Ctrl, still zooms.
    if (!state.frame || (!event.ctrlKey && document.documentElement.scrollHeight > innerHeight)) return;
    event.preventDefault();
    const { x, y } = toUpright(pointerOnPicture(canvas, event));
    change({ zoom: (pending("zoom") ?? 1) * 2 ** (-clamp(event.deltaY, -50, 50) / 300), anchor: [x, y] });
  };
}
