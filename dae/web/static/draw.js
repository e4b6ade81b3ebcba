// Every control, drawn from the state. Names and cells only ever reach the page as text.

import * as api from "./api.js";
import { maskIn, original, shownRoom, shownSource, state } from "./state.js";
import { Viewer } from "./viewer.js";

const CLASSES_SHOWN = 4;
const NONE = [];

export const $ = (id) => document.getElementById(id);
const copyOf = (id) => $(id).content.firstElementChild.cloneNode(true);
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const percent = (chance) => `${Math.round(100 * chance)}%`;
const sides = ({ dimensions, size }) => `${dimensions.map((side) => (100 * side).toFixed(size < 0.5 ? 1 : 0)).join(" × ")} cm`;
const cameraName = (camera) => camera.path?.split("/").at(-1) ?? camera;
const viewpoint = ({ frame }, object) => frame.viewpoints[object.masks[0].view];

const lastInputs = new Map();

/** Whether a part's inputs differ from last time. Rebuilding it needlessly would lose focus and clicks. */
function changed(part, ...inputs) {
  const last = lastInputs.get(part);
  lastInputs.set(part, inputs);
  return last?.length !== inputs.length || inputs.some((input, i) => input !== last[i]);
}

function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // or screen readers repeat it
}

export function draw(picker, viewer) {
  const room = shownRoom();
  for (const section of document.querySelectorAll("section")) {
    section.ariaBusy = state.jobs.some((job) => (job.section ?? "scene") === section.id);
  }
  say("status", state.jobs.find((job) => job.status)?.status ?? state.status);
  drawCatalogue();
  drawNotices();
  if (!state.jobs.length) { // until then, they show what was asked for
    drawSettings(room);
    drawRooms(room);
  }
  drawMatches(room);
  drawScene(room);
  drawView(room, viewer);
  return drawScan(room, picker);
}

function drawCatalogue() {
  const { info, columns, where } = state;
  if (changed("catalogue", info) && info) {
    say("catalogue", `${info.name} · ${info.models.toLocaleString("en")} models`);
    $("examples").append(...info.examples.map((name) => element("button", name)));
  }
  if (changed("columns", columns)) $("column").replaceChildren(...Object.keys(columns).map((name) => new Option(name, name)));
  const values = columns[$("column").value] ?? NONE;
  if (changed("values", values)) $("values").replaceChildren(...values.map((value) => new Option(value, value)));
  $("filter").hidden = !Object.keys(columns).length;
  if (!changed("where", where)) return;
  $("conditions").replaceChildren(...Object.entries(where).map(([name, value]) => Object.assign(
    element("button", `${name}: ${value} ×`), { value: name, type: "button", title: "Remove this filter" },
  )));
}

function drawNotices() {
  for (const [id, text] of [["error", state.error], ["warnings", state.warnings.join("\n")]]) {
    $(id).parentElement.hidden = !text;
    say(id, text);
    if (changed(id, text) && text) $(id).scrollIntoView({ block: "nearest" });
  }
}

function drawSettings(room) {
  const { camera, depth_scale, units, up_axis } = shownSource(), { draft, info } = state;
  const isCloud = draft ? Boolean(units || up_axis) || draft.about === "cloud_units" : room?.frame.kind === "cloud";
  $("frame-settings").hidden = isCloud;
  $("cloud-settings").hidden = !isCloud;
  if (changed("cameras", info, camera.path)) {
    const own = camera.path ? [new Option(cameraName(camera), "file")] : [];
    const presets = (info?.cameras ?? NONE).map((name) => new Option(name));
    $("camera").replaceChildren(Object.assign(new Option("choose…", ""), { disabled: true }), ...own, ...presets);
  }
  $("camera").value = camera.path ? "file" : camera;
  if (!$("scale").dataset.typing) $("scale").value = depth_scale;
  $("units").value = units;
  $("up-axis").value = up_axis;
  Object.assign($("frame"), { max: room?.frame.viewpoints.length - 1 || 0, value: state.view });
}

function drawRooms(room) {
  const rooms = [...state.rooms.values()].filter(({ objects }) => objects.length);
  const options = rooms.map(({ key, frame, source, objects }) => {
    const settings = [cameraName(source.camera), source.depth_scale, source.units, source.up_axis];
    return [`${[frame.name, ...settings].filter(Boolean).join(", ")} (${objects.length})`, key];
  });
  if (changed("rooms", options.join())) {
    const prompt = Object.assign(new Option("choose…", ""), { disabled: true });
    $("rooms").replaceChildren(prompt, ...options.map((option) => new Option(...option)));
  }
  $("rooms").value = rooms.includes(room) ? room.key : "";
  $("rooms").parentElement.hidden = !rooms.some((each) => each !== room);
}

function drawScan(room, picker) {
  const { draft, view, picture, tool, jobs } = state, views = room?.frame.viewpoints.length ?? 0;
  say("frame-name", room?.frame.name ?? "");
  say("question-text", draft?.question ?? "");
  $("frame-name").title = room?.frame.name ?? "";
  $("question").hidden = !draft;
  $("scan-empty").hidden = Boolean(room || draft);
  $("picker").hidden = $("tools").disabled = $("find").disabled = !room;
  $("tools").querySelector(`[value=${tool}]`).checked = true;
  $("frames").hidden = views < 2;
  say("frame-number", `Frame ${view + 1} of ${views}`);
  if (!room) return;
  const { frame, objects, selection } = room;
  const masks = (some) => some.map((object) => maskIn(object, view)).filter(Boolean);
  const marks = [selection?.prompt?.view === view && selection.prompt, ...jobs.map(({ mark }) => mark)].filter(Boolean);
  const placed = masks(objects.filter(({ id, match }) => match && id !== selection?.id));
  return picker.show({ frame, picture, tool, selected: masks([selection]), placed, marks });
}

