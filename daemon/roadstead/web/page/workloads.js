// The panel of waiting and running work, for all queues or for one, as `roadstead queue` lists it.

import { ask, askForItems } from "./api.js";
import { Feed } from "./feed.js";
import { choose, offer } from "./menus.js";
import { fill } from "./redraw.js";
import { keyed, list } from "./tables.js";
import { moment } from "./times.js";
import { addressOf, joined, link, named, podLink, prose, requestsText } from "./words.js";

const ROWS_AT_A_TIME = 50;
const COLUMNS = ["Position|number", "Workload", "Queue", "Priority|number", "Size", "Age|number", "State|name", "Starts"];

const [body, queueMenu, stateMenu] = ["workloads", "queue", "state"].map(byId);
const panel = body.closest("section");
let rowCount = ROWS_AT_A_TIME;

export function offerQueues(names) {
  offer(queueMenu, [["", "all queues"], ...[...new Set(names)].map((name) => [name, name])]);
}

function age(created) {
  const seconds = Math.max(0, Date.now() - Date.parse(created)) / 1000;
  const unit = [86400, 3600, 60].find((size) => seconds >= 2 * size) ?? 1;
  return `${number(Math.floor(seconds / unit))} ${{ 86400: "d", 3600: "h", 60: "min", 1: "s" }[unit]}`;
}

function startCell({ state, start }) {
  if (state !== "waiting") return null;
  if (!start?.at) return element("span.quiet.unbroken", start ? "not known" : "not estimated");
  return joined([moment(start.at), start.reserved && "(reserved)", start.guess && element("span.quiet.unbroken", "(a guess)")], " ");
}

function stateCell({ state, reason, message, admitted }) {
  const detail = message ? prose(message) : admitted && ["since ", moment(admitted)];
  return joined([element(state === "waiting" ? "span.amber" : "span.green", reason || (state === "waiting" ? "Waiting" : "Running")), detail && element("span.quiet", detail)], " · ");
}

function row(workload) {
  const { name, kind, queue, localQueue, position, priority, size, requests, created } = workload;
  return keyed(`${kind} ${name}`, [
    position !== null && number(position),
    [podLink(name), " ", element("span.quiet", kind)],
    queue ? link("queue", queue) : named(localQueue),
    priority,
    [named(counted(size, "pod")), " ", element("span.quiet", requestsText(requests))],
    created && age(created),
    stateCell(workload),
    startCell(workload),
  ]);
}

async function askForWorkloads({ queue, state, rowCount }) {
  const page = await askForItems("workloads", { queue, state }, rowCount);
  const { items, total } = page;
  if (state) return { ...page, counts: { [state]: total } };
  // Waiting work comes first, so its count is known unless it fills the page.
  const listed = items.filter((each) => each.state === "waiting").length;
  const isKnown = listed < items.length || page.next === null;
  const running = isKnown ? total - listed : (await ask("workloads", { queue, state: "running", limit: 1 })).total;
  return { ...page, counts: { waiting: Math.max(listed, total - running), running } };
}

function show({ items, total, next, counts }, { queue, state }) {
  const empty = state === "waiting" ? "Nothing is waiting" : state ? "No gang or queued work is running" : "Nothing is waiting, and no gang or queued work is running";
  const more = next !== null && element("p.empty", `The first ${number(items.length)} of ${number(total)}. `, element("button.more", "Show more"));
  fill(body, [list(COLUMNS, items.map(row), `${empty}${queue && ` in ${queue}`}.`, ["Queue", "Starts"]), more]);
  fill(byId("workload-counts"), Object.entries(counts).map(([name, count]) => `${number(count)} ${name}`).join(", "));
}

export const workloadFeed = new Feed({
  panel,
  subject: () => ({ queue: queueMenu.value, state: stateMenu.value, rowCount }),
  ask: askForWorkloads,
  show,
  clear(notice) {
    fill(body, notice);
    fill(byId("workload-counts"), null);
  },
});

function startAgain() {
  rowCount = ROWS_AT_A_TIME;
  body.scrollTop = 0;
  workloadFeed.load();
}

function followAddress() {
  const queue = new URLSearchParams(location.hash.slice(1)).get("queue");
  if (!queue) return;
  choose(queueMenu, queue);
  queueMenu.focus({ preventScroll: true });
  panel.scrollIntoView({ block: "nearest" });
  startAgain();
}

queueMenu.addEventListener("change", () => {
  history.replaceState(null, "", location.href.split("#")[0] + (queueMenu.value && addressOf("queue", queueMenu.value)));
  startAgain();
});
stateMenu.addEventListener("change", startAgain);
body.addEventListener("click", ({ target }) => {
  if (!target.matches(".more")) return;
  // The button moves down or goes, so the keyboard carries on from the last row.
  body.querySelector("tbody tr:last-child a")?.focus({ preventScroll: true });
  rowCount += ROWS_AT_A_TIME;
  workloadFeed.load();
});
addEventListener("hashchange", followAddress);
followAddress();
