// The server's JSON API. A refusal becomes an Error with the server's message and what it is `about`.

import { length } from "./geometry.js";

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is dae serve still running?");
  });
  if (response.ok) return response;
  const { detail, about } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { about });
}

const json = async (path, options) => (await call(path, options)).json();
const blob = async (path, options) => (await call(path, options)).blob();
const search = (values) => new URLSearchParams(values);
const post = (value) => ({
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(value),
});

export const info = () => json("info");
export const columns = () => json("columns");
export const checkFilter = (where) => call("filter", post({ where }));
export const shape = (name) => json(`model.json?${search({ name })}`);

/** Have the server read a source: an example's name, or files and their settings. */
export function open({ example, files, camera, ...settings }) {
  if (example) return json(`examples/${encodeURIComponent(example)}`, { method: "POST" });
  const form = new FormData();
  for (const { path, content } of files) form.append("files", content, path);
  if (camera.content) form.set("camera_file", camera.content, camera.path);
  else form.set("camera", camera);
  for (const [name, value] of Object.entries(settings)) form.set(name, value);
  return json("scans", { method: "POST", body: form });
}

/** Ask about a room's scan. A server that has restarted, or forgotten it, is sent it again. */
async function about(room, read, path, options) {
  const ask = () => read(`frames/${room.frame.id}/${path}`, options);
  try {
    return await ask();
  } catch (error) {
    if (error.about !== "forgotten") throw error;
    room.frame = await open(room.source);
    return ask();
  }
}

export const picture = (room, view) => about(room, blob, `picture.png?view=${view}`).then(createImageBitmap);
export const points = (room) => about(room, json, "points");
export const query = (room, prompt) => about(room, json, "query", post(prompt));
export const matches = (room, thing) => about(room, json, "matches", post(thing));
export const objects = (room, where) => about(room, json, "objects", post({ where }));
export const sceneFile = (room, file, scene) => about(room, blob, file, post(scene));

/** A match's model alone, upright and at its fitted size. */
export function modelFile({ model, axes }) {
  const [x, y, z] = axes.map(length);
  return blob(`model.glb?${search({ name: model, x, y, z })}`);
}

/** The address of a match's picture, turned about as it is seen from a viewpoint. */
export function thumbnail({ model, position: [x, , z], yaw_degrees }, [eyeX, , eyeZ]) {
  const seen = (yaw_degrees + (Math.atan2(x - eyeX, eyeZ - z) * 180) / Math.PI) % 360;
  return `api/model.png?${search({ name: model, yaw_degrees: 15 * Math.round(seen / 15) })}`;
}
