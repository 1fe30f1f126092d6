// The list of people, the selected person's gallery, and the history of corrections.

import { get } from "./api.js";
import { $, chip, el, once, portrait, shot } from "./dom.js";
import { visit } from "./editing.js";
import { seek } from "./player.js";
import { takeBack } from "./saving.js";
import { clock, store, watch } from "./store.js";

let rows = new Map(); // kept across edits, so that unchanged portraits are not fetched again

function drawRoster() {
  const entries = store.state.people.map(({ id, name, visits, frames, portrait: stretch }) => {
    const facts = `${clock(frames)} in ${visits.length} ${visits.length > 1 ? "visits" : "visit"}`;
    const key = JSON.stringify([id, name, facts, stretch]);
    const parts = () => [portrait(stretch), chip(id), el("span.grow", {}, name), el("span.quiet", {}, facts)];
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
  if (!spots.length) return $("#gallery").replaceChildren(el("p.empty", {}, "Select someone to see their pictures."));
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
    .map(({ key, made, said, reason, answers }) =>
      el("p", {}, [
        el("button", { onclick: once(() => takeBack(key, said)) }, answers ? "Reopen" : "Undo"),
        said,
        el("span.quiet", {}, `${new Date(made).toLocaleString()} ${reason}`),
      ]),
    );
  lines.unshift(...lapsed.map((sentence) => el("p.lapsed", {}, sentence)));
  $("#history .list").replaceChildren(...(lines.length ? lines : [el("div.empty", {}, "No corrections yet.")]));
}

watch("state selected tab", () => {
  if (store.tab !== "people") return;
  drawRoster();
  drawGallery();
});
watch("state tab", () => store.tab === "history" && drawHistory());
