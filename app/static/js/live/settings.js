// The thresholds, and what is drawn over the pictures.

import { byId } from "../dom.js";
import { set, state, watch } from "../state.js";

function bind(key, read, write) {
  const input = byId(key);
  input.addEventListener("input", () => set({ [key]: read(input) }));
  watch([key], () => write(input, state[key]));
}

export function runSettings() {
  for (const key of ["conf", "iou"]) {
    bind(
      key,
      (input) => input.valueAsNumber,
      (input, value) => {
        input.value = value;
        input.nextElementSibling.value = value.toFixed(2);
      },
    );
  }
  bind(
    "boxes",
    (input) => input.value,
    (input, value) => (input.value = value),
  );
  bind(
    "overlay",
    (input) => Number(input.value),
    (input, value) => (input.value = value),
  );
  bind(
    "labels",
    (input) => input.checked,
    (input, value) => (input.checked = value),
  );
  watch(["picture"], () => (byId("labels-choice").hidden = !state.picture?.labelled));
}
