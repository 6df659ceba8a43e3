// Draws a replay's report. Two runs stand side by side, on the same scales.
"use strict";

const report = JSON.parse(byId("data").textContent);
const { runs } = report;
const isComparing = runs.length > 1;
const seconds = Math.max(...runs.map((run) => run.seconds));

function card(tag, title, note, ...content) {
  const heading = element("header", element("h2", title), element("span.quiet", note));
  byId("report").append(element(tag, heading, ...content));
}

function cardForEachRun(title, contentOf) {
  for (const run of runs) card("section.half", title, isComparing && run.title, contentOf(run));
}

function excerpt(columns, { rows, total }, whenEmpty, cellsOf = (row) => row) {
  const rest = total > rows.length && element("p.empty", `And ${number(total - rows.length)} more.`);
  return element("div.scroll", table(columns, rows.map(cellsOf), whenEmpty), rest);
}

function overTime(series, options) {
  if (!series.length) return element("p.empty", "There were no nodes.");
  if (!seconds) {
    const values = series.map(({ name, points }) => [name, options.spell(points.at(-1)[1])]);
    return [figures(values), element("p.empty", "No time passed in this run.")];
  }
  const host = element("div");
  new Chart(host, { height: 170, ...options }).show(series, 0, seconds);
  return host;
}

function showOutcome() {
  if (!isComparing) {
    card("section", "Outcome", "", figures(Object.entries(runs[0].figures)));
    return;
  }
  const titles = runs.map((run) => run.title);
  const rows = Object.keys({ ...runs[0].figures, ...runs[1].figures }).map((name) => {
    const values = runs.map((run) => run.figures[name] ?? "–");
    return [name, ...values].map((text) => element(values[0] === values[1] ? "span.quiet" : "b", text));
  });
  card("section.half", "Outcome", "differences in bold", table(["", ...titles.map((title) => `${title}|number`)], rows));
  const fates = excerpt(["Pod", ...titles], report.fates, "Every pod fared the same.");
  card("section.half", "Pods that fared differently", number(report.fates.total), fates);
}

function utilisation(run) {
  const series = report.resources
    .map((name, at) => ({ name, colour: COLOURS[at % COLOURS.length], points: run.shares[name] }))
    .filter(({ points }) => points);
  return overTime(series, { spell: percent });
}

function depth(run) {
  const least = Math.max(1, ...runs.flatMap((each) => each.depth.map(([, value]) => value)));
  return overTime([{ name: "waiting", colour: "amber", points: run.depth }], { spell: number, least, finest: 1 });
}

function waits(run) {
  const bounds = report.waitBounds;
  const most = Math.max(...runs.flatMap((each) => each.waits));
  const bands = Math.max(...runs.map((each) => each.waits.findLastIndex(Boolean))) + 1;
  const names = ["None", ...bounds.slice(1).map((bound) => `Up to ${duration(bound)}`), "Longer"];
  const rows = run.waits.slice(0, bands).map((count, at) => [names[at], bar(count / most), number(count)]);
  return table(["Wait|short", "", "Pods|short"], rows, "No pod was placed.");
}

function reasons(run) {
  const cellsOf = ([reason, pods, waited]) => [reason, number(pods), duration(waited)];
  return excerpt(["Reason", "Pods|number", "Waited in all|number"], run.reasons, "No pod was turned away.", cellsOf);
}

function evictions(run) {
  const totals = run.evictionReasons.map(([reason, count]) => `${number(count)} ${reason}`).join(" · ");
  return [element("p", totals), excerpt(["Pod", "Node", "Reason", "For"], run.evictions, "No pod was evicted.")];
}

function leftWaiting(run) {
  const cellsOf = ([count, pods, reason]) => [number(count), pods.join(", "), reason];
  return excerpt(["Pods|short", "Such as|name", "Why"], run.waiting, "No pod was left waiting.", cellsOf);
}

byId("about").textContent = [report.inputs.join(", "), counted(runs.at(-1).nodes, "node"), duration(seconds)].join(" · ");
showOutcome();
cardForEachRun("Requested, of allocatable", utilisation);
cardForEachRun("Queue depth", depth);
cardForEachRun("Waits of placed pods", waits);
cardForEachRun("Top reasons for waiting", reasons);
cardForEachRun("Evictions", evictions);
cardForEachRun("Waiting at the end", leftWaiting);
