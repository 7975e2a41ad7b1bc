// The server's colour maps, and a colour for each class name.

import { html } from "./dom.js";
import { app, state } from "./state.js";

export const colourMaps = Object.fromEntries(
  Object.entries(app.colourMaps).map(([name, hex]) => [
    name,
    Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16)),
  ]),
);

/** Paint one pixel for each value in 0–1, and return the canvas. */
export function heatImage(values, width, colourMap, canvas = html("canvas")) {
  const table = colourMaps[colourMap];
  const image = new ImageData(width, values.length / width);
  const { data, height } = image;
  for (let index = 0; index < values.length; index++) {
    const entry = 3 * Math.round(255 * values[index]);
    for (let part = 0; part < 3; part++) data[4 * index + part] = table[entry + part];
    data[4 * index + 3] = 255;
  }
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

/** A name has one colour on both sides, wherever it stands in each model's list. */
export function classColour(name, names = state.models.flatMap((model) => model.classes)) {
  return app.classColours[Math.max(names.indexOf(name), 0) % app.classColours.length];
}
