// Everything that the user has chosen, in one place. Parts of the page change it with `set` and follow it with `watch`.

import { get } from "./api.js";
import { clamp } from "./dom.js";

/** What the server said at the start: its models, data sets, layers, colours and limits. */
export const app = await get("start");

export const DEFAULT_WINDOW = 320; // two cores turn this much at over ten frames a second

export const state = {
  page: "explore",
  picture: null, // { id, name, width, height, paper, overview }
  centre: [0, 0], // of the window, in the picture's pixels
  scale: 1,
  windowSide: DEFAULT_WINDOW, // in the models' pixels
  models: app.models,
  modelChoices: app.modelChoices,
  datasets: app.datasets,
  turns: [1, 1],
  angle: 0,
  shift: [0, 0],
  conf: 0.25,
  iou: Math.max(...app.models.map((model) => model.iou)),
  boxes: "after",
  overlay: 0,
  labels: false,
  selection: null, // { x, y, stride } or { x, y, size, angle }, in the upright picture
  className: null,
  hover: null, // { x, y, stride }, in the turned picture
  view: "grids",
  layer: app.defaultLayer,
  filterLayer: Object.keys(app.layers)[0],
  sheetLayers: [],
  field: null,
  filterField: 0,
  target: "score",
  signed: true,
  closeUp: true,
  stabilised: false,
  axis: "x",
  shown: null, // the last frame: { question, answer, models, image, cells }
};

const watchers = [];

export function set(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const [keys, react] of watchers) if (keys.some((key) => changed.includes(key))) react();
}

/** Call `react` now, and whenever one of `keys` changes. */
export function watch(keys, react) {
  watchers.push([keys, react]);
  react();
}

/** The part of the picture that the models see: left, top, width, height. */
export function crop() {
  const { picture, centre, scale, windowSide } = state;
  const sides = [picture.width, picture.height];
  const size = sides.map((side) => clamp(Math.floor(windowSide / scale + 1e-6), 1, side));
  return [
    ...sides.map((side, axis) => clamp(Math.round(centre[axis] - size[axis] / 2), 0, side - size[axis])),
    ...size,
  ];
}

export const familyOf = (id) => /^(digits|aerial)-(yolo|eq)(-aug)?$/.exec(id)?.[1];

/** The shipped digit models know only white on black, so they are shown writing on paper inverted. */
export const seenId = (picture, models) =>
  picture.paper && models.every(({ id }) => familyOf(id) === "digits") ? `inverted:${picture.id}` : picture.id;

export const WINDOW_KEYS = ["picture", "centre", "scale", "windowSide"];
export const FRAME_KEYS = [
  ...WINDOW_KEYS,
  "models",
  "turns",
  "angle",
  "shift",
  "conf",
  "iou",
  "labels",
  "selection",
  "className",
];

export function frameQuestion() {
  const { picture, scale, models, angle, shift, turns, conf, iou, labels, selection, className } = state;
  return {
    picture: seenId(picture, models),
    crop: crop(),
    scale,
    models: models.map((model) => model.id),
    angle,
    shift,
    turns,
    conf,
    iou,
    labels,
    selection,
    class_name: className,
  };
}
