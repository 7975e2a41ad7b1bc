// Between the upright picture, the turned picture (where boxes are given) and the screen.

import { sizeOf } from "../dom.js";

/** Map the upright picture to the turned one. */
export function turning({ crop: [left, top, width, height], angle }, [turnedWidth, turnedHeight]) {
  return new DOMMatrix()
    .translate(turnedWidth / 2, turnedHeight / 2)
    .rotate(-angle)
    .translate(-left - width / 2, -top - height / 2);
}

/** Map the turned picture to an element, at a zoom that holds it at every angle, so that it never pulses. */
export function toScreen({ crop, shift, scale }, [turnedWidth, turnedHeight], element) {
  const [width, height] = sizeOf(element);
  const zoom = Math.min(width, height) / Math.hypot(crop[2], crop[3]);
  return new DOMMatrix()
    .translate(width / 2, height / 2)
    .scale(zoom)
    .translate(shift[0] / scale - turnedWidth / 2, shift[1] / scale - turnedHeight / 2);
}

export const corners = ([x1, y1, x2, y2]) => [
  [x1, y1],
  [x2, y1],
  [x2, y2],
  [x1, y2],
];
export const holds = ([x1, y1, x2, y2], { x, y }) => x1 <= x && x <= x2 && y1 <= y && y <= y2;
export const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
export const sameCell = (first, second) => ["stride", "row", "col"].every((key) => first[key] === second[key]);

export function upright({ question, answer }, point) {
  const { x, y } = turning(question, answer.size).inverse().transformPoint(point);
  return { x, y };
}

export function objectSelection(shown, [x1, y1, x2, y2]) {
  return {
    ...upright(shown, { x: (x1 + x2) / 2, y: (y1 + y2) / 2 }),
    size: [x2 - x1, y2 - y1],
    angle: shown.question.angle,
  };
}

export function cellSelection(shown, { square: [x1, y1, x2, y2], stride }) {
  return { ...upright(shown, { x: (x1 + x2) / 2, y: (y1 + y2) / 2 }), stride };
}
