// The dialog for the pod, workload or node that the page's address names.

import { ask } from "./api.js";
import { explanation } from "./explanation.js";
import { Feed } from "./feed.js";
import { nodeDetails } from "./node-details.js";
import { pin } from "./patch.js";
import { fill } from "./redraw.js";
import { ZONE } from "./times.js";
import { named, sentence } from "./words.js";

const KINDS = {
  pod: { ask: (pod) => ask("explain", { pod }), draw: explanation },
  node: { ask: (name) => ask("node", { name }), draw: nodeDetails },
};

const [dialog, heading, body, banner] = ["details", "details-name", "explanation", "problem"].map(byId);
// What had the focus before the dialog opened.
let opener = null;

function subject() {
  const address = new URLSearchParams(location.hash.slice(1));
  const kind = Object.keys(KINDS).find((each) => address.get(each));
  return kind ? { kind, name: address.get(kind) } : null;
}

/** That a name is malformed or unknown is an answer, and replaces what was known of it. */
function asAnswer(error) {
  if (![400, 403, 404].includes(error.status)) throw error;
  return { refusal: error.message };
}

export const detailsFeed = new Feed({
  panel: dialog,
  body,
  subject,
  ask: ({ kind, name }) => KINDS[kind].ask(name).catch(asAnswer),
  show(answer, { kind }) {
    if (answer.refusal) fill(body, element("p.summary", sentence(answer.refusal)));
    else fill(body, [...KINDS[kind].draw(answer), element("p.empty", `Times are in ${ZONE}.`)]);
  },
});

function open({ kind, name }) {
  if (!dialog.open) {
    opener = document.activeElement === document.body ? document.querySelector("h1") : document.activeElement;
    pin(opener);
    // A modal dialog covers all that is outside it, and hides it from screen readers.
    dialog.querySelector("header").prepend(banner);
    dialog.showModal();
  }
  heading.replaceChildren(kind === "node" ? "Node " : "", named(name));
  heading.focus();
  body.replaceChildren();
  fill(body, element("p.empty", "Asking…"));
}

/** Done at once, since the dialog's own close event comes too late for the next key. */
function close() {
  if (!opener) return;
  dialog.close();
  document.querySelector("main").before(banner);
  (opener.checkVisibility() ? opener : document.querySelector("h1")).focus({ preventScroll: true });
  opener = null;
  pin(null);
}

function followAddress() {
  const wanted = subject();
  if (wanted) open(wanted);
  else close();
  detailsFeed.load();
}

export function closeDetails() {
  if (subject()) history.pushState(null, "", location.href.split("#")[0]);
  followAddress();
}

byId("again").addEventListener("click", () => detailsFeed.load());
byId("close").addEventListener("click", closeDetails);
dialog.addEventListener("cancel", closeDetails);
dialog.addEventListener("close", () => opener && !dialog.open && closeDetails());
dialog.addEventListener("pointerdown", (event) => {
  // A drag that selects text may end on the backdrop, so only a click that also began there closes.
  dialog.onclick = event.target === dialog && event.offsetX < 0 ? closeDetails : null;
});
// Safari gives a link no focus when it is clicked.
addEventListener("click", ({ target }) => target.closest("a")?.focus({ preventScroll: true }));
addEventListener("hashchange", followAddress);
followAddress();
