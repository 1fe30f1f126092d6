// The queue of doubts. The open one plays in a loop, beside its before and after and the fixes on offer.

import { get } from "./api.js";
import { $, chip, crop, el, refuse, shot } from "./dom.js";
import { playLoop, seek } from "./player.js";
import { save } from "./saving.js";
import { clock, store, update, watch } from "./store.js";

const LISTED = 30;

let asked = 0; // only the reply to the latest request is shown
let resumeAt = null; // the place in the list at which to go on once it has been made afresh

const indexOfOpen = () => store.queue.open.findIndex(({ key }) => key === store.doubt?.key);

export const canAnswer = () => store.tab === "queue" && store.doubt?.revision === store.state.revision && resumeAt === null;

async function openDoubt(key, play = true) {
  const request = ++asked;
  const doubt = await get("case", { key }).catch(refuse);
  if (!doubt || request !== asked) return;
  update(play ? { doubt, tab: "queue", selected: null } : { doubt });
  if (play) playLoop(doubt.first, doubt.last);
}

export function stepDoubt(step) {
  const open = store.queue?.open ?? [];
  const index = indexOfOpen();
  if (open.length) openDoubt(open.at(index < 0 ? Math.min(step, 0) : (index + step) % open.length).key);
}

export function closeDoubt() {
  asked += 1;
  update({ doubt: null, loop: null, playing: store.playing && !store.loop });
}

/** Accepts the fix with that index; null dismisses the doubt. */
export async function answer(fix) {
  const { key, revision, fixes } = store.doubt;
  if (fix !== null && fix >= fixes.length) return;
  resumeAt = indexOfOpen();
  update({ playing: false });
  $("#case").classList.add("waiting");
  if (await save("answer", { key, revision, fix })) return;
  resumeAt = null;
  drawCase();
}

export async function loadQueue() {
  const queue = await get("queue").catch(refuse);
  if (queue?.revision !== store.state.revision) return;
  const [index, key] = [resumeAt, store.doubt?.key];
  const revived = store.doubt && queue.answered < store.queue.answered && queue.open.find(isNewIn(store.queue));
  update({ queue });
  if (index !== null && queue.open.length) await openDoubt((queue.open[index] ?? queue.open[0]).key);
  else if (revived) await openDoubt(revived.key);
  else if (queue.open.some((doubt) => doubt.key === key)) await openDoubt(key, false);
  else if (key) closeDoubt();
  resumeAt = null;
}

const isNewIn = (earlier) => (doubt) => !earlier.open.some(({ key }) => key === doubt.key);

function strip({ id, before, after }) {
  const side = (spots) =>
    spots.length ? spots.map((spot) => shot(spot, () => seek(spot.frame))) : el("span.nobody", {}, "not tracked");
  return el("div.strip", {}, side(before), chip(id), side(after));
}

function answerRow(key, label, fix, ...pictures) {
  const onclick = () => canAnswer() && answer(fix);
  return el(fix === 0 ? "button.row.proposed" : "button.row", { onclick }, el("kbd", {}, key), el("span.grow", {}, label), pictures);
}

function drawCase() {
  const { doubt, queue } = store;
  $("#case").classList.remove("waiting");
  $("#case").dataset.key = doubt?.key ?? "";
  if (!doubt) {
    const start = el("button.row.proposed", { onclick: () => stepDoubt(1) }, el("kbd", {}, "N"), "Start with the most doubtful");
    return $("#case").replaceChildren(...(queue?.open.length ? [el("div.answers", {}, start)] : []));
  }
  const fixes = doubt.fixes.map(({ label, id, likeness }, index) =>
    answerRow(index ? index + 1 : "Enter", label, index, ...likeness.map(crop), id && chip(id)),
  );
  $("#case").replaceChildren(
    el("h2", {}, el("span.grow", {}, doubt.title), el("span.quiet", {}, clock(doubt.frame))),
    el("p.quiet", {}, doubt.question),
    el("div.sides", {}, el("span", {}, "Before"), el("span", {}, "After")),
    ...doubt.strips.map(strip),
    el("div.answers", {}, answerRow("D", doubt.dismissal, null), fixes),
  );
}

function drawList() {
  const { open, answered } = store.queue;
  const total = answered + open.length;
  $("#progress progress").value = total ? answered / total : 1;
  $("#progress span").textContent = `${answered} of ${total} checked`;
  const start = Math.max(indexOfOpen() - LISTED / 2, 0);
  const rows = open.slice(start, start + LISTED).map(({ key, title, ids, frame, score }) =>
    el(key === store.doubt?.key ? "button.row.current" : "button.row", { onclick: () => openDoubt(key) }, [
      el("meter", { value: score, title: `Doubt: ${Math.round(100 * score)} %` }),
      el("span.grow", {}, title),
      ...ids.slice(0, 2).map(chip),
      el("span.quiet", {}, clock(frame)),
    ]),
  );
  const rest = open.length > LISTED ? `and ${open.length - rows.length} more` : !open.length && "Nothing is left to check.";
  $("#doubts").replaceChildren(...rows, ...(rest ? [el("p.empty", {}, rest)] : []));
}

watch("state", loadQueue);
watch("queue doubt", drawList);
watch("doubt", drawCase);
watch("queue", () => store.doubt || drawCase());
