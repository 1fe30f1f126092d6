// One line of input over the side panel, with choices where it asks for one.

import { $, chip, el, portrait, settle } from "./dom.js";

let open = null; // { resolve, choices, isOfPeople, matches, index }

export const isAsking = () => open !== null;
export const isChoosingPerson = () => Boolean(open?.isOfPeople);

/** Ends the prompt with that answer; null cancels it. */
export function answerPrompt(answer) {
  const closing = open;
  open = null;
  $("#prompt").hidden = true;
  $("#prompt-input").blur();
  if (closing) settle($("#case"));
  closing?.resolve(answer);
}

function highlight(index) {
  open.index = index;
  [...$("#prompt-choices").children].forEach((row, number) => row.classList.toggle("current", number === index));
  $("#prompt-choices .current")?.scrollIntoView({ block: "nearest" });
}

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function filter() {
  if (!open.choices) return $("#prompt-choices").replaceChildren();
  const typed = plain($("#prompt-input").value.trim());
  const isExact = ({ id }) => String(id) === typed;
  const fits = ({ id, name }) => String(id ?? "").startsWith(typed) || plain(name).includes(typed);
  open.matches = open.choices.filter(fits).sort((a, b) => isExact(b) - isExact(a));
  const row = ({ id, name, portrait: stretch, note, value = id }) =>
    el("button.row", { type: "button", onclick: () => answerPrompt(value) }, [
      stretch && portrait(stretch),
      id && chip(id),
      el("span.grow", {}, name),
      el("span.quiet", {}, note),
    ]);
  $("#prompt-choices").replaceChildren(...(open.matches.length ? open.matches.map(row) : [el("p.empty", {}, "No match.")]));
  if (open.matches.length) highlight(0);
}

/** Resolves to the text; to the id of one of `people`, or the `value` of one of `choices`; or to null if cancelled. */
export function ask(label, { value = "", people = null, choices = people, pictures = [], confirming = false } = {}) {
  answerPrompt(null);
  $("#prompt-label").replaceChildren(...pictures, label);
  $("#prompt").hidden = false;
  $("#prompt").classList.toggle("confirming", confirming);
  const placeholder = people ? "Type an id or a name, or click the person" : choices ? "Type to narrow the list" : "";
  Object.assign($("#prompt-input"), { value, placeholder, readOnly: confirming });
  $("#prompt-input").focus();
  $("#prompt-input").select();
  return new Promise((resolve) => {
    open = { resolve, choices, isOfPeople: Boolean(people), matches: [] };
    filter();
  });
}

export function confirm(question, verb) {
  const choices = [{ name: verb, note: "Enter", value: true }, { name: "Cancel", note: "Esc", value: null }];
  return ask(question, { choices, confirming: true });
}

$("#prompt-input").oninput = filter;
$("#prompt-input").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !open.matches.length) return;
  event.preventDefault();
  highlight((open.index + step + open.matches.length) % open.matches.length);
};
$("#prompt").onsubmit = (event) => {
  event.preventDefault();
  const { id, value = id } = open.matches[open.index] ?? {};
  if (!open.choices) answerPrompt($("#prompt-input").value);
  else if (open.matches.length) answerPrompt(value);
};
