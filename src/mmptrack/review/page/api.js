// Requests to the server. A failure is thrown as an Error whose message is meant for the reviewer.

const given = (fields) => Object.entries(fields).filter(([, value]) => value !== null);

/** `name` may follow the path of a take, as in "take/2/undo". */
export const address = (name, fields = {}) => `${name.replace(/\w+$/, "api/$&")}?${new URLSearchParams(given(fields))}`;

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Start `mmptrack review` again, and open its new link.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  const message = isJson ? (await response.json()).error : await response.text();
  throw Object.assign(new Error(message), { outdated: response.status === 409, refused: response.status < 500 });
}

export const get = async (name, fields) => (await ask(address(name, fields))).json();

export const post = async (name, fields) =>
  (await ask(address(name), { method: "POST", body: JSON.stringify(fields) })).json();

/** One frame's overlay, with a JPEG for each camera; an empty one where the camera has no picture. */
export async function getFrame(frame, width) {
  const bytes = await (await ask(address("frame", { frame, width }))).arrayBuffer();
  let end = 4 + new DataView(bytes).getUint32(0);
  const overlay = JSON.parse(new TextDecoder().decode(bytes.slice(4, end)));
  const jpegs = overlay.sizes.map((size) => new Blob([new Uint8Array(bytes, (end += size) - size, size)]));
  return { ...overlay, jpegs };
}
