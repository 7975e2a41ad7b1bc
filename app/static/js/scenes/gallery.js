// Browsing a data set's pictures, and adding a data set from a folder.

import { get, post, send } from "../api.js";
import { classColour } from "../colours.js";
import { byId, counted, html, setOptions, svg } from "../dom.js";
import { complain, inform } from "../notice.js";
import { app, set, state, watch } from "../state.js";
import { showPicture } from "./pictures.js";

const UPLOADS_AT_ONCE = 4;
const UNWANTED = /(^|\/)\.|\.(pt|cache|zip|npy|mp4|onnx|safetensors)$/i;

const [dialog, grid, choice, labels] = ["gallery-dialog", "gallery", "gallery-data", "gallery-labels"].map(byId);
let page = 0;

export const datasetOptions = () =>
  state.datasets.map(({ id, name, count }) => [id, `${name}, ${counted(count, "picture")}`]);

function thumbnail(dataset, { index, name, width, height, boxes, labels: names }) {
  const id = `${dataset.id}:${index}`;
  const outlines = boxes.map(([x, y, right, bottom], place) =>
    svg(
      "rect",
      { x, y, width: right - x, height: bottom - y, stroke: classColour(names[place], dataset.classes) },
      svg("title", {}, names[place]),
    ),
  );
  const onclick = () => {
    dialog.close();
    showPicture(id, { changes: { labels: labels.checked } });
  };
  const image = svg("image", { href: `api/pictures/${encodeURIComponent(id)}/pixels?thumbnail`, width, height });
  return html(
    "button",
    { title: name, onclick },
    svg("svg", { viewBox: `0 0 ${width} ${height}` }, image, outlines),
    name,
  );
}

async function showPage(wanted) {
  const dataset = state.datasets.find(({ id }) => id === choice.value);
  try {
    const { items, pages } = await get(`datasets/${dataset.id}/items?page=${wanted}`);
    page = wanted;
    grid.replaceChildren(...items.map((item) => thumbnail(dataset, item)));
    byId("gallery-notes").textContent = dataset.notes.join(" ");
    byId("gallery-page").textContent = `${page + 1} of ${pages}`;
    byId("gallery-back").disabled = page === 0;
    byId("gallery-next").disabled = page + 1 >= pages;
  } catch (error) {
    dialog.close();
    complain(error);
  }
}

async function addFolder(chosen) {
  const files = chosen.filter((file) => !UNWANTED.test(file.webkitRelativePath));
  if (!files.length) throw new Error("That folder holds no pictures.");
  const { id } = await post("folders");
  const waiting = [...files];
  const worker = async () => {
    for (let file = waiting.pop(); file; file = waiting.pop()) {
      inform(`Reading file ${files.length - waiting.length} of ${files.length}…`);
      await send(`folders/${id}/files?path=${encodeURIComponent(file.webkitRelativePath)}`, file).catch((error) => {
        waiting.length = 0;
        throw error;
      });
    }
  };
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, worker));
  const dataset = await post(`folders/${id}/open`, { name: files[0].webkitRelativePath.split("/")[0] });
  inform(
    [`Opened ${dataset.name}: ${counted(dataset.count, "picture")}.`, ...dataset.notes].join(" "),
    dataset.notes.length ? 0 : 4,
  );
  set({ datasets: [dataset, ...state.datasets] });
}

export function runGallery() {
  const open = () => {
    dialog.showModal();
    showPage(page);
  };
  watch(["datasets"], () => {
    setOptions(choice, datasetOptions(), state.datasets[0].id);
    page = 0;
  });
  byId("scene-gallery").addEventListener("click", open);
  choice.addEventListener("change", () => showPage(0));
  byId("gallery-back").addEventListener("click", () => showPage(page - 1));
  byId("gallery-next").addEventListener("click", () => showPage(page + 1));
  const showLabels = () => grid.classList.toggle("labelled", labels.checked);
  labels.addEventListener("change", showLabels);
  showLabels();

  const folderInput = byId("folder-files");
  for (const button of document.querySelectorAll("[data-choose-folder]")) {
    button.hidden = !app.local;
    button.addEventListener("click", () => folderInput.click());
  }
  folderInput.addEventListener("change", () => {
    const files = [...folderInput.files];
    folderInput.value = "";
    dialog.close();
    addFolder(files).then(() => state.page === "explore" && open(), complain);
  });
}
