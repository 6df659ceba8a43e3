// The panel of moves, which is hidden while there are none.

import { ask } from "./api.js";
import { Feed } from "./feed.js";
import { fill, redraw } from "./redraw.js";
import { keyed, list } from "./tables.js";
import { moment } from "./times.js";
import { named, nodeLink, podLink, prose } from "./words.js";

const MOST_ROWS = 50;
const PHASE_COLOURS = { Pending: "amber", Running: "blue", Succeeded: "green", Failed: "red" };

function show({ items, next }) {
  const rows = items.map(({ created, name, pod, phase, source, destination, waitsFor, message, reason }) => keyed(`${name} ${pod}`, [
    element("span.quiet", moment(created)),
    named(name),
    podLink(pod),
    element(`span.${PHASE_COLOURS[phase] ?? "grey"}`, phase),
    nodeLink(source),
    nodeLink(destination),
    prose(waitsFor ?? ""),
    (message || reason) && element("span.quiet", prose(message || reason)),
  ]));
  const columns = ["Created|short", "Job", "Pod", "Phase|short", "From", "To", "Waits for", "Note|name"];
  const rest = next !== null && element("p.empty", "There are more, which ", element("code", "roadstead status"), " lists.");
  const panel = byId("moves");
  fill(byId("migrations"), [list(columns, rows, "No pod is being moved.", ["From", "To", "Waits for"]), rest]);
  redraw(panel, () => (panel.hidden = !byId("migrations").querySelector("tr")));
}

export const migrationFeed = new Feed({
  panel: byId("moves"),
  body: byId("migrations"),
  ask: () => ask("migrations", { limit: MOST_ROWS }),
  show,
});
