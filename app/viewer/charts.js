// What Gradio's plots lack: a click that sets the angle, shift or layer, and a line at the present angle or shift.
// The line is laid over the plot, since Plotly would take longer to move it than the models take for a frame.

import { turnTo } from "./angle.js";
import { change, frameListeners, state } from "./connection.js";
import { create, find } from "./dom.js";

const PURGE_MILLISECONDS = 5000; // by then Plotly has stopped drawing it
const SMALLEST_PERCENT = 60;
const plotArea = (plot) => find(".nsewdrag, .polarlayer .maindrag", plot)?.getBoundingClientRect();
export const shownKey = () => find("#view [data-key]")?.dataset.key;
const isStale = () => (shownKey() ?? "grids") !== state.keys.view_changed;

function adopt(plot) {
  plot.marker = plot.appendChild(create("i", { class: "marker" }));
  plot.closest(".block").style.minHeight = `${plot.layout.meta?.leastHeight}px`;
  // Gradio makes a new plot for each figure, and neither frees the old one nor follows its container's size.
  new ResizeObserver(() => {
    if (!plot.isConnected) setTimeout(window.Plotly.purge, PURGE_MILLISECONDS, plot);
    else if (plot.offsetParent) window.Plotly.Plots.resize(plot);
  }).observe(plot);
  plot.on("plotly_afterplot", () => moveMarker(plot));
  plot.on("plotly_click", ({ points: [{ customdata: value }] }) => {
    const sets = plot.layout.meta?.click;
    if (sets && value !== undefined && !plot.layout.polar) sets === "angle" ? turnTo(value) : change({ [sets]: value });
  });
  plot.addEventListener("click", (event) => {
    if (!plot.layout.polar || plot.layout.meta?.click !== "angle" || !event.target.closest(".polarlayer")) return;
    const { x, y, width, height } = plotArea(plot);
    const radians = Math.atan2(y + height / 2 - event.clientY, event.clientX - x - width / 2);
    turnTo(5 * Math.round((radians * 180) / Math.PI / 5));
  });
}

function moveMarker(plot) {
  const value = { angle: state.frame?.angle, shift: state.frame?.shift }[plot.layout.meta?.click];
  const [area, outer] = value === undefined ? [] : [plotArea(plot), plot.getBoundingClientRect()];
  const [low, high] = plot.layout.xaxis?.range ?? [];
  const share = plot.layout.polar ? 0.5 : (value - low) / (high - low);
  plot.marker.hidden = !area || !(share >= 0 && share <= 1);
  if (plot.marker.hidden) return;
  Object.assign(plot.marker.style, {
    left: `${area.x - outer.x + share * area.width}px`,
    top: `${area.y - outer.y}px`,
    height: `${plot.layout.polar ? area.height / 2 : area.height}px`,
    rotate: plot.layout.polar ? `${90 - value}deg` : "none",
  });
}

/** Shrink a view's pictures, within reason, until it needs no scrolling. */
function fitView(view) {
  const grids = view.querySelectorAll(".thumbnails");
  for (let percent = 100; grids.length && percent >= SMALLEST_PERCENT; percent -= 4) {
    for (const grid of grids) grid.style.width = `${percent}%`;
    if (view.scrollHeight <= view.clientHeight) break;
  }
}

export function startCharts() {
  let view = null;
  let plots = [];
  const mark = () => {
    view.classList.toggle("stale", isStale());
    view.classList.toggle("moving", find('#viewer [aria-label="Pause"], #angle:active') !== null);
    plots.forEach(moveMarker);
  };
  const arrange = () => {
    plots = [...view.querySelectorAll(".js-plotly-plot")].filter((plot) => plot.on);
    plots.filter((plot) => !plot.marker).forEach(adopt);
    fitView(view);
    mark();
  };
  frameListeners.push(() => {
    if (view) return mark();
    view = find("#view");
    if (!view) return;
    const isOurs = ({ target }) => !target.closest("#grids, #view .wrap, .js-plotly-plot *");
    const changes = { childList: true, subtree: true, attributeFilter: ["class", "data-key", "data-complete"] };
    new MutationObserver((records) => records.some(isOurs) && arrange()).observe(view, changes);
    new ResizeObserver(arrange).observe(view);
    setInterval(() => isStale() && trigger("view_changed"), 2000); // in case an event or its reply was lost
  });
}
