// Turns the answer of /node into elements.

import { keyed, list, part } from "./tables.js";
import { joined, link, named, podLink, requestsText } from "./words.js";

function resourcesPart(resources) {
  const rows = resources.map(({ name, allocatable, requested, held }) => keyed(name, [
    named(name),
    bar(requested / allocatable, requested > allocatable ? "red" : "blue"),
    ...[requested, held, allocatable].map((value) => amount(name, value)),
  ]));
  return part("resources", "Resources", list(["Resource|name", "", "Requested|number", "Held|number", "Allocatable|number"], rows, "It offers none."));
}

function podsPart(pods, hiddenPods) {
  const rows = pods.map(({ name, state, priority, workload, queue, requests }) => keyed(name, [
    [podLink(name), state === "evicted" && element("span.red", " evicted")],
    joined([workload !== name && podLink(workload), queue && ["in ", link("queue", queue)]], " "),
    Object.keys(requests).length > 0 && element("span.quiet", requestsText(requests)),
    priority,
  ]));
  const hidden = hiddenPods > 0 && element("p.quiet", `It has ${counted(hiddenPods, "pod")} in namespaces that you may not see.`);
  return part("pods", "Pods", (rows.length > 0 || !hidden) && list(["Pod", "Workload", "Requests", "Priority|number"], rows, "No pod runs on it."), hidden);
}

function holder({ pod, resourceClaim, share, held }) {
  const notes = joined([resourceClaim && ["claim ", named(resourceClaim)], share !== null && share < 1 && percent(share), held && "held until it starts"]);
  return element("p", joined([podLink(pod), notes.length > 0 && element("span.quiet", notes)], " "));
}

function devicesPart(devices) {
  const rows = devices.map(({ name, driver, pool, holders }) => keyed(`${driver} ${pool} ${name}`, [
    driver ? [named(name), " ", element("span.quiet", named(driver))] : named(`GPU ${name}`),
    holders.length ? holders.map(holder) : element("span.green", "free"),
  ]));
  return part("devices", "Devices", list(["Device", "Used by"], rows, "It has no GPUs or other devices."));
}

function claimsPart(claims) {
  const rows = claims.map((claim) => keyed(claim.for, [podLink(claim.for), claim.kind, element("span.quiet", requestsText(claim.requests)), claim.priority]));
  return part("claims", "Claims on its room", list(["For", "Kind", "Requests", "Priority|number"], rows, "No room is held for a pod that has yet to start."));
}

const lines = (key, title, texts) => texts.length > 0 && part(key, title, texts.map((text) => element("p.quiet", named(text))));

export function nodeDetails({ name, cordoned, labels, taints, domains, resources, pods, hiddenPods, devices, claims }) {
  const places = domains.filter((domain) => domain.name !== name).map((domain) => [`${domain.level.split("/").at(-1)} `, named(domain.name)]);
  return [
    element("p.summary", `It has ${counted(pods.length + hiddenPods, "pod")}${cordoned ? ", and is cordoned" : ""}.`),
    places.length > 0 && element("p.quiet", joined(places, " · ")),
    resourcesPart(resources),
    podsPart(pods, hiddenPods),
    devicesPart(devices),
    claimsPart(claims),
    lines("taints", "Taints", taints.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`)),
    lines("labels", "Labels", Object.entries(labels).map((pair) => pair.join("="))),
  ];
}
