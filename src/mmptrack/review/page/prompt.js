// One line of input over the stage, with people to choose from where it asks for one.

import { $, chip, crop, el } from "./dom.js";

const SHOWN = 6;

let open = null; // { resolve, people, matches, index }

export const isChoosingPerson = () => Boolean(open?.people);

/** Ends the prompt with that answer; null cancels it. */
export function answerPrompt(answer) {
  const closing = open;
  open = null;
  $("#prompt").hidden = true;
  $("#prompt-input").blur();
  closing?.resolve(answer);
}

function showChoices() {
  const row = ({ id, name, portrait, note }, index) =>
    el(
      index === open.index ? "button.row.current" : "button.row",
      { type: "button", onclick: () => answerPrompt(id) },
      [crop(portrait), chip(id), el("span.grow", {}, name), el("span.quiet", {}, note)],
    );
  $("#prompt-choices").replaceChildren(...open.matches.map(row));
  $("#prompt-choices").hidden = !open.matches.length;
}

function filter() {
  const typed = $("#prompt-input").value.trim().toLowerCase();
  const isExact = ({ id }) => String(id) === typed;
  const fits = ({ id, name }) => String(id).startsWith(typed) || name.toLowerCase().includes(typed);
  const matches = (open.people ?? []).filter(fits).sort((a, b) => isExact(b) - isExact(a));
  Object.assign(open, { matches: matches.slice(0, SHOWN), index: 0 });
  showChoices();
}

/** Resolves to the text, or to a person's id if `people` are given, likeliest first; to null if cancelled. */
export function ask(label, { value = "", people = null } = {}) {
  answerPrompt(null);
  $("#prompt-label").textContent = label;
  $("#prompt").hidden = false;
  Object.assign($("#prompt-input"), { value, placeholder: people ? "Type an id or a name, or click the person" : "" });
  $("#prompt-input").focus();
  $("#prompt-input").select();
  return new Promise((resolve) => {
    open = { resolve, people };
    filter();
  });
}

$("#prompt-input").oninput = filter;
$("#prompt-input").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") answerPrompt(null);
  if (!step || !open.matches.length) return;
  event.preventDefault();
  open.index = (open.index + step + open.matches.length) % open.matches.length;
  showChoices();
};
$("#prompt").onsubmit = (event) => {
  event.preventDefault();
  if (!open.people) answerPrompt($("#prompt-input").value);
  else if (open.matches.length) answerPrompt(open.matches[open.index].id);
};
