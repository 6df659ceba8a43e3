// Shortens names that stand side by side, so that each keeps what tells it from the others.

// A word with the separator after it. A long word counts as several.
const PIECE = /[^-._/]{1,8}[-._/]?|[-._/]/g;

const areDistinct = (names) => new Set(names).size === names.length;

/** `fits(text)` says whether there is room for it. A name that cannot fit and stay distinct is left too long. */
export function shortNames(names, fits) {
  const hosts = names.map((name) => (fits(name) ? name : name.replace(/\.[a-z].*/, "…")));
  const pieces = (areDistinct(hosts) ? hosts : names).map((name) => name.match(PIECE) ?? []);
  const spell = (kept) => kept.join("").replace(/[-._/]?…+/g, "…");
  const places = pieces.flatMap((each, row) => each.map((piece, at) => ({ row, at, piece })));
  const commonestFirst = [...Map.groupBy(places, ({ at, piece }) => `${at} ${piece}`).values()].sort(
    (one, other) => other.length - one.length || one[0].at - other[0].at,
  );
  let labels = pieces.map(spell);
  for (const sharers of commonestFirst) {
    const cuts = sharers.filter(({ row }) => !fits(labels[row]));
    if (!cuts.length) continue;
    const shorter = [...labels];
    for (const { row, at } of cuts) shorter[row] = spell(pieces[row].with(at, "…"));
    if (!areDistinct(shorter) || shorter.includes("…")) continue;
    for (const { row, at } of cuts) pieces[row][at] = "…";
    labels = shorter;
  }
  return labels;
}
