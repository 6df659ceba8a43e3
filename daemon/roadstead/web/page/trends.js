// The three charts, from the statuses that this page has seen.

import { AgeMark } from "./ages.js";
import { redraw } from "./redraw.js";
import { timeOfDay } from "./times.js";
import { PLACE_COLOURS } from "./totals.js";
import { PLACES, sum } from "./words.js";

const WINDOW_SECONDS = 300;
const LEAST_WINDOW_SECONDS = 30;
// No line is drawn across a longer time than this without a sample.
const GAP_SECONDS = 10;
// A rate over less time than this is mostly noise.
const LEAST_STEP_SECONDS = 1;

function trend(id, options) {
  const host = byId(id);
  const chart = new Chart(host, { spellTime: (seconds) => timeOfDay(1000 * seconds), tickWidth: 85, ...options });
  const mark = new AgeMark(host.closest("section"));
  return (...data) => {
    redraw(host, () => chart.show(...data));
    mark.set(Date.now());
  };
}

const showDepth = trend("depth", { label: "waiting pods", finest: 1 });
const showThroughput = trend("throughput", { label: "attempts a second" });
const showLatency = trend("latency", { label: "the wait from active to Bind", spell: duration, least: 0.01 });
let samples = [];

/** The bound under which this share of the waits between two statuses fell. */
function waitQuantile(before, after, share) {
  const counts = after.waits.counts.map((count, at) => count - (before.waits.counts[at] ?? 0));
  let left = share * sum(counts);
  if (left <= 0) return null;
  return after.waits.bounds[counts.findIndex((count) => (left -= count) <= 0)] ?? after.waits.bounds.at(-1);
}

function series(name, colour, valueOf) {
  const points = samples.map((after, at) => {
    const before = samples[at - 1] ?? after;
    // Counters start again with each epoch, and a standby's are not the leader's.
    const isGap = after.time - before.time > GAP_SECONDS || after.epoch !== before.epoch || after.role !== before.role;
    return [before.time, isGap ? null : valueOf(before, after)];
  });
  return { name, colour, points };
}

const depth = (place) => series(PLACES[place].toLowerCase(), PLACE_COLOURS[place], (_, after) => after.waiting[place]);
const wait = (name, colour, share) => series(name, colour, (before, after) => waitQuantile(before, after, share));

function rate(result, colour) {
  return series(result, colour, (before, after) => {
    const seconds = after.time - before.time;
    return seconds > 0 ? ((after.attempts[result] ?? 0) - (before.attempts[result] ?? 0)) / seconds : null;
  });
}

export function showTrends(status) {
  const now = Date.now() / 1000;
  samples = [...samples.filter((each) => each.time > now - WINDOW_SECONDS && each.time < now - LEAST_STEP_SECONDS), { ...status, time: now }];
  const from = Math.min(now - LEAST_WINDOW_SECONDS, samples[0].time);
  const places = Object.keys(PLACES).filter((place) => place === "active" || samples.some((each) => each.waiting[place]));
  showDepth(places.map(depth), from, now);
  showThroughput([rate("scheduled", "green"), rate("unschedulable", "amber"), rate("error", "red")], from, now);
  showLatency([wait("median", "blue", 0.5), wait("99th percentile", "violet", 0.99)], from, now);
}
