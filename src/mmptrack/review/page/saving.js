// Sends changes one after another, and follows those made elsewhere.

import { get, post } from "./api.js";
import { refuse, setStatus } from "./dom.js";
import { replaceOverlay } from "./player.js";
import { adopt, store } from "./store.js";

const POLL_MS = 1500;

let last = Promise.resolve();
let lost = false;

const inTurn = (action) => (last = last.then(action));

async function catchUp() {
  const state = await get("state");
  if (state.run !== store.room.run) return location.reload();
  adopt(state);
}

/** Resolves to whether the change is on disk. Without a revision, it applies to whatever earlier changes leave. */
export function save(name, fields = {}) {
  return inTurn(async () => {
    setStatus("Saving…", "busy");
    try {
      const { said, state, overlay } = await post(name, { revision: store.state.revision, frame: store.frame, ...fields });
      refuse();
      replaceOverlay(overlay);
      adopt(state);
      setStatus(`Saved: ${said}`);
      return true;
    } catch (error) {
      setStatus("Not saved", "lost");
      refuse(error);
      if (error.outdated) await catchUp().catch(refuse);
      return false;
    }
  });
}

export async function followServer() {
  await inTurn(async () => {
    try {
      if ((await get("revision")) !== store.state.revision) {
        await catchUp();
        setStatus("Changed elsewhere, and shown here");
      } else if (lost) setStatus("");
      lost = false;
    } catch (error) {
      lost = true;
      setStatus(error.message, "lost");
    }
  });
  setTimeout(followServer, POLL_MS);
}
