// The panel of nodes: its menus, its heat map, and the line that describes the picked node.

import { askForPages } from "./api.js";
import { Feed } from "./feed.js";
import { HeatMap } from "./heat-map.js";
import { offer } from "./menus.js";
import { fill, redraw } from "./redraw.js";
import { addressOf, joined, named, nodeLink, sum } from "./words.js";

const ZONE_LABEL = "topology.kubernetes.io/zone";
const HOST_LABEL = "kubernetes.io/hostname";

const [canvas, caption, resourceMenu, orderMenu, groupMenu] = ["heat", "node", "resource", "order", "group"].map(byId);
const byName = new Intl.Collator("en", { numeric: true }).compare;
let hint = "";

const heatMap = new HeatMap(canvas, {
  onPick(node) {
    // A screen reader should speak the line while the keyboard is in the map, and not after every refresh.
    caption.ariaLive = document.activeElement === canvas ? "polite" : "off";
    fill(caption, node ? description(node) : hint);
  },
  onOpen: ({ name }) => (location.hash = addressOf("node", name)),
});

function description({ name, domain, resource, used, room, pods, cordoned }) {
  const use = room || used ? `${resource} ${amount(resource, used)} of ${amount(resource, room)}` : `no ${resource}`;
  return joined([nodeLink(name), domain && ["in ", named(domain)], named(use), named(counted(pods, "pod")), cordoned && "cordoned"], " · ");
}

export function offerNodeChoices({ resources, levels }) {
  const names = new Set(["cpu", ...resources.filter(({ allocatable }) => allocatable > 0).map(({ name }) => name)]);
  offer(resourceMenu, [...names].map((name) => [name, name]));
  const areMany = new Set(levels.map(({ topology }) => topology)).size > 1;
  const choices = levels
    .filter(({ level }) => level !== HOST_LABEL)
    .map(({ topology, level }) => [`${topology}/${level}`, `by ${level.split("/").at(-1)}${areMany ? ` of ${topology}` : ""}`]);
  const zones = levels.some(({ level }) => level === ZONE_LABEL) ? [] : [[ZONE_LABEL, "by zone"]];
  offer(groupMenu, [["", "not grouped"], ...choices, ...zones]);
}

function nodesIn(pages, resource) {
  return pages.flatMap((page) =>
    page.names.map((name, at) => {
      const [room, used] = ["allocatable", "requested"].map((column) => page.resources[resource][column][at]);
      return { name, resource, room, used, share: room ? used / room : null, pods: page.pods[at], cordoned: page.cordoned[at], domain: page.labels[at] ?? null };
    }),
  );
}

function show(pages, { resource, order, group }) {
  const compare = (one, other) => (order === "load" && (other.share ?? -1) - (one.share ?? -1)) || byName(one.name ?? "", other.name ?? "");
  const groups = [...Map.groupBy(nodesIn(pages, resource).sort(compare), ({ domain }) => domain)].map(([domain, nodes]) => {
    const [room, used] = ["room", "used"].map((field) => sum(nodes.map((node) => node[field])));
    return { name: group ? (domain ?? "(none)") : null, share: room ? used / room : null, nodes };
  });
  draw(groups.sort(compare), groups.length ? "Pick a node with the pointer or the arrow keys. A click, a second tap or Enter opens it." : "There are no nodes.");
}

function draw(groups, newHint) {
  redraw(canvas, () => {
    hint = newHint;
    heatMap.show(groups);
  });
}

export const nodeFeed = new Feed({
  panel: canvas.closest("section"),
  subject: () => ({ resource: resourceMenu.value, order: orderMenu.value, group: groupMenu.value }),
  ask({ resource, group }) {
    const grouping = group === ZONE_LABEL ? { label: group } : { level: group };
    return askForPages("nodes", { resources: resource, limit: 10000, ...grouping });
  },
  show,
  clear: (notice) => draw([], notice.textContent),
});

for (const menu of [resourceMenu, orderMenu, groupMenu]) menu.addEventListener("change", () => nodeFeed.load());
