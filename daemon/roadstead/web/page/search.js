// Finds pods, workloads and nodes by any part of their name.

import { ask, askForItems } from "./api.js";
import { closeDetails } from "./details.js";
import { Feed } from "./feed.js";
import { fill } from "./redraw.js";
import { keyed, list } from "./tables.js";
import { PLACES, addressOf, capitalised, link, nodeLink } from "./words.js";

const TYPING_MS = 200;
const MOST_OF_A_KIND = 50;
// After exact names, what someone on call most likely looks for comes first.
const STATE_ORDER = ["waiting", "evicted", "node", "running", "bound"];

const [box, panel, body] = ["search", "found", "matches"].map(byId);
const wanted = () => box.value.trim() || null;

async function findPods(search) {
  const all = await askForItems("pods", { search }, MOST_OF_A_KIND);
  const pods = [...all.items];
  // The daemon lists the oldest first, so running pods can fill the page.
  for (const state of all.next === null ? [] : ["waiting", "evicted"]) {
    pods.push(...(await askForItems("pods", { search, state }, MOST_OF_A_KIND)).items);
  }
  const matches = pods.map(({ name, state, place, node, priority }) => ({
    name, state, priority, kind: "Pod", opens: "pod",
    text: place ? `Waiting (${PLACES[place]?.toLowerCase() ?? place})` : capitalised(state),
    where: node && [state === "evicted" ? "from " : "on ", nodeLink(node)],
  }));
  return { matches, isComplete: all.next === null };
}

async function findWorkloads(search) {
  const { items, next } = await askForItems("workloads", { search }, MOST_OF_A_KIND);
  const matches = items.map(({ name, kind, state, reason, queue, priority }) => ({
    name, state, priority, kind, opens: "pod",
    text: state === "waiting" ? `Waiting (${reason})` : reason || "Running",
    where: queue && ["in ", link("queue", queue)],
  }));
  return { matches, isComplete: next === null };
}

async function findNodes(search) {
  const { names, pods, cordoned, next } = await ask("nodes", { search, resources: "cpu", limit: MOST_OF_A_KIND });
  const matches = names.map((name, at) => ({
    name, state: "node", kind: "Node", opens: "node", text: `${counted(pods[at], "pod")}${cordoned[at] ? ", cordoned" : ""}`,
  }));
  return { matches, isComplete: next === null };
}

const keyOf = ({ kind, name }) => `${kind} ${name}`;

async function find(text) {
  const found = [await findPods(text), await findWorkloads(text), await findNodes(text)];
  const matches = [...Map.groupBy(found.flatMap((each) => each.matches), keyOf).values()].map(([first]) => first);
  const inexactness = ({ name }) => {
    const [whole, sought] = [name.toLowerCase(), text.toLowerCase()];
    return whole === sought ? 0 : whole.endsWith(`/${sought}`) ? 1 : 2;
  };
  matches.sort((one, other) => inexactness(one) - inexactness(other) || STATE_ORDER.indexOf(one.state) - STATE_ORDER.indexOf(other.state));
  return { matches, isComplete: found.every((each) => each.isComplete) };
}

function show({ matches, isComplete }, text) {
  const rows = matches.map((match) => keyed(keyOf(match), [
    link(match.opens, match.name),
    element("span.quiet", match.kind),
    element(match.state === "waiting" ? "span.amber" : "span", match.text),
    match.where,
    match.priority,
  ]));
  const rest = !isComplete && element("p.empty", "There are more. Type more of the name to narrow them.");
  fill(body, [list(["Name", "Kind", "State", "Where", "Priority|number"], rows, `No pod, workload or node has “${text}” in its name.`), rest]);
}

export const searchFeed = new Feed({ panel, body, subject: wanted, ask: find, show });

let typing;

function search() {
  clearTimeout(typing);
  if (panel.hidden) body.replaceChildren(element("p.empty", "Searching…"));
  panel.hidden = !wanted();
  return searchFeed.load();
}

box.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
});
box.addEventListener("keydown", async ({ key, isComposing }) => {
  if (key !== "Enter" || isComposing) return;
  const text = wanted();
  const best = (await search())?.matches[0];
  if (best && text === wanted()) location.hash = addressOf(best.opens, best.name);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === box || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (byId("details").open) closeDetails();
  box.select();
  box.focus();
});
// Over a slow link, the user may have typed before this script came.
if (wanted()) search();
