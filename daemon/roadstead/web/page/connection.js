// How far what the page shows can be trusted, and the banner that says so.

import { fill, redraw } from "./redraw.js";
import { ZONE, moment } from "./times.js";
import { sentence } from "./words.js";

// The latest `status` that came, or else the `error` that came in its place.
let latest = {};
let heardAt = null;

/** A daemon that is recovering, or that led a stream and lost its broker, has no state to count. */
export const isBlank = (status) => !status.epoch;

/** Returns whether the daemon is another, or in another condition, than at the last poll. */
export function noteOutcome(outcome) {
  const condition = ({ status }) => status && `${status.epoch} ${status.role} ${status.unready}`;
  const hasChanged = condition(outcome) !== condition(latest);
  latest = outcome;
  if (outcome.status && !isBlank(outcome.status)) heardAt = Date.now();
  return hasChanged;
}

function shownSince() {
  return heardAt ? [" What is shown is from ", moment(heardAt), ` (${ZONE}).`] : [];
}

/** `text` is for the banner. `isStale` greys the page. */
function verdict(isPaused) {
  const { status, error } = latest;
  if (isPaused) return { role: "paused", colour: "amber", text: ["The page is paused.", ...shownSince()] };
  if (error) {
    const role = error.status === null ? "no answer" : "unavailable";
    return { role, colour: "red", isStale: true, text: [...sentence(error.message), ...shownSince(), " Trying again."] };
  }
  if (!status) return { role: "connecting", colour: "grey" };
  const { role, unready } = status;
  const reason = unready && sentence(`The daemon is not ready: ${unready}`);
  if (role === "disconnected") {
    const age = isBlank(status) ? shownSince() : [" It hears of no changes, so what is shown may be out of date."];
    return { role, colour: "red", isStale: true, text: [...reason, ...age] };
  }
  if (unready) return { role, colour: "red", text: reason };
  if (role !== "standby") return { role, colour: "green" };
  const text = "This daemon is a standby. It is a moment behind the leader and makes no attempts, so pods that wait for a node show as active.";
  return { role, colour: "amber", text };
}

export function showConnection(isPaused) {
  const { role, colour, text = null, isStale = false } = verdict(isPaused);
  fill(byId("role"), element(`b.dot.${colour}`, role), { isUrgent: true });
  fill(byId("problem"), text && element(`p.${colour}`, text), { isUrgent: true });
  redraw(document.body, () => document.body.classList.toggle("stale", isStale), { isUrgent: true });
}
