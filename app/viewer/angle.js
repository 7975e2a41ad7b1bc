// The slider, its number box, its marks and Play.

import { change, effects } from "./connection.js";
import { clamp, create, find } from "./dom.js";

const PLAY_DEGREES_PER_SECOND = 40;
const GLIDE_DEGREES_PER_SECOND = 90;
const KEY_STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 45, PageDown: -45 };
const SHIFTED_STEP = 15;

const [slider, numberBox, play] = ["#angle", "#degrees", "#play"].map((id) => find(id, element));
let presentAngle = 0;
let motion = null;

function setAngle(angle) {
  slider.value = angle;
  slider.ariaValueText = `${angle} degrees anticlockwise`;
  if (document.activeElement !== numberBox) numberBox.value = angle;
  if (angle !== presentAngle) change({ angle: (presentAngle = angle) });
}

/** Set the angle from the seconds since the start, on every screen refresh. With no function, stop. */
function animate(angleAfter) {
  if (!motion && !angleAfter) return;
  cancelAnimationFrame(motion);
  motion = null;
  Object.assign(play, angleAfter ? { textContent: "❚❚", ariaLabel: "Pause" } : { textContent: "▶", ariaLabel: "Play" });
  const started = performance.now();
  const step = () => {
    motion = requestAnimationFrame(step);
    angleAfter((performance.now() - started) / 1000);
  };
  if (angleAfter) step();
}

/** Go to an angle at once. Anything outside 0–360 wraps round. */
export function turnTo(angle) {
  animate(null);
  setAngle(angle >= 0 && angle <= 360 ? angle : ((angle % 360) + 360) % 360);
}

export function glideTo(target) {
  const start = presentAngle;
  animate((seconds) => {
    const reach = matchMedia("(prefers-reduced-motion: reduce)").matches ? 360 : seconds * GLIDE_DEGREES_PER_SECOND;
    if (reach >= Math.abs(target - start)) turnTo(target);
    else setAngle(Math.round(start + Math.sign(target - start) * reach));
  });
}

export function startAngle() {
  Object.assign(effects, { turn: turnTo, glide: glideTo });
  // The slider takes any value, so that 22.5 can be typed; a drag lands on whole degrees.
  slider.oninput = (event) => turnTo(event.isTrusted ? Math.round(slider.valueAsNumber) : slider.valueAsNumber);
  slider.onkeydown = (event) => {
    const step = KEY_STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    turnTo(clamp(presentAngle + (event.shiftKey ? Math.sign(step) * SHIFTED_STEP : step), 0, 360));
  };
  numberBox.oninput = () => Number.isFinite(numberBox.valueAsNumber) && turnTo(numberBox.valueAsNumber);
  numberBox.onchange = () => (numberBox.value = presentAngle);
  play.onclick = () => {
    const start = presentAngle;
    animate(motion ? null : (seconds) => setAngle(Math.round(start + seconds * PLAY_DEGREES_PER_SECOND) % 360));
  };
  for (let angle = 0; angle <= 360; angle += 45) {
    find("#marks").appendChild(create("button", { text: `${angle}°`, tabindex: -1 })).onclick = () => turnTo(angle);
  }
}
