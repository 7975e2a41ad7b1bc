// Line and polar charts. A click sets what the x axis means, and a marker shows its present value.

import { clamp, html, pointerIn, svg } from "../dom.js";
import { turnTo } from "../live/angle.js";
import { app, set, state } from "../state.js";

const MEANINGS = {
  angle: { value: () => state.angle, choose: turnTo, unit: "°" },
  shift: {
    value: () => state.shift[0] + state.shift[1],
    choose: (by) => set({ shift: state.axis === "x" ? [by, 0] : [0, by] }),
    unit: " px",
  },
  layer: {
    value: () => Object.keys(app.layers).indexOf(state.layer),
    choose: (index) => set({ layer: Object.keys(app.layers)[index], field: null }),
  },
};
let markers = [];

const colourOf = (series) => app.seriesColours[series.colour % app.seriesColours.length];
const rounded = (value) => Number(value.toPrecision(3));
const text = (x, y, words, anchor = "middle", more = {}) =>
  svg("text", { x, y, "text-anchor": anchor, "dominant-baseline": "middle", ...more }, String(words));

function ticks(low, high, count) {
  const rough = (high - low) / count;
  const step = [1, 2, 2.5, 5, 10]
    .map((factor) => factor * 10 ** Math.floor(Math.log10(rough)))
    .find((size) => size >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) =>
    rounded((first + index) * step),
  );
}

function polarFrame(width, [low, high], roomHeight) {
  const height = Math.min(width, roomHeight);
  const [middleX, middleY, radius] = [width / 2, height / 2, height / 2 - 24];
  const reach = (y) => (radius * (y - low)) / (high - low);
  const at = (x, y) => [
    middleX + reach(y) * Math.cos((x * Math.PI) / 180),
    middleY - reach(y) * Math.sin((x * Math.PI) / 180),
  ];
  const level = (y, kind) => svg("circle", { class: kind, cx: middleX, cy: middleY, r: reach(y) });
  const spokes = [0, 45, 90, 135, 180, 225, 270, 315].map((angle) => [
    svg("path", { class: "rule", d: `M${at(angle, low)}L${at(angle, high)}` }),
    (radius > 80 || angle % 180 > 0) && text(...at(angle, high + ((high - low) * 15) / radius), `${angle}°`),
  ]);
  const rings = ticks(low, high, radius > 110 ? 4 : 2)
    .filter((y) => y > low)
    .map((y) => [level(y, "rule"), text(...at(67, y), y)]);
  return {
    height,
    at,
    level,
    rules: [level(high, "rule"), ...rings, ...spokes],
    xOf: ({ x, y }) => ((Math.atan2(middleY - y, x - middleX) * 180) / Math.PI + 360) % 360,
  };
}

function lineFrame(chart, width, [low, high], roomHeight) {
  const height = Math.min(0.75 * width, roomHeight);
  const xs = chart.series.flatMap((series) => series.x);
  const [first, last] = chart.x_means === "angle" ? [0, 360] : [Math.min(...xs), Math.max(...xs)];
  const [left, right, top, bottom] = [40, width - 10, 6, height - (chart.x_names ? 50 : 32)];
  const at = (x, y) => [
    left + ((right - left) * (x - first)) / (last - first),
    bottom - ((bottom - top) * (y - low)) / (high - low),
  ];
  const level = (y, kind) => svg("path", { class: kind, d: `M${at(first, y)}L${at(last, y)}` });
  const upright = (x, y, words, anchor) => text(0, 0, words, anchor, { transform: `translate(${x} ${y}) rotate(-90)` });
  const xLabels = chart.x_names
    ? chart.x_names.map((name, x) => upright(at(x, low)[0], bottom + 4, name.split(".").at(-1), "end"))
    : (chart.x_means === "angle" ? [0, 90, 180, 270, 360] : ticks(first, last, 8)).map((x) =>
        text(at(x, low)[0], bottom + 10, x),
      );
  const rules = [
    ...ticks(low, high, 4).map((y) => [level(y, "rule"), text(left - 4, at(first, y)[1], y, "end")]),
    xLabels,
    text((left + right) / 2, height - 7, chart.x_label),
    upright(4, (top + bottom) / 2, chart.y_label, "middle"),
  ];
  return {
    height,
    at,
    level,
    rules,
    xOf: ({ x }) => clamp(first + ((x - left) * (last - first)) / (right - left), first, last),
  };
}

