// The one line at the top of the page that reports errors and work in progress.

import { byId } from "./dom.js";

const box = byId("notice");
let timer;

box.querySelector("button").addEventListener("click", () => clearNotice());

export function clearNotice() {
  box.hidden = true;
}

export function inform(message, seconds = 0) {
  clearTimeout(timer);
  box.querySelector("span").textContent = message;
  box.className = "calm";
  box.hidden = false;
  if (seconds) timer = setTimeout(clearNotice, 1000 * seconds);
}

export function complain(error) {
  if (error.name === "AbortError") return;
  inform(error.message);
  box.className = "";
}
