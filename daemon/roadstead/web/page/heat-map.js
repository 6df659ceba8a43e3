// A square for each node, on a canvas so that thousands cost little. A line below describes the one picked.
"use strict";

const HEAT_HEIGHT = 270;
const LARGEST_CELL = 104;
const LEAST_CELL_WITH_TEXT = 64;

/** A colour of the theme in force, as red, green and blue. */
function themeColour(name) {
  const probe = document.body.appendChild(element("span"));
  probe.style.color = `var(--${name})`;
  const channels = getComputedStyle(probe).color.match(/\d+/g).map(Number);
  probe.remove();
  return channels;
}

class HeatMap {
  #canvas;
  #caption;
  #nodes = null;
  #picked = null;
  #cell = 1;
  #columns = 1;

  constructor(canvas, caption) {
    this.#canvas = canvas;
    this.#caption = caption;
    canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      const [column, row] = [offsetX, offsetY].map((offset) => Math.floor(offset / this.#cell));
      if (column < this.#columns) this.#pick(row * this.#columns + column);
    });
    canvas.addEventListener("keydown", (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.#columns, ArrowDown: this.#columns }[event.key];
      if (!move || !this.#nodes) return;
      event.preventDefault();
      const at = this.#nodes.findIndex((node) => node.name === this.#picked);
      this.#pick(at < 0 ? 0 : at + move);
    });
    addEventListener("resize", () => this.#draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
  }

  /** Each node has a `name`, a `share` (null if it lacks the resource), `cordoned` and `describe()`. */
  show(nodes) {
    this.#nodes = nodes;
    this.#draw();
  }

  #pick(at) {
    const name = this.#nodes?.[at]?.name;
    if (name === undefined || name === this.#picked) return;
    this.#picked = name;
    this.#draw();
  }

  #draw() {
    const nodes = this.#nodes;
    if (!nodes) return;
    const width = this.#canvas.clientWidth;
    const rowsAt = (cell) => Math.ceil(nodes.length / Math.max(1, Math.floor(width / cell)));
    let cell = LARGEST_CELL;
    while (cell > 3 && rowsAt(cell) * cell > HEAT_HEIGHT) cell--;
    [this.#cell, this.#columns] = [cell, Math.max(1, Math.floor(width / cell))];
    this.#canvas.width = width * devicePixelRatio;
    this.#canvas.height = rowsAt(cell) * cell * devicePixelRatio;
    const pen = this.#canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.#paint(pen, nodes);

    const picked = nodes.find((node) => node.name === this.#picked);
    const hint = nodes.length ? "Point at a node, or use the arrow keys." : "No nodes yet.";
    this.#caption.replaceChildren(...(picked ? [element("b", picked.name), picked.describe()] : [hint]));
  }

  #paint(pen, nodes) {
    const names = ["heat-low", "heat-high", "red", "amber", "ink", "card", "line"];
    const [low, high, red, amber, ink, card, line] = names.map(themeColour);
    const side = this.#cell - Math.min(4, Math.ceil(this.#cell / 12));
    nodes.forEach(({ name, share, cordoned }, at) => {
      const [x, y] = [(at % this.#columns) * this.#cell, Math.floor(at / this.#columns) * this.#cell];
      const heat = share > 1 ? red : low.map((from, channel) => from + (high[channel] - from) * share);
      pen.fillStyle = `rgb(${cordoned ? amber : share === null ? card : heat})`;
      pen.fillRect(x, y, side, side);
      if (share === null || name === this.#picked) {
        pen.lineWidth = name === this.#picked ? 2 : 1;
        pen.strokeStyle = `rgb(${name === this.#picked ? ink : line})`;
        pen.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
      }
      if (this.#cell < LEAST_CELL_WITH_TEXT) return;
      pen.fillStyle = `rgb(${cordoned || share > 0.75 ? card : ink})`;
      pen.font = "11px system-ui";
      // Nodes' names tend to differ at the end.
      const room = Math.floor((side - 12) / 6.5);
      pen.fillText(name.length > room ? `…${name.slice(1 - room)}` : name, x + 6, y + 16, side - 12);
      pen.font = "600 16px system-ui";
      pen.fillText(share === null ? "none" : percent(share), x + 6, y + side - 8);
    });
  }
}
