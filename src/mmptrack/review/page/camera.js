// One camera's picture with its boxes.

import { listenToDrags } from "./boxes.js";
import { el, prepare, theme } from "./dom.js";
import { pick } from "./editing.js";
import { placeAtPixel } from "./placing.js";
import { store } from "./store.js";

/** While a doubt plays, all that has no part in it fades. A mended camera is judged by all of its boxes. */
const isFocused = () => Boolean(store.loop && store.doubt && !store.found) && store.doubt.kind !== "mended";
const inQuestion = () => (isFocused() ? store.doubt.ids : []);
export const isFaded = (id) => isFocused() && !inQuestion().includes(id);

/** The box of whatever the doubt asks about, if that has no track. */
const outlined = (camera, frame) => isFocused() && store.doubt.outlines[frame]?.[camera];

const standsOut = (id) => id === store.selected || inQuestion().includes(id);
const scaled = (edges, scale) => edges.map((edge) => Math.round((edge + 0.5) * scale));

/** The label goes `below` the box where it would cover that of another person in question. */
function drawBox(context, { id, edges, hidden }, scale, color, below) {
  const [left, top, right, bottom] = scaled(edges, scale);
  const faded = isFaded(id) && !standsOut(id);
  context.globalAlpha = faded ? 0.45 : 1;
  if (standsOut(id)) {
    Object.assign(context, { strokeStyle: "white", lineWidth: 1 });
    context.strokeRect(left - 1.5, top - 1.5, right - left + 3, bottom - top + 3);
  }
  Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth: hidden || faded ? 1 : 2 });
  context.setLineDash(hidden ? [4, 3] : []);
  context.strokeRect(left, top, right - left, bottom - top);
  context.setLineDash([]);
  const name = faded ? "" : (store.byId.get(id)?.name ?? "");
  const label = `${id} ${name.length > 14 ? `${name.slice(0, 13)}…` : name}`.trim();
  const [width, { clientWidth, clientHeight }] = [context.measureText(label).width + 8, context.canvas];
  const [x, y] = [Math.min(left - 1, clientWidth - width), below ? Math.min(bottom, clientHeight - 16) : Math.max(top - 16, 0)];
  if (!faded) context.fillRect(x, y, width, 16);
  context.fillStyle = faded ? color : "black";
  context.fillText(label, x + 4, y + 9);
}

/** Darkens the picture outside those boxes. */
function spotlight(context, picture, boxes, scale, width, height) {
  context.fillStyle = "#00000066";
  context.fillRect(0, 0, width, height);
  context.save();
  context.beginPath();
  for (const [left, top, right, bottom] of boxes.map((edges) => scaled(edges, scale))) {
    context.rect(left, top, right - left, bottom - top);
  }
  context.clip();
  context.drawImage(picture, 0, 0, width, height);
  context.restore();
}

function drawOutline(context, edges, scale, color, label) {
  const [left, top, right, bottom] = scaled(edges, scale);
  Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth: 2, globalAlpha: 1 });
  context.setLineDash([6, 3]);
  context.strokeRect(left, top, right - left, bottom - top);
  context.setLineDash([]);
  if (label) context.fillText(label, left + 4, top + 10);
}

const area = ({ edges: [left, top, right, bottom] }) => (right - left) * (bottom - top);

export function cameraTile(camera, index) {
  function draw() {
    const { context, width, height } = prepare(canvas);
    const { frame, pictures, boxes, ignored, people } = store.shown;
    const picture = pictures[index];
    if (picture) context.drawImage(picture, 0, 0, width, height);
    else {
      Object.assign(context, { fillStyle: theme("quiet"), textAlign: "right" });
      context.fillText("No picture in this frame", width - 8, height - 10);
      context.textAlign = "left";
    }
    if (!store.boxes) return;
    const [scale, chosen] = [width / camera.width, boxes[index].filter(({ id }) => standsOut(id))];
    const outline = outlined(camera.name, frame);
    if (picture && isFocused()) spotlight(context, picture, [...chosen.map(({ edges }) => edges), outline].filter(Boolean), scale, width, height);
    for (const edges of ignored[index]) drawOutline(context, edges, scale, "#c8ccd4", "ignored");
    for (const box of [...boxes[index].filter(({ id }) => !standsOut(id)), ...chosen]) {
      drawBox(context, box, scale, people.find(({ id }) => id === box.id).color, box === chosen[1]);
    }
    if (outline) drawOutline(context, outline, scale, theme("warn"));
    const unsaved = store.sketch?.camera === camera.name ? store.sketch.edges : store.figures[frame]?.boxes[camera.name];
    if (unsaved) drawOutline(context, unsaved, scale, "white");
  }

  const pixelOf = ({ offsetX, offsetY }) => [offsetX, offsetY].map((offset) => (offset * camera.width) / canvas.clientWidth - 0.5);

  function onclick(event) {
    if (event.detail > 1 || wasDragged()) return;
    const [u, v] = pixelOf(event);
    if (store.placing) return placeAtPixel(camera.name, u, v);
    const hits = store.shown.boxes[index].filter(({ edges: e }) => e[0] <= u && u <= e[2] && e[1] <= v && v <= e[3]);
    pick(hits.sort((a, b) => a.hidden - b.hidden || area(a) - area(b))[0]?.id ?? null);
  }

  const canvas = el("canvas.camera", { onclick });
  const wasDragged = listenToDrags(canvas, camera, index, pixelOf);
  return { name: camera.name, aspect: camera.width / camera.height, canvas, draw };
}
