// The queue of doubts. The open one plays in a loop, beside its card: the question, the pictures and the answers.

import { get } from "./api.js";
import { $, answerRow, chip, crop, el, isSettled, refuse, settle, shot } from "./dom.js";
import { findInBox } from "./placing.js";
import { playLoop, seek } from "./player.js";
import { ask } from "./prompt.js";
import { save } from "./saving.js";
import { clock, store, update, watch } from "./store.js";

const LISTED = 30;

let asked = 0; // only the reply to the latest request is shown
let resumeAt = null; // the place in the list at which to go on once it has been made afresh

const indexOfOpen = () => store.queue.open.findIndex(({ key }) => key === store.doubt?.key);
const isCurrent = () => store.tab === "queue" && store.doubt?.revision === store.state.revision && resumeAt === null;
const canCutHere = () => store.doubt?.canCut && store.loop && !store.playing && store.frame !== (store.doubt.cut ?? store.doubt.frame);

const isOfPicture = (doubt) => Boolean(doubt?.pointer) && !doubt.ids.length;
const offersAdding = (doubt) => isOfPicture(doubt) && !doubt.fixes.length;

/** A doubt about one camera's picture enlarges that camera for as long as it is open. */
function viewFor(doubt) {
  if (isOfPicture(doubt)) return store.room.cameras.findIndex(({ name }) => name === doubt.pointer.camera);
  return isOfPicture(store.doubt) ? null : store.solo;
}

async function openDoubt(key, { play = true, cut = null } = {}) {
  const request = ++asked;
  const doubt = await get("case", { doubt: key, cut }).catch(refuse);
  if (!doubt || request !== asked) return;
  update(play ? { doubt, tab: "queue", selected: null, solo: viewFor(doubt) } : { doubt });
  if (play) replay();
}

export const replay = () => store.doubt && playLoop(store.doubt.first, store.doubt.last);

/** The reviewer has paused where the track changes person, which is not where the card has it. */
export const cutHere = () => canCutHere() && openDoubt(store.doubt.key, { play: false, cut: store.frame });

export function stepDoubt(step) {
  const open = store.queue?.open ?? [];
  if (!open.length) return;
  const index = indexOfOpen();
  openDoubt(open.at(index < 0 ? Math.min(step, 0) : (index + step) % open.length).key);
}

export function closeDoubt() {
  asked += 1;
  update({ doubt: null, solo: viewFor(null), loop: null, playing: store.playing && !store.loop });
}

async function send({ key, revision, cut }, fix) {
  resumeAt = indexOfOpen();
  update({ playing: false });
  $("#case").classList.add("waiting");
  if (await save("answer", { doubt: key, revision, cut, fix })) return;
  resumeAt = null;
  drawCase();
}

/** Makes the fix with that index; null says that the tracks are right. */
export function answer(fix) {
  if (!isCurrent() || !isSettled($("#case")) || store.found) return;
  if (fix === 0 && offersAdding(store.doubt)) findInBox(store.doubt.pointer);
  else if (fix === null || fix < store.doubt.shown) send(store.doubt, fix);
}

export async function chooseAnswer() {
  const { doubt } = store;
  if (!isCurrent() || !doubt.fixes.length) return;
  const choices = doubt.fixes.map(({ label, portrait }, value) => ({ id: portrait?.id, name: label, portrait, value }));
  const subject = doubt.panels.findLast(({ id }, index) => index < 2 && id === doubt.panels[0].id);
  const fix = await ask(doubt.question, { choices, pictures: subject.shots.map(crop) });
  if (fix !== null) send(doubt, fix);
}

/** What an answer leaves open comes next, and so does a doubt that was reopened. */
async function loadQueue() {
  const queue = await get("queue").catch(refuse);
  if (queue?.revision !== store.state.revision) return;
  const [index, earlier, { key, cut }] = [resumeAt, store.queue, store.doubt ?? {}];
  const fresh = earlier && queue.open.find((doubt) => !earlier.open.some((each) => each.key === doubt.key));
  const isOpen = queue.open.some((doubt) => doubt.key === key);
  update({ queue });
  if (index !== null && queue.open.length) await openDoubt(isOpen ? key : (fresh ?? queue.open[index] ?? queue.open[0]).key);
  else if (fresh && queue.answered < earlier.answered && store.reopening) await openDoubt(fresh.key);
  else if (isOpen) await openDoubt(key, { play: false, cut });
  else if (key) closeDoubt();
  resumeAt = null;
}

