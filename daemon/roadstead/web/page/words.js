// Names, links and sentences, as elements.

import { withLocalTimes } from "./times.js";

// A name up to this long fits a line of a phone, so it is never broken.
const LONGEST_UNBROKEN = 36;
const NAME = /(?<![\w.])([\w.]+(?:[-/][\w.]+)+[,:;]?)/;

export const PLACES = { active: "Active", inFlight: "In flight", backoff: "Backoff", parked: "Parked", gated: "Gated", inadmissible: "Inadmissible" };

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Leaves out the items that are empty. */
export function joined(items, separator = ", ") {
  return items.filter(Boolean).flatMap((item, at) => (at ? [separator, item].flat() : item));
}

/** A text of the daemon's, with its times in the page's zone and its names kept whole. */
export function prose(text) {
  const withWholeNames = (piece) => piece.split(NAME).map((each, at) => (at % 2 ? named(each) : each));
  return withLocalTimes(text).flatMap((piece) => (piece instanceof Element ? piece : withWholeNames(piece)));
}

/** A clause of the daemon's, as a sentence of its own. A name at its start keeps its case. */
export function sentence(clause) {
  const text = /^[a-z]+[ ,:]/.test(clause) ? capitalised(clause) : clause;
  return prose(text.endsWith(".") ? text : `${text}.`);
}

export function named(name, tag = "span") {
  if (!name) return null;
  if (name.length <= LONGEST_UNBROKEN) return element(`${tag}.unbroken`, name);
  return element(`${tag}.long`, name.split(/(?<=[/.])/).flatMap((piece) => [piece, element("wbr")]));
}

/** `kind` is "pod", which also serves for a workload, "node" or "queue". */
export const addressOf = (kind, name) => `#${new URLSearchParams({ [kind]: name })}`;

export function link(kind, name) {
  // The daemon shows a tenant this word in place of another namespace's names.
  if (!name || name === "(hidden)") return named(name);
  return Object.assign(named(name, "a"), { href: addressOf(kind, name) });
}

export const podLink = (name) => link("pod", name);
export const nodeLink = (name) => link("node", name);
export const podLinks = (names) => joined(names.map(podLink));

export function requestsText(requests) {
  const each = Object.entries(requests ?? {}).map(([resource, value]) => element("span.unbroken", `${resource} ${amount(resource, value)}`));
  return joined(each);
}
