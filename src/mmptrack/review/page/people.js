// The list of people, the selected person's gallery, and the history of corrections.

import { get } from "./api.js";
import { $, chip, crop, el, shot } from "./dom.js";
import { visit } from "./editing.js";
import { seek } from "./player.js";
import { clock, store, watch } from "./store.js";

let rows = new Map(); // kept across edits, so that unchanged portraits are not fetched again

function drawRoster() {
  const entries = store.state.people.map(({ id, name, visits, frames, portrait }) => {
    const facts = `${clock(frames)} in ${visits.length} ${visits.length > 1 ? "visits" : "visit"}`;
    const key = JSON.stringify([id, name, facts, portrait]);
    const parts = () => [crop(portrait), chip(id), el("span.grow", {}, name), el("span.quiet", {}, facts)];
    const row = rows.get(key) ?? el("button.row", { onclick: () => visit(id) }, parts());
    row.classList.toggle("current", id === store.selected);
    return [key, row];
  });
  const same = entries.length === rows.size && entries.every(([key]) => rows.has(key));
  rows = new Map(entries);
  if (!rows.size) $("#roster").replaceChildren(el("p.empty", {}, "Nobody was found in this session."));
  else if (!same) $("#roster").replaceChildren(...rows.values());
  $("#roster .current")?.scrollIntoView({ block: "nearest" });
}

async function drawGallery() {
  const { selected: id, state } = store;
  const spots = id === null ? [] : await get("gallery", { id }).catch(() => []);
  if (id !== store.selected || state !== store.state) return;
  if (!spots.length) return $("#gallery").replaceChildren();
  $("#gallery").replaceChildren(
    el("h2", {}, chip(id), el("span.grow", {}, store.byId.get(id).name || "No name")),
    el("div.shots", {}, spots.map((spot) => shot(spot, () => seek(spot.frame)))),
  );
}

function drawHistory() {
  const { history, lapsed } = store.state;
  const lines = history
    .filter(({ status }) => status !== "lapsed")
    .reverse()
    .map(({ made, said, reason }) => el("p", {}, said, el("span.quiet", {}, `${new Date(made).toLocaleString()} ${reason}`)));
  lines.unshift(...lapsed.map((sentence) => el("p.lapsed", {}, sentence)));
  $("#history .list").replaceChildren(...(lines.length ? lines : [el("div.empty", {}, "No corrections yet.")]));
}

watch("state selected tab", () => {
  if (store.tab !== "people") return;
  drawRoster();
  drawGallery();
});
watch("state tab", () => store.tab === "history" && drawHistory());
