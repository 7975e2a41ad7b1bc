// Drawing a sheet that the server has laid out as blocks of tiles, charts and diagrams.

import { heatImage } from "../colours.js";
import { html } from "../dom.js";
import { drawChart } from "./chart.js";
import { drawDiagram } from "./diagram.js";

const ROW_TITLE_WIDTH = 62;
const PADDING = 28;
const SHEET_TEXT_HEIGHT = 175; // what the titles, legend and notice of a sheet of tiles take

export function drawLegend({ colour_map: colourMap, low, high, label }) {
  const ramp = heatImage(Array.from({ length: 256 }, (_, step) => step / 255), 256, colourMap);
  return html("div", { class: "legend" }, low, ramp, high, html("span", {}, `· ${label}`));
}

const drawTile = ({ picture, caption }, alt) => html("figure", {}, html("img", { src: picture, alt }), caption && html("figcaption", {}, caption));

function drawBlock(block, room, tileLimit) {
  const { items, columns, row_titles: rowTitles, column_titles: columnTitles } = block;
  const cells = columnTitles.map((title) => html("span", {}, title));
  if (rowTitles.length) cells.unshift(html("span"));
  items.forEach((item, index) => {
    const [row, col] = [Math.floor(index / columns), index % columns];
    if (rowTitles.length && col === 0) cells.push(html("span", { class: "row-title" }, rowTitles[row].replace(".", "\n")));
    if (item.kind === "Tile") cells.push(drawTile(item, [block.title, rowTitles[row], columnTitles[col], item.caption].filter(Boolean).join(", ")));
    else cells.push(item.kind === "Chart" ? drawChart(item, room.width / columns, room.height) : drawDiagram(item, room.width));
  });
  const gridTemplateColumns = `${rowTitles.length ? `${ROW_TITLE_WIDTH}px` : ""} repeat(${columns}, minmax(0, ${rowTitles.length ? `${tileLimit}px` : "1fr"}))`;
  return html(
    "section",
    { class: `block side-${block.side}` },
    block.title && html("h3", {}, block.title),
    html("div", { class: "items", style: { gridTemplateColumns, justifyContent: "center" } }, cells),
    block.legend && drawLegend(block.legend),
  );
}

/** Size the sheet for the box that it goes into, so that on a desktop it needs no scrolling. */
export function drawSheet(sheet, box) {
  const room = { width: box.clientWidth - PADDING, height: Math.max(box.clientHeight, 600) };
  const rows = sheet.blocks.reduce((sum, block) => sum + block.row_titles.length, 0);
  const tileLimit = (room.height - SHEET_TEXT_HEIGHT - 20 * sheet.facts.length) / Math.max(rows, 1) - 3;
  return html(
    "div",
    { class: "sheet" },
    sheet.blocks.map((block) => drawBlock(block, room, tileLimit)),
    html("p", { class: "notice" }, sheet.notice),
    sheet.facts.map((fact) => html("p", { class: "fact" }, fact)),
  );
}
