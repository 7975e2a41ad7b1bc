// Changing the picture. Nothing changes on the page until the new one is ready, so a bad file leaves the last good one.

import { get, getImage, job } from "../api.js";
import { byId } from "../dom.js";
import { addModelFile, describe, modelsFor, switchingTo, uploadFile } from "../models.js";
import { clearNotice, complain, inform } from "../notice.js";
import { DEFAULT_WINDOW, app, seenId, set, state, watch } from "../state.js";

const MODEL_FILE = /\.(pt|safetensors)$/i;
let loading = new AbortController();
let latestChange = null;

/** Resolves once no change of scene is on its way. */
export async function sceneSettled() {
  for (let awaited = null; awaited !== latestChange;) await (awaited = latestChange);
}

/** Run one change of scene, in place of any that is still on its way. Gives whether it worked. */
function change(work) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  const apply = (changes) => {
    signal.throwIfAborted();
    clearNotice();
    set(changes);
    return true;
  };
  latestChange = work(signal)
    .then(apply)
    .catch((error) => {
      if (!signal.aborted) complain(error);
      return false;
    });
  return latestChange;
}

async function fit(picture, models, signal, { search = false, scale, centre } = {}) {
  const letterbox = Math.max(...models.map((model) => model.letterbox ?? 0));
  const windowSide = search ? state.windowSide : Math.min(letterbox || DEFAULT_WINDOW, app.limits.window);
  if (scale) return { scale, windowSide, centre: centre ?? [picture.width / 2, picture.height / 2] };
  const onStatus = ({ progress }) =>
    inform(`Looking for the scale at which the models see most… ${Math.round(100 * progress)}%`);
  const best = await job(
    "fit",
    { picture: seenId(picture, models), models: models.map((model) => model.id), side: windowSide, search },
    { signal, onStatus },
  );
  return { scale: best.scale, windowSide, centre: [best.x, best.y] };
}

async function sceneOf(about, signal, { ids, isSample = false, ...place }) {
  const [overview, models] = await Promise.all([
    getImage(`pictures/${encodeURIComponent(about.id)}/pixels`),
    describe(ids ?? modelsFor(about.ink || about.paper ? "digits" : "aerial", { isSample })),
  ]);
  const picture = { ...about, overview };
  return {
    picture,
    ...switchingTo(models),
    ...(await fit(picture, models, signal, place)),
    selection: null,
    className: null,
    shift: [0, 0],
  };
}

/** Show a sample or a data set's picture. `options` may fix the models' `ids`, the `scale`, the `centre`, and more `changes`. */
export function showPicture(id, { changes = {}, ...options } = {}) {
  const isSample = /^(digits:|aerial$)/.test(id);
  const isGenerated = /^(digits|od-mnist):/.test(id); // drawn at the size that the digit models know
  return change(async (signal) => {
    const about = await get(`pictures/${encodeURIComponent(id)}`);
    return {
      ...(await sceneOf(about, signal, { isSample, ...options, scale: options.scale ?? (isGenerated ? 1 : null) })),
      ...changes,
    };
  });
}

export function showFile(file, options = {}) {
  return change(async (signal) => {
    inform(`Reading ${file.name}…`);
    return sceneOf({ ...(await uploadFile("pictures", file, signal)), file }, signal, options);
  });
}

export function refit({ search = false } = {}) {
  return change(async (signal) => ({
    ...(await fit(state.picture, state.models, signal, { search })),
    selection: null,
  }));
}

/** The server keeps only the newest uploads. The browser still has the file, so the visitor need not notice. */
export async function uploadAgain(id) {
  const { picture } = state;
  if (!id.endsWith(picture.id)) return true;
  const again = picture.file && (await uploadFile("pictures", picture.file).catch(() => null));
  if (again && state.picture === picture) set({ picture: { ...picture, id: again.id } });
  return Boolean(again);
}

function take(files) {
  if (files.length) (MODEL_FILE.test(files[0].name) ? addModelFile : showFile)(files[0]);
}

export function runScenes() {
  const [digits, aerial, fileInput] = ["scene-digits", "scene-aerial", "picture-file"].map(byId);
  digits.addEventListener("click", () =>
    showPicture(`digits:${Number(/^digits:(\d+)/.exec(state.picture?.id)?.[1] ?? -1) + 1}`),
  );
  aerial.addEventListener("click", () => showPicture("aerial"));
  byId("scene-upload").addEventListener("click", () => fileInput.click());
  fileInput.addEventListener("change", () => {
    take(fileInput.files);
    fileInput.value = "";
  });
  addEventListener("paste", (event) => take(event.clipboardData.files));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer.files);
  });

  watch(["picture", "models"], () => {
    const { id = "", name, width, height } = state.picture ?? {};
    digits.setAttribute("aria-pressed", id.startsWith("digits:"));
    aerial.setAttribute("aria-pressed", id === "aerial");
    byId("scene-name").textContent =
      id &&
      `${id === "aerial" ? "Photo: Public Lab" : name} · ${width}×${height}${seenId(state.picture, state.models) === id ? "" : ", inverted for the digit models"}`;
  });
}
