// The 3-D view, drawn by Plotly. It orbits about z, so the scene's (x, y, z) is its (x, -z, y).

const BACKGROUND = "#20242d", OBJECT = "#5aa0eb", CHOSEN = "#eb9646", PLACED = "#86c9a0";
const REACH = 64; // metres from the camera, in every direction, that the view can hold
const METRE = 0.25; // in the units of Plotly's camera
const SLANT = { turn: 0.3, rise: 0.5 }; // radians from the scan's own direction, at first
const KEYS = {
  ArrowLeft: { turn: -0.2 }, ArrowRight: { turn: 0.2 },
  ArrowUp: { rise: 0.15 }, ArrowDown: { rise: -0.15 },
  "+": { zoom: 0.8 }, "=": { zoom: 0.8 }, "-": { zoom: 1.25 },
};

const column = (values, axis) => values.filter((_, i) => i % 3 === axis);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export class Viewer {
  constructor(element) {
    this.element = element;
    element.onkeydown = (event) => this.#key(event);
    new ResizeObserver(() => element.data && element.clientWidth && this.#resize()).observe(element);
  }

  /** Start on a new frame's cloud. */
  open({ points, greys }) {
    this.cloud = { x: column(points, 0), y: column(points, 2).map((z) => -z), z: column(points, 1) };
    this.greys = greys;
    const middle = ["x", "y", "z"].map((axis) => median(this.cloud[axis]));
    this.#aim(middle, 1.7 * Math.hypot(...middle));
  }

  /** Turn to a match. */
  face({ position: [x, y, z], dimensions, size }) {
    this.#aim([x, -z, y + dimensions[1] / 2], 0.8 + 1.3 * size);
  }

  /** Draw the cloud with the object's points marked, and `models` as {match, shape, chosen}. */
  async draw(objectPoints, models) {
    const marked = new Set(objectPoints);
    const dots = (keep, marker) => ({
      type: "scatter3d", mode: "markers", hoverinfo: "skip",
      ...Object.fromEntries(Object.entries(this.cloud).map(([axis, at]) => [axis, at.filter(keep)])),
      marker: { symbol: "square", ...marker },
    });
    const unmarked = (_, i) => !marked.has(i);
    const size = Math.max(this.element.clientWidth / 420, 1); // of a point, so that the cloud stays airy
    const colorscale = [[0, "#4a5160"], [1, "#e6e9ee"]];
    const traces = [
      dots(unmarked, { size, color: this.greys.filter(unmarked), colorscale }),
      dots((_, i) => marked.has(i), { size: 1.3 * size, color: OBJECT }),
      ...models.map(surface),
    ];
    const axis = () => ({ visible: false, range: [-REACH, REACH] }), side = 2 * REACH * METRE;
    const scene = {
      xaxis: axis(), yaxis: axis(), zaxis: axis(),
      aspectmode: "manual", aspectratio: { x: side, y: side, z: side },
      dragmode: "turntable", hovermode: false,
      camera: this.pending ?? this.#camera(),
    };
    this.pending = null;
    const layout = { scene, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, paper_bgcolor: BACKGROUND };
    await Plotly.react(this.element, traces, layout, { displayModeBar: false });
  }

  /** The camera as it is now. Plotly's public layout misses drags made after a redraw, or by touch. */
  #camera() {
    return this.element._fullLayout.scene._scene.getCamera();
  }

  /** Plotly's own `resize` would go back to the camera of the last drawing. */
  #resize() {
    Plotly.relayout(this.element, { autosize: true, "scene.camera": this.#camera() });
  }

  #aim([x, y, z], distance) {
    const center = { x: x * METRE, y: y * METRE, z: z * METRE };
    this.home = () => orbit(center, Math.atan2(-y, -x) + SLANT.turn, SLANT.rise, distance * METRE);
    this.pending = this.home();
  }

  #key(event) {
    if (!(event.key in KEYS || event.key === "Home") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { turn = 0, rise = 0, zoom = 1 } = KEYS[event.key] ?? {}, { eye, center } = this.#camera();
    const [x, y, z] = ["x", "y", "z"].map((axis) => eye[axis] - center[axis]);
    const raised = Math.min(Math.max(Math.atan2(z, Math.hypot(x, y)) + rise, -1.5), 1.5);
    const moved = orbit(center, Math.atan2(y, x) + turn, raised, zoom * Math.hypot(x, y, z));
    Plotly.relayout(this.element, { "scene.camera": event.key === "Home" ? this.home() : moved });
  }
}

function orbit(center, turn, rise, distance) {
  const level = distance * Math.cos(rise);
  const eye = {
    x: center.x + level * Math.cos(turn),
    y: center.y + level * Math.sin(turn),
    z: center.z + distance * Math.sin(rise),
  };
  return { center, eye, up: { x: 0, y: 0, z: 1 } };
}

/** A model's triangles, scaled, turned and moved as its match says. */
function surface({ match: { position, axes }, shape: { vertices, faces }, chosen }) {
  const [x, y, z] = [0, 1, 2].map((axis) => column(vertices, axis));
  const along = (k) => x.map((_, n) => position[k] + axes[0][k] * x[n] + axes[1][k] * y[n] + axes[2][k] * z[n]);
  return {
    type: "mesh3d", hoverinfo: "skip", flatshading: true, color: chosen ? CHOSEN : PLACED,
    x: along(0), y: along(2).map((depth) => -depth), z: along(1),
    i: column(faces, 0), j: column(faces, 1), k: column(faces, 2),
    lighting: { ambient: 0.55, diffuse: 0.6, specular: 0, facenormalsepsilon: 0 },
  };
}
