// Sends changes one after another, says what became of each, and follows those made elsewhere.

import { get, post } from "./api.js";
import { $, refuse, setStatus } from "./dom.js";
import { replaceOverlay } from "./player.js";
import { adopt, recall, remember, store, update, watch } from "./store.js";

export const POLL_MS = 1500;
const CHANGES_MS = 8000;

let last = Promise.resolve();
let lost = false;
let unanswered = null; // a change that was sent, and may or may not have arrived
let changesTimer;

/** This tab's own entries of the log, as { key, said }. */
const own = { undo: recall("undo", []), redo: recall("redo", []) };

const inTurn = (action) => (last = last.then(action));
const isInForce = ({ key }) => store.state.history.some((line) => line.key === key);

/** The entry that "undo" or "redo" would act on. */
export const nextStep = (name) => own[name].findLast((entry) => isInForce(entry) === (name === "undo"));

function note(name, entry) {
  for (const stack of ["undo", "redo"]) own[stack] = own[stack].filter(({ key }) => key !== entry.key);
  own[name === "undo" ? "redo" : "undo"].push(entry);
  if (name !== "undo" && name !== "redo") own.redo = [];
  for (const [stack, entries] of Object.entries(own)) remember(stack, entries);
}

const warnOfTables = (fault) => Object.assign($("#tables"), { textContent: fault, hidden: !fault });

async function catchUp() {
  const state = await get("state");
  if (state.run !== store.room.run) return location.reload();
  store.reopening = false;
  adopt(state);
}

async function send(name, fields, said) {
  setStatus("Saving…", "busy");
  unanswered = null;
  try {
    const reply = await post(name, { frame: store.frame, ...fields });
    refuse();
    note(name, { key: fields.key, said: said ?? reply.said });
    replaceOverlay(reply.overlay);
    store.reopening = name === "undo";
    adopt(reply.state);
    update({ changes: reply.changes });
    warnOfTables(reply.tables);
    setStatus(`Saved: ${reply.said}`);
    return true;
  } catch (error) {
    unanswered = error.refused ? null : { name, key: fields.key, said };
    setStatus(error.refused ? "Not saved" : "No reply: this may or may not be saved", "lost");
    refuse(error);
    if (error.outdated) await catchUp().catch(refuse);
    return false;
  }
}

/** Resolves to whether the change is known to be on disk. */
export const save = (name, fields) => inTurn(() => send(name, { key: crypto.randomUUID().slice(-12), ...fields }));

export const takeBack = (key, said) => inTurn(() => send("undo", { key }, said));

export const step = (name) =>
  inTurn(() => {
    const entry = nextStep(name);
    if (entry) return send(name, { key: entry.key }, entry.said);
    refuse(new Error(name === "redo" ? "There is nothing to redo." : "This tab has nothing to undo. History (E) can undo any correction."));
  });

/** The log says whether a change arrived whose reply did not. */
function resolve({ name, key, said }, saidInLog) {
  const arrived = (saidInLog === null) === (name === "undo");
  unanswered = null;
  if (!arrived) return setStatus("Not saved", "lost");
  note(name, { key, said: said ?? saidInLog });
  refuse();
  setStatus(`Saved: ${said ? `${name}: ${said}` : saidInLog}`);
}

export async function followServer() {
  await inTurn(async () => {
    try {
      const { revision, tables, said } = await get("status", { key: unanswered?.key ?? null });
      warnOfTables(tables);
      if (unanswered) resolve(unanswered, said);
      else if (revision !== store.state.revision) setStatus("Changed elsewhere, and shown here");
      else if (lost) setStatus("");
      if (revision !== store.state.revision) await catchUp();
      lost = false;
    } catch (error) {
      lost = true;
      setStatus(`${unanswered ? "The last change may or may not be saved. " : ""}${error.message}`, "lost");
    }
  });
  setTimeout(followServer, POLL_MS);
}

watch("changes", () => {
  clearTimeout(changesTimer);
  Object.assign($("#changed"), { textContent: store.changes.map(({ said }) => said).join(" · "), hidden: !store.changes.length });
  if (store.changes.length) changesTimer = setTimeout(() => update({ changes: [] }), CHANGES_MS);
});
