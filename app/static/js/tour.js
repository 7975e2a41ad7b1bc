// The guided tour: each step sets the page up, and says what to notice.

import { byId } from "./dom.js";
import { openLink } from "./link.js";
import { glideTo } from "./live/angle.js";

const DIGITS = "scene=digits:0&left=digits-yolo&right=digits-eq&boxes=after&overlay=0&conf=0.25&turns=1,1";

const STEPS = [
  {
    title: "Turn the picture",
    text: "Both models learnt from upright digits only. At a quarter turn YOLOv8 loses or misreads most of them, while Eq-YOLO gives exactly the answers that it gave upright.",
    link: `${DIGITS}&view=grids`,
    angle: 90,
  },
  {
    title: "Hundreds of looks, few of them firing",
    text: "Every cell of three grids proposes a box. Here are the boxes before suppression: a handful of neighbouring cells answer for each digit. Hover over any cell to see its guess.",
    link: `${DIGITS.replace("after", "before").replace("overlay=0", "overlay=8")}&view=grids`,
    angle: 0,
  },
  {
    title: "Why Eq-YOLO holds: 8 orientations",
    text: "Each filter is used at 8 angles. When the picture turns by 90°, every pattern moves on by two channels and nothing is lost. Tick “Stabilised” and play: at quarter turns the channels stand still.",
    link: `${DIGITS}&view=channels&layer=backbone.stage4&stabilised=false`,
    angle: 90,
  },
  {
    title: "What one cell looks at",
    text: "Detection Grad-CAM shows which parts of the picture move each output of one cell. Click any digit in the panels to explain that one instead.",
    link: `${DIGITS}&view=saliency`,
    angle: 0,
  },
  {
    title: "On real photos, it depends",
    text: "Cars already point every way in the training photos, so YOLOv8 has learnt much of what Eq-YOLO has built in. The plot follows one car round the circle. To measure your own model, use Audit.",
    link: "scene=aerial&left=aerial-yolo&right=aerial-eq&boxes=after&overlay=0&view=circle",
    angle: 0,
  },
];

export function runTour() {
  const card = byId("tour");
  const button = (name) => card.querySelector(`[data-go=${name}]`);
  let current = 0;

  async function goTo(index) {
    const step = STEPS[(current = index)];
    card.hidden = !step;
    if (!step) return;
    card.querySelector("h2").textContent = step.title;
    card.querySelector("p").textContent = step.text;
    card.querySelector("span").textContent = `${index + 1} of ${STEPS.length}`;
    button("back").disabled = index === 0;
    button("next").textContent = index === STEPS.length - 1 ? "Done" : "Next";
    await openLink(`${step.link}&angle=0`);
    card.scrollIntoView({ block: step.link.endsWith("grids") ? "end" : "start", behavior: "smooth" }); // the panels lie above, a view below
    if (step.angle && current === index) glideTo(step.angle);
  }

  byId("tour-start").addEventListener("click", () => goTo(0));
  button("next").addEventListener("click", () => goTo(current + 1));
  button("back").addEventListener("click", () => goTo(current - 1));
  button("close").addEventListener("click", () => goTo(-1));
}
