// Drawing a sheet that the server has laid out as blocks of tiles, charts and diagrams.

import { heatImage } from "../colours.js";
import { html } from "../dom.js";
import { drawChart } from "./chart.js";
import { drawDiagram } from "./diagram.js";

const ROW_TITLE_WIDTH = 62;
const PADDING = 28;
const TEXT_HEIGHT = 110; // of a sheet's notice and facts
const CHART_TEXT_HEIGHT = 40; // of a chart's title and keys
const SMALLEST_PERCENT = 70;

export function drawLegend({ colour_map: colourMap, low, high, label }) {
  const ramp = heatImage(
    Array.from({ length: 256 }, (_, step) => step / 255),
    256,
    colourMap,
  );
  return html("div", { class: "legend" }, low, ramp, high, html("span", {}, `· ${label}`));
}

const drawTile = ({ picture, caption }, alt) =>
  html("figure", {}, html("img", { src: picture, alt }), caption && html("figcaption", {}, caption));

function drawBlock(block, room) {
  const { items, columns, row_titles: rowTitles, column_titles: columnTitles } = block;
  const cells = columnTitles.map((title) => html("span", {}, title));
  if (rowTitles.length) cells.unshift(html("span"));
  items.forEach((item, index) => {
    const [row, col] = [Math.floor(index / columns), index % columns];
    if (rowTitles.length && col === 0)
      cells.push(html("span", { class: "row-title" }, rowTitles[row].replace(".", "\n")));
    if (item.kind === "Tile")
      cells.push(
        drawTile(item, [block.title, rowTitles[row], columnTitles[col], item.caption].filter(Boolean).join(", ")),
      );
    else
      cells.push(
        item.kind === "Chart" ? drawChart(item, room.width / columns, room.height) : drawDiagram(item, room.width),
      );
  });
  const gridTemplateColumns = `${rowTitles.length ? `${ROW_TITLE_WIDTH}px` : ""} repeat(${columns}, minmax(0, 1fr))`;
  return html(
    "section",
    { class: `block side-${block.side}` },
    block.title && html("h3", {}, block.title),
    html("div", { class: "items", style: { gridTemplateColumns } }, cells),
    block.legend && drawLegend(block.legend),
  );
}

export function drawSheet(sheet, box) {
  const room = {
    width: box.clientWidth - PADDING,
    height: (Math.max(box.clientHeight, 600) - TEXT_HEIGHT) / sheet.blocks.length - CHART_TEXT_HEIGHT,
  };
  return html(
    "div",
    { class: "sheet" },
    sheet.blocks.map((block) => drawBlock(block, room)),
    html("p", { class: "notice" }, sheet.notice),
    sheet.facts.map((fact) => html("p", { class: "fact" }, fact)),
  );
}

/** Shrink a box's pictures, within reason, until it needs no scrolling. */
export function fitInto(box) {
  for (let percent = 100; percent >= SMALLEST_PERCENT; percent -= 2) {
    box.style.setProperty("--fit", `${percent}%`);
    if (box.scrollHeight <= box.clientHeight) return;
  }
}
