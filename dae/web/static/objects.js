// The actions that find, select, correct, place and remove objects. Each takes the shown room.

import * as api from "./api.js";
import { holds, middle } from "./geometry.js";
import { covers } from "./masks.js";
import { showView } from "./scans.js";
import { edit, maskIn, original, set, state, travel } from "./state.js";

const MARK_RADIUS = 0.012; // of the frame's longer side: a click this near a mark is on it

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Add all that the server finds, apart from what the scene has already. */
export async function findEverything(room) {
  const found = (await api.objects(room, state.where))
    .map(({ matches: [match = null], masks, object_points }) => ({ id: crypto.randomUUID(), masks, object_points, match }))
    .filter((object) => !room.objects.some((other) => isSame(object, other)));
  if (found.length) edit(room, { objects: [...room.objects, ...found], selection: null });
  const unexplained = found.filter(({ match }) => !match).length;
  state.status = `Found ${counted(found.length - unexplained, room.objects.length > found.length ? "more object" : "object")}`
    + (unexplained ? `, and ${counted(unexplained, "thing")} that no model explains.` : ".");
  state.tool = "pick";
}

/** Select the scene's object under a pixel, or else cut out a new one. */
export async function pick(room, pixel) {
  for (const object of room.objects.toSorted((a, b) => a.object_points.length - b.object_points.length)) {
    const mask = maskIn(object, state.view);
    if (mask && (await covers(mask, pixel))) return select(room, object.id);
  }
  await cut(room, { clicks: [pixel] });
}

export const box = (room, corners) => cut(room, { box: corners });

/** Add a pixel to the selection's "clicks" or "excluded". On a mark of the other kind, take that back. */
export async function correct(room, kind, pixel) {
  const { selection, frame } = room, mask = maskIn(selection, state.view);
  if (!mask && kind === "excluded") throw new Error("Pick an object in this frame first.");
  const start = selection?.prompt?.view === state.view ? selection.prompt : { mask };
  const prompt = { clicks: [], excluded: [], ...start }, other = kind === "clicks" ? "excluded" : "clicks";
  const radius = MARK_RADIUS * Math.max(frame.width, frame.height);
  const mark = prompt[other].findLastIndex(([x, y]) => Math.hypot(x - pixel[0], y - pixel[1]) <= radius);
  if (mark < 0) prompt[kind] = [...prompt[kind], pixel];
  else prompt[other] = prompt[other].toSpliced(mark, 1);
  if (prompt.clicks.length || prompt.box || prompt.mask) await cut(room, prompt, original(room)?.id);
  else deselect(room);
}

/** Search for a prompt's object, which is the scene's object `id`, or one that lies where it does. */
async function cut(room, marks, id) {
  const prompt = { clicks: [], excluded: [], ...marks, view: state.view }, { where } = state;
  const { mask, ...answer } = await api.query(room, { ...prompt, where });
  const object = { ...answer, prompt, where, match: answer.matches[0] ?? null };
  id ??= room.objects.find((other) => isSame(object, other))?.id ?? crypto.randomUUID();
  edit(room, { selection: { ...object, id } });
  state.status = verdict(object);
}

/** Whether two objects are one: by their points, or within a class also by their models' boxes. */
function isSame(a, b) {
  const own = new Set(a.object_points), shared = b.object_points.filter((point) => own.has(point)).length;
  if (shared > (own.size + b.object_points.length - shared) / 2) return true;
  if (!a.match || a.match.label !== b.match?.label) return false;
  return shared > Math.min(own.size, b.object_points.length) / 2
    || (holds(a.match, middle(b.match)) && holds(b.match, middle(a.match)));
}

function verdict({ matches }) {
  if (!matches.length) return "No model has a size that suits it.";
  if (matches[0].poor_fit) return "The first model fits poorly: try Add, Exclude or a box.";
  return `${counted(matches.length, "model")}, best first`;
}

/** Select one of the scene's objects, in a frame that shows it. */
export async function select(room, id) {
  const object = room.objects.find((each) => each.id === id);
  if (!object) return;
  await reveal(room, object);
  room.selection = object;
  set({ tool: "pick" });
  if (JSON.stringify(object.where) !== JSON.stringify(state.where)) await searchAgain(room);
  state.status = object.match ? "Choose another model, or correct the cut." : "No model explains it well.";
}

async function reveal(room, object) {
  if (object && !maskIn(object, state.view)) await showView(room, object.masks[0].view);
}

export function deselect(room) {
  if (room.selection) edit(room, { selection: null });
  Object.assign(state, { tool: "pick", status: "" });
}

/** Find the selection's models under the present filter. The one that is in the scene stays listed. */
async function searchAgain(room, where = state.where) {
  const { selection } = room, { matches, probabilities } = await api.matches(room, { masks: selection.masks, where });
  const placed = original(room)?.masks === selection.masks ? original(room).match : null;
  const listed = matches.map((match) => (match.model === placed?.model ? placed : match));
  if (placed && !listed.includes(placed)) listed.unshift(placed);
  room.selection = { ...selection, where, probabilities, matches: listed, match: placed ?? listed[0] ?? null };
}

/** Consider only the models that have these values. A filter that none meets is refused. */
export async function filter(room, where) {
  await api.checkFilter(where);
  if (room?.selection) await searchAgain(room, where);
  Object.assign(state, { where, status: room?.selection ? verdict(room.selection) : "" });
}

export function choose(room, match) {
  if (room.selection?.matches?.includes(match)) room.selection = { ...room.selection, match };
}

/** Put the selection in the scene. After a search that failed, the selection is not what was meant. */
export function place(room) {
  const { selection, objects } = room, old = original(room), most = state.info.max_objects;
  if (state.error || !selection?.match || selection.match === old?.match) return;
  if (!old?.match && objects.filter(({ match }) => match).length >= most) {
    throw new Error(`A scene holds at most ${most} objects.`);
  }
  edit(room, { objects: old ? objects.with(objects.indexOf(old), selection) : [...objects, selection] });
  state.status = old?.match ? `Swapped in ${selection.match.model}.` : `Added ${selection.match.model}.`;
  state.tool = "pick";
}

export function remove(room, id) {
  const object = room.objects.find((each) => each.id === id);
  if (!object) return;
  const selection = room.selection?.id === id ? null : room.selection;
  edit(room, { objects: room.objects.filter((each) => each !== object), selection });
  Object.assign(state, { tool: "pick", status: `Removed ${object.match?.model ?? "a thing without a model"}.` });
}

export function clear(room) {
  if (room.objects.length) edit(room, { objects: [], selection: null });
  Object.assign(state, { tool: "pick", status: "Emptied the scene." });
}

export const undo = (room) => step(room, "past", "future", "Undone.");
export const redo = (room) => step(room, "future", "past", "Redone.");

async function step(room, from, to, status) {
  if (!room[from].length) return;
  await reveal(room, room[from].at(-1).selection);
  travel(room, from, to);
  state.status = status;
  if (!room.selection) state.tool = "pick";
}
