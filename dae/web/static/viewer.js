// The 3-D view. Plotly only draws it: the camera is an `Orbit`, and Plotly never sees the pointer.

import * as api from "./api.js";
import { length, meeting, middle, minus, posed, triples } from "./geometry.js";
import { Orbit } from "./orbit.js";

const BACKGROUND = "#20242d", OBJECT = "#5aa0eb", SELECTED = "#eb9646", PLACED = "#86c9a0";
const REACH = 256; // metres from the origin, in every direction, that the view can hold
const METRE = 0.25; // in the units of Plotly's camera
const CEILING = 2.1; // metres, above which a whole room is cut open
const SLANT = 0.3; // radians from the direction in which the scan was taken
const RISE = { object: 0.5, room: 0.8 };

/** Plotly has z up. */
const toPlotly = ([x, y, z], times = 1) => ({ x: times * x, y: -times * z, z: times * y });
const coordinates = (points) => ({
  x: Float32Array.from(points, ([x]) => x),
  y: Float32Array.from(points, ([, , z]) => -z),
  z: Float32Array.from(points, ([, y]) => y),
});
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))];

export class Viewer {
  #meshes = new WeakMap(); // by match
  #stale = new Set(); // what has changed since the last drawing: "traces", "size" or "camera"
  #drawn = [];

  /** `onPick(id)` gets the id of a model that is clicked, and `onError(error)` what went wrong. */
  constructor(element, onPick, onError) {
    Object.assign(this, { element, onPick, onError, plot: element.firstElementChild });
    this.orbit = new Orbit(element, () => this.#refresh("camera"), (ray) => this.#pick(ray));
    new ResizeObserver(() => this.plot.data && element.clientWidth && this.#refresh("size")).observe(element);
  }

  /** Whether this browser can draw it. */
  static isPossible = Boolean(document.createElement("canvas").getContext("webgl"));

  /** Look at a whole cloud from the side of its first viewpoint. A reset returns to this. */
  survey({ points }, viewpoints) {
    this.ceiling = viewpoints.length > 1 ? CEILING : Infinity;
    const places = triples(points);
    const corner = (share) => [0, 1, 2].map((axis) => quantile(places.map((place) => place[axis]), share));
    const low = corner(0.02), high = corner(0.98);
    const centre = low.map((value, axis) => (value + high[axis]) / 2);
    this.orbit.home = facing(centre, viewpoints[0], RISE.room, 1.1 * length(minus(high, low)));
    this.orbit.reset();
  }

  /** Look at a match from the side of a viewpoint. */
  face(match, viewpoint) {
    this.orbit.aim(facing(middle(match), viewpoint, RISE.object, 0.8 + 1.3 * match.size));
  }

  /** Show a cloud with some points `marked`, and `models` as {id, match, isSelected, object_points}. */
  show(cloud, marked, models) {
    this.content = { cloud, marked, models };
    this.#refresh("traces");
  }

  /** Draw until nothing is stale. Changes that come faster than drawings are drawn together. */
  async #refresh(what) {
    this.#stale.add(what);
    if (this.element.ariaBusy === "true") return;
    this.element.ariaBusy = "true";
    while (this.#stale.size) {
      await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))); // the rest of the page
      const stale = this.#stale;
      this.#stale = new Set();
      await this.#draw(stale).catch(this.onError);
    }
    this.element.ariaBusy = "false";
  }

  async #draw(stale) {
    if (stale.has("traces")) {
      const { cloud, marked, models } = this.content;
      const [meshes] = await Promise.all([Promise.all(models.map((model) => this.#mesh(model))), loadPlotly()]);
      this.#drawn = meshes.filter(({ faces }) => faces);
      const replaced = new Set(this.#drawn.flatMap(({ object_points }) => object_points));
      const traces = [...this.#dots(cloud, new Set(marked), replaced), ...this.#drawn.map(surface)];
      await Plotly.react(this.plot, traces, layout(this.#camera()), { displayModeBar: false });
    }
    const size = stale.has("size") ? { autosize: true } : {};
    if (this.plot.data) await Plotly.relayout(this.plot, { ...size, "scene.camera": this.#camera() });
  }

  #camera() {
    const { eye, centre } = this.orbit;
    return { eye: toPlotly(eye, METRE), center: toPlotly(centre, METRE), up: toPlotly([0, 1, 0]) };
  }

  /** A model with its posed triangles, or without any if the server cannot give them. */
  async #mesh(model) {
    const { match } = model;
    if (!this.#meshes.has(match)) {
      await api.shape(match.model).then(({ vertices, faces }) => this.#meshes.set(match, {
        vertices: triples(vertices).map((vertex) => posed(match, vertex)),
        faces: triples(faces),
      }), this.onError);
    }
    return { ...model, ...this.#meshes.get(match) };
  }

  /** The marked points, and those that would hide no model. */
  #dots({ points, greys }, marked, replaced) {
    const places = triples(points), isMarked = (_, i) => marked.has(i);
    const isUnmarked = (_, i) => !marked.has(i) && !replaced.has(i) && places[i][1] < this.ceiling;
    const dots = (keep, marker) => ({
      type: "scatter3d", mode: "markers", hoverinfo: "skip", ...coordinates(places.filter(keep)),
      marker: { symbol: "square", ...marker },
    });
    const size = Math.max(this.element.clientWidth / 640, 0.8); // of a point, so that the cloud stays airy
    const colorscale = [[0, "#4a5160"], [1, "#e6e9ee"]];
    return [
      dots(isUnmarked, { size, color: greys.filter(isUnmarked), colorscale }),
      dots(isMarked, { size, color: OBJECT }),
    ];
  }

  #pick(ray) {
    let nearest = Infinity, picked;
    for (const { id, vertices, faces } of this.#drawn) {
      for (const face of faces) {
        const distance = meeting(ray, face.map((corner) => vertices[corner]));
        if (distance < nearest) [nearest, picked] = [distance, id];
      }
    }
    if (picked) this.onPick(picked);
  }
}

function facing(centre, viewpoint, rise, distance) {
  const [x, , z] = minus(viewpoint, centre);
  return { centre, turn: Math.atan2(x, z) + SLANT, rise, distance };
}

/** Its script is large, so it loads only once there is something to draw. */
async function loadPlotly() {
  if (window.Plotly) return;
  await new Promise((onload, reject) => {
    const onerror = () => reject(new Error("The 3-D view did not load. Is dae serve still running?"));
    document.head.append(Object.assign(document.createElement("script"), { src: "plotly.min.js", onload, onerror }));
  });
}

function layout(camera) {
  const axis = () => ({ visible: false, range: [-REACH, REACH] }), side = 2 * REACH * METRE;
  const scene = {
    xaxis: axis(), yaxis: axis(), zaxis: axis(),
    aspectmode: "manual", aspectratio: { x: side, y: side, z: side },
    dragmode: false, hovermode: false, camera,
  };
  return { scene, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, paper_bgcolor: BACKGROUND };
}

function surface({ vertices, faces, isSelected }) {
  const [i, j, k] = [0, 1, 2].map((corner) => Uint32Array.from(faces, (face) => face[corner]));
  return {
    type: "mesh3d", hoverinfo: "skip", flatshading: true, color: isSelected ? SELECTED : PLACED,
    ...coordinates(vertices), i, j, k,
    lighting: { ambient: 0.55, diffuse: 0.6, specular: 0, facenormalsepsilon: 0 },
  };
}
