// Every cell's answer in one frame, so that hovering and the grids need no request.

const heatCanvases = {};
const bytesOf = (text) => {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let index = 0; index < letters.length; index++) bytes[index] = letters.charCodeAt(index);
  return bytes.buffer;
};

/** Paint one pixel for each value in 0–1, in a colour map of 256 RGB triples. */
export function paintHeat(canvas, values, width, colourMap) {
  const image = new ImageData(width, values.length / width);
  const { data, height } = image;
  for (let index = 0; index < values.length; index++) {
    const entry = 3 * Math.round(255 * values[index]);
    for (let part = 0; part < 3; part++) data[4 * index + part] = colourMap[entry + part];
    data[4 * index + 3] = 255;
  }
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

/** The corners of a rectangle about the origin, under a matrix. */
function rectangle(matrix, width, height) {
  return [0, 1, 2, 3]
    .map((corner) => ({ x: corner % 3 ? width / 2 : -width / 2, y: corner < 2 ? -height / 2 : height / 2 }))
    .map((point) => matrix.transformPoint(point))
    .map(({ x, y }) => [x, y]);
}

export class Cells {
  /** `grids` holds each grid's stride, rows, cols and first index; `origin` is where they begin on the canvas. */
  constructor({ grids, origin, toTurned, columns, step }, classNames) {
    Object.assign(this, { grids, origin, columns, step, classNames, toTurned: new DOMMatrix(toTurned) });
    this.scores = new Float32Array(bytesOf(columns.scores));
  }

  grid(stride) {
    return this.grids.find((grid) => grid.stride === stride) ?? this.grids[0];
  }

  /** The cell over a point of the turned picture, if there is one. */
  at(point) {
    const { stride, rows, cols, first } = this.grid(point.stride);
    const { x, y } = this.toTurned.inverse().transformPoint(point);
    const [col, row] = [Math.floor(x / stride), Math.floor(y / stride)];
    if (col < 0 || row < 0 || col >= cols || row >= rows) return null;
    this.shapes ??= new Int16Array(bytesOf(this.columns.shapes)); // a drag needs only the scores
    this.classes ??= new Uint16Array(bytesOf(this.columns.classes));
    const index = first + row * cols + col;
    const shape = [0, 1, 2, 3, 4].map((part) => (this.shapes[part * this.scores.length + index] ?? 0) * this.step);
    const [dx, dy, length, width, radians] = shape;
    const centred = this.toTurned.scale(stride).translate(col + 0.5, row + 0.5);
    return {
      name: [stride, row + this.origin[1] / stride, col + this.origin[0] / stride].join(),
      stride,
      centre: centred.transformPoint(),
      square: rectangle(centred, 1, 1),
      outline: rectangle(centred.translate(dx, dy).rotate((-radians * 180) / Math.PI), length, width),
      size: [length, width].map((side) => Math.round(side * Math.hypot(centred.a, centred.b))).join("×"),
      score: this.scores[index] >= 0.005 ? this.scores[index].toFixed(2) : this.scores[index].toExponential(0),
      label: this.classNames[this.classes[index]],
    };
  }

  /** One grid's scores as a picture, a pixel to a cell. The next call paints over it. */
  heat({ stride, rows, cols, first }, colourMap) {
    heatCanvases[stride] ??= new OffscreenCanvas(1, 1);
    return paintHeat(heatCanvases[stride], this.scores.subarray(first, first + rows * cols), cols, colourMap);
  }
}
