// The frame on a canvas, with its masks and marks, where pointer and keyboard click and draw boxes.

import { decoded } from "./masks.js";

const SIDE = 1280; // canvas pixels along the frame's longer side
const DRAG = 8; // screen pixels, beyond which a press draws a box
const SELECTED = "#78beff", PLACED = "#b4ebb4";
const INCLUDED = "#12a150", EXCLUDED = "#d92d20", CURSOR = "#f0a030";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Picker {
  /** `onUse(tool, at)` gets a pixel, or for the tool "box" two corners. */
  constructor(canvas, onUse) {
    Object.assign(this, { canvas, onUse });
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#release(event);
    canvas.onpointercancel = () => this.#abandon();
    canvas.onkeydown = (event) => this.#key(event);
    canvas.onfocus = canvas.onblur = () => this.#draw();
  }

  /** Show a picture with the `selected` and the `placed` masks, and the `marks` of prompts. */
  async show({ frame: { width, height }, picture, tool, selected, placed, marks }) {
    if (picture !== this.picture || tool !== this.tool) this.corner = null;
    if (width !== this.size?.[0] || height !== this.size[1]) {
      this.size = [width, height];
      this.zoom = SIDE / Math.max(width, height);
      this.cursor = [width >> 1, height >> 1];
      Object.assign(this.canvas, { width: width * this.zoom, height: height * this.zoom });
    }
    const masks = [[PLACED, placed], [SELECTED, selected]], key = masks.join();
    if (picture !== this.picture || key !== this.key) this.tinting = tinted(picture, masks);
    Object.assign(this, { picture, key, tool, marks });
    const { tinting } = this, background = await tinting;
    if (tinting === this.tinting) this.background = background;
    this.#draw();
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    this.pressed = event;
    this.canvas.setPointerCapture(event.pointerId);
  }

  #move(event) {
    if (!event.isPrimary) return;
    if (this.#dragged(event)) this.corner = this.#pixel(this.pressed);
    if (!this.corner) return;
    this.cursor = this.#pixel(event);
    this.#draw();
  }

  #release(event) {
    if (!this.pressed || !event.isPrimary) return;
    this.cursor = this.#pixel(event);
    this.#use(this.#dragged(event) ? "box" : this.#toolOf(event));
    this.pressed = null;
  }

  #abandon() {
    this.pressed = this.corner = null;
    this.#draw();
  }

  #key(event) {
    if (event.key in ARROWS) {
      const step = event.shiftKey ? 1 : Math.ceil(Math.max(...this.size) / 40);
      this.cursor = this.#inside(this.cursor.map((at, i) => at + step * ARROWS[event.key][i]));
    } else if (event.key === "Enter" || event.key === " ") {
      this.#use(this.#toolOf(event));
    } else if (event.key === "Escape" && this.corner) {
      event.stopPropagation();
      this.#abandon();
    } else return;
    event.preventDefault();
    this.#draw(true);
  }

  #toolOf(event) {
    return event.altKey ? "exclude" : event.shiftKey ? "add" : this.tool;
  }

  #use(tool) {
    const { cursor, corner } = this;
    this.corner = tool === "box" && !corner ? cursor : null;
    if (this.corner) this.#draw();
    else this.onUse(tool, tool === "box" ? [...corner, ...cursor] : cursor);
  }

  #dragged({ clientX, clientY }) {
    const start = this.pressed;
    return start && Math.hypot(clientX - start.clientX, clientY - start.clientY) > DRAG;
  }

  /** The frame's pixel under the pointer. The picture is centred in the canvas's box. */
  #pixel({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect(), [width, height] = this.size;
    const scale = Math.min(box.width / width, box.height / height);
    const x = (clientX - box.left - box.width / 2) / scale + width / 2;
    const y = (clientY - box.top - box.height / 2) / scale + height / 2;
    return this.#inside([Math.floor(x), Math.floor(y)]);
  }

  #inside(point) {
    return point.map((at, i) => Math.min(Math.max(at, 0), this.size[i] - 1));
  }

  #draw(byKeyboard = this.canvas.matches(":focus-visible")) {
    if (!this.background) return;
    const pen = this.canvas.getContext("2d");
    const onCanvas = (values) => values.map((at) => (at + 0.5) * this.zoom);
    const stroke = (colour, trace) => {
      pen.beginPath();
      trace();
      for ([pen.strokeStyle, pen.lineWidth] of [["white", 11], [colour, 6]]) pen.stroke();
    };
    const rectangle = (x0, y0, x1, y1) => pen.rect(x0, y0, x1 - x0 || 1, y1 - y0 || 1);
    const cross = (x, y, reach, lean) => {
      for (const turn of [lean, lean + Math.PI / 2]) {
        const dx = reach * Math.cos(turn), dy = reach * Math.sin(turn);
        pen.moveTo(x - dx, y - dy);
        pen.lineTo(x + dx, y + dy);
      }
    };

    pen.drawImage(this.background, 0, 0, this.canvas.width, this.canvas.height);
    const unfinished = this.corner ? [{ box: [...this.corner, ...this.cursor] }] : [];
    for (const { box, clicks = [], excluded = [] } of [...this.marks, ...unfinished]) {
      if (box) stroke(INCLUDED, () => rectangle(...onCanvas(box)));
      for (const at of clicks) stroke(INCLUDED, () => pen.arc(...onCanvas(at), 12, 0, 7));
      for (const at of excluded) stroke(EXCLUDED, () => cross(...onCanvas(at), 18, Math.PI / 4));
    }
    if (byKeyboard) stroke(CURSOR, () => cross(...onCanvas(this.cursor), 30, 0));
  }
}

/** A picture, tinted under each [colour, masks]. */
async function tinted(picture, layers) {
  const whole = [0, 0, picture.width, picture.height];
  const [pen, layer] = [0, 1].map(() => new OffscreenCanvas(picture.width, picture.height).getContext("2d"));
  const fill = (operation, colour) => {
    Object.assign(layer, { globalCompositeOperation: operation, fillStyle: colour }).fillRect(...whole);
  };
  pen.drawImage(picture, ...whole);
  pen.globalCompositeOperation = "multiply";
  for (const [colour, masks] of layers.filter(([, masks]) => masks.length)) {
    // White on black becomes the colour on white.
    fill("source-over", "black");
    layer.globalCompositeOperation = "lighten";
    for (const image of await Promise.all(masks.map(decoded))) layer.drawImage(image, ...whole);
    fill("difference", "white");
    fill("lighten", colour);
    pen.drawImage(layer.canvas, ...whole);
  }
  return pen.canvas;
}
