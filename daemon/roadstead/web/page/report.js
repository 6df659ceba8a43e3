// Draws a replay's report. Two runs stand side by side, on the same scales. Every time is in UTC.
"use strict";

const report = JSON.parse(byId("data").textContent);
const { runs } = report;
const names = runs.map((run) => run.name);
const isComparing = runs.length > 1;
const seconds = Math.max(...runs.map((run) => run.seconds));
const { start } = report;

/** Unix seconds as "2026-03-01 09:30:00". */
const dateAndTime = (time) => new Date(1000 * time).toISOString().slice(0, -5).replace("T", " ");

const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

/** "2 Mar 09:30", or as much finer as a fiftieth of the run needs, which is the step of a chart's cursor. */
function chartTime(time) {
  const date = new Date(Math.round(1000 * time));
  const clock = date.toISOString().split("T")[1];
  return `${DAY.format(date)} ${clock.slice(0, seconds < 10 ? 12 : seconds < 3000 ? 8 : 5)}`;
}

function card(tag, title, note, ...content) {
  const heading = element("header", element("h2", title), element("span.quiet", note));
  byId("report").append(element(tag, heading, ...content));
}

function cardForEachRun(title, contentOf) {
  for (const run of runs) card("section.half", title, isComparing && run.name, contentOf(run));
}

