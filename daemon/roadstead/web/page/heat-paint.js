// Paints the heat map's canvas.

import { shortNames } from "./short-names.js";

const LEAST_CELL_WITH_TEXT = 64;
const SMALL_FONT = "11px system-ui";
const PADDING = 5;
const SHARE_WIDTH = 36;

/** A colour of the theme in force, as red, green and blue. */
function themeColour(name) {
  const probe = document.body.appendChild(element("span"));
  probe.style.color = `var(--${name})`;
  const channels = getComputedStyle(probe).color.match(/\d+/g).map(Number);
  probe.remove();
  return channels;
}

export const sideOf = (cell) => cell - Math.min(4, Math.ceil(cell / 12));

function shortened(pen, names, room) {
  pen.font = SMALL_FONT;
  return shortNames(names, (text) => pen.measureText(text).width <= room);
}

function paintTitles(pen, groups, { blocks, blockWidth }) {
  const room = blockWidth - SHARE_WIDTH;
  const [ink, quiet] = ["ink", "quiet"].map(themeColour);
  shortened(pen, groups.map(({ name }) => name), room).forEach((title, at) => {
    const { x, y } = blocks[at];
    pen.fillStyle = `rgb(${ink})`;
    pen.fillText(title, x, y + 12, room);
    pen.fillStyle = `rgb(${quiet})`;
    if (groups[at].share !== null) pen.fillText(percent(groups[at].share), x + Math.min(room, pen.measureText(title).width) + PADDING, y + 12);
  });
}

function paintSquares(pen, nodes, { squares, cell }) {
  const [low, high, red, amber, ink, card, line] = ["heat-low", "heat-high", "red", "amber", "ink", "card", "line"].map(themeColour);
  const side = sideOf(cell);
  const room = side - 2 * PADDING;
  const labels = cell >= LEAST_CELL_WITH_TEXT && shortened(pen, nodes.map(({ name }) => name), room);
  pen.strokeStyle = `rgb(${line})`;
  nodes.forEach(({ share, cordoned }, at) => {
    const { x, y } = squares[at];
    const heat = share > 1 ? red : low.map((from, channel) => from + (high[channel] - from) * share);
    pen.fillStyle = `rgb(${cordoned ? amber : share === null ? card : heat})`;
    pen.fillRect(x, y, side, side);
    if (share === null) pen.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
    if (!labels) return;
    pen.fillStyle = `rgb(${cordoned || share > 0.7 ? card : ink})`;
    pen.font = SMALL_FONT;
    pen.fillText(labels[at], x + PADDING, y + 16, room);
    pen.font = "600 16px system-ui";
    pen.fillText(share === null ? "none" : percent(share), x + PADDING, y + side - 8, room);
  });
}

export function paint(canvas, groups, layout) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = layout.height * devicePixelRatio;
  canvas.style.height = `${layout.height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  if (layout.titleHeight) paintTitles(pen, groups, layout);
  paintSquares(pen, groups.flatMap(({ nodes }) => nodes), layout);
}
