// Which action each control starts. See state.js for how the page is put together.

import * as api from "./api.js";
import { $, draw } from "./draw.js";
import { chosenFiles, download, droppedFiles } from "./files.js";
import * as objects from "./objects.js";
import { Picker } from "./picker.js";
import * as scans from "./scans.js";
import { act, drawWith, set, shownRoom, state } from "./state.js";
import { restore, save } from "./storage.js";
import { Viewer } from "./viewer.js";

const DOUBLE_CLICK = 500; // milliseconds

const opening = (task) => act(task, { section: "scan", status: "Opening…" });
const searching = (mark) => ({ section: "results", status: "Searching…", mark });

/** Act on the room that is shown once this action's turn has come, if there is one. */
const inRoom = (task, job) => act(() => shownRoom() && task(shownRoom()), job);
const select = (id) => inRoom((room) => objects.select(room, id), searching());

const TOOLS = {
  pick: (at) => inRoom((room) => objects.pick(room, at), searching({ clicks: [at] })),
  add: (at) => inRoom((room) => objects.correct(room, "clicks", at), searching({ clicks: [at] })),
  exclude: (at) => inRoom((room) => objects.correct(room, "excluded", at), searching({ excluded: [at] })),
  box: (at) => inRoom((room) => objects.box(room, at), searching({ box: at })),
};
const picker = new Picker($("picker"), (tool, at) => TOOLS[tool](at));
const viewer = new Viewer($("viewer"), select, ({ message }) => set({ error: message }));
drawWith(() => (save(), draw(picker, viewer)));

// Scans and their settings

for (const [name, open] of [["files", scans.openFiles], ["folder", scans.openFiles], ["camera-file", scans.openCamera]]) {
  $(`open-${name}`).onclick = () => $(name).click();
  $(name).onchange = () => {
    const files = chosenFiles($(name));
    $(name).value = ""; // so that the same file can be opened again
    $("scale").blur(); // what was typed there was meant for the scan before
    if (files.length) opening(() => open(files));
  };
}
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type !== "drop") return;
  const files = droppedFiles(event.dataTransfer);
  $("scale").blur();
  opening(() => scans.openFiles(files));
};
$("examples").onclick = ({ target }) => target.matches("button") && opening(() => scans.openExample(target.textContent));
$("rooms").onchange = ({ target: { value } }) => opening(() => scans.enter(state.rooms.get(value)));
for (const [id, setting] of [["camera", "camera"], ["scale", "depth_scale"], ["units", "units"], ["up-axis", "up_axis"]]) {
  $(id).onchange = ({ target: { value } }) => {
    if (id !== "camera" || value !== "file") opening(() => scans.changeSettings({ [setting]: value.trim() }));
  };
}
$("scale").oninput = () => ($("scale").dataset.typing = "yes");
for (const type of ["change", "blur"]) $("scale").addEventListener(type, () => delete $("scale").dataset.typing);
$("cancel").onclick = () => act(() => (state.draft = null));
$("frame").onchange = ({ target: { valueAsNumber } }) => inRoom((room) => scans.showView(room, valueAsNumber), { section: "scan" });
$("close-error").onclick = () => set({ error: "" });
$("close-warnings").onclick = () => set({ warnings: [] });

// Objects

$("tools").onchange = ({ target }) => set({ tool: target.value });
$("find").onclick = () => inRoom(async (room) => {
  await objects.findEverything(room);
  viewer.orbit.reset();
}, { status: "Finding everything…" });
$("matches").onchange = ({ target }) => {
  const match = state.room.selection.matches[target.value];
  inRoom((room) => objects.choose(room, match));
};
let removedAt = -Infinity;
$("placed").onclick = ({ target, detail: clicks, timeStamp }) => {
  const id = target.closest("li")?.dataset.id;
  // A double click's second half meets the row that has moved up, and may count as a first click.
  if (!id || clicks > 1 || (clicks && timeStamp - removedAt < DOUBLE_CLICK)) return;
  if (!target.matches(".remove")) return select(id);
  removedAt = timeStamp;
  inRoom((room) => objects.remove(room, id));
  $("scene-title").focus();
};
for (const [id, action] of [["add", objects.place], ["clear", objects.clear], ["undo", objects.undo], ["redo", objects.redo]]) {
  $(id).onclick = () => inRoom(action);
}
$("reset").onclick = () => viewer.orbit.reset();
document.onkeydown = (event) => {
  if (event.target.matches("[list], select")) return;
  const key = `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${event.shiftKey ? "Shift+" : ""}${event.key.toUpperCase()}`;
  const action = {
    "Ctrl+Z": objects.undo, "Ctrl+Shift+Z": objects.redo, "Ctrl+Y": objects.redo, ESCAPE: objects.deselect,
    DELETE: (room) => objects.remove(room, room.selection?.id),
  }[key];
  if (!action) return;
  event.preventDefault();
  inRoom(action);
};

// The filter

const filter = (change) => act(() => objects.filter(shownRoom(), change(state.where)), searching());

$("column").onchange = () => set({});
$("filter").onsubmit = (event) => event.preventDefault();
$("value").onchange = ({ target: { value } }) => {
  const column = $("column").value;
  $("value").value = "";
  if (value.trim()) filter((where) => ({ ...where, [column]: value }));
};
$("conditions").onclick = ({ target }) => {
  if (target.matches("button")) filter(({ [target.value]: _, ...rest }) => rest);
};

// Downloads

$("with-points").onchange = ({ target }) => set({ withPoints: target.checked });
$("download-model").onclick = () => inRoom(async ({ selection }) => {
  if (selection?.match) download(`${selection.match.model.replaceAll("/", "_")}.glb`, await api.modelFile(selection.match));
});
for (const [id, name] of [["download-scene", "scene.glb"], ["download-placements", "scene.json"]]) {
  $(id).onclick = () => inRoom(async (room) => {
    const matches = room.objects.map(({ match }) => match).filter(Boolean);
    download(name, await api.sceneFile(room, name, { matches, points: state.withPoints }));
  });
}

// Coming and going

window.onbeforeunload = (event) => {
  if ([...state.unsaved].some(({ objects }) => objects.length)) event.preventDefault();
};
opening(async () => {
  [state.info, state.columns] = await Promise.all([api.info(), api.columns()]);
  const room = await restore(state.info.id).catch(() => null); // `save` says so, if it comes to matter
  if (room) await scans.enter(room);
});
