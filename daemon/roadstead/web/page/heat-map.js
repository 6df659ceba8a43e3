// A square for each node, on a canvas so that thousands cost little, and the ways to pick and open one.

import { layOut, squareAt, squareBeyond } from "./heat-layout.js";
import { paint, sideOf } from "./heat-paint.js";

const FINGER_REACH = 12;

export class HeatMap {
  #canvas;
  #outline = element("div.picked");
  #handlers;
  #groups = [];
  #nodes = [];
  #layout = null;
  #pickedName = null;
  #pointerType = "mouse";

  /** `onPick(node)` is told of the picked node, or undefined, whenever it may have changed. `onOpen(node)` opens one. */
  constructor(canvas, handlers) {
    this.#canvas = canvas;
    this.#handlers = handlers;
    this.#outline.hidden = true;
    canvas.after(this.#outline);
    canvas.addEventListener("pointerdown", ({ pointerType }) => (this.#pointerType = pointerType));
    canvas.addEventListener("pointermove", (event) => event.pointerType === "mouse" && this.#pick(this.#under(event, 0)));
    canvas.addEventListener("click", (event) => this.#click(event));
    canvas.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => requestAnimationFrame(() => this.#drawIfResized())).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#layout && this.#draw());
  }

  /**
   * Each group has a `name` (null if nodes are not grouped), a `share` and `nodes`. Each node has a `name`,
   * `cordoned` and a `share`, which is null if it lacks the resource.
   */
  show(groups) {
    this.#groups = groups;
    this.#nodes = groups.flatMap(({ nodes }) => nodes);
    this.#draw();
  }

  get #picked() {
    return this.#nodes.findIndex(({ name }) => name === this.#pickedName);
  }

  #under({ offsetX, offsetY }, reach) {
    return this.#layout ? squareAt(this.#layout, offsetX, offsetY, reach) : -1;
  }

  /** A finger cannot hover, and may miss a small square, so its first tap only picks. */
  #click(event) {
    const isMouse = this.#pointerType === "mouse";
    const at = this.#under(event, isMouse ? 0 : FINGER_REACH);
    const opens = at >= 0 && (isMouse || at === this.#picked);
    this.#pick(at);
    if (opens) this.#handlers.onOpen(this.#nodes[at]);
  }

  #press(event) {
    const at = this.#picked;
    const target = {
      ArrowLeft: () => at - 1,
      ArrowRight: () => at + 1,
      ArrowUp: () => squareBeyond(this.#layout, at, -1),
      ArrowDown: () => squareBeyond(this.#layout, at, 1),
      Home: () => 0,
      End: () => this.#nodes.length - 1,
    }[event.key];
    if (event.key === "Enter" && at >= 0) this.#handlers.onOpen(this.#nodes[at]);
    if (!target || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#pick(at < 0 && event.key !== "End" ? 0 : target());
    this.#outline.scrollIntoView({ block: "nearest" });
  }

  #pick(at) {
    const name = this.#nodes[at]?.name;
    if (name === undefined || name === this.#pickedName) return;
    this.#pickedName = name;
    this.#showPicked();
  }

  #showPicked() {
    const at = this.#picked;
    this.#outline.hidden = at < 0;
    if (at >= 0) {
      const [{ x, y }, side] = [this.#layout.squares[at], sideOf(this.#layout.cell)];
      Object.assign(this.#outline.style, { left: `${x}px`, top: `${y}px`, width: `${side}px`, height: `${side}px` });
    }
    this.#handlers.onPick(this.#nodes[at]);
  }

  #drawIfResized() {
    if (this.#layout && this.#layout.width !== this.#canvas.clientWidth) this.#draw();
  }

  #draw() {
    const width = this.#canvas.clientWidth;
    const areNamed = this.#groups.some(({ name }) => name !== null);
    this.#layout = { ...layOut(this.#groups.map(({ nodes }) => nodes.length), width, areNamed), width };
    paint(this.#canvas, this.#groups, this.#layout);
    this.#showPicked();
  }
}
