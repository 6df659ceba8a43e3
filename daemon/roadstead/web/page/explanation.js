// Turns the answer of /explain into elements.

import { decisionDetails, decisionTable } from "./decisions.js";
import { keyed, list, part } from "./tables.js";
import { moment } from "./times.js";
import { PLACES, joined, link, named, nodeLink, podLink, podLinks, prose, requestsText, sentence } from "./words.js";

function prospectPart({ node, victims }) {
  const cost = victims.length > 0 && [", evicting ", ...podLinks(victims.map((victim) => victim.pod))];
  return part("prospect", "Where it would be placed", element("p", "On ", nodeLink(node), cost, "."));
}

/** Only the daemon's `message` says what a fix would do, since work that is ahead may take the room. */
function fixesPart({ fixes, complete }) {
  const items = fixes.map(({ changes, message }) =>
    element("li", prose(changes.map((change) => change.text).join(", and ")), element("span.quiet", " → ", prose(message))),
  );
  const unfinished = !complete && element("p.quiet", "The search for changes ran out of time.");
  return (items.length > 0 || unfinished) && part("fixes", "Changes that were tried, and what each would do", items.length > 0 && element("ol", items), unfinished);
}

function nodesPart({ total, fitting, blockers, groups, moreGroups }) {
  const blockerRows = blockers.map(({ reason, plugin, nodes }) => [reason, element("span.quiet", plugin), bar(nodes / total, "amber"), number(nodes)]);
  const example = ({ node, details }) => element("p", nodeLink(node), details.length > 0 && element("span.quiet", ": ", prose(details.join("; "))));
  const groupRows = groups.map(({ nodes, reasons, examples }) =>
    keyed(reasons.join(), [named(counted(nodes, "node")), reasons.map((reason) => element("p", reason)), examples.map(example)]),
  );
  return part(
    "nodes",
    `What stands in its way now, on ${number(total - fitting)} of ${counted(total, "node")}`,
    list(["Blocker|name", "Plugin", "", "Nodes|number"], blockerRows, "No node turns it away."),
    groups.length > 0 && part("groups", "Nodes with the same blockers", list(["Nodes|short", "Blockers", "Such as|name"], groupRows)),
    moreGroups > 0 && element("p.quiet", `And ${counted(moreGroups, "more group")}.`),
  );
}

/** `ahead` has only the nearest. */
function aheadLine({ position, ahead }) {
  const unnamed = (position ?? 0) - 1 - ahead.length;
  return ahead.length > 0 && keyed("ahead", element("p", "Ahead of it: ", podLinks(ahead), unnamed > 0 && ` and ${number(unnamed)} more`, "."));
}

/** `told` is what the explanation has said already. */
function workloadPart(workload, told) {
  const { kind, name, queue, summary, message, shortfalls } = workload;
  const holder = (resource) => (each) => element("p", podLink(each.name), ` ${amount(resource, each.amount)}`);
  const rows = shortfalls.map(({ flavor, resource, wanted, missing, holders }) => keyed(`${flavor} ${resource}`, [
    [named(resource), flavor && ` (${flavor})`], amount(resource, wanted), amount(resource, missing), holders.map(holder(resource)),
  ]));
  return part(
    "workload",
    "Its workload",
    element("p", joined([[`${kind} `, podLink(name)], queue && ["queue ", link("queue", queue)]], " · ")),
    summary && element("p", prose(summary)),
    !told.toLowerCase().includes(message.toLowerCase()) && element("p", sentence(message)),
    aheadLine(workload),
    rows.length > 0 && list(["Quota that is short", "Wanted|number", "Missing|number", "Held by|name"], rows, "", ["Held by"]),
  );
}

function queuePart(queue) {
  const { place, position, attempts } = queue;
  const facts = [PLACES[place] ?? place, attempts ? counted(attempts, "attempt") : "no attempt yet", position && `position ${number(position)}`];
  return part("queue", "Among the pods that wait for a node", element("p", joined(facts, " · ")), aheadLine(queue));
}

function scoresPart({ when, fitting, nodes }) {
  const rows = nodes.map(({ rank, node, total, chosen, plugins }) => keyed(node, [
    rank,
    [nodeLink(node), chosen && element("b.unbroken", when === "bound" ? " (chosen)" : " (its node)")],
    total,
    element("span.quiet", joined(Object.entries(plugins).map((pair) => named(pair.join(" "))))),
  ]));
  const title = `Scores ${when === "bound" ? "when it was bound" : "as of now"}, among ${counted(fitting, "node")}`;
  return part("scores", title, list(["Rank|short", "Node", "Total|number", "By plugin|name"], rows, "No node was scored."));
}

function evictionPart(title, eviction) {
  const what = element("p", "Evicted at ", moment(eviction.at), decisionDetails(eviction), ".");
  return part(title, title, what, eviction.message && element("p", sentence(eviction.message)));
}

function wakesPart(wakes) {
  const rows = wakes.map(({ at, event, subject, replayed }) => [element("span.quiet", moment(at)), event, [subject, replayed && " (replayed)"]]);
  return part("wakes", "What woke it", list(["Time|short", "Event", "About|name"], rows));
}

export function explanation(answer) {
  const { state, node, priority, start, prospect, queue, workload, nodes, scores, eviction, wakes, decisions } = answer;
  const requests = requestsText(answer.requests);
  const facts = [state, node && [state === "waiting" && "room is held on ", nodeLink(node)], priority !== null && `priority ${priority}`, requests.length > 0 && requests];
  return [
    element("p.summary", prose(answer.summary)),
    start && keyed("start", element("p", sentence(start.message))),
    keyed("facts", element("p.quiet", joined(facts, " · "))),
    eviction && evictionPart("Its eviction", eviction),
    prospect ? prospectPart(prospect) : fixesPart(answer),
    workload && workloadPart(workload, answer.summary),
    nodes && nodesPart(nodes),
    queue && queuePart(queue),
    scores && scoresPart(scores),
    answer.earlierEviction && evictionPart("An earlier pod of this name", answer.earlierEviction),
    wakes.length > 0 && wakesPart(wakes),
    decisions.length > 0 && part("decisions", "Decisions", decisionTable(decisions)),
  ];
}
