// The top line and the totals.

import { AgeMark } from "./ages.js";
import { fill } from "./redraw.js";
import { ZONE } from "./times.js";
import { PLACES, joined } from "./words.js";

export const PLACE_COLOURS = { active: "blue", inFlight: "green", backoff: "violet", parked: "amber", gated: "grey", inadmissible: "red" };
const MOST_RESOURCES = 4;

const mark = new AgeMark(byId("totals").closest("section"));

export function showTotals(status) {
  const claims = Object.entries(status.claims).filter(([, count]) => count).map(([kind, count]) => counted(count, `${kind} claim`));
  const unsent = status.unsent > 0 && `${number(status.unsent)} unsent`;
  const about = [`version ${status.version}`, `journal ${status.journal.kind}`, `times in ${ZONE}`, `seq ${number(status.seq)}`, unsent, ...claims];
  fill(byId("about"), joined(about.map((text) => text && element("span.unbroken", text)), " · "));

  const inUse = status.resources.filter(({ name, allocatable, requested }) => name !== "pods" && allocatable > 0 && requested > 0);
  fill(byId("totals"), figures([
    ...Object.entries(PLACES).map(([place, name]) => [name, number(status.waiting[place]), status.waiting[place] ? PLACE_COLOURS[place] : "quiet"]),
    ["Placed", number(status.placed)],
    ["Nodes", number(status.nodes)],
    ...inUse.slice(0, MOST_RESOURCES).map(({ name, requested, allocatable }) => [name, percent(requested / allocatable)]),
  ]));
  mark.set(Date.now());
}
