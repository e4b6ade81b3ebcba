// A camera that turns about a point, moved by mouse, fingers and keys. It works in scene coordinates.

import { plus } from "./geometry.js";

const FIELD_OF_VIEW = Math.PI / 4; // from top to bottom, as Plotly draws it
const STEEPEST = 1.5; // radians
const NEAREST = 0.1, FARTHEST = 200; // metres
const TAP = 6; // screen pixels, within which a press is no drag
const KEYS = {
  ArrowLeft: { turn: -0.2 }, ArrowRight: { turn: 0.2 },
  ArrowUp: { rise: 0.15 }, ArrowDown: { rise: -0.15 },
  "+": { zoom: 0.8 }, "=": { zoom: 0.8 }, "-": { zoom: 1.25 },
};

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

export class Orbit {
  #pointers = new Map(); // the last event of each one that is down

  /** `onMove()` follows each move, and `onTap(ray)` a press that was no drag. */
  constructor(element, onMove, onTap) {
    Object.assign(this, { element, onMove, onTap });
    element.onpointerdown = (event) => this.#press(event);
    element.onpointermove = (event) => this.#drag(event);
    element.onpointerup = element.onpointercancel = (event) => this.#release(event);
    element.oncontextmenu = (event) => event.preventDefault();
    element.onkeydown = (event) => this.#key(event);
    element.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#move({ zoom: Math.exp(clamp(event.deltaY, -100, 100) / (event.ctrlKey ? 100 : 500)) });
    }, { passive: false });
  }

  /** Go to {centre, turn, rise, distance}. */
  aim(place) {
    Object.assign(this, place);
    this.onMove();
  }

  reset() {
    if (this.home) this.aim(this.home);
  }

  get eye() {
    return plus(this.centre, this.#axes.back, this.distance);
  }

  get #axes() {
    const { sin, cos } = Math, { turn, rise } = this;
    return {
      right: [cos(turn), 0, -sin(turn)],
      up: [-sin(turn) * sin(rise), cos(rise), -cos(turn) * sin(rise)],
      back: [sin(turn) * cos(rise), sin(rise), cos(turn) * cos(rise)],
    };
  }

  /** The metres that a screen pixel spans, one metre from the eye. */
  get #pixelSpan() {
    return (2 * Math.tan(FIELD_OF_VIEW / 2)) / this.element.clientHeight;
  }

  #move({ turn = 0, rise = 0, zoom = 1, slide: [dx, dy] = [0, 0] }) {
    const { right, up } = this.#axes, span = this.#pixelSpan * this.distance;
    this.centre = plus(plus(this.centre, right, -dx * span), up, dy * span);
    this.turn += turn;
    this.rise = clamp(this.rise + rise, -STEEPEST, STEEPEST);
    this.distance = clamp(this.distance * zoom, NEAREST, FARTHEST);
    this.onMove();
  }

  #press(event) {
    this.tap = this.#pointers.size || event.button ? null : event;
    this.#pointers.set(event.pointerId, event);
    this.element.setPointerCapture(event.pointerId);
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last || (this.tap && apart(this.tap, event) < TAP)) return;
    this.tap = null;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((each) => each !== event);
    const dx = event.clientX - last.clientX, dy = event.clientY - last.clientY;
    const radians = Math.PI / this.element.clientHeight; // for each pixel
    if (other) this.#move({ zoom: (apart(last, other) || 1) / (apart(event, other) || 1), slide: [dx / 2, dy / 2] });
    else if (event.shiftKey || event.buttons > 1) this.#move({ slide: [dx, dy] });
    else this.#move({ turn: -dx * radians, rise: dy * radians });
  }

  #release(event) {
    this.#pointers.delete(event.pointerId);
    if (this.tap && event.type === "pointerup") this.onTap(this.#ray(event));
    this.tap = null;
  }

  #key(event) {
    if (!(event.key in KEYS || event.key === "Home") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (event.key === "Home") this.reset();
    else this.#move(KEYS[event.key]);
  }

  #ray({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect(), { right, up, back } = this.#axes;
    const x = (clientX - box.left - box.width / 2) * this.#pixelSpan;
    const y = (box.top + box.height / 2 - clientY) * this.#pixelSpan;
    return { origin: this.eye, direction: plus(plus(back.map((value) => -value), right, x), up, y) };
  }
}
