// Where the heat map's squares go. Each group of nodes is a block, and the blocks fill rows.

const WANTED_HEIGHT = 270;
const LARGEST_CELL = 104;
const LEAST_CELL = 4;
const BLOCK_GAP = 10;
const TITLE_HEIGHT = 17;
const LEAST_TITLE_WIDTH = 100;
// More titles than this would make the map too long to take in.
const MOST_TITLES = 120;

function blocksAt(cell, sizes, width, hasTitles) {
  const gap = sizes.length > 1 ? (hasTitles ? BLOCK_GAP : 3) : 0;
  const needed = Math.max(hasTitles ? LEAST_TITLE_WIDTH : 0, cell * Math.max(...sizes));
  const across = Math.max(1, Math.min(sizes.length, Math.floor((width + gap) / (needed + gap))));
  const blockWidth = (width + gap) / across - gap;
  const columns = Math.max(1, Math.floor(blockWidth / cell));
  const titleHeight = hasTitles ? TITLE_HEIGHT : 0;
  let [top, height] = [0, 0];
  const blocks = sizes.map((size, at) => {
    if (at && at % across === 0) top = height + gap / 2;
    height = Math.max(height, top + titleHeight + cell * Math.ceil(size / columns));
    return { x: Math.round((at % across) * (blockWidth + gap)), y: Math.round(top) };
  });
  return { cell, columns, blocks, blockWidth, titleHeight, height: Math.ceil(height) };
}

/** `sizes` has each group's count of nodes. The `squares` of all groups are in one list, in order. */
export function layOut(sizes, width, areNamed) {
  const hasTitles = areNamed && sizes.length <= MOST_TITLES;
  // Titles take their room whatever the squares' size, so shrinking these further would gain little.
  const leastCell = hasTitles ? 3 * LEAST_CELL : LEAST_CELL;
  let layout = blocksAt(LARGEST_CELL, sizes, width, hasTitles);
  const isTooTall = ({ height, cell }) => height > WANTED_HEIGHT * (cell > leastCell ? 1 : 3);
  while (layout.cell > LEAST_CELL && isTooTall(layout)) layout = blocksAt(layout.cell - 1, sizes, width, hasTitles);
  const { cell, columns, blocks, titleHeight } = layout;
  const squares = blocks.flatMap(({ x, y }, group) =>
    Array.from({ length: sizes[group] }, (_, at) => ({ x: x + (at % columns) * cell, y: y + titleHeight + Math.floor(at / columns) * cell })),
  );
  return { ...layout, squares };
}

/** The index of the square with the least finite cost, or -1. */
function cheapest(squares, costOf) {
  let [best, least] = [-1, Infinity];
  squares.forEach((square, at) => {
    const cost = costOf(square);
    if (cost < least) [best, least] = [at, cost];
  });
  return best;
}

/** The index of the nearest square within `reach` of a point, or -1. */
export function squareAt({ squares, cell }, pointX, pointY, reach) {
  return cheapest(squares, ({ x, y }) => {
    const distance = Math.max(Math.abs(x + cell / 2 - pointX), Math.abs(y + cell / 2 - pointY));
    return distance <= cell / 2 + reach ? distance : Infinity;
  });
}

/** The index of the nearest square in the row above (`direction` -1) or below (1), or -1. */
export function squareBeyond({ squares }, from, direction) {
  return cheapest(squares, ({ x, y }) => {
    const rise = direction * (y - squares[from].y);
    return rise > 0 ? rise * 1e5 + Math.abs(x - squares[from].x) : Infinity;
  });
}
