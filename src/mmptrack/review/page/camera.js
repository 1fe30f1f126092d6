// One camera's picture with its boxes.

import { get } from "./api.js";
import { el, prepare, refuse, theme } from "./dom.js";
import { confirmPlacing, pick } from "./editing.js";
import { store } from "./store.js";

/** While a doubt plays, those who have no part in it fade. */
export const isFaded = (id) => Boolean(store.loop && store.doubt?.kind !== "spot" && !store.doubt?.ids.includes(id));

function drawBox(context, { id, edges, hidden }, scale, color) {
  const [left, top, right, bottom] = edges.map((edge) => Math.round((edge + 0.5) * scale));
  const selected = id === store.selected;
  context.globalAlpha = isFaded(id) && !selected ? 0.5 : 1;
  if (selected || (store.loop && store.doubt?.ids.includes(id))) {
    Object.assign(context, { strokeStyle: "white", lineWidth: 1 });
    context.strokeRect(left - 1.5, top - 1.5, right - left + 3, bottom - top + 3);
  }
  Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth: hidden ? 1 : 2 });
  context.setLineDash(hidden ? [4, 3] : []);
  context.strokeRect(left, top, right - left, bottom - top);
  context.setLineDash([]);
  const name = store.byId.get(id)?.name ?? "";
  const label = `${id} ${name.length > 14 ? `${name.slice(0, 13)}…` : name}`.trim();
  const labelTop = Math.max(top - 16, 0);
  context.fillRect(left - 1, labelTop, context.measureText(label).width + 8, 16);
  context.fillStyle = "black";
  context.fillText(label, left + 3, labelTop + 9);
}

const area = ({ edges: [left, top, right, bottom] }) => (right - left) * (bottom - top);

export function cameraTile(camera, index) {
  function draw() {
    const { context, width, height } = prepare(canvas);
    const { pictures, boxes, people } = store.shown;
    if (!pictures[index]) {
      Object.assign(context, { fillStyle: theme("quiet"), textAlign: "center" });
      return context.fillText("No picture in this frame", width / 2, height / 2);
    }
    context.drawImage(pictures[index], 0, 0, width, height);
    for (const box of store.boxes ? boxes[index] : []) {
      drawBox(context, box, width / camera.width, people.find(({ id }) => id === box.id).color);
    }
  }

  function onclick({ offsetX, offsetY }) {
    const [u, v] = [offsetX, offsetY].map((offset) => (offset * camera.width) / canvas.clientWidth - 0.5);
    if (store.placing) return get("floor", { camera: camera.name, frame: store.frame, u, v }).then(confirmPlacing, refuse);
    const hits = store.shown.boxes[index].filter(({ edges: e }) => e[0] <= u && u <= e[2] && e[1] <= v && v <= e[3]);
    pick(hits.sort((a, b) => a.hidden - b.hidden || area(a) - area(b))[0]?.id ?? null);
  }

  const canvas = el("canvas.camera", { onclick });
  return { name: camera.name, aspect: camera.width / camera.height, canvas, draw };
}
