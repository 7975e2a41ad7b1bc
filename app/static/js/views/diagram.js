// The network as a diagram, each layer split between the models' values. A click picks the layer.

import { svg } from "../dom.js";
import { set } from "../state.js";

const ROW_HEIGHT = 52;
const NODE_HEIGHT = 19;
const LIGHT_FROM = 0.65; // where the colour map turns light enough for black text

export function drawDiagram({ nodes, edges, chosen }, width) {
  const pitch = width / (Math.max(...nodes.map((node) => node.x)) + 1);
  const nodeWidth = 0.72 * pitch;
  const centre = ({ x, y }) => [(x + 0.5) * pitch, y * ROW_HEIGHT + 24];
  const drawNode = (node) => {
    const [x, y] = centre(node);
    const [left, top, part] = [x - nodeWidth / 2, y - NODE_HEIGHT / 2, nodeWidth / node.values.length];
    const pick = () => set({ layer: node.layer, field: null });
    return svg(
      "g",
      {
        role: "button",
        tabindex: 0,
        "aria-label": node.layer,
        "aria-pressed": node.layer === chosen,
        onclick: pick,
        onkeydown: (event) => event.key === "Enter" && pick(),
      },
      node.values.map((value, side) => [
        svg("rect", { x: left + side * part, y: top, width: part, height: NODE_HEIGHT, fill: node.colours[side] }),
        svg(
          "text",
          {
            x: left + (side + 0.5) * part,
            y: y + 4,
            "text-anchor": "middle",
            class: value < LIGHT_FROM ? "on-dark" : "on-light",
          },
          value.toFixed(2),
        ),
      ]),
      svg("rect", { class: "frame", x: left - 1, y: top - 1, width: nodeWidth + 2, height: NODE_HEIGHT + 2, rx: 2 }),
      svg(
        "text",
        { class: "name", x, y: top - 4, "text-anchor": "middle" },
        width < 420 ? node.layer.split(".")[1] : node.layer,
      ),
    );
  };
  const height = Math.max(...nodes.map((node) => centre(node)[1])) + NODE_HEIGHT / 2 + 3;
  const links = edges.map((ends) => svg("path", { d: `M${ends.map((index) => centre(nodes[index])).join("L")}` }));
  return svg("svg", { class: "diagram", viewBox: `0 0 ${width} ${height}` }, links, nodes.map(drawNode));
}
