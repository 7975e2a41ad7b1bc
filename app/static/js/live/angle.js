// The slider, its number box, its marks and play.

import { byId, clamp, html } from "../dom.js";
import { set, state, watch } from "../state.js";

const PLAY_DEGREES_PER_SECOND = 40;
const GLIDE_DEGREES_PER_SECOND = 90;
const KEY_STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 45, PageDown: -45 };
const SHIFTED_STEP = 15;

const [slider, numberBox, play] = ["angle", "degrees", "play"].map(byId);
let motion = null;

function showPlaying(playing) {
  play.textContent = playing ? "❚❚" : "▶";
  play.setAttribute("aria-label", playing ? "Pause" : "Play");
}

function stop() {
  cancelAnimationFrame(motion);
  motion = null;
  showPlaying(false);
}

/** Go to an angle at once. Anything outside 0–360 wraps round. */
export function turnTo(angle) {
  stop();
  const wrapped = angle >= 0 && angle <= 360 ? angle : ((angle % 360) + 360) % 360;
  set({ angle: Math.round(wrapped * 100) / 100 });
}

function move(angleAfter) {
  stop();
  showPlaying(true);
  const started = performance.now();
  const step = () => {
    motion = requestAnimationFrame(step);
    set({ angle: angleAfter((performance.now() - started) / 1000) });
  };
  step();
}

export function glideTo(target) {
  const start = state.angle;
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return turnTo(target);
  move((seconds) => {
    const reach = seconds * GLIDE_DEGREES_PER_SECOND;
    if (reach < Math.abs(target - start)) return Math.round(start + Math.sign(target - start) * reach);
    stop();
    return target;
  });
}

export function runAngle() {
  let byPointer = false;
  slider.addEventListener("pointerdown", () => (byPointer = true));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (byPointer = false));
  // The slider takes any value, so that 22.5 can be typed; a drag lands on whole degrees.
  slider.addEventListener("input", () => turnTo(byPointer ? Math.round(slider.valueAsNumber) : slider.valueAsNumber));
  slider.addEventListener("change", () => turnTo(slider.valueAsNumber));
  slider.addEventListener("keydown", (event) => {
    const step = KEY_STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    turnTo(clamp(state.angle + (event.shiftKey ? Math.sign(step) * SHIFTED_STEP : step), 0, 360));
  });
  slider.addEventListener("input", () => (slider.value = state.angle));
  numberBox.addEventListener(
    "input",
    () => Number.isFinite(numberBox.valueAsNumber) && turnTo(numberBox.valueAsNumber),
  );
  numberBox.addEventListener("change", () => (numberBox.value = state.angle));
  play.addEventListener("click", () => {
    const start = state.angle;
    if (motion) stop();
    else move((seconds) => Math.round(start + seconds * PLAY_DEGREES_PER_SECOND) % 360);
  });
  for (let angle = 0; angle <= 360; angle += 45) {
    byId("marks").append(html("button", { tabindex: -1, onclick: () => turnTo(angle) }, html("span", {}, `${angle}°`)));
  }

  watch(["angle"], () => {
    slider.value = state.angle;
    slider.setAttribute("aria-valuetext", `${state.angle} degrees anticlockwise`);
    slider.style.setProperty("--turned", `${state.angle / 3.6}%`);
    if (document.activeElement !== numberBox) numberBox.value = state.angle;
  });
}
