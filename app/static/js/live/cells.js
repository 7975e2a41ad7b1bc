// Every cell's answer in one frame, so that hovering and the grids need no request.

import { heatImage } from "../colours.js";

export const STRIDES = [8, 16, 32];
const COLUMN_TYPES = { scores: Float32Array, classes: Uint16Array, distances: Uint16Array };
const heatCanvases = Object.fromEntries(STRIDES.map((stride) => [stride, new OffscreenCanvas(1, 1)]));

export class Cells {
  #encoded;
  #stepsPerCell;
  #columns = {};

  constructor({ size, toTurned, stepsPerCell, columns }, classes) {
    this.size = size;
    this.toTurned = new DOMMatrix(toTurned);
    this.classes = classes;
    this.#encoded = columns;
    this.#stepsPerCell = stepsPerCell;
    this.count = STRIDES.reduce((sum, stride) => sum + this.#cellsAt(stride), 0);
  }

  #cellsAt(stride) {
    return (this.size[0] * this.size[1]) / stride ** 2;
  }

  #first(stride) {
    return STRIDES.filter((finer) => finer < stride).reduce((sum, finer) => sum + this.#cellsAt(finer), 0);
  }

  /** A column is decoded when it is first needed. During a drag only the scores are. */
  #column(name) {
    if (!this.#columns[name]) {
      const text = atob(this.#encoded[name]);
      const bytes = new Uint8Array(text.length);
      for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
      this.#columns[name] = new COLUMN_TYPES[name](bytes.buffer);
    }
    return this.#columns[name];
  }

  #answer(index) {
    const stride = STRIDES.findLast((each) => this.#first(each) <= index);
    const [place, cols] = [index - this.#first(stride), this.size[0] / stride];
    const [x, y] = [(place % cols) + 0.5, Math.floor(place / cols) + 0.5];
    const [left, top, right, bottom] = [0, 1, 2, 3].map(
      (side) => this.#column("distances")[side * this.count + index] / this.#stepsPerCell,
    );
    return {
      box: this.#turned([x - left, y - top, x + right, y + bottom], stride),
      score: this.#column("scores")[index],
      label: this.classes[this.#column("classes")[index]],
    };
  }

  /** Move a box from the cells of one grid to the turned picture. */
  #turned([x1, y1, x2, y2], stride) {
    const low = this.toTurned.transformPoint({ x: x1 * stride, y: y1 * stride });
    const high = this.toTurned.transformPoint({ x: x2 * stride, y: y2 * stride });
    return [low.x, low.y, high.x, high.y];
  }

  /** The cell's own square, in the turned picture. */
  square({ stride, row, col }) {
    return this.#turned([col, row, col + 1, row + 1], stride);
  }

  /** The cell over a point of the turned picture, if there is one. */
  at({ x, y, stride }) {
    const onCanvas = this.toTurned.inverse().transformPoint({ x, y });
    const [col, row, cols] = [onCanvas.x, onCanvas.y, this.size[0]].map((length) => Math.floor(length / stride));
    if (!(col >= 0 && row >= 0 && col < cols && row < this.size[1] / stride)) return null;
    const cell = { stride, row, col };
    return { ...cell, square: this.square(cell), ...this.#answer(this.#first(stride) + row * cols + col) };
  }

  firing(conf) {
    const indices = [];
    this.#column("scores").forEach((score, index) => score > conf && indices.push(index));
    return indices;
  }

  /** What the first `most` of the firing cells answer. */
  candidates(conf, most) {
    return this.firing(conf)
      .slice(0, most)
      .map((index) => this.#answer(index));
  }

  /** One grid's scores as a picture, a pixel to a cell. The next call paints over it. */
  heat(stride) {
    const first = this.#first(stride);
    const scores = this.#column("scores").subarray(first, first + this.#cellsAt(stride));
    return heatImage(scores, this.size[0] / stride, "inferno", heatCanvases[stride]);
  }
}
