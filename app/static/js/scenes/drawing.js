// The drawing pad. However large a digit is drawn, it is redrawn as MNIST has them: 20 px high, with the same pen.

import { byId, html, pointerIn } from "../dom.js";
import { showFile } from "./pictures.js";

const DIGIT_HEIGHT = 20;
const PEN_WIDTH = 2.6;
const SCENE_SIDE = 96;
const MAX_WIDTH = 240;
const PAD_PEN_WIDTH = 30;

const dialog = byId("draw-dialog");
const pad = dialog.querySelector("canvas");
let strokes = [];

function ink(canvas, lineWidth, matrix = new DOMMatrix()) {
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.setTransform(matrix);
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: lineWidth / matrix.a, lineCap: "round", lineJoin: "round" });
  for (const stroke of strokes) {
    pen.beginPath();
    for (const { x, y } of [stroke[0], ...stroke]) pen.lineTo(x, y);
    pen.stroke();
  }
}

function showPad() {
  ink(pad, PAD_PEN_WIDTH);
  byId("draw-use").disabled = !strokes.length;
}

function useDrawing() {
  const span = (axis) => [Math.min, Math.max].map((end) => end(...strokes.flat().map((point) => point[axis])));
  const [[left, right], [top, bottom]] = [span("x"), span("y")];
  const zoom = Math.min((DIGIT_HEIGHT - PEN_WIDTH) / Math.max(bottom - top, 20), MAX_WIDTH / Math.max(right - left, 1));
  const scene = html("canvas", {
    width: Math.max(SCENE_SIDE, 2 * Math.ceil(((right - left) * zoom) / 2) + 40),
    height: SCENE_SIDE,
  });
  ink(
    scene,
    PEN_WIDTH,
    new DOMMatrix()
      .translate(scene.width / 2, scene.height / 2)
      .scale(zoom)
      .translate(-(left + right) / 2, -(top + bottom) / 2),
  );
  scene.toBlob((blob) => showFile(new File([blob], "drawing.png"), { scale: 1, isSample: true }));
}

export function runDrawingPad() {
  const addPoint = (event) => {
    const { x, y } = pointerIn(pad, event);
    strokes.at(-1).push({ x: (x * pad.width) / pad.clientWidth, y: (y * pad.height) / pad.clientHeight });
    showPad();
  };
  const clear = () => {
    strokes = [];
    showPad();
  };
  pad.addEventListener("pointerdown", (event) => {
    pad.setPointerCapture(event.pointerId);
    strokes.push([]);
    addPoint(event);
  });
  pad.addEventListener("pointermove", (event) => pad.hasPointerCapture(event.pointerId) && addPoint(event));
  byId("draw-clear").addEventListener("click", clear);
  byId("scene-draw").addEventListener("click", () => {
    clear();
    dialog.returnValue = "";
    dialog.showModal();
  });
  dialog.addEventListener("close", () => dialog.returnValue === "use" && useDrawing());
}
