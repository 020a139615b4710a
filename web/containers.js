// The containers: their colours, and their shares of the chosen time in the picker and the legend.
/** @import { Cell } from "./data.js" */
import { cells, data, kindOf, names, outermost } from "./data.js";
import { byId, legendEntry } from "./dom.js";
import { isInRange, view } from "./state.js";
import { percent } from "./sums.js";

/** The largest containers have the classes c0, c1 and so on. The others share the one after. */
export const COLOUR_COUNT = 6;

/** @param {Cell[]} chosen */
function sharesOf(chosen) {
  const measure = chosen.some((cell) => cell.weight) ? "weight" : "samples";
  const total = chosen.reduce((sum, cell) => sum + cell[measure], 0);
  /** @type {Map<number, number>} */
  const shares = new Map();
  for (const cell of chosen) {
    const label = outermost(cell.stack);
    shares.set(label, (shares.get(label) ?? 0) + 100 * cell[measure] / total);
  }
  return shares;
}

const wholeShares = sharesOf(data.isDiff ? [] : cells);
/** Their order, and so their colours, stay the same for every range. */
const ranked = [...wholeShares].sort((a, b) => b[1] - a[1]).map(([label]) => label);
const ranks = new Map(ranked.slice(0, COLOUR_COUNT).map((label, rank) => [label, rank]));

/** @param {number} label */
export const rankOf = (label) => ranks.get(label) ?? COLOUR_COUNT;
/** @param {number} label */
export const hasColour = (label) => kindOf(label) === "c" && !data.isDiff;

export function drawContainers() {
  const shares =
    view.range.length ? sharesOf(cells.filter((cell) => isInRange(cell.slot))) : wholeShares;
  /** @param {number} label */
  const textOf = (label) => `${names[label]} (${percent(shares.get(label) ?? 0)})`;
  const entries = (view.container ? [view.container] : [...ranks.keys()])
    .map((label) => legendEntry(`c${rankOf(label)}`, textOf(label)));

  if (!view.container && ranked.length > COLOUR_COUNT)
    entries.push(legendEntry(`c${COLOUR_COUNT}`, `${ranked.length - COLOUR_COUNT} more`));
  byId("containers").replaceChildren(...entries);
  byId("picker").replaceChildren(new Option("All containers", "0"),
    ...ranked.map((label) => new Option(textOf(label), String(label))));
  byId("picker").value = String(view.container);
  byId("picker").hidden = !ranked.length;
}
