// Requests to the app's server. A refusal becomes an Error with the server's own line.

const visitor = crypto.getRandomValues(new Uint32Array(4)).join("-");

const failure = ({ error, kind }) => Object.assign(new Error(error), { kind });

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Error("The app does not answer. Is `eqyolo app` still running?");
}

async function request(path, options) {
  const response = await fetch(`api/${path}`, { ...options, headers: { "X-Visitor": visitor } }).catch(unreachable);
  if (response.ok) return response;
  throw failure(
    await response.json().catch(() => ({ error: "Something went wrong. The app's terminal has the details." })),
  );
}

export const get = async (path) => (await request(path)).json();

export const getImage = async (path) => createImageBitmap(await (await request(path)).blob());

export const post = async (path, question = {}) =>
  (await request(path, { method: "POST", body: JSON.stringify(question) })).json();

export const send = async (path, file, signal) => (await request(path, { method: "POST", body: file, signal })).json();

/** Run a long job. Aborting `signal` closes the connection, which stops the job. */
export async function job(path, question, { signal, onStatus = () => {} }) {
  const response = await request(path, { method: "POST", body: JSON.stringify(question), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(unreachable);
  let pending = "";
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    const lines = chunk.value.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if (line.error) throw failure(line);
      if (line.result) return line.result;
      onStatus(line);
    }
  }
  throw new Error("The app stopped before it had finished.");
}
