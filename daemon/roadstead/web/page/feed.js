// Keeps one panel filled with the daemon's answer to one question.

import { AgeMark } from "./ages.js";
import { ApiError, roundTripMs } from "./api.js";
import { deselect, fill } from "./redraw.js";

// A question is repeated only after this many times as long as the daemon took over it, so a slow one costs little.
const REST_FACTOR = 50;
const LONGEST_REST_MS = 10000;

export class Feed {
  #options;
  #mark;
  #subjectKey = null;
  // When what the panel shows was heard, or null if it shows nothing about its subject yet.
  #heardAt = null;
  #latestRequest = null;
  #dueAt = 0;

  /**
   * `subject()` is what the user has chosen to see in `panel`, as JSON would hold it, or null for nothing.
   * `ask(subject)` fetches that, and `show(answer, subject)` draws it. `clear(notice)` draws a notice in its
   * place, and by default fills `body`.
   */
  constructor(options) {
    this.#options = { subject: () => "", clear: (notice) => fill(options.body, notice), ...options };
    this.#mark = new AgeMark(options.panel);
  }

  expire() {
    this.#dueAt = 0;
  }

  async loadIfDue(leastRestMs) {
    const isResting = this.#dueAt && Date.now() < Math.max(this.#dueAt, this.#heardAt + leastRestMs);
    if (!isResting && !this.#latestRequest) await this.load();
  }

  /** Returns the answer, or null if there is none. */
  async load() {
    const { panel, ask, show, clear } = this.#options;
    const subject = this.#options.subject();
    const request = { key: JSON.stringify(subject), startedAt: Date.now() };
    if (request.key !== this.#subjectKey) {
      this.#subjectKey = request.key;
      this.#heardAt = null;
      this.#mark.set(null);
      if (subject !== null) deselect(panel);
    }
    this.#latestRequest = subject === null ? null : request;
    panel.ariaBusy = subject !== null && !this.#heardAt;
    if (subject === null) return null;

    const { answer = null, failure = null } = await attempt(() => ask(subject));
    if (request !== this.#latestRequest) return answer;
    const now = Date.now();
    this.#latestRequest = null;
    this.#dueAt = failure ? 0 : now + Math.min(LONGEST_REST_MS, REST_FACTOR * (now - request.startedAt - roundTripMs()));
    panel.ariaBusy = false;
    if (!failure) {
      this.#heardAt = now;
      show(answer, subject);
    } else if (!this.#heardAt) {
      clear(element("p.empty.red", `This cannot be shown now: ${failure}.`));
    }
    this.#mark.set(this.#heardAt, failure);
    return answer;
  }
}

async function attempt(ask) {
  try {
    return { answer: await ask() };
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    return { failure: error.message };
  }
}
