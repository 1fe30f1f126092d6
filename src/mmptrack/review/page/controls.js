// The buttons, the tabs, the clock and the help.

import { GROUPS, press } from "./commands.js";
import { $, chip, el, once } from "./dom.js";
import { cycleSpeed } from "./player.js";
import { nextStep } from "./saving.js";
import { clock, store, watch } from "./store.js";

const ICONS = {
  play: "M4 2l10 6-10 6z",
  pause: "M3 2h4v12H3zm6 0h4v12H9z",
  back: "M3 3h2v10H3zm10 0v10L6 8z",
  forward: "M11 3h2v10h-2zM3 3l7 5-7 5z",
};

function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

const button = (key, title, ...content) =>
  el("button", { title: `${title} (${key})`, onclick: () => press(key) }, content);

/** Draws now, and again whenever one of the fields changes. */
function keep(fields, draw) {
  watch(fields, draw);
  draw();
}

function buildTransport() {
  const play = button("Space", "Play, pause");
  const speed = el("button", { title: "Speed (J, L)", onclick: cycleSpeed });
  $("#transport").append(button("←", "Previous frame", icon("back")), play, button("→", "Next frame", icon("forward")), speed);
  keep("playing", () => play.replaceChildren(icon(store.playing ? "pause" : "play")));
  keep("speed", () => speed.replaceChildren(`${store.speed}×`));
  keep("frame", () => {
    $("#clock b").textContent = clock(store.frame, 2);
    $("#clock span").textContent = `frame ${store.frame}`;
  });
}

function buildTools() {
  for (const { button: text, label, actions, needsPerson } of GROUPS.Edit.filter((command) => command.button)) {
    const [key] = Object.keys(actions);
    const tool = Object.assign(button(key, label, text, el("kbd", {}, key)), { onclick: once(() => press(key)) });
    keep("selected found", () => (tool.disabled = Boolean(store.found) || (needsPerson && store.selected === null)));
    $("#tools").append(tool);
  }
  keep("selected state marks", () => {
    const person = store.byId.get(store.selected);
    const marked = store.marks.map((frame) => clock(frame, 1)).join(" – ");
    $("#selection").replaceChildren(el("span.quiet", {}, marked), ...(person ? [chip(person.id)] : []));
  });
}

function buildHeader() {
  const { name, cameras, first, last, fps } = store.room;
  const count = (number, one, many) => `${number} ${number === 1 ? one : many}`;
  const steps = { undo: button("Ctrl+Z", "", "Undo"), redo: button("Ctrl+Shift+Z", "", "Redo") };
  document.title = `${name} · mmptrack review`;
  $("#session").textContent = name;
  $("#header-buttons").append(steps.undo, steps.redo, button("?", "Show every key", "Keys", el("kbd", {}, "?")));
  keep("state", () => {
    const people = count(store.state.people.length, "person", "people");
    $("#facts").textContent = [clock(last - first + 1), `${+fps.toFixed(2)} fps`, count(cameras.length, "camera", "cameras"), people].join(" · ");
    for (const [step, element] of Object.entries(steps)) {
      Object.assign(element, { disabled: !nextStep(step), title: nextStep(step)?.said ?? "" });
    }
  });
}

function buildTabs() {
  for (const [name, key] of [["Queue", "Q"], ["People", "W"], ["History", "E"]]) {
    const [tab, id] = [button(key, name, name, el("kbd", {}, key)), name.toLowerCase()];
    $("#tabs").append(tab);
    keep("tab state", () => {
      tab.classList.toggle("current", store.tab === id);
      tab.classList.toggle("warning", id === "history" && store.state.lapsed.length > 0);
      $(`#${id}`).hidden = store.tab !== id;
    });
  }
}

function buildHelp() {
  const line = ({ label, actions }) =>
    el("p", {}, label, el("span.buttons", {}, Object.keys(actions).map((key) => el("kbd", {}, key))));
  const group = ([title, commands]) => el("div", {}, el("h2", {}, title), commands.map(line));
  $("#help").append(...Object.entries(GROUPS).map(group));
  $("#help").onclick = () => $("#help").close();
}

export function buildControls() {
  for (const build of [buildHeader, buildTabs, buildTransport, buildTools, buildHelp]) build();
}
