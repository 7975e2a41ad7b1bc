// The right-hand side: choosing a view, fetching it without holding up the slider, and saving it.

import { job } from "../api.js";
import { byId, html } from "../dom.js";
import { complain } from "../notice.js";
import { FRAME_KEYS, crop, frameQuestion, set, state, watch } from "../state.js";
import { GROUPS, VIEWS } from "./catalogue.js";
import { moveMarkers } from "./chart.js";
import { CONTROLS } from "./controls.js";
import { gridsView } from "./grids.js";
import { drawSheet, fitInto } from "./sheet.js";

const OPTION_KEYS = [
  "view",
  "layer",
  "filterLayer",
  "filterField",
  "sheetLayers",
  "field",
  "target",
  "signed",
  "closeUp",
  "stabilised",
  "axis",
];
const QUICK_MILLISECONDS = 220; // a view that comes faster than this follows a drag; a slower one waits for a pause
const PAUSE_MILLISECONDS = 250;

const [body, controls, progressBox, saveBox] = ["view", "view-controls", "view-progress", "save-progress"].map(byId);
const grids = gridsView();
let wanted = null; // what the view on show, or on its way, depends on
let running = null;
let saving = null;
let waiting;
let isQuick = false;
let chosen = {};

function viewQuestion() {
  const { view, target, signed, closeUp, stabilised, axis, picture, datasets } = state;
  const { controls: own, follows } = VIEWS[view];
  const layers = own.includes("sheetLayers")
    ? state.sheetLayers
    : [view === "filters" ? state.filterLayer : state.layer];
  const suits = (dataset) =>
    dataset.labelled && state.models.every((model) => model.classes.some((name) => dataset.classes.includes(name)));
  const dataset = datasets.find(({ id }) => picture.id.startsWith(`${id}:`)) ?? datasets.find(suits);
  const frame = { ...frameQuestion(), shift: follows.includes("shift") ? state.shift : [0, 0] };
  const field = view === "filters" ? state.filterField : state.field;
  return { frame, view, layers, target, field, signed, close_up: closeUp, stabilised, axis, dataset: dataset?.id };
}

function dependencies() {
  const { controls: own, follows } = VIEWS[state.view];
  const values = [...own, ...follows].map((key) => state[key]);
  return JSON.stringify([
    state.view,
    state.picture.id,
    crop(),
    state.scale,
    state.models.map((model) => model.id),
    values,
  ]);
}

/** Run a job under one of the two progress rows, whose button cancels it. */
async function withProgress(question, row, controller) {
  const onStatus = ({ progress }) => {
    const bar = row.querySelector("progress");
    if (progress) bar.value = progress;
    else bar.removeAttribute("value");
    row.hidden = isQuick && !question.save && !progress;
  };
  try {
    return await job("view", question, { signal: controller.signal, onStatus });
  } finally {
    row.hidden = true;
  }
}

function show(content, angle) {
  body.replaceChildren(content);
  fitInto(body);
  body.classList.remove("stale");
  Object.assign(body.dataset, { view: state.view, viewAngle: angle });
}

const showMessage = (...parts) =>
  show(html("div", { class: "sheet" }, html("p", { class: "notice" }, ...parts)), state.angle);

async function fetchView() {
  const [question, asked, started] = [viewQuestion(), wanted, performance.now()];
  running?.abort();
  const mine = (running = new AbortController());
  try {
    const sheet = await withProgress(question, progressBox, mine).finally(() => running === mine && (running = null));
    isQuick = performance.now() - started < QUICK_MILLISECONDS;
    show(drawSheet(sheet, body), question.frame.angle);
    moveMarkers();
    byId("save").querySelector("[data-save=csv]").disabled = !body.querySelector(".chart");
    if (JSON.stringify(chosen) !== JSON.stringify(sheet.chosen)) {
      chosen = sheet.chosen;
      showControls();
    }
  } catch (error) {
    if (error.name === "AbortError") return;
    showMessage(error.message);
  }
  if (wanted !== asked) start();
}

function start() {
  body.classList.add("stale");
  clearTimeout(waiting);
  if (isQuick && running) return; // it looks again when it ends
  running?.abort();
  waiting = setTimeout(fetchView, isQuick || body.dataset.view !== state.view ? 0 : PAUSE_MILLISECONDS);
}

function refresh() {
  if (!state.picture) return;
  moveMarkers();
  if (state.view === "grids" || wanted === dependencies()) return;
  wanted = dependencies();
  start();
}

function showControls() {
  const focused =
    controls.contains(document.activeElement) &&
    [...controls.querySelectorAll("select, input, button")].indexOf(document.activeElement);
  controls.replaceChildren(...VIEWS[state.view].controls.map((name) => CONTROLS[name](chosen)));
  if (focused !== false) controls.querySelectorAll("select, input, button")[focused]?.focus();
}

function showTabs() {
  const tab = (text, view, pressed) =>
    html("button", { "aria-pressed": pressed, onclick: () => set({ view, shift: [0, 0] }) }, text);
  const siblings = Object.entries(Object.values(GROUPS).find((views) => state.view in views));
  const hadFocus = document.activeElement?.closest("#groups, #views");
  byId("groups").replaceChildren(
    ...Object.entries(GROUPS).map(([name, views]) => tab(name, Object.keys(views)[0], state.view in views)),
  );
  byId("views").replaceChildren(
    ...(siblings.length > 1 ? siblings : []).map(([view, { title }]) => tab(title, view, view === state.view)),
  );
  hadFocus?.querySelector("[aria-pressed=true]")?.focus();

  running?.abort();
  clearTimeout(waiting);
  [wanted, isQuick, chosen] = [null, false, {}];
  delete body.dataset.view;
  body.replaceChildren();
  byId("save").querySelector("[data-save=csv]").disabled = true;
  if (state.view === "grids") show(grids, "");
}

async function save(kind) {
  const name = `eqyolo-${kind === "gif" ? "turn" : state.view}.${kind}`;
  saving?.abort();
  saving = new AbortController();
  try {
    const { file } = await withProgress({ ...viewQuestion(), save: kind }, saveBox, saving);
    const href = URL.createObjectURL(new Blob([Uint8Array.from(atob(file), (letter) => letter.charCodeAt(0))]));
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    complain(error);
  }
}

export function runInspector() {
  new ResizeObserver(() => fitInto(body)).observe(body, { box: "border-box" });
  watch(["view"], showTabs);
  watch([...OPTION_KEYS, "models", "className"], showControls);
  watch([...FRAME_KEYS, ...OPTION_KEYS, "datasets"], refresh);
  watch(["shift"], () => {
    const slider = byId("shift");
    if (!slider) return;
    slider.value = state.shift[0] + state.shift[1];
    slider.nextElementSibling.value = `${slider.value} px`;
  });
  progressBox.querySelector("button").addEventListener("click", () => {
    running?.abort();
    showMessage("Cancelled. ", html("button", { class: "link", onclick: start }, "Run it again"));
  });
  saveBox.querySelector("button").addEventListener("click", () => saving.abort());
  for (const button of byId("save").querySelectorAll("button"))
    button.addEventListener("click", () => save(button.dataset.save));
}
