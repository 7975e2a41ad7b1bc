// The Audit tab.

import { job } from "./api.js";
import { byId, html, setOptions } from "./dom.js";
import { openLink } from "./link.js";
import { askForModel } from "./models.js";
import { clearNotice, complain } from "./notice.js";
import { datasetOptions } from "./scenes/gallery.js";
import { state, watch } from "./state.js";

const FILES = ["report.html", "audit.json", "audit.csv"];

const [first, second, data, progressBox, messages] = ["first", "second", "data", "progress", "messages"].map((name) =>
  byId(`audit-${name}`),
);
let running = null;

function renames() {
  const lines = byId("audit-map")
    .value.split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  return Object.fromEntries(
    lines.map((line) => {
      const divide = line.indexOf("=", 1);
      if (divide < 0) throw new Error(`Write each pair of classes as MODEL=DATA, not '${line}'.`);
      return [line.slice(0, divide).trim(), line.slice(divide + 1).trim()];
    }),
  );
}

function showReport(id, datasetId) {
  const report = html("iframe", { src: `audits/${id}/report.html`, title: "Audit report" });
  // Open an object in this very page, where uploaded models and data sets are already loaded.
  report.addEventListener("load", () =>
    report.contentDocument.addEventListener("click", (event) => {
      const link = event.target.closest("a.app-link");
      if (!link) return;
      event.preventDefault();
      openLink(link.hash, datasetId);
    }),
  );
  byId("audit-report").replaceChildren(report);
  byId("audit-files").replaceChildren(
    "Save",
    ...FILES.map((name) => html("a", { href: `audits/${id}/${name}`, download: name }, name)),
  );
}

async function run() {
  running?.abort();
  const mine = (running = new AbortController());
  const bar = progressBox.querySelector("progress");
  const onStatus = (status) => {
    bar.value = status.progress;
    if (messages.children.length !== status.messages.length)
      messages.replaceChildren(...status.messages.map((line) => html("p", {}, line)));
  };
  clearNotice();
  onStatus({ progress: 0, messages: [] });
  progressBox.hidden = false;
  try {
    const [step, limit, scale] = ["step", "limit", "scale"].map((name) => Number(byId(`audit-${name}`).value) || null);
    const question = {
      models: [first.value, second.value].filter(Boolean),
      dataset: data.value,
      step,
      limit,
      scale,
      renames: renames(),
    };
    showReport((await job("audit", question, { signal: mine.signal, onStatus })).id, question.dataset);
  } catch (error) {
    const advice = "Add a data set's folder, or pair them under “Classes named differently”.";
    complain({ name: error.name, message: error.message.replace("Pair them with --map MODEL=DATA.", advice) });
  }
  if (running === mine) progressBox.hidden = true;
}

export function runAudit() {
  watch(["models", "modelChoices"], () => {
    const pairs = state.modelChoices.map(({ id, name }) => [id, name]);
    setOptions(first, pairs, state.models[0].id);
    setOptions(second, [["", "none"], ...pairs], state.models[1].id);
  });
  watch(["datasets"], () => setOptions(data, datasetOptions(), state.datasets[0].id));
  byId("audit-add-model").addEventListener("click", async () => {
    const id = await askForModel();
    if (id) [first.value, second.value] = [id, ""];
  });
  byId("audit-form").addEventListener("submit", (event) => {
    event.preventDefault();
    run();
  });
  progressBox.querySelector("button").addEventListener("click", () => running.abort());
}
