// All that the page knows. Actions change it, one at a time, and draw.js shows it.
//
// A source is what the server reads: {example}, or {files, camera, depth_scale, units, up_axis}.
// A room is an opened source with its scene: {key, source, frame, objects, selection, past, future}.
// An object is {id, masks, object_points, match}, where `match` is null if no model explains it.
// Once it has been searched for, it also has `matches`, `probabilities` and the filter `where`, and
// if it was cut by hand, its `prompt`. The selection is a working copy of an object, or a new one.
// Objects, and lists of them, are replaced and never changed, so undo only has to remember them.

const UNDO_STEPS = 200;

export const NO_SOURCE = { files: [], camera: "", depth_scale: "", units: "", up_axis: "" };

export const state = {
  info: null,
  columns: {}, // the catalogue's, each with some of its values
  rooms: new Map(), // by key
  unsaved: new Set(), // the rooms whose scene the browser has not stored
  room: null,
  cloud: null,
  view: 0, // which of the room's frames is shown
  picture: null,
  draft: null, // {source, question}: a source that waits for a setting, and hides the room
  tool: "pick",
  where: {}, // the value that models must have in each of some columns
  withPoints: false,
  jobs: [], // the actions that are under way or waiting
  status: "",
  warnings: [],
  error: "",
};

/** The room, unless a question hides it. */
export const shownRoom = () => (state.draft ? null : state.room);

/** The source whose settings the controls show. */
export const shownSource = () => state.draft?.source ?? state.room?.source ?? NO_SOURCE;

/** The scene's own version of the selected object, if it has one. */
export const original = ({ objects, selection }) => objects.find(({ id }) => id === selection?.id);

export const maskIn = (object, view) => object?.masks.find((each) => each.view === view)?.mask;

let draw, queue = Promise.resolve();

export const drawWith = (callback) => (draw = callback);

/** Change what needs no server, at once. */
export function set(changes) {
  Object.assign(state, changes);
  return draw();
}

/**
 * Run `task` after all earlier ones, so that no input is lost and each acts on what came before.
 * Meanwhile `job.section` is busy, the status is `job.status`, and the frame shows `job.mark`.
 */
export function act(task, job = {}) {
  set({ jobs: [...state.jobs, job], error: "" });
  queue = queue.catch(reportError).then(async () => {
    try {
      await task();
      await draw();
    } catch (error) {
      Object.assign(state, { error: error.message, status: "" });
    }
    set({ jobs: state.jobs.slice(1) });
  });
}

/** Change a room's `objects` or `selection`, as one step that can be undone. */
export function edit(room, changes) {
  const { objects, selection, past } = room;
  Object.assign(room, changes, { past: [...past, { objects, selection }].slice(-UNDO_STEPS), future: [] });
}

/** Move one step from a room's "past" to its "future", or the other way. */
export function travel(room, from, to) {
  room[to].push({ objects: room.objects, selection: room.selection });
  Object.assign(room, room[from].pop());
}
