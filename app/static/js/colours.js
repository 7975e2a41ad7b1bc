// The server's colour maps, and a colour for each class name.

import { html } from "./dom.js";
import { app, state } from "./state.js";

export const colourMaps = Object.fromEntries(
  Object.entries(app.colourMaps).map(([name, hex]) => [
    name,
    Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16)),
  ]),
);

/** Return a canvas with one pixel for each value in 0–1. */
export function heatImage(values, width, colourMap) {
  const table = colourMaps[colourMap];
  const image = new ImageData(width, values.length / width);
  values.forEach((value, index) => {
    const entry = 3 * Math.round(255 * value);
    for (let part = 0; part < 3; part++) image.data[4 * index + part] = table[entry + part];
    image.data[4 * index + 3] = 255;
  });
  const canvas = html("canvas", { width, height: image.height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

/** A name has one colour on both sides, wherever it stands in each model's list. */
export function classColour(name, names = state.models.flatMap((model) => model.classes)) {
  return app.classColours[Math.max(names.indexOf(name), 0) % app.classColours.length];
}
