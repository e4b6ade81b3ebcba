// The actions that open a scan, and change how it is read.

import * as api from "./api.js";
import { copied } from "./files.js";
import { NO_SOURCE, shownSource, state } from "./state.js";
import { roomAt } from "./storage.js";

const MENDABLE = ["no_camera", "camera", "intrinsics", "depth_scale", "cloud_units"]; // by a setting

export const openExample = (example) => open({ ...NO_SOURCE, example });

/** Open files by what they say themselves. The settings so far serve only if they have no camera. */
export async function openFiles(chosen) {
  const files = await copied(await chosen, state.info), { camera, depth_scale, files: earlier } = shownSource();
  const source = { ...NO_SOURCE, files };
  try {
    await enterSource(source, await api.open(source));
  } catch (error) {
    if (error.about === "no_scan") return changeCamera(files[0]);
    if (error.about !== "no_camera" || !camera) return ask(source, error);
    await open({ ...source, camera, depth_scale });
    const which = camera.path ? `${camera.path} serves, as it was when opened` : `${camera} serves`;
    if (earlier.length) state.warnings.push(`This scan came without a camera, so ${which}.`);
  }
}

export async function openCamera(chosen) {
  const [file] = await copied(chosen, state.info);
  await changeCamera(file);
}

/** A camera's file may state the unit, which a scale typed for another camera must not overrule. */
const changeCamera = (camera) => changeSettings({ camera, depth_scale: "" });

/** Read the scan again with other settings. Where it takes no camera, they wait for the next. */
export async function changeSettings(changes) {
  const { draft, room } = state;
  const isForNext = !draft && ["cloud", "example"].includes(room?.frame.kind) && !("units" in changes || "up_axis" in changes);
  const source = { ...(isForNext ? NO_SOURCE : shownSource()), ...changes };
  if (source.files.length) return open(source);
  state.draft = { source, question: "Now drop the depth image that this is for." };
}

async function open(source) {
  try {
    const frame = await api.open(source);
    if (mayLeave(source, frame)) await enterSource(source, frame);
    else state.draft = null;
  } catch (error) {
    ask(source, error);
  }
}

/** Poses hold only for the settings under which they were fitted. */
function mayLeave(source, frame) {
  const { room } = state;
  const isRereading = !source.example && source.files === room?.source.files && frame.id !== room.frame.id;
  return !isRereading || !room.objects.length || confirm(
    "The scene was fitted with the present settings, so the new ones have a scene of their own. " +
    "This one stays under “Scenes”. Change the settings?",
  );
}

/** Let a refused source wait for the setting that it lacks. Any other is dropped. */
function ask(source, error) {
  if (!MENDABLE.includes(error.about)) throw error;
  state.draft = { source, question: error.message, about: error.about };
  state.warnings = [];
}

function enterSource(source, frame) {
  const camera = source.camera || (source.files.find(({ path }) => path === frame.camera_file) ?? "");
  return enter(Object.assign(roomAt(frame.id), { source: { ...source, camera }, frame }));
}

/** Show a room. */
export async function enter(room) {
  const view = room.selection?.masks[0].view ?? 0;
  const cloud = await api.points(room), picture = await api.picture(room, view), left = state.room;
  if (left && left !== room && !left.objects.length && !left.past.length) state.rooms.delete(left.key);
  Object.assign(state, { room, cloud, view, picture, draft: null, tool: "pick", status: "" });
  state.warnings = [...room.frame.warnings];
}

/** Show another of the room's frames. */
export async function showView(room, view) {
  if (view !== state.view) Object.assign(state, { picture: await api.picture(room, view), view });
}
