// Draws the page's panels from the API's answers.
"use strict";

const WINDOW_SECONDS = 300;
const LEAST_WINDOW_SECONDS = 30;
// No line is drawn across a longer time than this without a sample.
const GAP_SECONDS = 10;
const PLACE_COLOURS = { active: "blue", inFlight: "green", backoff: "violet", parked: "amber", gated: "grey", inadmissible: "red" };
const PHASE_COLOURS = { Pending: "amber", Running: "blue", Succeeded: "green", Failed: "red" };

const spellTime = (seconds) => (seconds > -0.5 ? "now" : `−${duration(-seconds)}`);
const charts = {
  depth: new Chart(byId("depth"), { spellTime, finest: 1 }),
  throughput: new Chart(byId("throughput"), { spellTime }),
  latency: new Chart(byId("latency"), { spellTime, spell: duration, least: 0.01 }),
};
const heatMap = new HeatMap(byId("heat"), byId("node"));
let samples = [];

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Leaves a panel alone while text in it is selected, and keeps the keyboard's place in it. */
function fill(id, ...content) {
  const panel = byId(id);
  const selection = getSelection();
  if (!selection.isCollapsed && panel.contains(selection.anchorNode)) return;
  const focused = panel.contains(document.activeElement) && document.activeElement.href;
  panel.replaceChildren(...content.filter(Boolean));
  const links = focused ? [...panel.querySelectorAll("a")] : [];
  (links.find((link) => link.href === focused) ?? links[0])?.focus({ preventScroll: true });
}

/** The bound under which this share of the waits between two statuses fell. */
function waitQuantile(before, after, share) {
  const counts = after.waits.counts.map((count, at) => count - (before.waits.counts[at] ?? 0));
  let left = share * sum(counts);
  if (left <= 0) return null;
  return after.waits.bounds[counts.findIndex((count) => (left -= count) <= 0)] ?? after.waits.bounds.at(-1);
}

function showTrends(status) {
  const now = Date.now() / 1000;
  // Counters start again with each epoch.
  samples = [...samples.filter((each) => each.epoch === status.epoch && each.time > now - WINDOW_SECONDS), { ...status, time: now }];
  const from = Math.min(-LEAST_WINDOW_SECONDS, samples[0].time - now);
  const series = (name, colour, valueOf) => {
    const points = samples.map((after, at) => {
      const before = samples[at - 1] ?? after;
      return [before.time - now, after.time - before.time > GAP_SECONDS ? null : valueOf(before, after)];
    });
    return { name, colour, points };
  };
  const depth = (place) => series(PLACES[place].toLowerCase(), PLACE_COLOURS[place], (_, after) => after.waiting[place]);
  const rate = (result, colour) =>
    series(result, colour, (before, after) => (before === after ? null : (after.attempts[result] - before.attempts[result]) / (after.time - before.time)));
  const wait = (name, colour, share) => series(name, colour, (before, after) => waitQuantile(before, after, share));
  const places = Object.keys(PLACES).filter((place) => place === "active" || samples.some((each) => each.waiting[place]));
  charts.depth.show(places.map(depth), from, 0);
  charts.throughput.show([rate("scheduled", "green"), rate("unschedulable", "amber"), rate("error", "red")], from, 0);
  charts.latency.show([wait("median", "blue", 0.5), wait("99th percentile", "violet", 0.99)], from, 0);
}

