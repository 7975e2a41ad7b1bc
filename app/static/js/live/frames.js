// Fetching frames: one request in flight, and only the newest state waits behind it. So the last angle always wins.

import { getImage, post } from "../api.js";
import { clearNotice, complain } from "../notice.js";
import { uploadAgain } from "../scenes/pictures.js";
import { FRAME_KEYS, frameQuestion, set, state, watch } from "../state.js";
import { Cells } from "./cells.js";

const RETRY_MILLISECONDS = 2000;

let inFlight = false;
let complained = false;
let windowImage = { key: null, image: null };

export const windowKey = ({ picture, crop }) => `pictures/${encodeURIComponent(picture)}/pixels?crop=${crop}`;

async function imageFor(question) {
  const key = windowKey(question);
  if (windowImage.key !== key) windowImage = { key, image: await getImage(key) };
  return windowImage.image;
}

async function fetchFrame(question) {
  const { models } = state;
  const [answer, image] = await Promise.all([post("frame", question), imageFor(question)]);
  const cells = answer.sides.map((side, index) => new Cells(side.cells, models[index].classes));
  return { question, answer, models, image, cells };
}

/** The picture and its boxes are replaced together, so boxes never sit on a picture at another angle. */
function show(shown) {
  set({ shown });
  if (complained) clearNotice();
  complained = false;
}

async function catchUp() {
  if (inFlight || !state.picture) return;
  inFlight = true;
  await null; // let all the changes of one event land first
  for (let asked = null; asked !== JSON.stringify(frameQuestion());) {
    const question = frameQuestion();
    asked = JSON.stringify(question);
    try {
      const frame = await fetchFrame(question);
      queueMicrotask(() => show(frame)); // once the next request has left, so that the server works while this draws
    } catch (error) {
      if (error.kind === "Forgotten" && (await uploadAgain(question.picture))) continue;
      complain(error);
      complained = true;
      if (error.kind === "Crowded") setTimeout(catchUp, RETRY_MILLISECONDS);
    }
  }
  inFlight = false;
}

export function followFrames() {
  watch(FRAME_KEYS, catchUp);
}
