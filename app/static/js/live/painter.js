// Drawing one frame on a canvas: the turned picture, a grid, boxes and tags.

import { penFor, scoreText, sizeOf } from "../dom.js";
import { corners, toScreen, turning } from "./geometry.js";

const TAG_HEIGHT = 15;

export class Painter {
  #tags = [];

  constructor(canvas, question, turnedSize) {
    this.pen = penFor(canvas);
    this.width = sizeOf(canvas)[0];
    this.isSmall = Math.min(...sizeOf(canvas)) < 300;
    this.question = question;
    this.turnedSize = turnedSize;
    this.toScreen = toScreen(question, turnedSize, canvas);
  }

  #under(matrix, draw) {
    this.pen.save();
    this.pen.setTransform(this.pen.getTransform().multiply(this.toScreen).multiply(matrix));
    draw(this.pen);
    this.pen.restore();
  }

  /** Draw the window, given an image of it or the part of a larger image that shows it. */
  picture(image, part = [0, 0, image.width, image.height]) {
    const [left, top, width, height] = this.question.crop;
    const turn = turning(this.question, this.turnedSize);
    this.#under(turn, (pen) => pen.drawImage(image, ...part, left, top, width, height));
    const frame = corners([left, top, left + width, top + height])
      .map(([x, y]) => turn.transformPoint({ x, y }))
      .map(({ x, y }) => [x, y]);
    this.outline(frame, "#ffffff38", { width: 1, halo: false });
  }

  grid(cells, stride, opacity) {
    const [width, height] = cells.size;
    this.#under(cells.toTurned, (pen) => {
      Object.assign(pen, { imageSmoothingEnabled: false, globalAlpha: opacity });
      pen.drawImage(cells.heat(stride), 0, 0, width, height);
      const zoom = this.toScreen.a * cells.toTurned.a;
      if (stride * zoom < 5) return;
      Object.assign(pen, { globalAlpha: 0.13, fillStyle: "#fff" });
      const thickness = 0.8 / zoom;
      for (let x = 0; x <= width; x += stride) pen.fillRect(x, 0, thickness, height);
      for (let y = 0; y <= height; y += stride) pen.fillRect(0, y, width, thickness);
    });
  }

  outline(points, colour, { width = 1.6, dash = [], alpha = 1, halo = true } = {}) {
    const { pen } = this;
    pen.beginPath();
    for (const point of points.map(([x, y]) => this.toScreen.transformPoint({ x, y }))) pen.lineTo(point.x, point.y);
    pen.closePath();
    pen.setLineDash(dash);
    pen.lineJoin = "round";
    for (const [strokeStyle, lineWidth] of halo
      ? [
          ["#0007", width + 1.4],
          [colour, width],
        ]
      : [[colour, width]]) {
      Object.assign(pen, { strokeStyle, lineWidth, globalAlpha: alpha });
      pen.stroke();
    }
    pen.globalAlpha = 1;
  }

  box(box, colour, style) {
    this.outline(corners(box), colour, style);
  }

  /** Write above or below a box. Unless `always`, a tag that would cover an earlier one is left out. */
  tag([x1, y1, , y2], text, colour, always = false) {
    const { pen } = this;
    const small = this.isSmall;
    pen.font = `600 ${small ? 9 : 11}px Inter, system-ui, sans-serif`;
    const [width, height] = [Math.min(pen.measureText(text).width + 6, this.width), small ? 11 : TAG_HEIGHT];
    const [top, bottom] = [y1, y2].map((y) => this.toScreen.transformPoint({ x: x1, y }));
    const x = Math.max(Math.min(top.x - 1, this.width - width), 0);
    const isFree = (y) =>
      y >= 0 &&
      this.#tags.every((tag) => x >= tag.x + tag.width || tag.x >= x + width || Math.abs(y - tag.y) >= height);
    const y = [top.y - height, bottom.y].find(isFree) ?? (always ? Math.max(top.y - height, 0) : null);
    if (y === null) return;
    this.#tags.push({ x, y, width });
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x, y, width, height, 3);
    pen.fill();
    Object.assign(pen, { fillStyle: "#0b0c10", textBaseline: "middle" });
    pen.fillText(text, x + 3, y + height / 2 + 0.5, width - 6);
  }

  /** Mark one cell, and the box that it proposes. */
  cell({ square, box, label, score }, colour, tagged) {
    this.box(box, colour, { width: 1.4, dash: [4, 3] });
    this.box(square, colour, { width: 1.4 });
    if (tagged) this.tag(box, `${label} · ${scoreText(score)}`, colour, true);
  }
}
