// Spells every time in the browser's zone, with its date unless that is today's.

const TIMESTAMP = /(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d))/;
const TIME_OF_DAY = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

export const ZONE = TIME_OF_DAY.resolvedOptions().timeZone;

export const timeOfDay = (time) => TIME_OF_DAY.format(new Date(time));

function spell(time) {
  const [then, now] = [new Date(time), new Date()];
  if (then.toDateString() === now.toDateString()) return timeOfDay(then);
  const year = then.getFullYear() === now.getFullYear() ? "" : ` ${then.getFullYear()}`;
  return `${DAY.format(then)}${year} ${timeOfDay(then)}`;
}

export function moment(time) {
  return Object.assign(element("time", spell(time)), { dateTime: new Date(time).toISOString() });
}

/** The daemon writes the times in its sentences in UTC. */
export function withLocalTimes(text) {
  return text.split(TIMESTAMP).map((piece, at) => (at % 2 && !Number.isNaN(Date.parse(piece)) ? moment(piece) : piece));
}

/** After midnight, times that no refresh has replaced need their date. */
export function respellTimes() {
  for (const time of document.querySelectorAll("time")) {
    const text = spell(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}