function showStatus(status) {
  const isWell = status.role !== "disconnected" && !status.unready;
  fill("role", element(`b.dot.${isWell ? "green" : "red"}`, status.role));
  const claims = Object.entries(status.claims).filter(([, count]) => count).map(([kind, count]) => counted(count, kind));
  const unsent = status.unsent > 0 && `${number(status.unsent)} unsent`;
  const about = [`version ${status.version}`, `journal ${status.journal.kind}`, `seq ${number(status.seq)}`, unsent, ...claims];
  fill("about", about.filter(Boolean).join(" · "));
  const resources = status.resources.filter(({ allocatable }) => allocatable > 0);
  const shares = resources.filter(({ name, requested }) => name !== "pods" && requested > 0).slice(0, 4);
  fill("totals", figures([
    ...Object.entries(PLACES).map(([place, name]) => [name, number(status.waiting[place]), status.waiting[place] ? PLACE_COLOURS[place] : "quiet"]),
    ["Placed", number(status.placed)],
    ["Nodes", number(status.nodes)],
    ...shares.map(({ name, requested, allocatable }) => [name, percent(requested / allocatable)]),
  ]));
  offerResources(resources.map(({ name }) => name));
  showTrends(status);
}

function offerResources(names) {
  const menu = byId("resource");
  const offered = new Set([...menu.options].map((option) => option.value));
  menu.append(...[...new Set(["cpu", ...names])].filter((name) => !offered.has(name)).map((name) => new Option(name, name)));
}

function showNodes(pages, resource) {
  const nodes = pages.flatMap((page) =>
    page.names.map((name, at) => {
      const [room, used] = ["allocatable", "requested"].map((column) => page.resources[resource][column][at]);
      const cordoned = page.cordoned[at];
      const describe = () => ` · ${resource} ${amount(resource, used)} of ${amount(resource, room)} · ${counted(page.pods[at], "pod")}${cordoned ? " · cordoned" : ""}`;
      return { name, cordoned, share: room ? used / room : null, describe };
    }),
  );
  if (byId("order").value === "load") nodes.sort((one, other) => (other.share ?? -1) - (one.share ?? -1));
  heatMap.show(nodes);
}

function quotaRows(queue) {
  const name = element(queue.leaf ? "span" : "b", queue.name, !queue.active && element("span.red", " inactive"));
  name.style.paddingLeft = `${14 * queue.depth}px`;
  const waiting = number(queue.pending + queue.inadmissible);
  if (!queue.quotas.length) return [[name, "", "", "", waiting]];
  return queue.quotas.map(({ flavor, resource, guaranteed, used, ceiling }, at) => {
    const scale = Math.max(guaranteed, used, ceiling ?? 0) || 1;
    return [
      !at && name,
      [resource, element("span.quiet", flavor && ` ${flavor}`)],
      bar(used / scale, used > guaranteed ? "amber" : "blue", guaranteed / scale),
      `${amount(resource, used)} of ${amount(resource, guaranteed)}`,
      !at && waiting,
    ];
  });
}

function showQuota({ items, next }) {
  const columns = ["Queue", "Resource", "", "Used|number", "Waiting|number"];
  const rest = next !== null && element("p.empty", "There are more queues; roadstead status lists them all.");
  fill("quota", table(columns, items.flatMap(quotaRows), "No quota queues are defined."), rest);
}

function showMigrations({ items, next }) {
  const rows = items.map(({ created, name, pod, phase, source, destination, waitsFor, message, reason }) => [
    element("span.quiet", clock(created)),
    name,
    podLink(pod),
    element(`span.${PHASE_COLOURS[phase] ?? "grey"}`, phase),
    source,
    destination,
    waitsFor,
    element("span.quiet", message || reason),
  ]);
  const rest = next !== null && element("p.empty", "There are more; roadstead status lists them.");
  byId("moves").hidden = !items.length;
  fill("migrations", table(["Created|short", "Job", "Pod", "Phase|short", "From", "To", "Waits for", ""], rows), rest);
}

function showPods(id, { items, next }, whenEmpty) {
  const rows = items.map(({ name, state, place, node, priority }) => [podLink(name), PLACES[place] ?? state, node, priority]);
  const rest = next !== null && element("p.empty", "There may be more. Search for a name to narrow them.");
  fill(id, table(["Pod", "State", "Node", "Priority|number"], rows, whenEmpty), rest);
}
