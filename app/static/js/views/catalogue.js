// The inspector's views. `follows` lists what a view depends on, beside the picture, the models and its own controls.

import { set, state } from "../state.js";

const SELECTED = ["angle", "shift", "selection"];
const ONE_MAP = ["layer", "target", "className"];

export const GROUPS = {
  Confidence: {
    grids: { title: "Grids", controls: [], follows: [] },
    shift: { title: "Shift", controls: ["axis", "shiftBy"], follows: ["angle", "selection", "conf"] },
  },
  Orientation: {
    channels: { title: "8 channels", controls: ["layer", "field", "stabilised", "closeUp"], follows: SELECTED },
    strongest: { title: "Strongest", controls: ["layer", "field", "closeUp"], follows: SELECTED },
    filters: { title: "Filters", controls: ["filterLayer", "filterField"], follows: [] },
    equivariance: { title: "Error by layer", controls: ["layer"], follows: ["angle"] },
  },
  "Grad-CAM": {
    map: { title: "Map", controls: [...ONE_MAP, "signed"], follows: SELECTED },
    saliency: { title: "Sheet", controls: ["className", "signed", "closeUp", "sheetLayers"], follows: SELECTED },
    average: {
      title: "Average",
      controls: ["className", "signed", "closeUp", "sheetLayers"],
      follows: [...SELECTED, "datasets"],
    },
    deletion: { title: "Deletion", controls: ONE_MAP, follows: SELECTED },
    randomisation: { title: "Scrambled", controls: [...ONE_MAP, "signed"], follows: SELECTED },
    consistency: { title: "Turned back", controls: [...ONE_MAP, "closeUp"], follows: SELECTED },
  },
  "360°": {
    circle: { title: "One object", controls: ["className", "worst"], follows: ["selection", "conf"] },
  },
  Cost: {
    costs: { title: "By layer", controls: [], follows: [] },
  },
};

export const VIEWS = Object.assign({}, ...Object.values(GROUPS));

/** Select a cell or an object for every view. From a view that shows no selection, go to its Grad-CAM. */
export function select(selection) {
  set({ selection, view: VIEWS[state.view].follows.includes("selection") ? state.view : "map" });
}
