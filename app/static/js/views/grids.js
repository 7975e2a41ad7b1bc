// The confidence grids. They are drawn from the frame itself, so they follow the slider and need no request.

import { counted, followSize, html, scoreText, sizeOf, update } from "../dom.js";
import { STRIDES } from "../live/cells.js";
import { cellSelection } from "../live/geometry.js";
import { Painter } from "../live/painter.js";
import { pointerOnPicture } from "../live/stage.js";
import { set, state, watch } from "../state.js";
import { select } from "./catalogue.js";
import { drawLegend } from "./sheet.js";

function gridTile(index, stride) {
  const [canvas, caption] = [
    html("canvas", { role: "img", "aria-label": `Scores at stride ${stride}`, "data-stride": stride }),
    html("figcaption"),
  ];
  const pointed = (event) => ({ ...pointerOnPicture(canvas, event), stride });
  canvas.addEventListener("pointermove", (event) => state.shown && set({ hover: pointed(event) }));
  canvas.addEventListener("pointerleave", () => set({ hover: null }));
  canvas.addEventListener("click", (event) => {
    const cell = state.shown?.cells[index].at(pointed(event));
    if (!cell) return;
    set({ hover: null });
    select(cellSelection(state.shown, cell));
  });

  function draw() {
    const { shown, hover } = state;
    if (!shown || !sizeOf(canvas)[0]) return;
    const [painter, cells] = [new Painter(canvas, shown.question, shown.answer.size), shown.cells[index]];
    painter.picture(shown.image);
    painter.grid(cells, stride, 0.8);
    const cell = hover?.stride === stride && cells.at(hover);
    if (cell) painter.cell(cell, "#fff", false);
    update(caption, `stride ${stride} · ${cells.size.map((side) => side / stride).join("×")}`);
  }
  watch(["shown", "hover"], draw);
  followSize(canvas, draw);
  return html("figure", {}, canvas, caption);
}

function gridsOf(index) {
  const [title, fact] = [html("h3"), html("p", { class: "fact" })];
  watch(["shown"], () => {
    if (!state.shown) return;
    const { models, cells, question, answer } = state.shown;
    update(title, `${models[index].name} looks ${counted(cells[index].count, "time")}`);
    const firing = counted(cells[index].firing(question.conf).length, "cell fires", "cells fire");
    const boxes = counted(answer.sides[index].count, "box", "boxes");
    fact.textContent =
      question.turns[index] === 1
        ? `${firing}; suppression leaves ${boxes}.`
        : `${firing} in this pass; merging all turns leaves ${boxes}.`;
  });
  const tiles = html(
    "div",
    { class: "items", style: { gridTemplateColumns: "repeat(3, minmax(0, 1fr))" } },
    STRIDES.map((stride) => gridTile(index, stride)),
  );
  return html("section", { class: `block side-${index}` }, title, tiles, fact);
}

function readout() {
  const lines = html("div", { class: "readout", id: "readout" });
  watch(["hover", "shown"], () => {
    const { hover, shown } = state;
    const answers = hover && shown ? shown.cells.map((cells) => cells.at(hover)) : [];
    lines.replaceChildren(
      ...answers.map((cell, index) => {
        if (!cell) return "";
        const size = [cell.box[2] - cell.box[0], cell.box[3] - cell.box[1]].map(Math.round).join("×");
        const text = ` cell ${cell.stride},${cell.row},${cell.col}: class ${cell.label}, score ${scoreText(cell.score)}, box ${size} px`;
        return html("p", { class: `side-${index}` }, html("b", {}, shown.models[index].name), text);
      }),
    );
  });
  return lines;
}

export function gridsView() {
  return html(
    "div",
    { class: "sheet" },
    gridsOf(0),
    gridsOf(1),
    drawLegend({ colour_map: "inferno", low: "0", high: "1", label: "score of the cell's best class" }),
    html(
      "p",
      { class: "notice" },
      "Every cell proposes a box, and only those on an object score high. Hover over one to see its box; click it to see why.",
    ),
    readout(),
  );
}
