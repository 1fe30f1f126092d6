import { get } from "./api.js";
import { listenToKeys } from "./commands.js";
import { buildControls } from "./controls.js";
import { setStatus } from "./dom.js";
import "./people.js";
import { followServer } from "./saving.js";
import { buildStage } from "./stage.js";
import { adopt, store, update } from "./store.js";
import { buildTimeline } from "./timeline.js";

try {
  const [room, state] = await Promise.all([get("room"), get("state")]);
  Object.assign(store, { room, frame: room.first });
  buildStage();
  adopt(state);
  buildControls();
  buildTimeline();
  listenToKeys();
  if (state.lapsed.length) update({ tab: "history" });
  followServer();
} catch (error) {
  setStatus(error.message, "lost");
  throw error;
}