function drawSeries(series, at, closed) {
  const points = series.x.map((x, index) => at(x, series.y[index]));
  if (!series.points_only) {
    const fill = closed && !series.dashed ? `${colourOf(series)}18` : "none";
    return svg("path", {
      class: `series ${series.dashed ? "dashed" : ""}`,
      stroke: colourOf(series),
      style: { fill },
      d: `M${points.join("L")}${closed ? "Z" : ""}`,
    });
  }
  return points.map(([x, y], index) => [
    svg("circle", { cx: x, cy: y, r: 2.4, fill: colourOf(series) }),
    series.notes[index] !== series.notes[index - 1] &&
      text(x + 4, y - 7, series.notes[index].slice(0, 12), "start", {
        style: { fill: "var(--text)", fontWeight: 700 },
      }),
  ]);
}

export function drawChart(chart, width, roomHeight) {
  const lines = chart.series.filter((series) => !series.points_only);
  const ys = lines.flatMap((series) => series.y);
  const range = chart.y_range ?? [Math.min(0, ...ys), Math.max(...ys, 0.1) * 1.05];
  const frame = chart.polar ? polarFrame(width, range, roomHeight) : lineFrame(chart, width, range, roomHeight);
  const meaning = MEANINGS[chart.x_means];
  const [marker, tip] = [svg("path", { class: "marker" }), html("div", { class: "tip", hidden: "" })];

  const nearest = (event) => {
    const point = pointerIn(picture, event);
    const x = frame.xOf({ x: (point.x * width) / picture.clientWidth, y: (point.y * width) / picture.clientWidth });
    const apart = (other) => (chart.polar ? Math.abs(((other - x + 540) % 360) - 180) : Math.abs(other - x));
    return lines[0].x.reduce((best, other, index, all) => (apart(other) < apart(all[best]) ? index : best), 0);
  };
  const onpointermove = (event) => {
    const index = nearest(event);
    const values = lines.map(
      (series) => `${series.name}: ${rounded(series.y[index])}${series.notes ? ` (${series.notes[index]})` : ""}`,
    );
    tip.textContent = [chart.x_names?.[index] ?? `${rounded(lines[0].x[index])}${meaning?.unit ?? ""}`, ...values].join(
      "\n",
    );
    tip.hidden = false;
  };
  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${frame.height}`,
      role: "img",
      "aria-label": chart.title,
      class: meaning && "clickable",
      onpointermove,
      onpointerleave: () => (tip.hidden = true),
      onclick: (event) => meaning?.choose(lines[0].x[nearest(event)]),
    },
    frame.rules,
    chart.threshold !== null && frame.level(chart.threshold, "threshold"),
    chart.series.map((series) => drawSeries(series, frame.at, chart.polar)),
    marker,
  );
  if (meaning)
    markers.push({
      marker,
      move: () => marker.setAttribute("d", `M${range.map((y) => frame.at(meaning.value(), y)).join("L")}`),
    });
  const keys = lines.map((series) =>
    html("span", {}, html("i", { class: series.dashed && "dashed", style: { color: colourOf(series) } }), series.name),
  );
  return html(
    "div",
    { class: "chart" },
    html("h4", {}, chart.title),
    picture,
    html("div", { class: "keys" }, keys),
    tip,
  );
}

export function moveMarkers() {
  markers = markers.filter(({ marker }) => marker.isConnected);
  for (const { move } of markers) move();
}
