// Turns decisions, and the answer of /explain, into elements.
"use strict";

const DECISION_COLOURS = { Bind: "green", Admit: "green", Unschedulable: "amber", Inadmissible: "amber", Evict: "red", Nominate: "violet", Migration: "blue" };
const PLACES = { active: "Active", inFlight: "In flight", backoff: "Backoff", parked: "Parked", gated: "Gated", inadmissible: "Inadmissible" };

const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

function podLink(name) {
  return name && Object.assign(element("a", name), { href: `#${new URLSearchParams({ pod: name })}` });
}

const podLinks = (names) => names.flatMap((name, at) => [at ? ", " : "", podLink(name)]);

function decisionDetails(decision) {
  const { node, reason, message } = decision;
  switch (decision.type) {
    case "Bind": return `on ${node}${decision.devices?.length ? `, GPU ${decision.devices}` : ""}`;
    case "Nominate": return node ? `room held on ${node}` : "withdrawn";
    case "Deallocate": return `claim ${decision.claim}`;
    case "Evict": return `from ${node}${decision.for ? ` for ${decision.for}` : ""} (${reason})`;
    case "Admit": return decision.queue && `to ${decision.queue}`;
    case "Migration": return `${decision.phase}${node ? `, to ${node}` : ""} ${reason}`;
    default: return message ?? reason ?? decision.id;
  }
}

function decisionTable(decisions) {
  const rows = decisions.map((decision) => [
    element("span.quiet", clock(decision.at)),
    element(`span.${DECISION_COLOURS[decision.type] ?? "grey"}`, decision.type),
    [podLink(decision.pod ?? decision.workload), " ", decisionDetails(decision)],
  ]);
  return table(["Time|short", "Decision|short", ""], rows, "Nothing has been decided yet.");
}

const part = (title, ...content) => element("div", element("h3", title), ...content);

function victimsText(victims) {
  return victims.length ? [", evicting ", ...podLinks(victims.map((victim) => victim.pod))] : [];
}

function fixesPart({ state, fixes, prospect, hindrance, complete }) {
  if (prospect) return part("Where it would be placed", element("p", `On ${prospect.node}`, victimsText(prospect.victims)));
  if (state !== "waiting" || (hindrance && !fixes.length)) return null;
  const items = fixes.map(({ changes, message }) => {
    const outcome = element("span.quiet", ` → ${message}`);
    return element("li", changes.map((change) => change.text).join(", and "), outcome);
  });
  const found = items.length ? element("ol", items) : element("p.quiet", "No small change was found.");
  return part("What would let it run", found, !complete && element("p.quiet", "The search ran out of time, so there may be more."));
}

function nodesPart({ total, fitting, blockers, groups, moreGroups }) {
  const blockerRows = blockers.map(({ reason, plugin, nodes }) => [reason, element("span.quiet", plugin), bar(nodes / total, "amber"), number(nodes)]);
  const example = ({ node, details }) => element("p", element("b", node), element("span.quiet", ` ${details.join("; ")}`));
  const groupRows = groups.map(({ nodes, reasons, examples }) => [number(nodes), reasons.map((reason) => element("p", reason)), examples.map(example)]);
  return part(
    `Blockers: ${number(fitting)} of ${counted(total, "node")} fit`,
    table(["Reason", "Plugin", "", "Nodes|number"], blockerRows, "No node turns it away."),
    groups.length > 0 && part("Nodes with the same blockers", table(["Nodes|short", "Blockers|name", "Such as"], groupRows)),
    moreGroups > 0 && element("p.quiet", `And ${counted(moreGroups, "more group")}.`),
  );
}

function standing({ position, ahead }) {
  return element("p", position && `Position ${number(position)}`, ahead.length > 0 && ", behind ", podLinks(ahead));
}

function workloadPart(workload) {
  const holder = (resource) => (each) => element("p", `${each.name}: ${amount(resource, each.amount)}`);
  const rows = workload.shortfalls.map(({ flavor, resource, wanted, missing, holders }) => [
    [resource, flavor && ` (${flavor})`], amount(resource, wanted), amount(resource, missing), holders.map(holder(resource)),
  ]);
  return part(
    `${workload.kind} ${workload.name}`,
    element("p", workload.summary),
    element("p", workload.message),
    standing(workload),
    rows.length > 0 && table(["Quota short", "Wanted|number", "Missing|number", "Held by"], rows),
  );
}

function scoresPart({ when, fitting, nodes }) {
  const rows = nodes.map(({ rank, node, total, chosen, plugins }) => [
    rank, chosen ? element("b", `${node} (chosen)`) : node, total,
    element("span.quiet", Object.entries(plugins).map((pair) => pair.join(" ")).join(", ")),
  ]);
  const title = `Scores ${when === "bound" ? "when it was bound" : "as of now"}, among ${counted(fitting, "node")}`;
  return part(title, table(["Rank|short", "Node|name", "Total|short", "By plugin"], rows, "No node was scored."));
}

function explanation(answer) {
  const { queue, workload, nodes, scores, eviction, wakes, decisions } = answer;
  const requests = Object.entries(answer.requests ?? {}).map(([resource, value]) => `${resource} ${amount(resource, value)}`);
  const facts = [answer.state, answer.priority !== null && `priority ${answer.priority}`, ...requests, `as of ${clock(answer.at)}`];
  const wakeRows = wakes.map(({ at, event, subject, replayed }) => [clock(at), event, [subject, replayed && " (replayed)"]]);
  return element(
    "div",
    element("p.summary", answer.summary),
    answer.start && element("p", `${answer.start.message[0].toUpperCase()}${answer.start.message.slice(1)}.`),
    element("p.quiet", facts.filter(Boolean).join(" · ")),
    eviction && part("Evicted", element("p", decisionDetails(eviction)), element("p", eviction.message)),
    fixesPart(answer),
    workload && workloadPart(workload),
    nodes && nodesPart(nodes),
    queue && part(`Queue: ${PLACES[queue.place] ?? queue.place}, after ${counted(queue.attempts, "attempt")}`, standing(queue)),
    scores && scoresPart(scores),
    wakes.length > 0 && part("What woke it", table(["Time|short", "Event", "About"], wakeRows)),
    decisions.length > 0 && part("Decisions", decisionTable(decisions)),
  );
}
