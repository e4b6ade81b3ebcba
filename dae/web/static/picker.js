// The frame on a canvas, where pointer and keyboard build a prompt: clicks, exclusions and a box.

const SIDE = 1280; // canvas pixels along the frame's longer side
const DRAG = 8; // screen pixels, beyond which a press draws a box
const MASK = "#78beff", INCLUDED = "#12a150", EXCLUDED = "#d92d20", CURSOR = "#f0a030";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const emptyPrompt = () => ({ clicks: [], excluded: [], box: null });

export class Picker {
  /** `tool()` names what a plain click does. `onPrompt` gets each new prompt, or null if cleared. */
  constructor(canvas, tool, onPrompt) {
    Object.assign(this, { canvas, tool, onPrompt });
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#release(event);
    canvas.onpointercancel = () => (this.pressed = this.corner = null);
    canvas.onkeydown = (event) => this.#key(event);
    canvas.onfocus = canvas.onblur = () => this.#draw();
  }

  /** Start on a new frame. */
  open({ width, height }, picture) {
    this.size = [width, height];
    this.zoom = SIDE / Math.max(width, height);
    this.cursor = [width >> 1, height >> 1];
    this.picture = picture;
    Object.assign(this.canvas, { width: width * this.zoom, height: height * this.zoom });
    this.show(null, null);
  }

  /** Show a prompt with its mask, which is an image or null. */
  show(prompt, mask) {
    Object.assign(this, { prompt: prompt ?? emptyPrompt(), mask, corner: null });
    this.#draw();
  }

  #press(event) {
    if (event.button !== 0) return;
    this.pressed = event;
    this.canvas.setPointerCapture(event.pointerId);
  }

  #move(event) {
    if (this.#dragged(event)) this.corner = this.#pixel(this.pressed);
    if (!this.corner) return;
    this.cursor = this.#pixel(event);
    this.#draw();
  }

  #release(event) {
    if (!this.pressed) return;
    this.cursor = this.#pixel(event);
    this.#act(this.#dragged(event) ? "box" : this.#toolOf(event));
    this.pressed = null;
  }

  #key(event) {
    if (event.key in ARROWS) {
      const step = event.shiftKey ? 1 : Math.ceil(Math.max(...this.size) / 40);
      this.cursor = this.#inside(this.cursor.map((at, i) => at + step * ARROWS[event.key][i]));
    } else if (event.key === "Enter" || event.key === " ") {
      this.#act(this.#toolOf(event));
    } else if (event.key === "Escape") {
      this.show(null, null);
      this.onPrompt(null);
    } else return;
    event.preventDefault();
    this.#draw(true);
  }

  #toolOf(event) {
    return event.altKey ? "exclude" : event.shiftKey ? "add" : this.tool();
  }

  #act(tool) {
    const { prompt, cursor, corner } = this;
    if (tool === "box" && !corner) {
      this.corner = cursor;
      return this.#draw();
    }
    const next = {
      pick: () => ({ ...emptyPrompt(), clicks: [cursor] }),
      add: () => ({ ...prompt, clicks: [...prompt.clicks, cursor] }),
      exclude: () => ({ ...prompt, excluded: [...prompt.excluded, cursor] }),
      box: () => ({ ...emptyPrompt(), box: [...corner, ...cursor] }),
    }[tool]();
    this.show(next, this.mask);
    this.onPrompt(next);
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
    const pen = this.canvas.getContext("2d");
    const whole = [0, 0, this.canvas.width, this.canvas.height];
    const onCanvas = (values) => values.map((at) => (at + 0.5) * this.zoom);
    const stroke = (colour, trace) => {
      pen.beginPath();
      trace();
      for ([pen.strokeStyle, pen.lineWidth] of [["white", 11], [colour, 6]]) pen.stroke();
    };

    // White on black becomes the mask's colour on white, which then tints the picture.
    pen.globalCompositeOperation = "source-over";
    pen.fillStyle = "black";
    pen.fillRect(...whole);
    if (this.mask) pen.drawImage(this.mask, ...whole);
    for ([pen.globalCompositeOperation, pen.fillStyle] of [["difference", "white"], ["lighten", MASK]]) {
      pen.fillRect(...whole);
    }
    pen.globalCompositeOperation = "multiply";
    pen.drawImage(this.picture, ...whole);
    pen.globalCompositeOperation = "source-over";

    const box = this.corner ? [...this.corner, ...this.cursor] : this.prompt.box;
    if (box) {
      const [x0, y0, x1, y1] = onCanvas(box);
      stroke(INCLUDED, () => pen.rect(x0, y0, x1 - x0 || 1, y1 - y0 || 1));
    }
    const cross = (x, y, reach, lean) => {
      for (const turn of [lean, lean + Math.PI / 2]) {
        const dx = reach * Math.cos(turn), dy = reach * Math.sin(turn);
        pen.moveTo(x - dx, y - dy);
        pen.lineTo(x + dx, y + dy);
      }
    };
    for (const at of this.prompt.clicks) stroke(INCLUDED, () => pen.arc(...onCanvas(at), 12, 0, 7));
    for (const at of this.prompt.excluded) stroke(EXCLUDED, () => cross(...onCanvas(at), 18, Math.PI / 4));
    if (byKeyboard) stroke(CURSOR, () => cross(...onCanvas(this.cursor), 30, 0));
  }
}
