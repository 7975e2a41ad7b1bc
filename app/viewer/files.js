// Files in and out, where Gradio's buttons need a hand: pasting, dropping, a folder's paths, and saving.

import { effects, setStatus, ticket } from "./connection.js";
import { create, find } from "./dom.js";

const NOTICE_MILLISECONDS = 3000;
const UNWANTED = /(^|\/)\.|\.(pt|cache|zip|npy|mp4|onnx|safetensors)$/i;
const chosen = new Map(); // by the first file's size and name: the ticket of the moment of choosing, and the files' paths

function setFiles(input, files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  input.files = transfer.files;
}

function noteChoice({ target: input }) {
  if (input.type !== "file") return;
  if (input.webkitdirectory)
    setFiles(
      input,
      [...input.files].filter((file) => !UNWANTED.test(file.webkitRelativePath)),
    );
  const files = [...input.files];
  if (!files.length) return;
  chosen.set(files[0].size + files[0].name, { ...ticket(), paths: files.map((file) => file.webkitRelativePath) });
  setStatus(`Reading ${files[0].webkitRelativePath.split("/")[0] || files[0].name}…`);
}

/** An upload counts from when it was chosen, so a slow one does not replace what was chosen after it. */
export function withUploadTicket(_, files) {
  const [{ size, orig_name: name }] = [files].flat();
  return [chosen.get(size + name) ?? ticket(), files];
}

function takeFiles(event) {
  const [file] = (event.clipboardData ?? event.dataTransfer).files;
  if (!file || (event.clipboardData && event.target.matches("textarea, input[type=text]"))) return;
  event.preventDefault();
  const input = find("#upload").previousElementSibling;
  setFiles(input, [file]);
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

export function download(file) {
  if (file) create("a", { href: file.url, download: file.orig_name }).click();
}

export function startFiles() {
  addEventListener("change", noteChoice, { capture: true });
  for (const type of ["paste", "drop"]) addEventListener(type, takeFiles);
  addEventListener("dragover", (event) => event.preventDefault());
  effects.copy = () => {
    const say = (text) => () => setStatus(text, NOTICE_MILLISECONDS);
    const copying = navigator.clipboard?.writeText(location.href) ?? Promise.reject();
    copying.then(say("Link copied."), say("The link is in the address bar."));
  };
}
