// The two panels round the pictures, and the sentence above them.

import { byId, html, scoreText, setOptions, update } from "../dom.js";
import { askForModel, chooseModel } from "../models.js";
import { set, state, watch } from "../state.js";
import { select } from "../views/catalogue.js";
import { glideTo } from "./angle.js";
import { objectSelection, sameCell } from "./geometry.js";
import { runStage } from "./stage.js";

const FATES = ["kept", "lost", "relabelled", "gained"];
const MAX_LISTED = 60;
const OWN_MODEL = "own";
const TURNS = [
  [1, "one pass"],
  [4, "4 turns, merged"],
  [8, "8 turns, merged"],
];
const REMEDIES = {
  "digits-yolo": ["digits-yolo-aug", "Try it trained with rotation →"],
  "digits-yolo-aug": ["digits-yolo", "← Back to upright training"],
};

const countOf = (side, fate) =>
  (fate === "lost" ? side.lost : side.detections.filter((each) => each.fate === fate)).length;
const objectCount = (side) => side.count - countOf(side, "second guess");

/** The objects as buttons. They are kept from frame to frame, which is faster and keeps the keyboard's focus. */
function makeList() {
  const list = html("div", { class: "found" });
  function show(shown, side) {
    const entries = [...side.detections.slice(0, MAX_LISTED), ...side.lost.slice(0, MAX_LISTED)];
    while (list.children.length > entries.length) list.lastChild.remove();
    entries.forEach(({ box, label, score, cell, fate = "lost", was }, place) => {
      const text = `${{ relabelled: `${was} → `, "second guess": "or " }[fate] ?? ""}${label}${fate === "lost" ? "" : ` · ${scoreText(score)}`}`;
      const chosen = Boolean(shown.question.selection) && fate !== "lost" && sameCell(cell, side.selected.cell);
      const button = list.children[place] ?? list.appendChild(html("button"));
      update(button, text, { class: fate, title: fate, "aria-label": `${text}, ${fate}`, "aria-pressed": chosen });
      button.onclick = () => select(objectSelection(shown, box));
    });
  }
  return [list, show];
}

function makeTally() {
  const [objects, guesses] = [new Text(), html("small", { class: "none" })];
  const fates = FATES.map(() => html("span", { title: "since 0°" }));
  const title = "A second guess is another class for a box that is already counted";
  function show(side) {
    update(objects, `${objectCount(side)} found`);
    update(guesses, side.count > objectCount(side) ? ` +${side.count - objectCount(side)}` : "");
    FATES.forEach((fate, place) =>
      update(fates[place], `${countOf(side, fate)} ${fate}`, { class: countOf(side, fate) ? fate : "none" }),
    );
  }
  return [html("div", { class: "tally" }, html("span", { title }, objects, guesses), fates), show];
}

function messageFor(side, model) {
  if (!side.count && !side.lost.length) return `Nothing found. ${model.purpose}`;
  if (side.count > side.detections.length)
    return `Only the strongest ${side.detections.length} are drawn and compared with 0°.`;
  if (state.boxes !== "oriented" || side.detections.every(({ corners }) => corners)) return "";
  return model.notOriented ?? "Oriented boxes need one pass.";
}

function makePanel(index) {
  const name = ["Left", "Right"][index];
  const choose = (id) => chooseModel(index, id);
  const model = html("select", { class: "model", "aria-label": `${name} model` });
  const turns = setOptions(
    html("select", { class: "turns", "aria-label": `${name} test-time rotation`, title: "Test-time rotation" }),
    TURNS,
    1,
  );
  const remedy = html("button", { class: "remedy small", onclick: () => choose(REMEDIES[state.models[index].id][0]) });
  const [title, figures, canvas, message] = [
    html("h2"),
    html("span", { class: "figures" }),
    html("canvas", { role: "img" }),
    html("p", { hidden: "" }),
  ];
  const [[tally, showTally], [found, showFound]] = [makeTally(), makeList()];
  const panel = html(
    "section",
    { class: `panel card side-${index}`, "aria-label": `${name} panel` },
    html("header", {}, title, model, figures, turns),
    html("div", { class: "stage" }, canvas, remedy, message),
    html("footer", {}, tally, found),
  );

  function showChoices() {
    const pairs = state.modelChoices.map((choice) => [choice.id, choice.name]);
    setOptions(model, [...pairs, [OWN_MODEL, "Your own…"]], state.models[index].id);
    turns.value = state.turns[index];
    remedy.textContent = REMEDIES[state.models[index].id]?.[1] ?? "";
    remedy.hidden = !remedy.textContent;
  }
  watch(["models", "modelChoices", "turns"], showChoices);
  model.addEventListener("change", async () => {
    const id = model.value === OWN_MODEL ? await askForModel() : model.value;
    if (id) await choose(id);
    showChoices();
  });
  turns.addEventListener("change", () => set({ turns: state.turns.with(index, Number(turns.value)) }));

  // One pass can be held up by anything, so show the median of the last few under the same conditions.
  let timings = { conditions: null, milliseconds: [] };
  function usualTime({ question: { models, crop, scale, turns }, answer }) {
    const conditions = String([models[index], crop.slice(2), scale, turns[index]]);
    const earlier = timings.conditions === conditions ? timings.milliseconds.slice(-4) : [];
    timings = { conditions, milliseconds: [...earlier, answer.sides[index].milliseconds] };
    return timings.milliseconds.toSorted((first, second) => first - second)[earlier.length >> 1];
  }

  watch(["shown", "boxes"], () => {
    const { shown } = state;
    if (!shown) return;
    const [side, about] = [shown.answer.sides[index], shown.models[index]];
    Object.assign(panel.dataset, { angle: shown.question.angle, detections: side.count, model: about.name });
    update(title, about.title);
    update(figures, `${(about.parameters / 1e6).toFixed(2)} M parameters · ${usualTime(shown).toFixed(0)} ms`);
    canvas.setAttribute(
      "aria-label",
      `${about.name} finds ${side.count} in the picture turned by ${shown.question.angle}°`,
    );
    update(message, messageFor(side, about));
    message.hidden = !message.textContent;
    showTally(side);
    showFound(shown, side);
  });
  runStage(canvas, index);
  return panel;
}

function runHeadline() {
  const sentence = html("span");
  const invitation = html("button", { class: "primary", onclick: () => glideTo(90) }, "Turn it by 90° ↺");
  byId("headline").append(sentence, invitation);
  watch(["shown"], () => {
    if (!state.shown) return;
    const { question, answer, models } = state.shown;
    const names = models.map((model, index) =>
      html("b", { class: `side-${index}` }, models[0].title === models[1].title ? model.name : model.title),
    );
    const [left, right] = answer.sides;
    const kept = (side) =>
      `${countOf(side, "kept")} of ${countOf(side, "kept") + countOf(side, "relabelled") + side.lost.length}`;
    invitation.hidden = question.angle !== 0;
    if (question.angle === 0)
      sentence.replaceChildren(
        "Upright, ",
        names[0],
        ` finds ${objectCount(left)} and `,
        names[1],
        ` finds ${objectCount(right)}.`,
      );
    else
      sentence.replaceChildren(
        `Turned by ${question.angle}°, `,
        names[0],
        ` keeps ${kept(left)} and `,
        names[1],
        ` keeps ${kept(right)}.`,
      );
  });
}

export function runPanels() {
  byId("panels").append(makePanel(0), makePanel(1));
  runHeadline();
}