function drawPanels(panels) {
  const panel = ({ id, caption, shots }) =>
    el("figure.panel", {}, el("figcaption", {}, id && chip(id), caption), shots.map((spot) => shot(spot, () => seek(spot.frame))));
  const columns = panels.length > 4 ? 3 : 2;
  // Each of two people in question gets a row, so that before and after stand side by side.
  const inPairs = panels.length > 4 && panels[0].id && panels[0].id === panels[1].id && panels[2].id === panels[3].id;
  const ordered = inPairs ? panels.toSpliced(4, 1).toSpliced(2, 0, panels[4]) : panels;
  const element = el("div.panels", {}, ordered.map(panel));
  element.style.setProperty("--columns", columns);
  element.style.setProperty("--aspect", columns / Math.ceil(panels.length / columns));
  return element;
}

function drawEnd({ answered, mended, checked }) {
  const [{ check, next }, { lapsed }] = [store.room, store.state];
  const kinds = Object.entries(checked).map(([title, count]) => `${title}: ${count}`);
  return [
    el("p.question", {}, "Nothing is left to check."),
    el("p", {}, `Answers: ${answered}, of which ${mended} changed the labels. History (E) can reopen any of them.`),
    el("p.quiet", {}, kinds.join(" · ")),
    lapsed.length > 0 && el("p", {}, `Corrections that no longer apply: ${lapsed.length}. History lists them.`),
    check && el("p", {}, "Colour has not looked for people whom depth missed. To have it look, and keep your work: ", el("code", {}, check)),
    el("p", {}, "Next, end the review with Ctrl-C in its terminal, and run ", el("code", {}, next)),
  ].filter(Boolean);
}

function drawCase() {
  const [card, { doubt, queue }] = [$("#case"), store];
  card.classList.remove("waiting");
  card.dataset.key = doubt?.key ?? "";
  if (!doubt) {
    const start = el("button.row.proposed", { onclick: () => stepDoubt(1) }, el("kbd", {}, "N"), "Start with the most doubtful");
    return card.replaceChildren(...(queue.open.length ? [el("div.answers", {}, start)] : drawEnd(queue)));
  }
  const row = (keys, label, fix) => answerRow(keys, label, fix === doubt.proposed, () => answer(fix));
  const rows = doubt.fixes.slice(0, doubt.shown).map(({ label }, index) => row(index + 1, label, index));
  if (offersAdding(doubt)) rows.push(row(1, "Add the person in the dashed box, after a preview", 0));
  rows.splice(doubt.proposed === null ? 0 : 1, 0, row("D", doubt.dismissal, null));
  const tool = (key, text, onclick, id = "") => el("button", { onclick, id }, el("kbd", {}, key), el("span", {}, text));
  const more = doubt.fixes.length - doubt.shown;
  card.replaceChildren(
    el("h2", {}, el("span.grow", {}, doubt.title), clock(doubt.frame, 1)),
    el("p.question", {}, doubt.question),
    drawPanels(doubt.panels),
    el("div.answers", {}, rows),
    el("div.buttons", {}, tool("V", "Replay", replay), more > 0 && tool("0", `${more} more`, chooseAnswer), tool("K", "", cutHere, "cut")),
  );
  drawCut();
  settle(card);
}

function drawCut() {
  if (!$("#cut")) return;
  $("#cut").hidden = !canCutHere();
  $("#cut span").textContent = `Ask about ${clock(store.frame, 1)} instead`;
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
  $("#doubts").replaceChildren(...rows, ...(open.length > LISTED ? [el("p.empty", {}, `and ${open.length - rows.length} more`)] : []));
}

watch("state", loadQueue);
watch("queue doubt", drawList);
watch("doubt", drawCase);
watch("queue", () => store.doubt || drawCase());
watch("frame playing loop", drawCut);
