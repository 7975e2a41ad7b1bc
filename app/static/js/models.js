// Choosing the two models, and bringing one's own.

import { get, post, send } from "./api.js";
import { byId } from "./dom.js";
import { complain } from "./notice.js";
import { refit } from "./scenes/pictures.js";
import { app, set, state } from "./state.js";

const described = new Map(app.models.map((model) => [model.id, model]));
let chosenByHand = false;
let latestChoice = 0;

export const familyOf = (id) => /^(digits|aerial)-(yolo|eq)(-aug)?$/.exec(id)?.[1];
export const pairOf = (family) => [`${family}-yolo`, `${family}-eq`];

export async function describe(ids) {
  for (const id of ids) if (!described.has(id)) described.set(id, await get(`models/${encodeURIComponent(id)}`));
  return ids.map((id) => described.get(id));
}

/** The changes of state that go with other models. */
export function switchingTo(models) {
  if (models.every((model, index) => model === state.models[index])) return {};
  const usualIou = (pair) => Math.max(...pair.map((model) => model.iou));
  return { models, className: null, field: null, iou: state.iou === usualIou(state.models) ? usualIou(models) : state.iou };
}

/** The pair for a new scene. One's own models stay; so do shipped ones that suit it, or that were picked for an upload. */
export function modelsFor(family, { isSample }) {
  const ids = state.models.map((model) => model.id);
  const keep = ids.some((id) => !familyOf(id)) || ids.every((id) => familyOf(id) === family) || (chosenByHand && !isSample && ids.some((id) => familyOf(id) === family));
  return keep ? ids : pairOf(family);
}

export async function chooseModels(ids, { byHand = false } = {}) {
  const choice = ++latestChoice;
  try {
    const models = await describe(ids);
    if (choice !== latestChoice) return;
    const newTask = models.some((model, index) => model !== state.models[index] && (model.letterbox || String(model.classes) !== String(state.models[index].classes)));
    chosenByHand ||= byHand;
    set(switchingTo(models));
    if (newTask) refit({ keepSelection: true });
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
    else chooseModels([model.id, state.models[1].id], { byHand: true });
  } catch (error) {
    status.className = "failed";
    status.textContent = error.message;
    if (!dialog.open) complain(error);
  }
}

export function uploadFile(path, file, signal) {
  if (file.size > app.limits.upload) throw new Error(`${file.name} is too large: an upload may have ${app.limits.upload / 1e9} GB.`);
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
