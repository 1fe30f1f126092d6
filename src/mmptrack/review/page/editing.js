// The edits that a reviewer makes by hand, on the selected person at the frame on screen.

import { refuse, SETTLE_MS } from "./dom.js";
import { seek } from "./player.js";
import { answerPrompt, ask, confirm, isAsking, isChoosingPerson } from "./prompt.js";
import { save } from "./saving.js";
import { clock, isPresent, store, update } from "./store.js";

/** What a click on a person means. One beside them means nothing, since it may be half of a double click. */
export function pick(id) {
  if (id === null) return;
  if (isChoosingPerson()) answerPrompt(id);
  else if (!isAsking()) update({ selected: id });
}

/** Stops playback and notes what the reviewer is looking at, since ids mean something only at one revision. */
export function begin() {
  update({ playing: false });
  const { revision } = store.state;
  const send = (edit) => save("edit", { revision, edits: [edit] });
  return { id: store.selected, frame: store.frame, send };
}

const others = () => store.state.people.filter(({ id }) => id !== store.selected);
const extent = ({ visits }) => `${clock(visits[0][0])} – ${clock(visits.at(-1)[1])}`;
export const placeOf = (id) => store.shown.people.find((person) => person.id === id)?.at;
const byRank = (people) => people.sort((a, b) => a.rank - b.rank);
const framesFrom = ({ visits }, frame) => Math.min(...visits.map(([first, last]) => Math.max(first - frame, frame - last, 0)));

export async function merge() {
  const { id, frame, send } = begin();
  const { visits } = store.byId.get(id);
  const candidates = others().map((person) => {
    const clash = person.visits.some(([first, last]) => visits.some((visit) => first <= visit[1] && visit[0] <= last));
    return { ...person, note: clash ? "present at once" : extent(person), rank: clash * 1e9 + framesFrom(person, frame) };
  });
  const other = await ask(`Who else is ${id}? They become ${id}.`, { people: byRank(candidates) });
  if (other !== null) send({ op: "merge", id, other });
}

export async function swap() {
  const { id, frame, send } = begin();
  const here = placeOf(id);
  const candidates = others().map((person) => {
    const there = placeOf(person.id);
    if (!here || !there) return { ...person, note: extent(person), rank: 1e4 + framesFrom(person, frame) };
    const distance = Math.hypot(there[0] - here[0], there[1] - here[1]);
    return { ...person, note: `${distance.toFixed(1)} m away`, rank: distance };
  });
  const other = await ask(`From ${clock(frame, 1)} on, swap ${id} with`, { people: byRank(candidates) });
  if (other !== null) send({ op: "swap", id, other, frame });
}

let latest = {};

/** The second of a double press would only be refused, and its refusal would hide that the first was saved. */
export function atFrame(op) {
  const { id, frame, send } = begin();
  const [edit, nowMs] = [`${op} ${id} ${frame}`, performance.now()];
  if (edit !== latest.edit || nowMs - latest.nowMs > SETTLE_MS) send({ op, id, frame });
  latest = { edit, nowMs };
}

/** A lone mark reaches to the frame on screen. */
export const markedSpan = () => (store.marks.length === 1 ? [store.marks[0], store.frame].sort((a, b) => a - b) : store.marks);

/** A span between two marks goes at once. Anything larger, or less plainly meant, is asked about first. */
export async function remove() {
  const { id, send } = begin();
  const marks = markedSpan();
  const what = marks.length ? `${id} from ${clock(marks[0], 1)} to ${clock(marks[1], 1)}` : `all of ${id}, ${extent(store.byId.get(id))}`;
  const sure = store.marks.length === 2;
  clearMarks();
  if (sure || (await confirm(`Delete ${what}?`, "Delete"))) send({ op: "delete", id, first: marks[0], last: marks[1] });
}

/** A name that is refused comes back into the prompt. */
export async function rename(typed) {
  const { id, send } = begin();
  const old = store.byId.get(id).name;
  const name = await ask(`Name ${id}. The same name means the same person in every session.`, { value: typed ?? old });
  if (name === null || name === old || (await send({ op: "name", id, name }))) return;
  if (id === store.selected) rename(name);
}

export const clearMarks = () => update({ marks: [] });

export const markSpan = (...frames) => update({ marks: frames.sort((a, b) => a - b) });

/** Sets the first (0) or the last (1) mark. The other one stays, on whichever side it is. */
export function mark(end) {
  const { marks, frame } = store;
  markSpan(frame, ...(marks.length === 2 ? [marks[1 - end]] : marks));
}

/** Selects the next of those on screen, or of everyone while the list of people is open. */
export function selectNext(step) {
  const { people } = store.tab === "people" || !store.shown.people.length ? store.state : store.shown;
  const ids = people.map(({ id }) => id);
  const next = step > 0 ? ids.find((id) => id > store.selected) ?? ids[0] : ids.findLast((id) => id < store.selected) ?? ids.at(-1);
  update({ selected: next ?? null });
}

/** Selects a person, and goes to them unless they are on screen. */
export function visit(id) {
  const person = store.byId.get(id);
  update({ selected: id });
  if (!isPresent(person, store.frame)) seek(person.visits[0][0]);
}

export async function findPerson() {
  const id = await ask("Go to a person", { people: store.state.people.map((person) => ({ ...person, note: extent(person) })) });
  if (id !== null) visit(id);
}

export async function goTo() {
  const typed = (await ask("Go to a frame, or to a time such as 12:30"))?.trim();
  if (!typed) return;
  const parts = typed.split(":").map((part) => Number(part.replace(",", ".")));
  if (parts.some(Number.isNaN)) return refuse(new Error(`"${typed}" is neither a frame nor a time.`));
  seek(parts.length > 1 ? parts.reduce((total, part) => total * 60 + part) * store.room.fps : parts[0]);
}

/** Goes to the next frame at which the selected person, or else anyone, appears or disappears. */
export function seekEnd(step) {
  const people = store.selected === null ? store.state.people : [store.byId.get(store.selected)];
  const ends = people.flatMap(({ visits }) => visits.flat()).sort((a, b) => a - b);
  seek((step > 0 ? ends.find((end) => end > store.frame) : ends.findLast((end) => end < store.frame)) ?? store.frame);
}
