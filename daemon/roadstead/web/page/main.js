// Asks the daemon, and wires the controls. A hidden or paused page asks nothing by itself.
"use strict";

const POLL_MS = 2000;
const PATIENCE_MS = 10000;
const TYPING_MS = 200;
const MAX_ROWS = 50;
// Lists cost the daemon more as the cluster grows, so they are asked for less often.
const LIST_MS_PER_NODE = 2;

const state = { isPaused: false, heardAt: null, listedAt: 0, version: null };

async function ask(route, parameters = {}) {
  // The origin leaves out a login that the page's address may hold, which fetch() would refuse.
  const address = new URL(`api/v1/${route}?${new URLSearchParams(parameters)}`, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The daemon does not answer");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The daemon answered ${response.status}`);
}

async function askAll(route, parameters, isEnough = () => false) {
  const pages = [await ask(route, parameters)];
  while (pages.at(-1).next !== null && !isEnough(pages)) {
    pages.push(await ask(route, { ...parameters, cursor: pages.at(-1).next }));
  }
  return pages;
}

/** In a large cluster a page of pods can be empty and yet not the last. */
async function askForPods(filter) {
  const pages = await askAll("pods", { ...filter, limit: MAX_ROWS }, (pages) => pages.at(-1).items.length);
  return pages.at(-1);
}

async function refreshNodes() {
  const resource = byId("resource").value;
  const pages = await askAll("nodes", { resources: resource, limit: 10000 });
  if (resource === byId("resource").value) showNodes(pages, resource);
}

async function refresh() {
  const status = await ask("status");
  showStatus(status);
  const version = `${status.epoch} ${status.seq}`;
  if (version !== state.version) fill("decisions", decisionTable((await ask("decisions", { limit: MAX_ROWS })).items));
  state.version = version;
  if (Date.now() - state.listedAt >= status.nodes * LIST_MS_PER_NODE) {
    await refreshNodes();
    showQuota(await ask("queues", { limit: 200 }));
    showMigrations(await ask("migrations", { limit: MAX_ROWS }));
    const isAnyWaiting = sum(Object.values(status.waiting)) > 0;
    showPods("waiting", isAnyWaiting ? await askForPods({ state: "waiting" }) : { items: [], next: null }, "No pod is waiting.");
    state.listedAt = Date.now();
  }
  state.heardAt = Date.now();
  showProblem(status.unready && `Not ready: ${status.unready}`, { isStale: false });
}

function showProblem(text, { isStale }) {
  const banner = byId("problem");
  // Setting the same text again would make a screen reader repeat it.
  if (banner.textContent !== (text ?? "")) banner.textContent = text;
  banner.hidden = !text;
  document.body.classList.toggle("stale", isStale);
}

function showFailure(error) {
  const age = state.heardAt ? ` What is shown is from ${clock(state.heardAt)}.` : "";
  showProblem(`${error.message}.${age} Trying again.`, { isStale: true });
  fill("role", element("b.dot.red", "no answer"));
}

async function poll() {
  if (!state.isPaused && !document.hidden) await refresh().catch(showFailure);
  setTimeout(poll, POLL_MS);
}

async function search() {
  const text = byId("search").value.trim();
  byId("found").hidden = !text;
  if (!text) return;
  const isCurrent = () => text === byId("search").value.trim();
  try {
    const page = await askForPods({ search: text });
    if (isCurrent()) showPods("matches", page, `No pod's name holds “${text}”.`);
  } catch (error) {
    if (isCurrent()) fill("matches", element("p.red", error.message));
  }
}

const podInAddress = () => new URLSearchParams(location.hash.slice(1)).get("pod");

async function explain() {
  const pod = podInAddress();
  if (!pod) return byId("pod").close();
  byId("pod-name").textContent = pod;
  byId("explanation").replaceChildren(element("p.empty", "Asking…"));
  if (!byId("pod").open) byId("pod").showModal();
  const content = await ask("explain", { pod }).then(explanation).catch((error) => element("p.red", error.message));
  if (pod === podInAddress()) byId("explanation").replaceChildren(content);
}

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
});
byId("search").addEventListener("keydown", async ({ key, target }) => {
  if (key !== "Enter" || !target.value.trim()) return;
  await search();
  byId("matches").querySelector("a")?.click();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
  byId("search").focus();
});
byId("pause").addEventListener("click", ({ target }) => {
  state.isPaused = !state.isPaused;
  target.textContent = state.isPaused ? `Paused at ${clock(Date.now())}` : "Pause";
  target.ariaPressed = state.isPaused;
  target.classList.toggle("amber", state.isPaused);
});
for (const id of ["resource", "order"]) byId(id).addEventListener("change", () => refreshNodes().catch(showFailure));
byId("again").addEventListener("click", explain);
byId("close").addEventListener("click", () => byId("pod").close());
byId("pod").addEventListener("click", (event) => event.target === byId("pod") && event.offsetX < 0 && byId("pod").close());
byId("pod").addEventListener("close", () => {
  if (podInAddress() && !byId("pod").open) history.pushState(null, "", location.href.split("#")[0]);
});
addEventListener("hashchange", explain);

poll();
explain();
