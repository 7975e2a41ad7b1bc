// Every cell's answer in one frame, so that hovering and the grids need no request.

import { heatImage } from "../colours.js";

export const STRIDES = [8, 16, 32];
const COLUMNS = 6; // x1, y1, x2, y2, score, class
const heatCanvases = Object.fromEntries(STRIDES.map((stride) => [stride, new OffscreenCanvas(1, 1)]));

export class Cells {
  #encoded;
  #columns;

  constructor({ size, toTurned, columns }, classes) {
    this.size = size;
    this.toTurned = new DOMMatrix(toTurned);
    this.classes = classes;
    this.#encoded = columns;
    this.count = STRIDES.reduce((sum, stride) => sum + this.#cellsAt(stride), 0);
  }

  #cellsAt(stride) {
    return (this.size[0] * this.size[1]) / stride ** 2;
  }

  #first(stride) {
    return STRIDES.filter((finer) => finer < stride).reduce((sum, finer) => sum + this.#cellsAt(finer), 0);
  }

  #column(column) {
    if (!this.#columns) {
      const text = atob(this.#encoded);
      const bytes = new Uint8Array(text.length);
      for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
      this.#columns = new Float32Array(bytes.buffer, 0, COLUMNS * this.count);
    }
    return this.#columns.subarray(column * this.count, (column + 1) * this.count);
  }

  #answer(index) {
    const [x1, y1, x2, y2, score, classIndex] = Array.from(
      { length: COLUMNS },
      (_, column) => this.#column(column)[index],
    );
    return { box: [x1, y1, x2, y2], score, label: this.classes[classIndex] };
  }

  /** The cell's own square, in the turned picture. */
  square({ stride, row, col }) {
    const [low, high] = [0, 1].map((end) =>
      this.toTurned.transformPoint({ x: (col + end) * stride, y: (row + end) * stride }),
    );
    return [low.x, low.y, high.x, high.y];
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
    this.#column(4).forEach((score, index) => score > conf && indices.push(index));
    return indices;
  }

  candidates(conf) {
    return this.firing(conf).map((index) => this.#answer(index));
  }

  /** One grid's scores as a picture, a pixel to a cell. The next call paints over it. */
  heat(stride) {
    const first = this.#first(stride);
    const scores = this.#column(4).subarray(first, first + this.#cellsAt(stride));
    return heatImage(scores, this.size[0] / stride, "inferno", heatCanvases[stride]);
  }
}
