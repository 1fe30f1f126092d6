// A ruler with the open doubts, over one lane for each person who appears in the time on view.

import { $, prepare, theme } from "./dom.js";
import { markSpan, pick } from "./editing.js";
import { seek } from "./player.js";
import { clamp, clock, store, watch } from "./store.js";

const GUTTER = 120;
const MARGIN = 12;
const RULER = 28;
const TICKS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];

const canvas = $("#timeline");
const view = { start: 0, length: 1, scroll: 0 };
let lanes = [];
let drawnHead = null;

const span = () => canvas.clientWidth - GUTTER - MARGIN;
const frameAt = (x) => view.start + ((x - GUTTER) / span()) * view.length;
const playheadX = () => Math.round(GUTTER + ((store.frame + 0.5 - view.start) * span()) / view.length);
const laneHeight = () => clamp(Math.floor((canvas.clientHeight - RULER) / lanes.length), 15, 24);

function setWindow(start, length) {
  const { first, last, fps } = store.room;
  view.length = Math.min(Math.max(length, 4 * fps), last - first + 1);
  view.start = clamp(start, first, last + 1 - view.length);
  const within = ([from, to]) => to + 1 > view.start && from < view.start + view.length;
  lanes = store.state.people.filter(({ id, visits }) => id === store.selected || visits.some(within));
}

function drawLanes(context, x, width, height) {
  const lane = laneHeight();
  view.scroll = clamp(view.scroll, 0, Math.max(lanes.length * lane - height + RULER, 0));
  const [text, quiet] = [theme("text"), theme("quiet")];
  lanes.forEach(({ id, name, color, visits }, index) => {
    const top = RULER + index * lane - view.scroll;
    if (top < RULER - lane || top > height) return;
    context.fillStyle = id === store.selected ? "#4c9aff38" : index % 2 ? "#ffffff06" : "transparent";
    context.fillRect(0, top, width, lane);
    context.fillStyle = color;
    context.fillText(id, 10, top + lane / 2 + 1);
    context.beginPath();
    for (const [first, last] of visits) {
      const [left, right] = [Math.max(x(first), GUTTER), Math.min(x(last + 1), width - MARGIN)];
      if (right > left) context.roundRect(left, top + lane * 0.22, Math.max(right - left, 2), lane * 0.56, 2);
    }
    context.globalAlpha = store.selected === null || id === store.selected ? 0.9 : 0.55;
    context.fill();
    Object.assign(context, { globalAlpha: 1, strokeStyle: "white" });
    for (const { first, last } of store.changes.filter((change) => change.id === id)) {
      const left = Math.max(x(first), GUTTER);
      if (x(last + 1) > left) context.strokeRect(left, top + 1.5, x(last + 1) - left, lane - 3);
    }
    Object.assign(context, { fillStyle: id === store.selected ? text : quiet });
    context.fillText(name.length > 11 ? `${name.slice(0, 10)}…` : name, 42, top + lane / 2 + 1, GUTTER - 46);
  });
  const share = (height - RULER) / (lanes.length * lane);
  context.fillStyle = quiet;
  if (share < 1) context.fillRect(width - 5, RULER + view.scroll * share, 3, Math.max((height - RULER) * share, 8));
}

function drawRuler(context, x, width) {
  const { fps } = store.room;
  context.fillStyle = theme("panel");
  context.fillRect(0, 0, width, RULER);
  Object.assign(context, { fillStyle: theme("quiet"), font: context.font.replace("600 12px", "11px") });
  const step = fps * (TICKS_S.find((seconds) => (seconds * fps * span()) / view.length > 70) ?? TICKS_S.at(-1));
  for (let frame = Math.ceil(view.start / step) * step; frame < view.start + view.length; frame += step) {
    context.fillRect(Math.round(x(frame)), 3, 1, RULER - 3);
    context.fillText(clock(frame), x(frame) + 5, 10);
  }
  context.fillStyle = theme("warn");
  context.beginPath();
  for (const { frame } of store.queue?.open ?? []) {
    const at = x(frame + 0.5);
    if (at < GUTTER) continue;
    context.moveTo(at, RULER - 1);
    context.lineTo(at - 4, RULER - 9);
    context.lineTo(at + 4, RULER - 9);
  }
  context.fill();
}

function draw() {
  const { context, width, height } = prepare(canvas);
  const perFrame = span() / view.length;
  const x = (frame) => GUTTER + (frame - view.start) * perFrame;
  const shade = (first, last, color) => {
    const left = Math.max(x(first), GUTTER);
    context.fillStyle = color;
    if (x(last + 1) > left) context.fillRect(left, 0, Math.max(x(last + 1) - left, 2), height);
  };
  drawLanes(context, x, width, height);
  drawRuler(context, x, width);
  if (store.loop) shade(...store.loop, "#ffb45426");
  if (store.marks.length) shade(store.marks[0], store.marks.at(-1), "#ffffff38");
  context.fillStyle = "white";
  const head = (drawnHead = playheadX());
  if (head < GUTTER) return;
  context.fillRect(head - 1, 0, 2, height);
  context.fillRect(head - 4, 0, 8, 6);
}

export function zoomTimeline(factor, around = store.frame) {
  const length = clamp(view.length / factor, 4 * store.room.fps, Infinity);
  setWindow(around - ((around - view.start) * length) / view.length, length);
  draw();
}

function followPlayhead() {
  const outside = store.frame < view.start || store.frame >= view.start + view.length;
  if (outside) setWindow(store.frame - view.length * 0.2, view.length);
  if (outside || playheadX() !== drawnHead) draw();
}

function followPeople() {
  setWindow(view.start, view.length);
  const index = lanes.findIndex(({ id }) => id === (store.selected ?? store.doubt?.ids[0]));
  const top = index * laneHeight();
  if (index >= 0) view.scroll = clamp(view.scroll, top + laneHeight() - canvas.clientHeight + RULER, top);
  draw();
}

export function buildTimeline() {
  setWindow(store.room.first, Infinity);
  let marking = null; // the frame at which a drag with Shift began
  function scrub(event) {
    seek(Math.floor(frameAt(Math.max(event.offsetX, GUTTER))));
    if (marking !== null) markSpan(marking, store.frame);
  }
  canvas.onpointerdown = (event) => {
    const lane = event.offsetY > RULER && lanes[Math.floor((event.offsetY - RULER + view.scroll) / laneHeight())];
    if (lane) pick(lane.id);
    if (event.offsetX < GUTTER || !$("#prompt").hidden) return;
    canvas.setPointerCapture(event.pointerId);
    marking = null;
    scrub(event);
    if (event.shiftKey && store.selected !== null) marking = store.frame;
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && scrub(event);
  canvas.onwheel = (event) => {
    event.preventDefault();
    if (event.ctrlKey || event.offsetY < RULER) return zoomTimeline(Math.exp(-event.deltaY / 300), frameAt(event.offsetX));
    const [across, down] = event.shiftKey ? [event.deltaX + event.deltaY, 0] : [event.deltaX, event.deltaY];
    view.scroll += down / 2;
    setWindow(view.start + (across / span()) * view.length, view.length);
    draw();
  };
  new ResizeObserver(draw).observe(canvas);
  watch("frame", followPlayhead);
  watch("state selected doubt", followPeople);
  watch("queue loop marks changes", draw);
}
