// The drawing pad. It collects strokes; Python redraws them as MNIST has its digits.

import { ticket } from "./connection.js";
import { find, pointerIn } from "./dom.js";

export function openPad() {
  const dialog = find("#pad");
  const [canvas, form, use] = ["canvas", "form", "[value=use]"].map((part) => find(part, dialog));
  const pen = canvas.getContext("2d");
  const strokes = [];
  form.onreset = () => {
    strokes.length = 0;
    pen.reset();
    use.disabled = true;
  };
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.type === "pointerdown") strokes.push([]);
    if (!event.buttons || !strokes.length) return;
    canvas.setPointerCapture(event.pointerId);
    const { x, y } = pointerIn(canvas, event);
    const stroke = strokes.at(-1);
    stroke.push([x, y].map((length) => (length * canvas.width) / canvas.clientWidth));
    Object.assign(pen, { strokeStyle: "#fff", lineWidth: 30, lineCap: "round" }).beginPath();
    for (const point of [stroke.at(-2) ?? stroke[0], stroke.at(-1)]) pen.lineTo(...point);
    pen.stroke();
    use.disabled = false;
  };
  dialog.onclose = () => dialog.returnValue === "use" && trigger("drawn", { ...ticket(), strokes });
  dialog.returnValue = "";
  form.reset();
  dialog.showModal();
}
