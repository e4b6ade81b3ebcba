// The page's state, and what each control does to it. Names only ever reach the page as text.

import * as api from "./api.js";
import { Picker } from "./picker.js";
import { Viewer } from "./viewer.js";

const CLASSES_SHOWN = 4;
const CAMERA_FILE = /\.(json|ya?ml|txt)$/i;

const $ = (id) => document.getElementById(id);
const copyOf = (id) => $(id).content.firstElementChild.cloneNode(true);
const stem = (name) => name.split("/").at(-1).replace(/(.)\.\w+$/, "$1");

const state = {
  info: null,
  depthFile: null, // the last one offered, which is opened again when the camera or scale changes
  cameraFile: null,
  frame: null,
  found: null, // the last prompt that had an answer, as {prompt, answer, mask}
  chosen: null, // one of its matches
  scenes: new Map(), // the placed matches, by frame id, so that opening another frame loses nothing
};
const placed = () => state.scenes.get(state.frame.id);
const shapes = new WeakMap(); // by match
const picker = new Picker($("picker"), () => $("tools").querySelector(":checked").value, search);
const viewer = new Viewer($("viewer"));

// Loading and error states

const latest = new Map();

/** Run `work` with a section marked as busy. It gets a test of whether newer work has begun. */
async function busy(section, work) {
  const ticket = Symbol(), stale = () => latest.get(section) !== ticket;
  latest.set(section, ticket);
  $(section).ariaBusy = "true";
  try {
    await work(stale);
  } catch (error) {
    if (!stale()) tell("error", error.message);
  } finally {
    if (!stale()) $(section).ariaBusy = "false";
  }
}

/** Show or hide a notice. */
function tell(id, text = "") {
  Object.assign($(id), { textContent: text, hidden: !text });
  if (text) $(id).scrollIntoView({ block: "nearest" });
}

// Frames

function openFrame(name, request) {
  tell("error");
  $("status").textContent = "";
  return busy("scan", async (stale) => {
    const frame = await request();
    const [picture, cloud] = await Promise.all([api.picture(frame), api.points(frame)]);
    if (stale()) return;
    state.frame = frame;
    if (!placed()) state.scenes.set(frame.id, []);
    $("frame-name").textContent = $("frame-name").title = name;
    $("scan-empty").hidden = $("view-empty").hidden = true;
    $("picker").hidden = $("viewer").hidden = $("tools").disabled = false;
    tell("warnings", frame.warnings.join("\n"));
    picker.open(frame, picture);
    viewer.open(cloud);
    await search(null);
  });
}

function takeFiles(files) {
  for (const file of files) {
    if (CAMERA_FILE.test(file.name)) takeCamera(file);
    else state.depthFile = file;
  }
  upload();
}

function takeCamera(file) {
  state.cameraFile = file;
  $("camera").querySelector("[value=file]")?.remove();
  $("camera").add(new Option(file.name, "file", true, true));
}

function upload() {
  const { depthFile, cameraFile, info } = state, camera = $("camera").value;
  if (!depthFile) return;
  openFrame(depthFile.name, () => {
    if (depthFile.size > info.max_request_bytes) {
      throw new Error(`${depthFile.name}: is larger than the limit of ${info.max_request_bytes >> 20} MiB`);
    }
    if (!camera) {
      $("camera").focus();
      throw new Error(`${depthFile.name}: which camera took it? Choose one, or open its intrinsics file.`);
    }
    const form = new FormData();
    form.set("depth", depthFile);
    form.set(...(camera === "file" ? ["camera_file", cameraFile] : ["camera", camera]));
    form.set("depth_scale", $("scale").value.trim());
    return api.upload(form);
  });
}

// Matches

function search(prompt) {
  tell("error");
  return busy("results", async (stale) => {
    if (!prompt) return showFound(null);
    $("status").textContent = "Searching…";
    try {
      const answer = await api.query(state.frame, prompt);
      const mask = Object.assign(new Image(), { src: answer.mask });
      await mask.decode();
      if (!stale()) showFound({ prompt, answer, mask });
    } catch (error) {
      if (stale()) return;
      $("status").textContent = "";
      picker.show(state.found?.prompt, state.found?.mask); // take the refused point back
      throw error;
    }
  });
}

function showFound(found) {
  const { matches = [], probabilities = {} } = found?.answer ?? {};
  state.found = found;
  picker.show(found?.prompt, found?.mask);
  const classes = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  $("classes").replaceChildren(...classes.slice(0, CLASSES_SHOWN).map(classRow));
  $("matches").replaceChildren(...matches.map(matchCard));
  $("results-empty").hidden = Boolean(found);
  $("status").textContent = !found ? "" : matches[0].poor_fit
    ? "The first model fits poorly: try Add, Exclude or a box."
    : `${matches.length} models, best first`;
  if (found) viewer.face(matches[0]);
  choose(matches[0]);
}

