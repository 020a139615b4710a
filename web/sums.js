// Shares of the chosen container and time, and how they are spelled. Zooming changes no share.
/** @import { Cell, Sum } from "./data.js" */
import { cells, data, outermost, stacks } from "./data.js";
import { isInRange, view } from "./state.js";

const sidePoints = data.time?.points ?? [100, 100];
const counts = new Intl.NumberFormat("en");
/** The points that a typical sample of each side stands for. */
let grains = [0, 0];

/** @param {Cell} cell */
export const isPicked = (cell) => !view.container || outermost(cell.stack) === view.container;
/** @param {Sum} sum */
export const sizeOf = (sum) => sum.old + sum.share;
/** @param {Sum} sum */
export const changeOf = (sum) => sum.share - sum.old;
/** @param {number} value */
export const percent = (value) => `${value.toFixed(1)}%`;
/** @param {number} points */
const inUnit = (points) =>
  (data.time ? (points * data.time.perPoint).toFixed(3) : points.toFixed(1));
/** @param {number} points */
const signed = (points) => `${+inUnit(points) < 0 ? "-" : "+"}${inUnit(Math.abs(points))}`;
/** @param {Sum} sum */
export const figureOf = (sum) => (data.isDiff ? signed(changeOf(sum)) : percent(sum.share));

/**
 * @param {Sum} sum
 * @param {Sum} more
 */
export function add(sum, more) {
  sum.old += more.old;
  sum.share += more.share;
  sum.oldSquares += more.oldSquares;
  sum.squares += more.squares;
  sum.samples += more.samples;
  sum.seconds += more.seconds;
  return sum;
}

/** @param {Sum[]} sums */
export function sumOf(sums) {
  return sums.reduce(add, { old: 0, share: 0, oldSquares: 0, squares: 0, samples: 0, seconds: 0 });
}

/** Gives each stack its share, and returns those with any. */
export function weigh() {
  const chosen = cells.filter((cell) => isInRange(cell.slot) && isPicked(cell));
  const totals = [0, 1].map(() => ({ samples: 0, weight: 0, squares: 0, seconds: 0 }));
  /** @param {Cell} cell */
  const sideOf = (cell) => (data.isDiff ? cell.slot : 1);

  for (const stack of stacks)
    stack.old = stack.share = stack.oldSquares = stack.squares = stack.samples = stack.seconds = 0;
  for (const cell of chosen) {
    const total = totals[sideOf(cell)];
    total.samples += cell.samples;
    total.weight += cell.weight;
    total.squares += cell.squares;
    total.seconds += cell.seconds;
  }
  grains = totals.map(({ samples, weight, squares }, side) =>
    sidePoints[side] * (squares ? squares / weight ** 2 : 1 / samples));
  for (const cell of chosen) {
    const side = sideOf(cell);
    const total = totals[side];
    const part = total.weight ? cell.weight / total.weight : cell.samples / total.samples;
    cell.stack[side ? "share" : "old"] +=
      sidePoints[side] * (data.time && total.seconds ? cell.seconds / total.seconds : part);
    cell.stack[side ? "squares" : "oldSquares"] +=
      total.squares ? cell.squares / total.squares : part;
    cell.stack.samples += cell.samples;
    cell.stack.seconds += cell.seconds;
  }
  return stacks.filter((stack) => stack.samples);
}

/**
 * The test of lib/view/diff/diff_noise.c.
 * @param {Sum} sum
 */
export function isNoise(sum) {
  if (!data.isDiff) return false;
  const [before, after] = grains;
  const pooled = (sum.old / before + sum.share / after) / (1 / before + 1 / after);
  const shares = sum.old / sidePoints[0] + sum.share / sidePoints[1];
  const squares = sum.oldSquares + sum.squares;
  const own = shares > 1e-9 ? squares / shares : 1;
  const others = 2 - shares > 1e-9 ? (2 - squares) / (2 - shares) : 1;
  const share = pooled / 100;
  const factor = data.time ? own : (1 - share) * ((1 - share) * own + share * others);
  return changeOf(sum) ** 2 <= data.noiseLimit ** 2 * pooled * (before + after) * factor + 1e-9;
}

/** @param {Sum} sum */
function shareOrChange(sum) {
  if (!data.isDiff) return percent(sum.share);
  const noise = isNoise(sum) ? ", within noise" : "";
  if (data.time)
    return `${inUnit(sum.old)} → ${inUnit(sum.share)} ${data.time.unit} (${figureOf(sum)}${noise})`;
  return `${percent(sum.old)} → ${percent(sum.share)} (${figureOf(sum)} points${noise})`;
}

/**
 * @param {Sum} sum
 * @param {string} meaning Follows the share.
 * @param {Sum} [self] The part of the sum that is not in callees.
 */
export function describe(sum, meaning = "", self) {
  const what = data.isMemory ? "MB resident" : data.isOffCpu ? "s waiting" : "s of CPU";
  const parts = [`${shareOrChange(sum)} ${meaning}`.trim()];
  if (self) parts.push(`${figureOf(self)} self`);
  if (!data.isDiff) parts.push(`${counts.format(sum.samples)} samples`);
  if (!data.isDiff && sum.seconds)
    parts.push(`${+sum.seconds.toFixed(data.isMemory ? 1 : 3)} ${what}`);
  return parts.join(" · ");
}
