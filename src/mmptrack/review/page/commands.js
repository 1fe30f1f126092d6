// Every command with its keys. The keyboard, the buttons and the help all come from this table.

import * as boxes from "./boxes.js";
import { $, refuse } from "./dom.js";
import * as editing from "./editing.js";
import * as placing from "./placing.js";
import { changeSpeed, seek, togglePlay } from "./player.js";
import { answerPrompt, isAsking } from "./prompt.js";
import { answer, chooseAnswer, closeDoubt, cutHere, replay, stepDoubt } from "./queue.js";
import { step } from "./saving.js";
import { cycleSolo } from "./stage.js";
import { store, update } from "./store.js";
import { zoomTimeline } from "./timeline.js";

const NUDGE_M = 0.05;

/** A command has one action for each of its keys. Only those that `repeat` run again while a key is held. */
const command = (label, actions, options = {}) => ({ label, actions, ...options });
const pair = (label, back, forward, action) =>
  command(label, { [back]: () => action(-1), [forward]: () => action(1) }, { repeat: true });
const onPerson = (button, label, actions) => command(label, actions, { button, needsPerson: true });
const bySeconds = (seconds) => (step) => seek(store.frame + step * Math.max(seconds * store.room.fps, 1));
const accept = (fix) => () => answer(fix);

function leave() {
  if (store.drawing || store.sketch) update({ drawing: null, sketch: null });
  else if (store.marks.length) editing.clearMarks();
  else if (store.solo !== null) update({ solo: null });
  else if (store.selected !== null) update({ selected: null });
  else closeDoubt();
  refuse();
}

export const GROUPS = {
  Queue: [
    command("Next, previous doubt", { N: () => stepDoubt(1), B: () => stepDoubt(-1) }),
    command("The highlighted answer, which is likeliest", { Enter: () => store.doubt && answer(store.doubt.proposed) }),
    command("The tracks are right", { D: accept(null) }),
    command("Make a fix", Object.fromEntries([1, 2, 3, 4, 5, 6].map((key) => [key, accept(key - 1)]))),
    command("Choose from all fixes", { 0: chooseAnswer }),
    command("Replay the doubt", { V: replay }),
    command("Ask about the frame on screen", { K: cutHere }),
  ],
  Play: [
    command("Play, pause", { Space: togglePlay }),
    pair("One frame", "←", "→", bySeconds(0)),
    pair("One second", "Shift+←", "Shift+→", bySeconds(1)),
    pair("One minute", "PageUp", "PageDown", bySeconds(60)),
    pair("First, last frame", "Home", "End", bySeconds(1e9)),
    pair("Where a track begins or ends", ",", ".", editing.seekEnd),
    pair("Slower, faster", "J", "L", changeSpeed),
    command("Go to a frame or a time", { G: editing.goTo }),
  ],
  Edit: [
    pair("Select a person", "↑", "↓", editing.selectNext),
    onPerson("Merge", "Merge someone into this person", { M: editing.merge }),
    onPerson("Split", "Split from this frame on", { S: () => editing.atFrame("split") }),
    onPerson("Swap", "Swap with someone from this frame on", { X: editing.swap }),
    command("Mark a span's first, last frame", { I: () => editing.mark(0), O: () => editing.mark(1) }),
    onPerson("Delete", "Delete the marked span, or the track", { Del: editing.remove }),
    onPerson("Place", "Add or move a position", { P: () => placing.startPlacing(store.selected) }),
    onPerson("Fill", "Fill the gap at this frame", { F: () => editing.atFrame("fill") }),
    onPerson("Box", "Draw this person's box, or drag its edges", { Y: () => boxes.startDrawing(store.selected) }),
    onPerson("Hide", "Hide this person from a camera", { U: boxes.hide }),
    onPerson("Height", "Set this person's height", { T: boxes.setHeight }),
    onPerson("Name", "Name this person", { R: () => editing.rename() }),
    command("Add someone new", { A: () => placing.startPlacing(null) }, { button: "Add" }),
    command("Draw a region to ignore", { Z: () => boxes.startDrawing(null) }, { button: "Ignore" }),
    command("Undo, redo this tab's work", { "Ctrl+Z": () => step("undo"), "Ctrl+Shift+Z": () => step("redo") }),
  ],
  View: [
    command("Queue, people, history", {
      Q: () => update({ tab: "queue" }),
      W: () => update({ tab: "people" }),
      E: () => update({ tab: "history" }),
    }),
    command("Go to a person", { "/": editing.findPerson }),
    command("Enlarge each view in turn", { C: cycleSolo }),
    command("Hide, show the boxes", { H: () => update({ boxes: !store.boxes }) }),
    pair("Zoom the timeline", "-", "+", (step) => zoomTimeline(2 ** step)),
    command("Cancel, deselect", { Esc: leave }),
    command("These keys", { "?": () => $("#help").showModal() }),
  ],
};

const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", Delete: "Del", Backspace: "Del", "=": "+" };
const DIRECTIONS = { "←": [-1, 0], "→": [1, 0], "↑": [0, 1], "↓": [0, -1] };

function nameOf({ key, ctrlKey, metaKey, shiftKey }) {
  const name = NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  const control = ctrlKey || metaKey;
  // Shift is part of a printed character, and differs between keyboards.
  return `${control ? "Ctrl+" : ""}${shiftKey && (control || name in DIRECTIONS) ? "Shift+" : ""}${name}`;
}

/** Returns whether the key means anything. */
export function press(key, repeated = false) {
  const found = Object.values(GROUPS).flat().find(({ actions }) => key in actions);
  if (!found || isAsking()) return false;
  if (found.needsPerson && store.selected === null) refuse(new Error("Select a person first: click them, or press ↓."));
  else if (found.repeat || !repeated) found.actions[key]();
  return true;
}

function pressWhilePlacing(key) {
  const direction = DIRECTIONS[key.replace("Shift+", "")];
  if (direction) placing.nudgePlacing(...direction.map((sign) => sign * NUDGE_M * (key.startsWith("Shift") ? 10 : 1)));
  else if (key === "Enter") placing.confirmPlacing();
  else if (key === "Esc") update({ placing: null });
  else return false;
  return true;
}

/** The preview can be played and enlarged, and nothing else can be edited meanwhile. */
function pressWhileFound(key, repeated) {
  if (key === "Enter") placing.saveFound();
  else if (key === "Esc") placing.dropFound();
  else if (key === "I" || key === "O") placing.trimFound(key === "I" ? 1 : -1);
  else return ["Space", "←", "→", "Shift+←", "Shift+→", "J", "L", "C", "H"].includes(key) && press(key, repeated);
  return true;
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    const key = nameOf(event);
    // An open prompt gets every key, wherever the reviewer has clicked meanwhile.
    if (isAsking()) return key === "Esc" ? answerPrompt(null) : $("#prompt-input").focus();
    const onButton = event.target.matches("button") && ["Enter", "Space"].includes(key);
    if (event.altKey || onButton || event.target.matches("input") || $("#help").open || !store.shown) return;
    if ((store.found ? pressWhileFound : store.placing ? pressWhilePlacing : press)(key, event.repeat)) event.preventDefault();
  });
  // A clicked button must not keep the focus, or Space and Enter would press it again.
  addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
}
