// Marks a panel whose content is old, or could not be refreshed.

import { fill } from "./redraw.js";
import { moment } from "./times.js";

const OLD_MS = 15000;

const marks = [];

export class AgeMark {
  #label = element("p.age");
  #failureLine = element("p.failure.red");
  #heardAt = null;
  #failure = null;

  constructor(panel) {
    (panel.querySelector("header") ?? panel).append(this.#label, this.#failureLine);
    marks.push(this);
  }

  /** `heardAt` is when what is shown was heard, or null if nothing is. `failure` is why the last refresh failed. */
  set(heardAt, failure = null) {
    [this.#heardAt, this.#failure] = [heardAt, failure];
    this.show();
  }

  show() {
    const isOld = this.#heardAt !== null && (this.#failure !== null || Date.now() - this.#heardAt > OLD_MS);
    fill(this.#label, isOld && ["As of ", moment(this.#heardAt)], { isUrgent: true });
    fill(this.#failureLine, isOld && this.#failure && `This could not be refreshed: ${this.#failure}.`, { isUrgent: true });
  }
}

export function showAges() {
  for (const mark of marks) mark.show();
}