function classRow([name, chance]) {
  const row = copyOf("class");
  row.querySelector("span").textContent = `${name.replaceAll("_", " ")} ${Math.round(100 * chance)}%`;
  row.querySelector("meter").value = chance;
  return row;
}

function pictured(template, match) {
  const element = copyOf(template);
  element.title = match.model;
  element.querySelector("img").src = api.thumbnail(match);
  element.querySelector(".name").textContent = stem(match.model);
  return element;
}

function matchCard(match, rank) {
  const card = pictured("match", match);
  card.classList.toggle("poor", match.poor_fit);
  card.querySelector(".fit").textContent =
    `${match.poor_fit ? "poor fit" : "fit error"} ${match.fit_error_cm.toFixed(1)} cm`;
  Object.assign(card.querySelector("input"), { checked: rank === 0, onchange: () => choose(match) });
  return card;
}

function choose(match) {
  state.chosen = match;
  const sides = match?.dimensions.map((side) => side.toFixed(match.size < 0.5 ? 3 : 2)).join(" × ");
  $("chosen").textContent = match ? `${sides} m, confidence ${Math.round(100 * match.confidence)}%` : "";
  $("download-model").disabled = $("add").disabled = !match;
  showScene();
}

// The scene

/** The placed match that is the present object's, which another choice replaces. */
const rival = () => placed().findIndex((match) => state.found?.answer.matches.includes(match));

function add() {
  placed().splice(rival() < 0 ? placed().length : rival(), 1, state.chosen);
  $("status").textContent = `Added ${stem(state.chosen.model)}. Click the next object.`;
  showScene();
}

function pieceRow(match, place) {
  const row = pictured("piece", match), button = row.querySelector("button");
  button.ariaLabel = `Remove ${stem(match.model)}`;
  button.onclick = () => {
    placed().splice(place, 1);
    showScene();
    $("scene-title").focus();
  };
  return row;
}

function showScene() {
  const { chosen, found } = state, pieces = placed();
  $("placed").replaceChildren(...pieces.map(pieceRow));
  $("scene-empty").hidden = pieces.length > 0;
  $("downloads").disabled = !pieces.length;
  $("add").textContent = rival() < 0 || pieces.includes(chosen) ? "Add to scene" : "Swap in scene";
  const shown = [...pieces.filter((_, place) => place !== rival()), ...(chosen ? [chosen] : [])];
  busy("view", async (stale) => {
    const models = await Promise.all(shown.map(async (match) => {
      if (!shapes.has(match)) shapes.set(match, await api.shape(match));
      return { match, shape: shapes.get(match), chosen: !pieces.includes(match) };
    }));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))); // the matches
    if (!stale()) await viewer.draw(found?.answer.object_points ?? [], models);
  });
}

function download(name, request) {
  tell("error");
  busy("scene", async () => {
    const href = URL.createObjectURL(await request());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

function downloadScene(name) {
  const scene = { matches: placed(), points: $("with-points").checked };
  download(name, () => api.sceneFile(state.frame, name, scene));
}

// Controls

for (const [button, input, take] of [
  ["open", "files", takeFiles],
  ["open-camera", "camera-file", ([file]) => (takeCamera(file), upload())],
]) {
  $(button).onclick = () => $(input).click();
  $(input).onchange = () => {
    take([...$(input).files]);
    $(input).value = ""; // so that the same file can be opened again
  };
}
$("camera").onchange = $("scale").onchange = upload;
$("add").onclick = add;
$("download-model").onclick = () => download(`${stem(state.chosen.model)}.glb`, () => api.modelFile(state.chosen));
$("download-scene").onclick = () => downloadScene("scene.glb");
$("download-placements").onclick = () => downloadScene("scene.json");
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop" && event.dataTransfer.files.length) takeFiles(event.dataTransfer.files);
};

busy("scan", async () => {
  const info = (state.info = await api.info());
  $("catalogue").textContent = `${info.name} · ${info.models.toLocaleString("en")} models`;
  $("camera").append(...info.cameras.map((name) => new Option(name)));
  for (const name of info.examples) {
    const onclick = () => {
      state.depthFile = null;
      openFrame(`${name} (simulated)`, () => api.example(name));
    };
    $("examples").append(Object.assign(document.createElement("button"), { textContent: name, onclick }));
  }
});
