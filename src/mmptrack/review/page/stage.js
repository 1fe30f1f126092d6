// The cameras and the map, laid out as large as the window allows.

import { cameraTile } from "./camera.js";
import { $, el } from "./dom.js";
import { mapTile } from "./map.js";
import { setPictureWidth } from "./player.js";
import { store, update, watch } from "./store.js";

const GAP = 4;
const MAP_SHARE = 0.3;

let tiles = [];

/** The grid in which `count` pictures of that aspect are largest: a cell for each, and the pictures' width. */
function grid(count, aspect, width, height) {
  const options = Array.from({ length: count }, (_, index) => {
    const [columns, rows] = [index + 1, Math.ceil(count / (index + 1))];
    return { columns, rows, size: Math.min(width / columns, (height / rows) * aspect) };
  });
  return options.reduce((best, option) => (option.size > best.size ? option : best));
}

function arrangement(width, height) {
  if (store.solo !== null) return tiles.map((_, index) => (index === store.solo ? [0, 0, width, height] : null));
  const cameras = tiles.slice(0, -1);
  const aspect = cameras.reduce((sum, tile) => sum + tile.aspect, 0) / cameras.length;
  const beside = grid(cameras.length, aspect, width * (1 - MAP_SHARE), height);
  const among = grid(tiles.length, aspect, width, height);
  const { columns, rows, size } = among.size > 1.05 * beside.size ? among : beside;
  const [cellHeight, mapBeside] = [size / aspect, size === beside.size];
  const [left, top] = [mapBeside ? 0 : (width - columns * size) / 2, (height - rows * cellHeight) / 2];
  const cell = (index) => [left + (index % columns) * size, top + Math.floor(index / columns) * cellHeight];
  const cells = tiles.map((_, index) => [...cell(index), size, cellHeight]);
  if (mapBeside) cells[cameras.length] = [columns * size, 0, width - columns * size, height];
  else cells[cameras.length][2] = size * (columns - (cameras.length % columns));
  return cells;
}

function layOut() {
  const { clientWidth, clientHeight } = $("#stage");
  arrangement(clientWidth - GAP, clientHeight - GAP).forEach((cell, index) => {
    const { figure, aspect } = tiles[index];
    figure.hidden = !cell;
    if (!cell) return;
    const [room, headroom] = [cell[2] - GAP, cell[3] - GAP];
    const [width, height] = aspect ? [Math.min(room, headroom * aspect), Math.min(headroom, room / aspect)] : [room, headroom];
    const box = { left: cell[0] + GAP + (room - width) / 2, top: cell[1] + GAP + (headroom - height) / 2, width, height };
    for (const [side, pixels] of Object.entries(box)) figure.style[side] = `${Math.round(pixels)}px`;
  });
  setPictureWidth(devicePixelRatio * Math.max(...tiles.slice(0, -1).map((tile) => tile.figure.clientWidth)));
  draw();
}

function draw() {
  $("#stage").classList.toggle("placing", Boolean(store.placing || store.drawing));
  if (!store.shown) return;
  for (const tile of tiles) if (!tile.figure.hidden) tile.draw();
  Object.assign($("#stage").dataset, { frame: store.shown.frame, revision: store.shown.revision });
}

export function cycleSolo() {
  const next = store.solo === null ? 0 : store.solo + 1;
  update({ solo: next < tiles.length ? next : null });
}

export function buildStage() {
  tiles = [...store.room.cameras.map(cameraTile), mapTile(draw)];
  for (const [index, tile] of tiles.entries()) {
    let placed = false; // with the first click of two
    const onmousedown = ({ detail }) => (placed = detail > 1 ? placed : Boolean(store.placing));
    const ondblclick = () => placed || update({ solo: store.solo === null ? index : null });
    tile.figure = el("figure", { onmousedown, ondblclick }, tile.canvas, el("figcaption", {}, tile.name));
  }
  $("#stage").replaceChildren(...tiles.map((tile) => tile.figure));
  layOut();
  new ResizeObserver(layOut).observe($("#stage"));
  watch("solo", layOut);
  watch("shown state selected placing found figures drawing sketch doubt loop boxes", draw);
}
