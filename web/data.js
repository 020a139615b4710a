// What prof wrote into the page, unpacked into stacks of labels and cells of samples.

/**
 * @typedef {object} Data What lib/view/flame/flame_page.c writes.
 * @property {string} title
 * @property {string} subtitle
 * @property {number} isDiff
 * @property {number} isOffCpu
 * @property {number} isMemory Then megabytes stand wherever seconds would.
 * @property {number} noiseLimit In standard errors.
 * @property {number} start Of the recording, in seconds since 1970.
 * @property {number} startsLate Then that is where --since cut it.
 * @property {number} slotSeconds
 * @property {number} firstSlot Counted from the start.
 * @property {number[]} recorded For each slot, the seconds in which a recorder ran. Empty unless
 *   every sample has a time.
 * @property {string[]} labels A letter for the kind, the name, and after tabs its shorter forms.
 * @property {string[]} places Files with lines. The first is empty.
 * @property {number} nodeCount
 * @property {string} nodes Packed: the distance back to the parent, a label, and a place if there
 *   are any.
 * @property {number[]} cells Fives: node, slot (or side), samples, weight and microseconds.
 * @property {number[]} [squares] In a comparison: each cell's sum of squared weights.
 * @property {string} [remarks]
 * @property {{unit: string, perPoint: number, points: number[]}} [time] For a comparison by time:
 *   the cores or seconds in a point, and each side's points.
 *
 * @typedef {object} Sum
 * @property {number} old Percent of the old side; 0 unless compared.
 * @property {number} share Percent of the selection, or of the new side. By time, that too is in
 *   percent of the old side.
 * @property {number} oldSquares Its part of the old side's squared weights.
 * @property {number} squares Likewise of the new side's.
 * @property {number} samples
 * @property {number} seconds
 *
 * @typedef {Sum & {node: number, start: number, length: number, isMatch: boolean}} Stack
 * @typedef {{samples: number, weight: number, squares: number, seconds: number}} Amount
 * @typedef {Amount & {stack: Stack, slot: number}} Cell
 */
import { byId } from "./dom.js";

const PACKED_BASE = 28;

/**
 * By the letters of enum flame_kind, and the results of kindOfPlace.
 * @type {Record<string, string>}
 */
export const KIND_NAMES = { u: "native", go: "Go", rs: "Rust", p: "Python", b: "Ruby", h: "PHP",
  v: "Java", s: "JavaScript", j: "JIT", k: "kernel", x: "cut stack", c: "container", t: "command" };

/** @type {Data} */
export const data = JSON.parse(byId("data").textContent ?? "");
export const slotCount = data.recorded.length;
export const names = data.labels.map((label) => label.slice(1).split("\t", 1)[0]);
const nodeSize = data.places.length > 1 ? 3 : 2;
const nodes = unpackNodes();
export const { stacks, cells, frames } = load();

/** Undoes write_packed in lib/view/flame/flame_page.c. */
function unpackNodes() {
  const text = data.nodes;
  const numbers = new Int32Array(nodeSize * data.nodeCount);
  const lowZero = "]".charCodeAt(0);
  const lastZero = "@".charCodeAt(0);
  for (let id = 0, at = 0; id < numbers.length; id++) {
    let scale = 1;
    for (; text.charCodeAt(at) >= lowZero; scale *= PACKED_BASE)
      numbers[id] += scale * (text.charCodeAt(at++) - lowZero);
    numbers[id] += scale * (text.charCodeAt(at++) - lastZero);
  }
  return numbers;
}

/**
 * The labels of every stack, innermost first.
 * @param {Stack[]} stacks
 * @param {number} count
 */
function listFrames(stacks, count) {
  const frames = new Int32Array(count);
  for (const { node, start } of stacks) {
    for (let id = node, at = start; id; id -= nodes[nodeSize * id])
      frames[at++] = nodes[nodeSize * id + 1];
  }
  return frames;
}

function load() {
  const numbers = data.cells;
  const depths = new Int32Array(data.nodeCount);
  const stackOfNode = new Int32Array(depths.length).fill(-1);
  /** @type {Stack[]} */
  const stacks = [];
  /** @type {Cell[]} */
  const cells = [];
  let start = 0;

  for (let id = 1; id < depths.length; id++) depths[id] = depths[id - nodes[nodeSize * id]] + 1;
  for (let at = 0; at < numbers.length; at += 5) {
    const node = numbers[at];
    if (!numbers[at + 2]) continue;
    if (stackOfNode[node] < 0) {
      stackOfNode[node] = stacks.length;
      // With 0 for NaN, the engine would rebuild every stack when weigh() stores a fraction.
      stacks.push({ old: NaN, share: NaN, oldSquares: NaN, squares: NaN, samples: 0, seconds: NaN,
        node, start, length: depths[node], isMatch: false });
      start += depths[node];
    }
    cells.push({ stack: stacks[stackOfNode[node]], slot: numbers[at + 1], samples: numbers[at + 2],
      weight: numbers[at + 3], squares: data.squares?.[at / 5] ?? 0,
      seconds: numbers[at + 4] / 1e6 });
  }
  return { stacks, cells, frames: listFrames(stacks, start) };
}

/** @param {number} label */
export const kindOf = (label) => data.labels[label][0];
/**
 * Native code tells its language only by its source file. C and C++ share their headers.
 * @param {string} place
 */
export const kindOfPlace = (place) => /\.(go|rs):/.exec(place)?.[1] ?? "u";
/** @param {number} label */
export const isFunction = (label) => !"rctx".includes(kindOf(label));
/** @param {Stack} stack */
export const innermost = (stack) => frames[stack.start];
/** @param {Stack} stack */
export const outermost = (stack) => frames[stack.start + stack.length - 1];

/**
 * The name, and then its ever shorter forms, as the boxes spell them.
 * @param {number} label
 */
export const formsOf = (label) => data.labels[label].slice(1).split("\t")
  .flatMap((form) => [form.replace(/^…\./, "…"), form.replace(/^…(::|[./#\\])?/, "")]);

/**
 * The longest form that fits, or else the start of the shortest.
 * @param {number} label
 * @param {number} room In characters.
 */
export function fitName(label, room) {
  const forms = formsOf(label);
  return forms.find((form) => form.length <= room) ?? forms[forms.length - 1].replace(/….*/, "…");
}

/**
 * How far a frame is from the innermost one.
 * @param {Stack} stack
 * @param {number} row From 0, in a graph that is inverted or not.
 * @param {boolean} isInverted
 */
const stepsTo = (stack, row, isInverted) => (isInverted ? row : stack.length - 1 - row);

/** @type {typeof stepsTo} */
export const labelAt = (stack, row, isInverted) =>
  frames[stack.start + stepsTo(stack, row, isInverted)];

/** @type {(...frame: Parameters<typeof stepsTo>) => string} */
export function placeAt(stack, row, isInverted) {
  if (nodeSize < 3) return "";
  let id = stack.node;
  for (let steps = stepsTo(stack, row, isInverted); steps; steps--) id -= nodes[nodeSize * id];
  return data.places[nodes[nodeSize * id + 2]];
}

/**
 * Whether a stack begins with these labels, or in an inverted graph ends with them.
 * @param {Stack} stack
 * @param {number[]} path
 * @param {boolean} isInverted
 */
export const follows = (stack, path, isInverted) => path.length <= stack.length &&
  path.every((label, row) => labelAt(stack, row, isInverted) === label);

/**
 * When a slot begins, in seconds from the start of the recording.
 * @param {number} slot
 */
export const timeOf = (slot) => +((data.firstSlot + slot) * data.slotSeconds).toFixed(2);
