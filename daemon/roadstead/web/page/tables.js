// Tables whose rows keep their identity through a refresh, and stack their cells where there is little room.

/** Marks an element, or a row's cells, as the same thing in every refresh. */
export function keyed(key, thing) {
  if (thing instanceof Element) thing.dataset.key = key;
  else thing.key = key;
  return thing;
}

/** As `table`. Stacked cells have no headings above them, so numbers and the `labelled` columns carry their own. */
export function list(columns, rows, whenEmpty, labelled = []) {
  const made = table(columns, rows, whenEmpty);
  if (!rows.length) return made;
  const labels = columns.map((column) => column.split("|")).map(([title, kind]) => (kind === "number" || labelled.includes(title)) && title);
  [...made.tBodies[0].rows].forEach((row, at) => {
    if (rows[at].key !== undefined) keyed(rows[at].key, row);
    labels.forEach((label, column) => label && (row.cells[column].dataset.label = label));
  });
  return made;
}

/** A titled part of the details. `key` tells it from the others when its title changes. */
export const part = (key, title, ...content) => keyed(key, element("div", element("h3", title), ...content));
