// Puts a redraw off while it would move what is being pressed, or change text that is selected.
// The latest one that was put off is made as soon as it can be.

import { patchChildren } from "./patch.js";

// A tap's click comes a moment after the finger is lifted.
const CLICK_MS = 150;

const pending = new Map();
let isPressed = false;
let releaseTimer;

function isSelected(host) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(host);
}

function drawWhatIsFree() {
  if (isPressed) return;
  const held = new Set();
  for (const [host, { draw, isUrgent }] of pending) {
    if (!isUrgent && isSelected(host)) {
      held.add(host.closest("section, dialog, body > header"));
    } else {
      pending.delete(host);
      draw();
    }
  }
  for (const panel of [...document.querySelectorAll(".held"), ...held]) panel.classList.toggle("held", held.has(panel));
}

/** An urgent redraw waits for a press to end, but not for a selection. */
export function redraw(host, draw, { isUrgent = false } = {}) {
  pending.set(host, { draw, isUrgent });
  drawWhatIsFree();
}

export function fill(host, content, { isUrgent = false } = {}) {
  const wanted = [...element("div", [content].flat(2)).childNodes];
  const isSame = wanted.length === host.childNodes.length && wanted.every((node, at) => node.isEqualNode(host.childNodes[at]));
  redraw(host, () => patchChildren(host, wanted), { isUrgent: isUrgent || isSame });
}

/** For when the user has asked for something else in place of what is selected. */
export function deselect(host) {
  if (isSelected(host)) getSelection().removeAllRanges();
}

function releaseAfter(delayMs) {
  clearTimeout(releaseTimer);
  releaseTimer = setTimeout(() => {
    isPressed = false;
    drawWhatIsFree();
  }, delayMs);
}

addEventListener("pointerdown", ({ button, target }) => {
  // A menu takes the pointer, and the page never hears of its release.
  if (button !== 0 || target.closest("select")) return;
  clearTimeout(releaseTimer);
  isPressed = true;
});
addEventListener("pointerup", () => releaseAfter(CLICK_MS));
addEventListener("pointermove", ({ buttons }) => isPressed && !buttons && releaseAfter(0));
for (const type of ["click", "pointercancel", "contextmenu", "blur"]) addEventListener(type, () => releaseAfter(0));
document.addEventListener("selectionchange", drawWhatIsFree);
