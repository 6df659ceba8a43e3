// The panel of quota: what each queue uses, is guaranteed, borrows and may use at most.

import { askForItems } from "./api.js";
import { Feed } from "./feed.js";
import { fill } from "./redraw.js";
import { keyed, list } from "./tables.js";
import { link, named } from "./words.js";
import { offerQueues } from "./workloads.js";

const MOST_QUEUES = 1000;
const MOST_SHOWN = 200;
const COLUMNS = ["Queue", "Resource", "", "Used|number", "Guaranteed|number", "Borrowed|number", "Limit|number", "Waiting|number"];

function quotaCells({ flavor, resource, guaranteed, used, borrowed, limit }) {
  const isGuaranteed = borrowed !== null;
  const scale = Math.max(guaranteed, used, limit ?? 0) || 1;
  const none = () => element("span.quiet", "none");
  return [
    [named(resource), flavor && " ", flavor && element("span.quiet", named(flavor))],
    (isGuaranteed || limit !== null) && bar(used / scale, borrowed > 0 ? "amber" : "blue", isGuaranteed ? guaranteed / scale : null),
    amount(resource, used),
    isGuaranteed ? amount(resource, guaranteed) : none(),
    isGuaranteed && element(borrowed > 0 ? "b.amber" : "span.quiet", amount(resource, borrowed)),
    limit === null ? none() : amount(resource, limit),
  ];
}

function queueRows(queue) {
  const name = element(queue.leaf ? "span.queue" : "b.queue", link("queue", queue.name), !queue.active && element("span.red", " inactive"));
  name.style.setProperty("--depth", queue.depth);
  const waiting = number(queue.pending + queue.inadmissible);
  const quotas = queue.quotas.length ? queue.quotas.map(quotaCells) : [Array(COLUMNS.length - 2).fill(null)];
  return quotas.map((cells, at) => keyed(`${queue.policy} ${queue.name} ${at}`, [!at && name, ...cells, !at && waiting]));
}

export const quotaFeed = new Feed({
  panel: byId("quota").closest("section"),
  body: byId("quota"),
  ask: () => askForItems("queues", {}, MOST_QUEUES),
  show({ items }) {
    offerQueues(items.map(({ name }) => name));
    const rest = items.length > MOST_SHOWN && element("p.empty", "There are more queues, which ", element("code", "roadstead status"), " lists.");
    fill(byId("quota"), [list(COLUMNS, items.slice(0, MOST_SHOWN).flatMap(queueRows), "No quota queues are defined."), rest]);
  },
});
