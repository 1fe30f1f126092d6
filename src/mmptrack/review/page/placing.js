// Giving someone a position, or finding them from a click. The cameras show either before it is saved.

import { get, post } from "./api.js";
import { hint, refuse } from "./dom.js";
import { begin, placeOf } from "./editing.js";
import { playLoop, seek } from "./player.js";
import { clock, store, update, watch } from "./store.js";

let lastPlaced = null;

const who = ({ id }) => id ?? "someone new";
const placed = ({ id, at }) => ({ op: "place", id, positions: [{ frame: store.frame, x_m: at[0], y_m: at[1] }] });

/** Starts choosing a position for that person, or for someone new if `id` is null. */
export function startPlacing(id) {
  const { left_m, top_m, width_m, height_m } = store.room.plan;
  const at = placeOf(id) ?? lastPlaced ?? [left_m + width_m / 2, top_m - height_m / 2];
  update({ selected: id, drawing: null, placing: { ...begin(), id, at } });
}

export function nudgePlacing(dx_m, dy_m) {
  update({ placing: { ...store.placing, at: [store.placing.at[0] + dx_m, store.placing.at[1] + dy_m] } });
}

async function save({ id, send }, edit) {
  if ((await send(edit)) && id === null) update({ selected: store.state.people.at(-1).id });
}

export function confirmPlacing(at = store.placing?.at) {
  const { placing } = store;
  if (!placing) return;
  update({ placing: null });
  lastPlaced = at;
  save(placing, placed({ ...placing, at }));
}

/** Someone who has a position in this frame is moved to the floor there. Anyone else is looked for. */
export function placeAtPixel(camera, u, v) {
  const pixel = { camera, frame: store.frame, u, v };
  return placeOf(store.placing.id) ? get("floor", pixel).then(confirmPlacing, refuse) : find(store.placing, pixel);
}

/** Looks for someone new at the chest of a box. */
export function findInBox({ camera, frame, box: [left, top, right, bottom] }) {
  find({ ...begin(), id: null }, { camera, frame, u: (left + right) / 2, v: 0.7 * top + 0.3 * bottom }, { top, bottom });
}

async function find({ id, send }, pixel, edges = {}) {
  const waiting = { id, send, positions: [] };
  update({ placing: null, found: waiting, figures: {} });
  const reply = await get("find", { ...pixel, id, ...edges }).catch(refuse);
  if (store.found !== waiting) return;
  if (!reply) return dropFound();
  refuse();
  show({ ...waiting, ...reply });
}

function show(found) {
  const [first, last] = [found.positions[0].frame, found.positions.at(-1).frame];
  const figures = Object.entries(found.figures).filter(([frame]) => first <= frame && frame <= last);
  update({ found, figures: Object.fromEntries(figures) });
  if (first === last) seek(first);
  else if (!found.trimmed) playLoop(first, last);
}

/** Keeps the part from the frame on screen on (1), or up to it (-1). */
export function trimFound(side) {
  const positions = store.found.positions.filter(({ frame }) => side * (frame - store.frame) >= 0);
  if (positions.length) show({ ...store.found, positions, trimmed: true });
}

export const dropFound = () => update({ found: null, figures: {}, loop: null, playing: false });

export function saveFound() {
  const { found } = store;
  if (!found.positions.length) return;
  dropFound();
  save(found, { op: "place", id: found.id, positions: found.positions });
}

function describeFound({ positions, followed }) {
  if (!positions.length) return "Following them both ways… Esc cancels.";
  if (!followed) return `Depth has no body there, so this puts the feet of ${who(store.found)} on that spot. Enter saves, Esc cancels.`;
  const [first, last] = [positions[0], positions.at(-1)].map(({ frame }) => clock(frame, 1));
  return `Found ${who(store.found)} from ${first} to ${last}. Enter saves, Esc cancels. I and O cut it at the frame on screen.`;
}

let asking = false;

/** One request at a time, for the latest position. */
async function previewPlacing() {
  const { placing } = store;
  if (asking || !placing) return;
  asking = true;
  const { figures } = await post("preview", placed(placing)).catch(() => ({ figures: {} }));
  asking = false;
  if (store.placing) update({ figures });
  if (store.placing !== placing) previewPlacing();
}

watch("placing found", () => {
  const { placing, found } = store;
  if (found) return hint(describeFound(found));
  const target = placeOf(placing?.id) ? "their feet" : "them in any view";
  hint(placing ? `Place ${who(placing)}: click the map or ${target}, or use the arrow keys and Enter. Esc cancels.` : "");
  if (placing) previewPlacing();
  else update({ figures: {} });
});
