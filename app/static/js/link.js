// Links: the page's state for a shipped sample, and an audit's pointer to one object of the open data set.

import { get } from "./api.js";
import { byId, clamp } from "./dom.js";
import { turnTo } from "./live/angle.js";
import { complain, inform } from "./notice.js";
import { showPicture } from "./scenes/pictures.js";
import { app, familyOf, set, state } from "./state.js";
import { VIEWS } from "./views/catalogue.js";

const SAMPLE = /^(digits:\d+|od-mnist:\d+|aerial)$/;

const oneOf = (values) => (text) => values.find((value) => String(value) === text);
const within = (low, high) => (text) =>
  text && Number.isFinite(Number(text)) ? clamp(Number(text), low, high) : undefined;
const numbers = (text, ...counts) => {
  const values = (text ?? "").split(",").map((part) => (part ? Number(part) : NaN));
  return counts.includes(values.length) && values.every(Number.isFinite) ? values : undefined;
};
const layers = Object.keys(app.layers);

/** How each plain value is read back. A value that is not valid is left as it was. */
const READERS = {
  view: oneOf(Object.keys(VIEWS)),
  layer: oneOf(layers),
  filterLayer: oneOf(layers),
  sheetLayers: (text) =>
    text
      ?.split(",")
      .filter((layer) => layers.includes(layer))
      .slice(0, 4),
  target: oneOf(app.targets),
  field: oneOf([...Array(80).keys()]),
  className: (text) => text || undefined,
  conf: within(0.01, 1),
  iou: within(0, 1),
  boxes: oneOf(["after", "before", "oriented"]),
  overlay: oneOf([0, 8, 16, 32]),
  signed: oneOf([true, false]),
  closeUp: oneOf([true, false]),
  stabilised: oneOf([true, false]),
  axis: oneOf(["x", "y"]),
  shift: (text) => numbers(text, 2)?.map((by) => clamp(Math.round(by), -app.limits.shift, app.limits.shift)),
  filterField: oneOf([...Array(80).keys()]),
  windowSide: within(32, app.limits.window),
  turns: (text) => numbers(text, 2)?.map((count) => ([4, 8].includes(count) ? count : 1)),
};

function currentLink() {
  const { picture, models, selection, angle, scale, centre } = state;
  const values = {
    scene: picture.id,
    left: models[0].id,
    right: models[1].id,
    angle,
    scale,
    centre: centre.map((each) => each.toFixed(1)),
  };
  if (selection) {
    const { x, y, stride, size } = selection;
    values[stride ? "cell" : "object"] = [x, y, ...(stride ? [stride] : [...size, selection.angle])].map((each) =>
      Number(each.toFixed(2)),
    );
  }
  for (const key of Object.keys(READERS)) if (state[key] !== null && String(state[key])) values[key] = state[key];
  return `${location.origin}${location.pathname}#${String(new URLSearchParams(values)).replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}

function selectionIn(values) {
  const [cell, object, box] = [
    numbers(values.get("cell"), 3),
    numbers(values.get("object"), 5),
    numbers(values.get("box"), 4),
  ];
  if (cell && [8, 16, 32].includes(cell[2])) return { x: cell[0], y: cell[1], stride: cell[2] };
  if (object) return { x: object[0], y: object[1], size: object.slice(2, 4), angle: clamp(object[4], 0, 360) };
  return box
    ? { x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2, size: [box[2] - box[0], box[3] - box[1]], angle: 0 }
    : null;
}

/** Find the picture, and put the model that an audit's link names on the page. */
async function auditedScene(values, datasetId) {
  const name = values.get("item");
  for (const dataset of state.datasets.filter(({ id }) => !datasetId || id === datasetId)) {
    const [item] = (await get(`datasets/${dataset.id}/items?name=${encodeURIComponent(name)}`)).items;
    if (!item) continue;
    const ids = state.models.map((model) => model.id);
    const modelName = values.get("model")?.split(/[\\/]/).at(-1);
    const known = state.modelChoices.find((choice) => choice.name === modelName)?.id;
    if (known && !state.models.some((model) => model.name === modelName)) {
      const family = familyOf(known);
      ids.splice(0, 2, known, family ? `${family}-${known.includes("-eq") ? "yolo" : "eq"}` : ids[1]);
    }
    return { id: `${dataset.id}:${item.index}`, ids };
  }
  throw new Error(`No open data set has the picture ${name}. Start the app with the command that the report gives.`);
}

/** Set the page up as a link's fragment says, or as it first opens. */
export async function openLink(fragment, datasetId) {
  const values = new URLSearchParams(fragment.replace(/^#/, ""));
  const selection = selectionIn(values);
  const changes = { selection };
  for (const [key, read] of Object.entries(READERS))
    if (read(values.get(key)) !== undefined) changes[key] = read(values.get(key));
  let scene = {
    id: values.get("scene") ?? app.picture,
    ids: ["left", "right"].map((side, index) => values.get(side) ?? state.models[index].id),
  };
  if (values.has("scene") && !values.has("left") && !values.has("right")) scene.ids = undefined;
  let failure = null;
  if (values.has("item")) {
    scene = await auditedScene(values, datasetId).catch((error) => ((failure = error), scene));
    Object.assign(changes, failure ? { selection: null } : { view: "circle", labels: true });
  }
  const centre = numbers(values.get("centre"), 2) ?? (selection ? [selection.x, selection.y] : undefined);
  const scale = failure ? undefined : within(1e-3, 100)(values.get("scale"));
  set({ page: "explore" });
  if (values.has("angle")) turnTo(within(-1e6, 1e6)(values.get("angle")) ?? 0);
  if (!(await showPicture(scene.id, { ids: scene.ids, scale, centre, changes })) && !state.picture && fragment) {
    await showPicture(app.picture);
    failure = new Error("The link names a scene or a model that this app does not have.");
  }
  if (failure) complain(failure);
}

export function runLinks() {
  addEventListener("hashchange", () => openLink(location.hash));
  byId("copy-link").addEventListener("click", async () => {
    if (!SAMPLE.test(state.picture?.id) || !state.models.every((model) => familyOf(model.id))) {
      return inform("A link holds shipped samples and models only. Your own stay on this machine.", 6);
    }
    history.replaceState(null, "", currentLink());
    const copied = await navigator.clipboard?.writeText(location.href).then(
      () => true,
      () => false,
    );
    inform(copied ? "Link copied." : "The link is in the address bar.", 3);
  });
  return openLink(location.hash);
}
