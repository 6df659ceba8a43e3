// Decisions as a table, and the panel of the latest.

import { ask } from "./api.js";
import { Feed } from "./feed.js";
import { fill } from "./redraw.js";
import { keyed, list } from "./tables.js";
import { moment } from "./times.js";
import { joined, named, nodeLink, podLink, prose } from "./words.js";

const MOST_ROWS = 50;
const COLOURS = { Bind: "green", Admit: "green", Unschedulable: "amber", Inadmissible: "amber", Evict: "red", Nominate: "violet", Reserve: "violet", Migration: "blue" };

/** What follows the name of the pod or workload. */
export function decisionDetails(decision) {
  const { node, reason, message, devices } = decision;
  switch (decision.type) {
    case "Bind": return [" on ", nodeLink(node), devices?.length > 0 && `, ${devices.length > 1 ? "GPUs" : "GPU"} ${devices.join(", ")}`];
    case "Nominate": return node ? [" has room held on ", nodeLink(node)] : [" no longer has room held"];
    case "Deallocate": return [" gives up the devices of claim ", named(decision.claim)];
    case "Evict": return [" from ", nodeLink(node), ...(decision.for ? [" for ", beneficiary(decision.for)] : []), ` (${reason})`];
    case "Admit": return decision.queue ? [" to ", named(decision.queue)] : [];
    case "Migration": return [": ", ...joined([decision.phase, node && ["to ", nodeLink(node)], reason])];
    case "Resync": return [`A relist was asked for: ${reason}`];
    case "Synced": return [`The relist ${decision.id} was applied`];
    default: return message ? [": ", ...prose(message)] : [];
  }
}

/** A move's eviction is for its migration job, which has no namespace and no explanation. */
const beneficiary = (name) => (name.includes("/") ? podLink(name) : named(name));

export function decisionTable(decisions, whenEmpty) {
  const rows = decisions.map((decision) => keyed(`${decision.epoch} ${decision.seq}`, [
    element("span.quiet", moment(decision.at)),
    element(`span.${COLOURS[decision.type] ?? "grey"}`, decision.type),
    [podLink(decision.pod ?? decision.workload), ...decisionDetails(decision)],
  ]));
  return list(["Time|short", "Decision|short", "About|name"], rows, whenEmpty);
}

export const decisionFeed = new Feed({
  panel: byId("decisions").closest("section"),
  body: byId("decisions"),
  ask: () => ask("decisions", { limit: MOST_ROWS }),
  show: ({ items }) => fill(byId("decisions"), decisionTable(items, "No decision is on record.")),
});
