// Choosing the two models, and bringing one's own.

import { get, post, send } from "./api.js";
import { byId } from "./dom.js";
import { complain } from "./notice.js";
import { refit, sceneSettled, showPicture } from "./scenes/pictures.js";
import { app, familyOf, set, state } from "./state.js";

const described = new Map(app.models.map((model) => [model.id, model]));

export async function describe(ids) {
  for (const id of ids) if (!described.has(id)) described.set(id, await get(`models/${encodeURIComponent(id)}`));
  return ids.map((id) => described.get(id));
}

/** The changes of state that go with other models. */
export function switchingTo(models) {
  if (models.every((model, index) => model === state.models[index])) return {};
  const usualIou = (pair) => Math.max(...pair.map((model) => model.iou));
  return {
    models,
    className: null,
    field: null,
    filterField: 0,
    iou: state.iou === usualIou(state.models) ? usualIou(models) : state.iou,
  };
}

const sampleFamilyOf = (model) => (model.classes.join("") === "0123456789" ? "digits" : "aerial");

/** The pair for a new scene. One's own model stays. A shipped one follows a sample, or else the own model, or else the picture. */
export function modelsFor(family, { isSample }) {
  const own = state.models.find(({ id }) => !familyOf(id));
  const wanted = own && !isSample ? sampleFamilyOf(own) : family;
  return state.models.map(({ id }, index) =>
    !familyOf(id) || familyOf(id) === wanted ? id : `${wanted}-${["yolo", "eq"][index]}`,
  );
}

export async function chooseModel(index, id) {
  try {
    const [model] = await describe([id]);
    await sceneSettled();
    const old = state.models[index];
    set(switchingTo(state.models.with(index, model)));
    const family = sampleFamilyOf(model);
    const sample = /^(digits|aerial)(:\d+)?$/.exec(state.picture.id)?.[1];
    if (!familyOf(id) && sample && sample !== family) await showPicture(family === "digits" ? "digits:0" : "aerial");
    else if (model.letterbox !== old.letterbox || String(model.classes) !== String(old.classes)) await refit();
  } catch (error) {
    complain(error);
  }
}

const [dialog, status, fileInput] = ["model-dialog", "model-status", "model-file"].map(byId);

/** Open the dialog, and give the new model's id, or nothing if it is closed without one. */
export function askForModel() {
  dialog.returnValue = status.textContent = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

async function add(name, load) {
  status.className = "";
  status.textContent = `Loading ${name}…`;
  try {
    const model = await load();
    described.set(model.id, model);
    set({ modelChoices: [{ id: model.id, name: model.name }, ...state.modelChoices] });
    if (dialog.open) dialog.close(model.id);
    else chooseModel(0, model.id);
  } catch (error) {
    status.className = "failed";
    status.textContent = error.message;
    if (!dialog.open) complain(error);
  }
}

export function uploadFile(path, file, signal) {
  if (file.size > app.limits.upload)
    throw new Error(`${file.name} is too large: an upload may have ${app.limits.upload / 1e9} GB.`);
  return send(`${path}?name=${encodeURIComponent(file.name)}`, file, signal);
}

export const addModelFile = (file) => add(file.name, () => uploadFile("models", file));

export function runModelDialog() {
  byId("model-upload").addEventListener("click", () => fileInput.click());
  fileInput.addEventListener("change", () => {
    if (fileInput.files.length) addModelFile(fileInput.files[0]);
    fileInput.value = "";
  });
  const form = byId("model-download");
  form.hidden = !app.local;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const address = form.elements.address.value;
    add(address, () => post("models/download", { address }));
  });
}
