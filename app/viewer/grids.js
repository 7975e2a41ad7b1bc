// The confidence grids. They are drawn from the frame itself, so they follow the slider and need no request.

import { paintHeat } from "./cells.js";
import { frameListeners, state } from "./connection.js";
import { create, fill, find, update } from "./dom.js";
import { Painter, followSize, isDrawable, pointerOnPicture } from "./painter.js";
import { drawers, selectCell, setHover } from "./stage.js";

const liveView = find("#grids", element);

function drawGrid(canvas, index) {
  const [cells, stride] = [state.frame.sides[index].cells, Number(canvas.dataset.stride)];
  if (!cells || !isDrawable(canvas)) return;
  const painter = new Painter(canvas);
  painter.picture(state.frame.image);
  painter.grid(cells, cells.grid(stride), 0.8);
  const cell = state.hover?.stride === stride && cells.at(state.hover);
  if (cell) painter.cell(cell);
}

function addGrid(parent, index) {
  const [figure, canvas] = [parent.appendChild(create("figure")), create("canvas", { role: "img" })];
  figure.append(canvas, create("figcaption"));
  const pointed = (event) => ({ ...pointerOnPicture(canvas, event), stride: Number(canvas.dataset.stride) });
  canvas.onpointermove = (event) => setHover(pointed(event));
  canvas.onpointerleave = () => setHover(null);
  canvas.onclick = (event) => {
    const cell = state.frame.sides[index].cells.at(pointed(event));
    if (cell) selectCell(cell);
  };
  followSize(canvas, () => drawGrid(canvas, index));
  return figure;
}

function showGrids({ cells, looks, firing }, index) {
  const [title, figures, fact] = find(`.side-${index}`, liveView).children;
  update(title, { text: looks });
  update(fact, { text: firing });
  const grids = cells?.grids ?? [];
  while (figures.children.length > grids.length) figures.lastChild.remove();
  grids.forEach(({ stride, rows, cols }, place) => {
    const [canvas, caption] = (figures.children[place] ?? addGrid(figures, index)).children;
    update(canvas, { "data-stride": stride, "aria-label": `Scores at stride ${stride}` });
    update(caption, { text: `stride ${stride} · ${cols}×${rows}` });
    drawGrid(canvas, index);
  });
}

function readout({ name, cells }, index) {
  const cell = state.hover && cells?.at(state.hover);
  const text = cell ? `${name} cell ${cell.name}: class ${cell.label}, score ${cell.score}, box ${cell.size} px` : "";
  return { text, class: `side-${index}` };
}

export function startGrids() {
  for (const index of [1, 0]) liveView.prepend(create("section", { class: `side-${index}` }));
  for (const side of liveView.querySelectorAll("section")) {
    side.append(create("h3"), create("div", { class: "thumbnails" }), create("p", { class: "fact" }));
  }
  frameListeners.push(() => {
    if (liveView.parentNode === find("#view")) return;
    find("#view")?.prepend(liveView);
    const ramp = Array.from({ length: 256 }, (_, step) => step / 255);
    paintHeat(find(".colour-bar canvas", liveView), ramp, 256, state.colourMap);
  });
  drawers.push(() => {
    const { view, sides } = state.frame;
    liveView.hidden = view !== "grids";
    if (liveView.hidden) return;
    sides.forEach(showGrids);
    fill(find("#readout"), "p", sides.map(readout));
  });
}
