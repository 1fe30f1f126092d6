// Building blocks. Text only ever enters the page as text nodes, so a name cannot become markup.

import { address } from "./api.js";
import { clock, store } from "./store.js";

export const $ = (selector) => document.querySelector(selector);

/** el("button.row", { onclick }, "text", child) */
export function el(description, properties = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function chip(id) {
  const element = el("span.chip", {}, id ?? "?");
  element.style.background = store.byId.get(id)?.color ?? "";
  return element;
}

// The `loading` property must be set before `src`, which starts the request.
export const crop = (spot) => el("img.crop", { loading: "lazy", alt: "", src: address(spot.camera ? "cutout" : "crop", spot) });

/** The clearest picture of someone from their `first` frame to their `last`. */
export const portrait = (stretch, take = "") => el("img.crop", { loading: "lazy", alt: "", src: address(`${take}portrait`, stretch) });

export const shot = (spot, onclick) => el("button.shot", { onclick }, crop(spot), el("span", {}, clock(spot.frame, 1)));

/** A click handler that takes a double click for one. */
export const once = (action) => (event) => event.detail < 2 && action();

export const SETTLE_MS = 500; // longer than a double press, and too short to have read anything
let settling;

/** Makes a card deaf for a moment, so that a key meant for what came before cannot answer it unseen. */
export function settle(card) {
  clearTimeout(settling);
  card.classList.add("settling");
  settling = setTimeout(() => card.classList.remove("settling"), SETTLE_MS);
}

export const isSettled = (card) => !card.matches(".settling, .waiting");

export const answerRow = (keys, label, isProposed, action) =>
  el(
    isProposed ? "button.row.proposed" : "button.row",
    { onclick: once(action), title: label },
    [el("kbd", {}, keys), el("span.grow", {}, label), isProposed && el("kbd", {}, "Enter")],
  );

/** A context that draws in CSS pixels on a cleared canvas, sharp on dense screens. */
export function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: '600 12px system-ui, "Liberation Sans", sans-serif', textBaseline: "middle" });
  return { context, width, height };
}

export const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export function setStatus(text, tone = "") {
  Object.assign($("#status"), { textContent: text, className: tone });
}

/** Says what the page is waiting for; with no argument, clears it. */
export const hint = (textContent = "") => Object.assign($("#hint"), { textContent, hidden: !textContent });

let refusalTimer;

/** Shows why something was not done; with no argument, clears it. */
export function refuse(error) {
  clearTimeout(refusalTimer);
  Object.assign($("#refusal"), { textContent: error?.message ?? "", hidden: !error });
  if (error) refusalTimer = setTimeout(refuse, 9000);
}
