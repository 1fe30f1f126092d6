// Mending one camera's labels: dragging a box, drawing one or an ignore region, hiding someone, and setting a height.

import { hint, refuse } from "./dom.js";
import { begin, clearMarks, markedSpan } from "./editing.js";
import { ask, isAsking } from "./prompt.js";
import { clamp, clock, store, update, watch } from "./store.js";

const GRIP_PX = 5; // from an edge, on screen
const DRAG_PX = 4; // a shorter move is a click
const CURSORS = { 1000: "ew", "0010": "ew", "0100": "ns", "0001": "ns", 1100: "nwse", "0011": "nwse", 1001: "nesw", "0110": "nesw" };

const during = ([first, last]) => (first === undefined ? "throughout" : `from ${clock(first, 1)} to ${clock(last, 1)}`);

/** The next drag in a view draws that person's box, or an ignore region if `id` is null. */
export const startDrawing = (id) => update({ playing: false, drawing: { id } });

watch("drawing", () => {
  const what = store.drawing?.id ? `the box of ${store.drawing.id}` : "a region round someone who is to have no label";
  hint(store.drawing ? `Drag in a view to draw ${what}. Esc cancels.` : "");
});

/** Which edges of a box follow a pointer at that pixel, as 0 or 1: all of them from inside, and none from outside. */
function gripOn(edges, pixel, reach) {
  if (pixel.some((at, axis) => at < edges[axis] - reach || at > edges[axis + 2] + reach)) return null;
  const apart = edges.map((edge, side) => Math.abs(edge - pixel[side % 2]));
  const grip = apart.map((each, side) => Number(each <= reach && each < apart[(side + 2) % 4]));
  return grip.includes(1) ? grip : [1, 1, 1, 1];
}

async function ignore({ frame, send }, camera, box) {
  const marks = markedSpan();
  const spans = [...(marks.length ? [marks] : []), [frame, frame], [frame, store.room.last], []];
  const choices = spans.map((value) => ({ name: value === spans.at(-3) ? `at ${clock(frame, 1)} only` : during(value), value }));
  const span = await ask(`Ignore this region of ${camera}. Mark a span first to choose other times.`, { choices });
  if (span === null) return;
  clearMarks();
  await send({ op: "ignore", camera, box, first: span[0], last: span[1] });
}

/** Returns a function that says whether the last press was a drag, and so no click. */
export function listenToDrags(canvas, camera, index, pixelOf) {
  let [press, dragged] = [null, false];
  const limits = [camera.width - 1, camera.height - 1];

  /** The selected box can be taken anywhere, and any other by an edge. */
  function hold(pixel) {
    if (store.placing || store.found || store.sketch || isAsking() || !store.boxes || !store.shown) return null;
    if (store.drawing) return { id: store.drawing.id, edges: [...pixel, ...pixel], grip: [0, 0, 1, 1] };
    const reach = (GRIP_PX * camera.width) / canvas.clientWidth;
    const held = store.shown.boxes[index].map((box) => ({ ...box, grip: gripOn(box.edges, pixel, reach) })).filter(({ grip }) => grip);
    return held.find(({ id }) => id === store.selected) ?? held.findLast(({ grip }) => grip.includes(0)) ?? null;
  }

  canvas.onpointerdown = (event) => {
    const held = event.button === 0 && hold(pixelOf(event));
    dragged = false;
    if (!held) return;
    canvas.setPointerCapture(event.pointerId);
    press = { ...begin(), ...held, frame: store.shown.frame, from: pixelOf(event), x: event.offsetX, y: event.offsetY };
  };
  canvas.onpointermove = (event) => {
    const pixel = pixelOf(event);
    if (!press) {
      const grip = hold(pixel)?.grip.join("");
      canvas.style.cursor = grip in CURSORS ? `${CURSORS[grip]}-resize` : grip ? "move" : "";
      return;
    }
    if (dragged ? !store.sketch : Math.hypot(event.offsetX - press.x, event.offsetY - press.y) < DRAG_PX) return;
    dragged = true;
    const moved = press.edges.map((edge, side) => clamp(edge + press.grip[side] * (pixel[side % 2] - press.from[side % 2]), 0, limits[side % 2]));
    const edges = moved.map((edge, side) => (side < 2 ? Math.min : Math.max)(edge, moved[(side + 2) % 4]));
    update({ sketch: { camera: camera.name, edges }, selected: press.id ?? store.selected });
  };
  canvas.onpointerup = async () => {
    const [done, box] = [press, store.sketch?.edges];
    press = null;
    if (!done || !dragged || !box) return;
    update({ drawing: null });
    if (done.id === null) await ignore(done, camera.name, box);
    else await done.send({ op: "box", id: done.id, camera: camera.name, frame: done.frame, box });
    update({ sketch: null });
  };
  canvas.onpointercancel = () => {
    press = null;
    update({ sketch: null });
  };
  return () => dragged;
}

export async function hide() {
  const [{ id, send }, span] = [begin(), markedSpan()];
  const choices = store.room.cameras.map(({ name }, index) => ({ name, value: name, rank: Number(index !== store.solo) }));
  const camera = await ask(`Which camera does not show ${id} ${during(span)}?`, { choices: choices.sort((a, b) => a.rank - b.rank) });
  if (camera === null) return;
  clearMarks();
  send({ op: "hide", id, camera, first: span[0], last: span[1] });
}

export async function setHeight() {
  const [{ id, send }, span] = [begin(), markedSpan()];
  const value = store.shown.people.find((person) => person.id === id)?.height_m.toFixed(2) ?? "";
  const typed = (await ask(`How tall is ${id} at their tallest, ${during(span)}, in metres?`, { value }))?.trim();
  if (!typed || typed === value) return;
  const height_m = Number(typed.replace(",", ".").replace(/\s*m$/, ""));
  if (!(height_m >= 0.2 && height_m <= 2.6)) return refuse(new Error(`"${typed}" is no height from 0.2 to 2.6 m.`));
  clearMarks();
  send({ op: "height", id, height_m, first: span[0], last: span[1] });
}
