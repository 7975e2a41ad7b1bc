// Drawing one frame on a canvas: the turned picture, a grid, Grad-CAM, boxes and tags.

import { state } from "./connection.js";
import { clamp, pointerIn } from "./dom.js";

const STAGE_COLOUR = "#0b0c10";
const sizes = new WeakMap();

/** Call `redraw` whenever a canvas's size changes. Drawing then knows the size without forcing a layout. */
export function followSize(canvas, redraw) {
  new ResizeObserver(([{ contentRect }]) => {
    sizes.set(canvas, [contentRect.width, contentRect.height]);
    redraw();
  }).observe(canvas);
}

export const isDrawable = (canvas) => Boolean(state.frame && sizes.get(canvas)?.[0]);

/** Map the turned picture to a canvas, at a zoom that holds the window at every angle, so that it never pulses. */
export function toScreen(canvas, { window: [, , across, down], focus: [x, y] } = state.frame) {
  const [width, height] = sizes.get(canvas);
  const zoom = Math.min(width, height) / Math.hypot(across, down);
  return new DOMMatrix()
    .translate(width / 2, height / 2)
    .scale(zoom)
    .translate(-x, -y);
}

/** The pointer's place in the turned picture. */
export function pointerOnPicture(canvas, event) {
  const { x, y } = toScreen(canvas).inverse().transformPoint(pointerIn(canvas, event));
  return { x, y };
}

export class Painter {
  #taken = []; // what a tag must not cover, in screen pixels

  constructor(canvas) {
    [this.width, this.height] = sizes.get(canvas);
    const [width, height] = [this.width, this.height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.pen = canvas.getContext("2d", { alpha: false }); // the browser then has nothing to blend
    this.pen.reset();
    this.pen.fillStyle = STAGE_COLOUR;
    this.pen.fillRect(0, 0, width, height);
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.toScreen = toScreen(canvas);
    this.isSmall = Math.min(this.width, this.height) < 300;
  }

  #under(matrix, draw) {
    this.pen.save();
    this.pen.setTransform(this.pen.getTransform().multiply(this.toScreen).multiply(matrix));
    draw(this.pen, this.toScreen.a * Math.hypot(matrix.a, matrix.b));
    this.pen.restore();
  }

  /** Draw the window, given an image of it or the part of a larger image that shows it. */
  picture(image, part = [0, 0, image.width, image.height]) {
    this.#under(state.frame.toTurned, (pen, zoom) => {
      pen.drawImage(image, ...part, ...state.frame.window);
      Object.assign(pen, { strokeStyle: "#ffffff38", lineWidth: 1 / zoom }).strokeRect(...state.frame.window);
    });
  }

  grid(cells, grid, opacity) {
    this.#under(cells.toTurned.scale(grid.stride), (pen, zoom) => {
      Object.assign(pen, { imageSmoothingEnabled: false, globalAlpha: opacity });
      pen.drawImage(cells.heat(grid, state.colourMap), 0, 0);
      if (zoom < 5) return;
      Object.assign(pen, { globalAlpha: 0.13, fillStyle: "#fff" });
      for (let x = 0; x <= grid.cols; x++) pen.fillRect(x, 0, 0.8 / zoom, grid.rows);
      for (let y = 0; y <= grid.rows; y++) pen.fillRect(0, y, grid.cols, 0.8 / zoom);
    });
  }

  heat({ image, box: [x1, y1, x2, y2] }) {
    Object.assign(this.pen, { fillStyle: "#0005" }).fillRect(0, 0, this.width, this.height); // so that colour stands out
    this.#under(new DOMMatrix(), (pen) => pen.drawImage(image, x1, y1, x2 - x1, y2 - y1));
  }

  outline(points, colour, { width = 1.6, dash = [], halo = true } = {}) {
    const { pen } = this;
    const { a: zoom, e: left, f: top } = this.toScreen;
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x * zoom + left, y * zoom + top);
    pen.closePath();
    pen.setLineDash(dash);
    if (halo) Object.assign(pen, { strokeStyle: "#0007", lineWidth: width + 1.4 }).stroke();
    Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  #bounds(points) {
    const { a: zoom, e: left, f: top } = this.toScreen;
    const [xs, ys] = [points.map(([x]) => x * zoom + left), points.map(([, y]) => y * zoom + top)];
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  }

  keepClear(outlines) {
    this.#taken.push(...outlines.map((points) => this.#bounds(points)));
  }

  /** Write above or below an outline. Unless `always`, a tag that would cover a box or a tag is left out. */
  tag(points, text, colour, always = false) {
    const { pen } = this;
    pen.font = `600 ${this.isSmall ? 9 : 11}px Inter, system-ui, sans-serif`;
    const [width, height] = [Math.min(pen.measureText(text).width + 6, this.width), this.isSmall ? 11 : 15];
    const [left, top, right, bottom] = this.#bounds(points);
    const places = [left - 1, right + 1 - width]
      .map((x) => clamp(x, 0, this.width - width))
      .flatMap((x) => [top - height, bottom].map((y) => [x, clamp(y, 0, this.height - height)]));
    // A box that holds this whole object, as a person's holds their tie, cannot be avoided.
    const obstacles = this.#taken.filter(([x1, y1, x2, y2]) => x1 > left || y1 > top || x2 < right || y2 < bottom);
    const isFree = ([x, y]) =>
      obstacles.every(([x1, y1, x2, y2]) => x >= x2 - 1 || x1 + 1 >= x + width || y >= y2 - 1 || y1 + 1 >= y + height);
    const [x, y] = places.find(isFree) ?? (always ? places[0] : []);
    if (x === undefined) return;
    this.#taken.push([x, y, x + width, y + height]);
    pen.beginPath();
    pen.roundRect(x, y, width, height, 3);
    Object.assign(pen, { fillStyle: colour }).fill();
    Object.assign(pen, { fillStyle: STAGE_COLOUR, textBaseline: "middle" });
    pen.fillText(text, x + 3, y + height / 2 + 0.5, width - 6);
  }

  /** Mark one cell, and the box that it proposes. */
  cell({ square, outline }) {
    this.outline(outline, "#fff", { width: 1.4, dash: [4, 3] });
    if (square) this.outline(square, "#fff", { width: 1.2 });
  }
}
