// The controls above a view.

import { html, setOptions } from "../dom.js";
import { turnTo } from "../live/angle.js";
import { app, set, state } from "../state.js";
import { VIEWS } from "./catalogue.js";

const same = (values) => values.map((value) => [value, value]);
const LAYERS = same(Object.keys(app.layers));
const SHORT_LAYERS = LAYERS.map(([layer]) => [layer, layer.replace("backbone.", "")]);

const choice = (label, pairs, value, onChange) =>
  setOptions(html("select", { "aria-label": label, onchange: (event) => onChange(event.target.value) }), pairs, value);
const labelledChoice = (label, ...rest) => html("label", {}, label, choice(label, ...rest));

function tick(label, key) {
  const input = html("input", { type: "checkbox", onchange: () => set({ [key]: input.checked }) });
  input.checked = state[key];
  return html("label", {}, input, label);
}

/** `share` is how much of the layer's channels the fields are counted in. */
function fieldChoice(key, value, layer, models, share = 1) {
  const channels = Math.min(...models.map((model) => model.channels[app.layers[layer]]));
  const count = (channels * share) / (layer.startsWith("neck.down") ? 16 : 8); // the neck's downsampling keeps its input's channels
  return labelledChoice("Field", same([...Array(Math.floor(count)).keys()]), value, (field) =>
    set({ [key]: Number(field) }),
  );
}

function shiftBy() {
  const along = Number(state.axis === "y");
  const shown = html("output", {}, `${state.shift[along]} px`);
  const oninput = () => set({ shift: along ? [0, input.valueAsNumber] : [input.valueAsNumber, 0] });
  const input = html("input", {
    id: "shift",
    type: "range",
    min: -app.limits.shift,
    max: app.limits.shift,
    value: state.shift[along],
    oninput,
  });
  return html("label", {}, "Shift the picture", input, shown);
}

/** Each takes what the last sheet settled, for the options that were left open. */
export const CONTROLS = {
  layer: () => labelledChoice("Layer", LAYERS, state.layer, (layer) => set({ layer, field: null })),
  filterLayer: () =>
    labelledChoice("Layer", LAYERS, state.filterLayer, (filterLayer) => set({ filterLayer, filterField: 0 })),
  field: (chosen) =>
    fieldChoice("field", state.field ?? chosen.field ?? 0, state.layer, [
      state.models.findLast((model) => model.orientations) ?? state.models[1],
    ]),
  // The spatial filters inside a C2f block make half of the block's channels, and so does SPPF's first 1×1.
  filterField: () =>
    fieldChoice(
      "filterField",
      state.filterField,
      state.filterLayer,
      state.models,
      /stage|merge|out|sppf/.test(state.filterLayer) ? 0.5 : 1,
    ),
  target: () => labelledChoice("Output", same(app.targets), state.target, (target) => set({ target })),
  className: () => {
    if (VIEWS[state.view].controls.includes("target") && state.target !== "class") return ""; // no other output depends on it
    const names = [...new Set(state.models.flatMap((model) => model.classes))];
    return labelledChoice("Class", [["", "its best"], ...same(names)], state.className ?? "", (name) =>
      set({ className: name || null }),
    );
  },
  sheetLayers: (chosen) => {
    const layers = state.sheetLayers.length ? state.sheetLayers : (chosen.layers ?? []);
    const swap = (row, layer) =>
      layers.map((old, place) => (place === row ? layer : old === layer ? layers[row] : old));
    return html(
      "div",
      { class: "layers" },
      layers.map((layer, row) =>
        choice(`Layer ${row + 1}`, SHORT_LAYERS, layer, (picked) => set({ sheetLayers: swap(row, picked) })),
      ),
    );
  },
  signed: () => tick("Signed", "signed"),
  closeUp: () => tick("Close-up", "closeUp"),
  stabilised: () => tick("Stabilised", "stabilised"),
  axis: () =>
    choice(
      "Direction",
      [
        ["x", "sideways"],
        ["y", "up and down"],
      ],
      state.axis,
      (axis) => set({ axis, shift: [0, 0] }),
    ),
  shiftBy,
  worst: ({ worst_angle: angle }) =>
    html(
      "button",
      { class: "small", disabled: angle === undefined ? "" : null, onclick: () => turnTo(angle) },
      "Go to the worst angle",
    ),
};
