// Keeps the pictures on screen in step with the playhead.
// Frames are asked for one at a time and in order, which is what a video file reads fastest.

import { getFrame } from "./api.js";
import { refuse } from "./dom.js";
import { clamp, store, update, watch } from "./store.js";

const AHEAD = 6;
const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16];
const MOST_FPS = 31;

const ready = new Map();
const decoding = new Set();
let width = 640;
let era = 0; // grows whenever what was fetched goes out of date
let fetching = false;
let dueMs = 0;

const stride = () => Math.ceil((store.room.fps * store.speed) / MOST_FPS);

function following(frame) {
  const [first, last] = store.loop ?? [null, store.room.last];
  return frame < last ? Math.min(frame + stride(), last) : first;
}

function wanted() {
  const frames = [store.frame];
  while (frames.length <= (store.playing ? AHEAD : 1) && frames.at(-1) !== null) frames.push(following(frames.at(-1)));
  return frames.filter((frame) => frame !== null);
}

const release = (bundle) => bundle?.pictures.forEach((picture) => picture?.close());

function show(bundle) {
  const previous = store.shown;
  update({ shown: bundle });
  if (previous !== bundle && ready.get(previous?.frame) !== previous) release(previous);
}

function forget(keep = []) {
  for (const [frame, bundle] of ready) {
    if (keep.includes(frame)) continue;
    ready.delete(frame);
    if (bundle !== store.shown) release(bundle);
  }
}

async function decode({ jpegs, ...overlay }, asked) {
  const pictures = await Promise.all(jpegs.map((jpeg) => createImageBitmap(jpeg).catch(() => null)));
  const bundle = { ...overlay, pictures };
  if (asked.era !== era) return release(bundle);
  decoding.delete(bundle.frame);
  ready.set(bundle.frame, bundle);
  // While scrubbing, a frame that the playhead has just left is better than an older one.
  if (bundle.frame === store.frame || (asked.urgent && !ready.has(store.frame))) show(bundle);
  fetchWanted();
}

async function fetchWanted() {
  if (fetching || !store.state) return;
  const frames = wanted();
  forget(frames);
  const frame = frames.find((frame) => !ready.has(frame) && !decoding.has(frame));
  if (frame === undefined || decoding.size > 1) return;
  const asked = { era, urgent: frame === store.frame };
  fetching = true;
  try {
    const reply = await getFrame(frame, width);
    if (asked.era === era) decoding.add(frame);
    decode(reply, asked);
  } catch (error) {
    update({ playing: false });
    return refuse(error);
  } finally {
    fetching = false;
  }
  fetchWanted();
}

function refetch(keep = []) {
  era += 1;
  decoding.clear();
  forget(keep);
  fetchWanted();
}

/** An edit changes the boxes but not the pictures, so those on screen stay. */
export function replaceOverlay(overlay) {
  if (overlay?.frame !== store.shown.frame) return;
  ready.set(overlay.frame, Object.assign(store.shown, overlay));
}

/** A slow source plays slowly rather than skipping: the reviewer must see every frame. */
function tick(nowMs) {
  if (!store.playing) return;
  const next = following(store.frame);
  if (next === null) return update({ playing: false });
  if (nowMs >= dueMs && ready.has(next)) {
    const periodMs = (1000 * stride()) / (store.room.fps * store.speed);
    dueMs = Math.max(dueMs, nowMs - 3 * periodMs) + periodMs;
    update({ frame: next });
  }
  ticking = requestAnimationFrame(tick);
}

let ticking;

watch("playing", () => {
  cancelAnimationFrame(ticking);
  dueMs = performance.now() + 1000 / store.room.fps;
  ticking = requestAnimationFrame(tick);
  fetchWanted();
});
watch("frame", () => {
  if (ready.has(store.frame)) show(ready.get(store.frame));
  fetchWanted();
});
watch("state", () => refetch(store.shown?.revision === store.state.revision ? [store.shown.frame] : []));

export function setPictureWidth(pixels) {
  const grown = pixels > width;
  width = clamp(Math.round(pixels), 1, 8192);
  if (grown) refetch();
}

export function seek(frame) {
  frame = clamp(Math.round(frame), store.room.first, store.room.last);
  // Within the open doubt's clip, it stays the subject.
  const { first, last } = store.doubt ?? {};
  update({ playing: false, loop: first <= frame && frame <= last ? (store.loop ?? [first, last]) : null, frame });
}

export function togglePlay() {
  const again = !store.playing && !store.loop && store.frame === store.room.last;
  update({ playing: !store.playing, frame: again ? store.room.first : store.frame });
}

export const playLoop = (first, last) => update({ loop: [first, last], frame: first, playing: true });

export function changeSpeed(step) {
  update({ speed: SPEEDS[clamp(SPEEDS.indexOf(store.speed) + step, 0, SPEEDS.length - 1)] });
}

export const cycleSpeed = () => update({ speed: SPEEDS[(SPEEDS.indexOf(store.speed) + 1) % SPEEDS.length] });