/** A table that report.css can turn into blocks on a phone. */
function wideTable(columns, rows, whenEmpty) {
  const made = table(columns, rows, whenEmpty);
  made.classList.add("wide");
  const headings = [...made.querySelectorAll("th")].map((each) => each.textContent);
  for (const cell of made.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
  return made;
}

function excerpt(draw, columns, { rows, total }, whenEmpty, cellsOf = (row) => row) {
  const rest = total > rows.length && element("p.empty", `And ${number(total - rows.length)} more.`);
  return element("div.scroll", draw(columns, rows.map(cellsOf), whenEmpty), rest);
}

function overTime(run, label, series, options) {
  if (!series.length) return element("p.empty", "There were no nodes.");
  if (!seconds) {
    const values = series.map(({ name, points }) => [name, options.spell(points.at(-1)[1])]);
    return [figures(values), element("p.empty", "No time passed in this run.")];
  }
  const host = element("div");
  const dated = series.map((each) => ({ ...each, points: each.points.map(([at, value]) => [start + at, value]) }));
  const shared = { height: 170, label: `${label} under ${run.name}`, spellTime: chartTime, tickWidth: seconds < 3000 ? 130 : 105 };
  new Chart(host, { ...shared, ...options }).show(dated, start, start + seconds);
  return host;
}

function showOverrides() {
  if (!report.overrides.length) return;
  const rows = report.overrides.map(({ kind, name, effect }) => [`${kind} ${name}`, effect]);
  card("section.overrides", "Overrides", "for the whole run", element("div.scroll", table(["Object|name", "Effect|short"], rows)));
}

function showQueues() {
  const { columns, rows } = report.queues;
  if (!rows.length) return;
  const cell = ([first, second = first]) =>
    first === second ? element(isComparing ? "span.quiet" : "span", first) : element("b", `${first} → ${second}`);
  const cellsOf = ([queue, cells]) => [queue, ...cells.map(cell)];
  const headings = ["Queue|name", ...columns.map((column) => `${column}|number`)];
  card("section.queues", "By queue", isComparing && names.join(" → "), wideTable(headings, rows.map(cellsOf)));
}

function showChangedPods() {
  const cellsOf = ([pod, change, ...fates]) => {
    const colour = change.startsWith("+") ? "red" : "green";
    return [pod, change && element(`b.${colour}`, change), ...fates];
  };
  const columns = ["Pod|name", "Change of wait|short", ...names.map((name) => `${name}|name`)];
  const pods = excerpt(wideTable, columns, report.changed, "No pod's wait or outcome changed.", cellsOf);
  const { moved } = report;
  const summary = element("summary", `${counted(moved.total, "other pod")} only had another node`);
  const nodes = excerpt(wideTable, ["Pod", ...names].map((name) => `${name}|name`), moved, "");
  const swaps = moved.total > 0 && element("details", summary, nodes);
  card("section.changed", "Pods whose wait changed most", number(report.changed.total), pods, swaps);
}

function showOutcome() {
  if (!isComparing) {
    card("section", "Outcome", "", figures(Object.entries(runs[0].figures)));
    return;
  }
  const rows = Object.keys({ ...runs[0].figures, ...runs[1].figures }).map((name) => {
    const values = runs.map((run) => run.figures[name] ?? "–");
    return [name, ...values].map((text) => element(values[0] === values[1] ? "span.quiet" : "b", text));
  });
  card("section.outcome", "Outcome", "differences in bold", table(["", ...names.map((name) => `${name}|number`)], rows));
}

function utilisation(run) {
  const series = report.resources
    .map((name, at) => ({ name, colour: COLOURS[at % COLOURS.length], points: run.shares[name] }))
    .filter(({ points }) => points);
  return overTime(run, "the requested share of each resource", series, { spell: percent });
}

function depth(run) {
  const least = Math.max(1, ...runs.flatMap((each) => each.depth.map(([, value]) => value)));
  const series = [{ name: "waiting", colour: "amber", points: run.depth }];
  return overTime(run, "the pods that wait", series, { spell: number, least, finest: 1 });
}

function waits(run) {
  const bounds = report.waitBounds;
  const most = Math.max(...runs.flatMap((each) => each.waits));
  const bands = Math.max(...runs.map((each) => each.waits.findLastIndex(Boolean))) + 1;
  const labels = ["None", ...bounds.slice(1).map((bound) => `Up to ${duration(bound)}`), "Longer"];
  const rows = run.waits.slice(0, bands).map((count, at) => [labels[at], bar(count / most), number(count)]);
  return table(["Wait|short", "", "Pods|short"], rows, "No pod was placed.");
}

function reasons(run) {
  const cellsOf = ([reason, pods, waited]) => [reason, number(pods), duration(waited)];
  const columns = ["Reason|name", "Pods|number", "Waited in all|number"];
  return excerpt(table, columns, run.reasons, "No pod was turned away.", cellsOf);
}

function evictions(run) {
  const totals = run.evictionReasons.map(([reason, count]) => `${number(count)} ${reason}`).join(" · ");
  const cellsOf = ([pod, at, ...rest]) => [pod, element("time", dateAndTime(at)), ...rest];
  const columns = ["Pod", "Time (UTC)", "Node", "Reason", "For"];
  return [element("p", totals), excerpt(wideTable, columns, run.evictions, "No pod was evicted.", cellsOf)];
}

function leftWaiting(run) {
  const cellsOf = ([count, examples, reason]) => [examples.join(", "), count, reason];
  return excerpt(wideTable, ["Such as|name", "In all|short", "Why"], run.waiting, "Nothing was left waiting.", cellsOf);
}

const [from, to] = [start, start + seconds].map((time) => element("time", dateAndTime(time)));
const span = seconds ? [from, " to ", to, ` UTC (${duration(seconds)})`] : [from, " UTC"];
document.title = `Roadstead replay: ${names.join(" against ")}`;
byId("policies").textContent = names.join(" → ");
byId("about").append(`${report.inputs.join(", ")} · ${counted(runs.at(-1).nodes, "node")} · `, ...span);
showOverrides();
showQueues();
if (isComparing) showChangedPods();
showOutcome();
cardForEachRun("Requested, of allocatable", utilisation);
cardForEachRun("Queue depth", depth);
cardForEachRun("Waits of placed pods", waits);
cardForEachRun("Top reasons for waiting", reasons);
cardForEachRun("Evictions", evictions);
cardForEachRun("Waiting at the end", leftWaiting);
