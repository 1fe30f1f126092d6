// A folder of sessions: how far each review has got, and who is the same person in different takes.

import { get, post } from "./api.js";
import { $, answerRow, el, isSettled, portrait, refuse, setStatus, settle } from "./dom.js";
import { recall, remember } from "./store.js";

const card = $("#match");
const made = recall("matches", []); // by this tab: { said, entries }
const folder = await get("folder");
let proposal = null;

async function drawTake(number) {
  const facts = await get(`take/${number}/progress`).catch((error) => error);
  const { length, people, named, answered, open, message } = facts;
  const total = answered + open;
  $("#takes").children[number].replaceChildren(
    el("b.grow", {}, folder.takes[number]),
    el("progress", { value: message ? 0 : total ? answered / total : 1 }),
    el("span.quiet", {}, message ?? `${length} · people: ${people}, named: ${named}`),
    el("span.quiet", {}, message ? "" : `${answered} of ${total} checked`),
  );
}

function drawProposal() {
  card.classList.remove("waiting");
  $("#undo").disabled = !made.length;
  if (!proposal) {
    const next = ["Once each session's own doubts are checked, end the review with Ctrl-C, and run ", el("code", {}, folder.next)];
    return card.replaceChildren(el("p.question", {}, "Nobody is left to match between sessions."), el("p", {}, next));
  }
  const { person, candidates, proposed, left } = proposal;
  const called = ({ title, name }) => (name ? `${title}, "${name}"` : title);
  const panel = (each, number) =>
    el("figure.panel", {}, [
      el("figcaption", {}, number > 0 && el("kbd", {}, number), called(each)),
      ...each.portraits.map((stretch) => portrait(stretch, `take/${each.take}/`)),
    ]);
  const row = (keys, label, choice) => answerRow(keys, label, choice === proposed, () => answer(choice));
  const rows = candidates.map((each, index) => row(index + 1, `${person.title} is ${called(each)}`, index));
  rows.splice(proposed === null ? 0 : 1, 0, row("D", `${person.title} is none of them`, null));
  card.replaceChildren(
    el("p.question", {}, `Is ${called(person)} one of these people?`),
    el("p.quiet", {}, `A match gives both one name, and so one id in exports. People left to ask about: at most ${left}.`),
    el("div.panels", {}, [person, ...candidates].map(panel)),
    el("div.answers", {}, rows),
  );
  settle(card);
}

async function load() {
  try {
    proposal = await get("proposal");
    drawProposal();
  } catch (error) {
    card.replaceChildren(el("p.empty", {}, error.message));
  }
}

/** `action` resolves to what it did, as { said, entries }. */
async function change(action) {
  card.classList.add("waiting");
  try {
    const { said, entries } = await action();
    remember("matches", made);
    refuse();
    setStatus(`Saved: ${said}`);
    for (const { take } of entries) drawTake(take);
  } catch (error) {
    setStatus(error.refused ? "Not saved" : "No reply: this may or may not be saved", "lost");
    refuse(error);
  }
  await load();
}

function answer(choice) {
  if (!proposal || !isSettled(card) || choice >= proposal.candidates.length) return;
  change(async () => made[made.push(await post("match", { revision: proposal.revision, choice })) - 1]);
}

function undo() {
  if (!made.length || card.matches(".waiting")) return;
  change(async () => {
    const { said, entries } = made.pop();
    for (const { take, key } of entries) await post(`take/${take}/undo`, { key });
    return { said: `undo: ${said}`, entries };
  });
}

addEventListener("keydown", (event) => {
  const [key, control] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  if (event.repeat || event.altKey) return;
  if (control) return key === "z" && !event.shiftKey && undo();
  if (key === "enter" && event.target === document.body) answer(proposal?.proposed);
  else if (key === "d") answer(null);
  else if (/^[1-9]$/.test(key)) answer(key - 1);
});
$("#undo").onclick = undo;
$("#session").textContent = folder.name;
$("#takes").replaceChildren(...folder.takes.map((name, number) => el("a", { href: `take/${number}/` }, el("b", {}, name))));
load();
for (const number of folder.takes.keys()) await drawTake(number);
