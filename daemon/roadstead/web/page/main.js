// Polls the daemon. A hidden or paused page asks nothing by itself.

import { showAges } from "./ages.js";
import { ask } from "./api.js";
import { isBlank, noteOutcome, showConnection } from "./connection.js";
import { decisionFeed } from "./decisions.js";
import { detailsFeed } from "./details.js";
import { migrationFeed } from "./migrations.js";
import { nodeFeed, offerNodeChoices } from "./nodes.js";
import { quotaFeed } from "./quota.js";
import { searchFeed } from "./search.js";
import { respellTimes } from "./times.js";
import { showTotals } from "./totals.js";
import { showTrends } from "./trends.js";
import { workloadFeed } from "./workloads.js";

const POLL_MS = 2000;
// Answers cost the daemon more as the cluster grows, so they are asked for less often.
const REST_MS_PER_NODE = 2;
const FEEDS = [detailsFeed, searchFeed, workloadFeed, decisionFeed, nodeFeed, quotaFeed, migrationFeed];

let isPaused = false;
const isWatched = () => !isPaused && !document.hidden;

/** A call does nothing while an earlier one is under way. */
function oneAtATime(work) {
  let underWay = null;
  return (...values) => (underWay ??= work(...values).finally(() => (underWay = null)));
}

const loadFeeds = oneAtATime(async (status) => {
  for (const feed of FEEDS) {
    if (isWatched()) await feed.loadIfDue(feed === decisionFeed ? 0 : status.nodes * REST_MS_PER_NODE);
  }
});

const poll = oneAtATime(async () => {
  const outcome = await ask("status").then((status) => ({ status }), (error) => ({ error }));
  if (isPaused) return;
  if (noteOutcome(outcome)) expireFeeds();
  showConnection(isPaused);
  const { status } = outcome;
  if (!status || isBlank(status)) return;
  showTotals(status);
  showTrends(status);
  offerNodeChoices(status);
  // A slow list must not keep the next poll from noticing an outage, so this is not awaited.
  loadFeeds(status);
});

function expireFeeds() {
  for (const feed of FEEDS) feed.expire();
}

function tick() {
  if (document.hidden) return;
  respellTimes();
  showAges();
  showConnection(isPaused);
  if (!isPaused) poll();
}

function catchUp() {
  expireFeeds();
  tick();
}

byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
  catchUp();
});
document.addEventListener("visibilitychange", catchUp);
setInterval(tick, POLL_MS);
tick();
