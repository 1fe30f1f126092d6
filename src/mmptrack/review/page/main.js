import { get } from "./api.js";
import { listenToKeys } from "./commands.js";
import { buildControls } from "./controls.js";
import { $, setStatus } from "./dom.js";
import "./people.js";
import { followServer, POLL_MS } from "./saving.js";
import { buildStage } from "./stage.js";
import { adopt, clamp, recall, remember, store, update } from "./store.js";
import { buildTimeline } from "./timeline.js";

/** Tries until it succeeds, since `annotate` may be replacing the result just now. */
async function load() {
  for (;;) {
    try {
      const [room, state] = await Promise.all([get("room"), get("state")]);
      if (room.run === state.run) return [room, state];
    } catch (error) {
      setStatus(error.message, "lost");
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

const [room, state] = await load();
setStatus("");
const { frame, ...rest } = recall(room.run, { frame: room.first });
Object.assign(store, { room, frame: clamp(frame, room.first, room.last), ...rest });
addEventListener("pagehide", () => remember(room.run, { frame: store.frame, selected: store.selected, tab: store.tab }));
const [, token, take] = new URL(document.baseURI).pathname.split("/");
Object.assign($("#all-takes"), { hidden: !take, href: `/?token=${token}` });
buildStage();
adopt(state);
buildControls();
buildTimeline();
listenToKeys();
if (state.lapsed.length) update({ tab: "history" });
followServer();
