// The top-down view: the room, the cameras, and each person with their trail. Dragging a person moves them.

import { address } from "./api.js";
import { isFaded } from "./camera.js";
import { el, prepare, refuse, theme } from "./dom.js";
import { pick } from "./editing.js";
import { confirmPlacing, startPlacing } from "./placing.js";
import { clamp, store, update } from "./store.js";

const RADIUS = 10;
const DRAG_PX = 6; // a shorter move is a click

const canvas = el("canvas", { id: "map" });
const plan = new Image();
const view = { zoom: 1, center: null };

/** Pixels to the metre, and the world point in the middle. */
function camera() {
  const { left_m, top_m, width_m, height_m } = store.room.plan;
  const scale = view.zoom * Math.min(canvas.clientWidth / width_m, canvas.clientHeight / height_m);
  return { scale, center: view.center ?? [left_m + width_m / 2, top_m - height_m / 2] };
}

function projection() {
  const { scale, center } = camera();
  const [across, down] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
  return ([x, y]) => [across + (x - center[0]) * scale, down - (y - center[1]) * scale];
}

function worldOf({ offsetX, offsetY }) {
  const { scale, center } = camera();
  return [center[0] + (offsetX - canvas.clientWidth / 2) / scale, center[1] - (offsetY - canvas.clientHeight / 2) / scale];
}

function trace(context, points) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
}

function ring(context, at, radius, color, dash = []) {
  Object.assign(context, { strokeStyle: color, lineWidth: 2 });
  context.setLineDash(dash);
  context.beginPath();
  context.arc(...at, radius, 0, 2 * Math.PI);
  context.stroke();
  context.setLineDash([]);
}

function drawRoom(context, pixel, width) {
  const { plan: bounds, zones, cameras } = store.room;
  const { scale } = camera();
  const corner = pixel([bounds.left_m, bounds.top_m]);
  if (plan.naturalWidth) context.drawImage(plan, ...corner, bounds.width_m * scale, bounds.height_m * scale);
  context.fillStyle = "#ff7a7a28";
  for (const zone of zones) {
    trace(context, zone.map(pixel));
    context.fill();
  }
  Object.assign(context, { fillStyle: theme("quiet"), textAlign: "center" });
  for (const { name, cone } of cameras) {
    const [eye, ...rim] = cone.map(pixel);
    trace(context, [eye, ...rim]);
    context.fill();
    const half = context.measureText(name).width / 2 + 2;
    context.fillText(name, clamp(eye[0], half, width - half), eye[1] + (rim[0][1] + rim[1][1] > 2 * eye[1] ? -9 : 10));
  }
  context.fillRect(width - 10 - scale, canvas.clientHeight - 9, scale, 2);
  context.fillText("1 m", width - 10 - scale / 2, canvas.clientHeight - 18);
}

function drawTrails(context, pixel) {
  Object.assign(context, { lineJoin: "round", lineCap: "round" });
  for (const { id, color, trail, ahead } of store.shown.people) {
    Object.assign(context, { strokeStyle: color, lineWidth: 2, globalAlpha: isFaded(id) ? 0.25 : 0.8 });
    trace(context, trail.map(pixel));
    context.stroke();
    if (id !== store.selected && (!store.loop || isFaded(id))) continue;
    context.setLineDash([1, 5]);
    trace(context, ahead.map(pixel));
    context.stroke();
    context.setLineDash([]);
  }
}

function draw() {
  const { context, width } = prepare(canvas);
  const pixel = projection();
  drawRoom(context, pixel, width);
  if (store.doubt && store.loop) ring(context, pixel(store.doubt.at), 2.4 * RADIUS, theme("warn"), [5, 4]);
  drawTrails(context, pixel);
  for (const { id, color, at } of store.shown.people) {
    const [x, y] = pixel(at);
    Object.assign(context, { fillStyle: color, globalAlpha: isFaded(id) ? 0.45 : 1 });
    context.beginPath();
    context.arc(x, y, RADIUS, 0, 2 * Math.PI);
    context.fill();
    context.fillStyle = "black";
    context.fillText(id, x, y + 1, 2 * RADIUS - 2);
    if (id === store.selected) ring(context, [x, y], RADIUS + 3, "white");
  }
  context.globalAlpha = 1;
  if (store.placing) ring(context, pixel(store.placing.at), RADIUS, "white", [3, 3]);
  if (!store.found) return;
  Object.assign(context, { strokeStyle: "white", lineWidth: 1 });
  trace(context, store.found.positions.map(({ x_m, y_m }) => pixel([x_m, y_m])));
  context.stroke();
  if (store.figures[store.shown.frame]) ring(context, pixel(store.figures[store.shown.frame].at), RADIUS, "white", [3, 3]);
}

function personAt(event) {
  const pixel = projection();
  const distance = ({ at }) => Math.hypot(pixel(at)[0] - event.offsetX, pixel(at)[1] - event.offsetY);
  const [nearest] = store.shown.people.toSorted((a, b) => distance(a) - distance(b));
  return nearest && distance(nearest) < RADIUS + 4 ? nearest.id : null;
}

function listen(redraw) {
  let press = null;
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    press = { id: personAt(event), x: event.offsetX, y: event.offsetY, at: worldOf(event), dragged: false };
  };
  canvas.onpointermove = (event) => {
    const at = worldOf(event);
    if (press && !press.dragged && Math.hypot(event.offsetX - press.x, event.offsetY - press.y) > DRAG_PX) {
      press.dragged = true;
      if (press.id !== null && !store.placing && !store.found) startPlacing(press.id);
    }
    if (store.placing) update({ placing: { ...store.placing, at } });
    else if (press?.dragged && press.id === null && view.zoom > 1) {
      view.center = camera().center.map((value, axis) => value + press.at[axis] - at[axis]);
      redraw();
    }
  };
  canvas.onpointerup = (event) => {
    const { offsetX: x, offsetY: y } = event;
    if (press && store.placing && (x < 0 || y < 0 || x > canvas.clientWidth || y > canvas.clientHeight)) {
      update({ placing: null });
      refuse(new Error("That is off the map, so nobody was moved."));
    } else if (press && store.placing) confirmPlacing(worldOf(event));
    else if (press && !press.dragged) pick(press.id);
    press = null;
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    const before = worldOf(event);
    view.zoom = clamp(view.zoom * Math.exp(-event.deltaY / 400), 1, 12);
    const after = worldOf(event);
    view.center = view.zoom > 1 ? camera().center.map((value, axis) => value + before[axis] - after[axis]) : null;
    redraw();
  };
}

export function mapTile(redraw) {
  Object.assign(plan, { onload: redraw, src: address("plan") });
  listen(redraw);
  return { name: "From above", aspect: null, canvas, draw };
}
