// Everything that the page shows. Parts of the page watch the fields that they draw.

export const store = {
  room: null, // cameras, plan and frame range: fixed for a run
  state: null, // people and history at one revision
  byId: new Map(),
  frame: 0, // the playhead
  shown: null, // the pictures and overlay on screen, which follow the playhead
  playing: false,
  speed: 1,
  loop: null, // [first, last] while a doubt plays
  selected: null,
  marks: [], // up to two frames, in order, on the selected person's track if there is one
  changes: [], // what the last action did: { id, first, last, said } for each person
  placing: null, // { id, at } while a position is being chosen; id is null for someone new
  found: null, // { id, positions } of someone who was clicked in a view, until they are saved
  figures: {}, // by frame, where either of those would be: { at, boxes }
  drawing: null, // { id } while a rectangle is to be drawn; id is null for an ignore region
  sketch: null, // { camera, edges } of a rectangle that is not saved yet
  queue: null,
  doubt: null,
  reopening: false, // whether the state comes from this tab's undo, whose doubt then opens again
  tab: "queue",
  solo: null, // the one tile that fills the stage
  boxes: true,
};

const watchers = [];

export function watch(fields, action) {
  watchers.push({ fields: fields.split(" "), action });
}

export function update(changes) {
  if ("selected" in changes && changes.selected !== store.selected) changes = { marks: [], ...changes };
  const changed = Object.keys(changes).filter((field) => store[field] !== changes[field]);
  Object.assign(store, changes);
  for (const { fields, action } of watchers) if (fields.some((field) => changed.includes(field))) action();
}

export function adopt(state) {
  const byId = new Map(state.people.map((person) => [person.id, person]));
  update({ state, byId, selected: byId.has(store.selected) ? store.selected : null });
}

const place = `${document.baseURI} `;

/** What this tab remembers through a reload. */
export const recall = (name, otherwise) => JSON.parse(sessionStorage.getItem(place + name)) ?? otherwise;
export const remember = (name, value) => sessionStorage.setItem(place + name, JSON.stringify(value));

export const isPresent = (person, frame) => person.visits.some(([first, last]) => first <= frame && frame <= last);

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** A frame as minutes and seconds, with hours where there are any. */
export function clock(frame, decimals = 0) {
  const seconds = Math.floor((frame / store.room.fps) * 10 ** decimals + 1e-6) / 10 ** decimals;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const rest = (seconds % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}