function drawMatches(room) {
  const selection = room?.selection, { matches = NONE, probabilities, match } = selection ?? {};
  $("results-empty").hidden = Boolean(selection);
  if (changed("matches", matches, probabilities)) {
    const classes = Object.entries(probabilities ?? {}).sort((a, b) => b[1] - a[1]);
    $("classes").replaceChildren(...classes.slice(0, CLASSES_SHOWN).map(classRow));
    $("matches").replaceChildren(...matches.map((each, rank) => matchCard(each, rank, viewpoint(room, selection))));
  }
  if (!state.jobs.length) $("matches").querySelectorAll("input").forEach((input, rank) => (input.checked = matches[rank] === match));
  if (!changed("chosen", match)) return;
  const facts = match ? [["size", sides(match)], ["confidence", percent(match.confidence)], ...Object.entries(match.columns)] : [];
  $("chosen").replaceChildren(...facts.filter(([, value]) => value).flatMap(([name, value]) => [element("dt", name), element("dd", value)]));
}

function classRow([name, chance]) {
  const row = copyOf("class");
  row.querySelector("span").textContent = `${name.replaceAll("_", " ")} ${percent(chance)}`;
  row.querySelector("meter").value = chance;
  return row;
}

/** A template with a match's picture, size, trust and whole name, which may break after a slash. */
function pictured(template, match, from) {
  const card = copyOf(template), parts = match.model.split(/(?<=\/)/);
  card.classList.toggle("poor", match.poor_fit);
  card.querySelector("img").src = api.thumbnail(match, from);
  card.querySelector(".name").replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]));
  card.querySelector(".size").textContent = sides(match);
  card.querySelector(".fit").textContent =
    `${match.poor_fit ? "poor: " : ""}${percent(match.confidence)} sure, ${match.fit_error_cm.toFixed(1)} cm off`;
  return card;
}

function matchCard(match, rank, from) {
  const card = pictured("match", match, from), cells = Object.entries(match.columns).filter(([, value]) => value);
  card.querySelector("input").value = rank;
  card.querySelector(".cells").textContent = cells.map(([, value]) => value).join(" · ");
  card.title = cells.map((cell) => cell.join(": ")).join("\n");
  return card;
}

function drawScene(room) {
  const { objects = NONE, selection, past = NONE, future = NONE } = room ?? {}, old = room && original(room);
  if (changed("objects", objects)) $("placed").replaceChildren(...objects.map((object) => objectRow(room, object)));
  for (const row of $("placed").children) row.firstElementChild.ariaPressed = row.dataset.id === selection?.id;
  if (changed("selected", old?.id) && old) reveal($("placed").children[objects.indexOf(old)]);
  $("scene-empty").hidden = objects.length > 0;
  $("clear").disabled = !objects.length;
  $("downloads").disabled = !objects.some(({ match }) => match);
  $("with-points").checked = state.withPoints;
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;

  const isSearching = state.jobs.some(({ mark }) => mark), isPlaced = Boolean(old?.match) && old.match === selection.match;
  $("download-model").disabled = !selection?.match;
  $("add").disabled = !isSearching && (!selection?.match || isPlaced);
  say("add", old?.match && !isSearching ? "Swap in scene" : "Add to scene");
}

/** Scroll a row's list to it. `scrollIntoView` would move the page too. */
function reveal({ parentElement: list, offsetTop, offsetHeight }) {
  list.scrollTop = Math.min(Math.max(list.scrollTop, offsetTop + offsetHeight - list.clientHeight), offsetTop);
}

function objectRow(room, object) {
  const { id, match } = object, row = match ? pictured("piece", match, viewpoint(room, object)) : copyOf("unexplained");
  row.dataset.id = id;
  row.querySelector(".remove").ariaLabel = `Remove ${match?.model ?? "this thing"}`;
  return row;
}

function drawView(room, viewer) {
  const isShown = Boolean(room) && Viewer.isPossible;
  $("viewer").hidden = $("reset").hidden = !isShown;
  $("view-empty").hidden = isShown;
  say("view-empty", Viewer.isPossible ? "The point cloud and the posed models appear here." : "The 3-D view needs WebGL.");
  if (!isShown) return;
  const { cloud } = state, { objects, selection, frame } = room;
  if (changed("aim", cloud, selection?.id) && selection?.match && !original(room)) {
    viewer.face(selection.match, viewpoint(room, selection));
  }
  if (changed("cloud", cloud)) viewer.survey(cloud, frame.viewpoints);
  const shown = [...objects.filter(({ id }) => id !== selection?.id), selection].filter((object) => object?.match);
  if (!changed("models", cloud, selection?.object_points, ...shown.map(({ match }) => match))) return;
  const models = shown.map((object) => ({ ...object, isSelected: object === selection }));
  viewer.show(cloud, selection?.object_points ?? NONE, models);
}
