// What surrounds the two pictures: the headline, the tallies, the lists of objects and the overview.

import { glideTo } from "./angle.js";
import { frameListeners, state } from "./connection.js";
import { fill, find, pointerIn, update } from "./dom.js";
import { drawers, panTo, redraw, selectObject, startStage, windowCentre } from "./stage.js";

const MAX_LISTED = 80;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function startPanel(name, index) {
  const panel = find("#panels").appendChild(find("#panel").content.firstElementChild.cloneNode(true));
  update(panel, { class: `panel card side-${index}`, "aria-label": `${name} panel` });
  const parts = ["h2", ".figures", "canvas", ".stage p", ".tally", ".found"].map((part) => find(part, panel));
  const [title, figures, canvas, message, tally, found] = parts;
  startStage(canvas, index);
  found.onclick = ({ target }) => {
    const object = state.frame.sides[index].objects[[...found.children].indexOf(target)];
    if (object) selectObject(object);
  };
  // The list is one Tab stop, and the arrow keys move within it.
  found.onkeydown = ({ key, target }) =>
    ({ ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling })[key]?.focus();
  frameListeners.push(({ angle, sides, pannable }) => {
    const side = sides[index];
    update(panel, { "data-angle": angle, "data-detections": side.count, "data-model": side.name });
    update(title, { text: side.title });
    update(figures, { text: side.figures });
    const described = `${side.name} finds ${side.count} in the picture turned by ${angle}°`;
    update(canvas, { "aria-label": described, class: pannable ? "pannable" : "" });
    update(message, { text: side.message });
    fill(tally, "span", side.tally);
    const entry = ({ text, change: how, chosen }, place) => {
      return { text, class: how, "aria-label": `${text}, ${how}`, "aria-pressed": chosen, tabindex: place ? -1 : 0 };
    };
    fill(found, "button", side.objects.slice(0, MAX_LISTED).map(entry));
  });
}

function startOverview(overview) {
  drawers.push(() => {
    const {
      pannable,
      size,
      window: [, , across, down],
    } = state.frame;
    overview.hidden = !pannable;
    const [x, y] = windowCentre();
    const gaps = [y - down / 2, size[0] - x - across / 2, size[1] - y - down / 2, x - across / 2];
    find("i", overview).style.inset = gaps.map((gap, side) => `${(100 * gap) / size[1 - (side % 2)]}%`).join(" ");
    if (find("img", overview) !== state.frame.overview) find("img", overview).replaceWith(state.frame.overview);
  });
  overview.onpointerdown = overview.onpointermove = (event) => {
    if (!event.buttons) return;
    overview.setPointerCapture(event.pointerId);
    const [{ x, y }, { width, height }] = [pointerIn(overview, event), overview.getBoundingClientRect()];
    panTo((x / width) * state.frame.size[0], (y / height) * state.frame.size[1]);
  };
  overview.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    panTo(...windowCentre().map((middle, axis) => middle + (ARROWS[event.key][axis] * state.frame.window[2]) / 4));
  };
}

export function startPanels() {
  ["Left", "Right"].forEach(startPanel);
  startOverview(find("#overview"));
  const [sentence, invitation] = find("#headline").children;
  invitation.onclick = () => glideTo(90);
  frameListeners.push(redraw, ({ headline, angle }) => {
    fill(sentence, "span", headline);
    invitation.hidden = angle !== 0;
  });
}
