// Which part of the image is on the screen, and the gestures that move it.
const MOST_ZOOM = 48, GLIDE_MS = 220;
const MARGIN = 16, BAR = 50; // The buttons above and below cover no corner of a whole page.
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

class Camera {
  x = 0; // the image's place at the middle of the screen
  y = 0;
  zoom = 1; // screen pixels for one of the image's
  isFitted = true; // It then follows the size of the window.
  image = { width: 1, height: 1 };
  #glide = 0;

  constructor(canvas, onChange) {
    Object.assign(this, { canvas, onChange });
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }

  get whole() {
    const { width, height } = this.image;
    const zoom = clamp(Math.min((this.width - 2 * MARGIN) / width, (this.height - 2 * BAR) / height), 1e-6, MOST_ZOOM);
    return { x: width / 2, y: height / 2, zoom };
  }

  toScreen([x, y]) {
    return [(x - this.x) * this.zoom + this.width / 2, (y - this.y) * this.zoom + this.height / 2];
  }

  toImage([x, y]) {
    return [(x - this.width / 2) / this.zoom + this.x, (y - this.height / 2) / this.zoom + this.y];
  }

  fit() {
    this.moveTo(this.whole);
    this.isFitted = true;
  }

  moveTo({ x, y, zoom }) {
    cancelAnimationFrame(this.#glide);
    Object.assign(this, { x: clamp(x, 0, this.image.width), y: clamp(y, 0, this.image.height), zoom: this.#allowed(zoom), isFitted: false });
    this.onChange();
  }

  glideTo(end) {
    if (matchMedia("(prefers-reduced-motion)").matches) return this.moveTo(end);
    const { x, y, zoom } = this, started = performance.now();
    const frame = () => {
      const time = Math.min((performance.now() - started) / GLIDE_MS, 1), part = time * (2 - time);
      const between = (from, to) => from + part * (to - from);
      this.moveTo({ x: between(x, end.x), y: between(y, end.y), zoom: 1 / between(1 / zoom, 1 / end.zoom) });
      if (time < 1) this.#glide = requestAnimationFrame(frame);
    };
    frame();
  }

  // What lay at `from` on the screen comes to lie at `to`.
  zoomed(factor, from = [this.width / 2, this.height / 2], to = from) {
    const [x, y] = this.toImage(from), zoom = this.#allowed(this.zoom * factor);
    return { x: x - (to[0] - this.width / 2) / zoom, y: y - (to[1] - this.height / 2) / zoom, zoom };
  }

  panBy(across, down) {
    this.moveTo(this.zoomed(1, [0, 0], [across, down]));
  }

  #allowed(zoom) {
    return clamp(zoom, Math.min(this.whole.zoom / 2, 1), MOST_ZOOM);
  }
}

// One pointer goes to `toolFor(event)`, if that gives a tool, and otherwise pans. Two pan and pinch.
function followGestures(camera, toolFor) {
  const { canvas } = camera, pointers = new Map();
  const placeOf = (event) => [event.offsetX, event.offsetY];
  const spread = () => {
    const [first, second = first] = pointers.values();
    return { middle: [0, 1].map((n) => (first[n] + second[n]) / 2), gap: Math.hypot(first[0] - second[0], first[1] - second[1]) || 1 };
  };
  let tool = null;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    tool?.cancel();
    tool = pointers.size === 1 && !event.button ? toolFor(camera.toImage(placeOf(event))) : null;
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = spread();
    pointers.set(event.pointerId, placeOf(event));
    if (tool) return tool.move(camera.toImage(placeOf(event)));
    const after = spread();
    camera.moveTo(camera.zoomed(after.gap / before.gap, before.middle, after.middle));
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    tool?.[event.type === "pointerup" ? "finish" : "cancel"]();
    tool = null;
  };
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 32 : 1); // A touchpad's pinch comes with Ctrl.
    camera.moveTo(camera.zoomed(2 ** -clamp(pixels / (event.ctrlKey ? 70 : 250), -1, 1), placeOf(event)));
  }, { passive: false });
  canvas.ondblclick = (event) => {
    if (!canvas.matches(".drawing")) camera.glideTo(camera.zoomed(event.shiftKey ? 1 / 3 : 3, placeOf(event)));
  };
  canvas.oncontextmenu = () => !canvas.matches(".drawing"); // The right button then pans.
}
