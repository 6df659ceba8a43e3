// A chart of levels over time. Its legend gives the values under the pointer, or else the latest.
"use strict";

const CHART_MARGIN = { left: 48, right: 6, top: 8, bottom: 20 };
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

/** The least of 1, 2, 5, 10, 20 and so on that is at least `rough`. */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= rough * 0.999);
}

function timeStep(rough) {
  if (rough < 1) return roundStep(rough);
  return TIME_STEPS.find((step) => step >= rough) ?? 86400 * roundStep(rough / 86400);
}

class Chart {
  #plot = shape("svg", { "aria-hidden": true });
  #legend = element("div.legend");
  #host;
  #options;
  #data = null;
  #cursor = null;

  /** `label` says what is charted. The value axis reaches at least `least`, in steps of at least `finest`. */
  constructor(host, options) {
    this.#host = host;
    this.#options = { height: 130, spell: number, spellTime: duration, tickWidth: 70, least: 1, finest: 0, ...options };
    this.#plot.setAttribute("height", this.#options.height);
    host.classList.add("chart");
    host.tabIndex = 0;
    host.role = "figure";
    host.append(this.#plot, this.#legend);
    for (const type of ["pointerdown", "pointermove"]) this.#plot.addEventListener(type, (event) => this.#point(event.clientX));
    // A finger leaves as soon as it is lifted, which is when its owner can read the values.
    this.#plot.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && this.#moveCursor(null));
    this.#plot.addEventListener("pointercancel", () => this.#moveCursor(null));
    host.addEventListener("blur", () => this.#moveCursor(null));
    host.addEventListener("keydown", (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!direction) return;
      this.#legend.ariaLive = "polite";
      this.#moveCursor((this.#cursor ?? 1) + direction / 50);
    });
    new ResizeObserver(() => this.#draw()).observe(this.#plot);
  }

  /** Each series has a `name`, a `colour` and `points` of time and value. A null value is a gap. */
  show(series, from, to) {
    this.#data = { series, from, to };
    const label = this.#options.label ?? series.map(({ name }) => name).join(", ");
    this.#host.ariaLabel = `Chart of ${label} over time. The left and right arrows pick a moment.`;
    // A screen reader should speak the legend after a key, and not after each refresh.
    this.#legend.ariaLive = "off";
    this.#draw();
  }

  #point(clientX) {
    const box = this.#plot.getBoundingClientRect();
    const { left, right } = CHART_MARGIN;
    this.#moveCursor((clientX - box.left - left) / (box.width - left - right));
  }

  #moveCursor(share) {
    this.#cursor = share === null ? null : Math.max(0, Math.min(1, share));
    this.#draw();
  }

  #draw() {
    const width = this.#plot.getBoundingClientRect().width;
    if (!this.#data || !width) return;
    const { series, from, to } = this.#data;
    const { height, spell, spellTime, tickWidth, least, finest } = this.#options;
    const { left, top } = CHART_MARGIN;
    const [right, bottom] = [width - CHART_MARGIN.right, height - CHART_MARGIN.bottom];
    const highest = Math.max(least, ...series.flatMap(({ points }) => points.map(([, value]) => value)));
    const step = Math.max(finest, roundStep(highest / 4));
    const levels = Math.ceil(highest / step - 1e-9);
    const x = (time) => left + ((right - left) * (time - from)) / (to - from);
    const y = (value) => bottom - ((bottom - top) * value) / (levels * step);

    const shapes = [];
    for (let level = 0; level <= levels; level++) {
      const at = y(level * step);
      shapes.push(shape("line", { x1: left, x2: right, y1: at, y2: at }));
      shapes.push(shape("text", { x: left - 6, y: at + 4, "text-anchor": "end" }, spell(level * step)));
    }
    const interval = timeStep(((to - from) * tickWidth) / Math.max(tickWidth, right - left));
    for (let time = Math.ceil(from / interval) * interval; time <= to; time += interval) {
      const anchor = x(time) > right - 20 ? "end" : "middle";
      shapes.push(shape("text", { x: x(time), y: height - 5, "text-anchor": anchor }, spellTime(time)));
    }
    for (const { colour, points } of series.toReversed()) {
      const pieces = points.map(([time, value], at) => {
        if (value === null) return "";
        const start = (points[at - 1]?.[1] ?? null) === null ? `M${x(time)},${y(value)}` : `V${y(value)}`;
        return `${start}H${x(points[at + 1]?.[0] ?? to)}`;
      });
      shapes.push(shape("path", { class: colour, d: pieces.join("") }));
    }
    const isPointed = this.#cursor !== null;
    const time = from + (this.#cursor ?? 1) * (to - from);
    if (isPointed) shapes.push(shape("line", { class: "cursor", x1: x(time), x2: x(time), y1: top, y2: bottom }));
    this.#plot.replaceChildren(...shapes);

    const entries = series.map(({ name, colour, points }) => {
      const value = points.findLast(([at]) => at <= time)?.[1] ?? null;
      return element(`span.dot.${colour}`, `${name} `, element("b", value === null ? "–" : spell(value)));
    });
    entries.push(element("span.quiet.push", isPointed && spellTime(time)));
    // Replacing the same words would end a selection of them.
    if (entries.map((each) => each.textContent).join("") !== this.#legend.textContent) this.#legend.replaceChildren(...entries);
  }
}
