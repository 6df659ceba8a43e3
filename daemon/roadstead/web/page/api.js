// Asks the daemon's HTTP API.

const PATIENCE_MS = 10000;

let quickestMs = PATIENCE_MS;

/** The time of the quickest answer so far, which is the network's share of any other. */
export const roundTripMs = () => quickestMs;

/** `status` is the HTTP status, or null if no answer came. */
export class ApiError extends Error {
  constructor(message, status = null) {
    super(message);
    this.status = status;
  }
}

function noAnswer() {
  throw new ApiError("the daemon does not answer");
}

export async function ask(route, parameters = {}) {
  // The origin leaves out a login that the page's address may hold, which fetch() would refuse.
  const address = new URL(`api/v1/${route}?${new URLSearchParams(parameters)}`, location.origin + location.pathname);
  const startedAt = performance.now();
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(noAnswer);
  quickestMs = Math.min(quickestMs, performance.now() - startedAt);
  if (response.ok) return response.json().catch(noAnswer);
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(error ?? `the daemon answered with status ${response.status}`, response.status);
}

export async function askForPages(route, parameters, isEnough = () => false) {
  const pages = [await ask(route, parameters)];
  while (pages.at(-1).next !== null && !isEnough(pages)) {
    pages.push(await ask(route, { ...parameters, cursor: pages.at(-1).next }));
  }
  return pages;
}

/** At least `count` items, if there are that many. In a large cluster a page can be short and yet not the last. */
export async function askForItems(route, parameters, count) {
  const itemsOf = (pages) => pages.flatMap((page) => page.items);
  const pages = await askForPages(route, { ...parameters, limit: Math.min(count, 1000) }, (pages) => itemsOf(pages).length >= count);
  return { ...pages.at(-1), items: itemsOf(pages) };
}
