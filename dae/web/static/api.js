// The server's JSON API. A refusal becomes an Error that holds the server's own message.

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is dae serve still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Error(detail);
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
export const example = (name) => json(`examples/${encodeURIComponent(name)}`, { method: "POST" });
export const upload = (form) => json("frames", { method: "POST", body: form });
export const picture = (frame) => blob(`frames/${frame.id}/picture.png`).then(createImageBitmap);
export const points = (frame) => json(`frames/${frame.id}/points`);
export const query = (frame, prompt) => json(`frames/${frame.id}/query`, post(prompt));
export const sceneFile = (frame, file, scene) => blob(`frames/${frame.id}/${file}`, post(scene));
export const shape = (match) => json(`model.json?${search({ name: match.model })}`);

/** A match's model alone, upright and at its fitted size. */
export function modelFile({ model, axes }) {
  const [x, y, z] = axes.map((axis) => Math.hypot(...axis));
  return blob(`model.glb?${search({ name: model, x, y, z })}`);
}

/** The address of a match's picture, turned about as the camera sees it. */
export function thumbnail({ model, position: [x, , z], yaw_degrees }) {
  const seen = yaw_degrees + (Math.atan2(x, -z) * 180) / Math.PI;
  return `api/model.png?${search({ name: model, yaw_degrees: 15 * Math.round(seen / 15) })}`;
}
