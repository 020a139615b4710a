// A box holds the stacks that pass through it, and is split into children only when it is wide
// enough to see. So a large profile opens quickly, and the inverted graph only has to read each
// stack from its other end.
/** @import { Stack, Sum } from "./data.js" */
import { data, fitName, follows, kindOf, kindOfPlace, labelAt, names, placeAt } from "./data.js";
import { view } from "./state.js";
import { add, changeOf, isNoise, sizeOf } from "./sums.js";

/** @typedef {Sum & {label: number, depth: number, x: number, stacks: Stack[], parent?: Box}} Box */

const MOST_BOXES = 2500;
const ROOM_IN_A_SENTENCE = 40;

/**
 * @param {number} label
 * @param {Box} [parent]
 * @param {Stack[]} stacks
 * @returns {Box}
 */
export function newBox(label, parent, stacks = []) {
  const depth = parent ? parent.depth + 1 : 0;
  const box = { old: 0, share: 0, oldSquares: 0, squares: 0, samples: 0, seconds: 0, label, depth,
    x: 0, stacks, parent };
  for (const stack of stacks) add(box, stack);
  return box;
}

/** @param {Box} box */
export function split(box, isInverted = view.isInverted) {
  /** @type {Map<number, Box>} */
  const children = new Map();
  /** @type {Box | undefined} */
  let child;
  for (const stack of box.stacks) {
    if (box.depth >= stack.length) continue;
    const label = labelAt(stack, box.depth, isInverted);
    if (child?.label !== label) child = children.get(label);
    if (!child) children.set(label, child = newBox(label, box));
    child.stacks.push(stack);
    add(child, stack);
  }
  return [...children.values()];
}

/**
 * The box that is zoomed to. Its root holds only what the other direction's zoom has left.
 * @param {Stack[]} stacks
 */
export function findTop(stacks) {
  const { zoom, ending, isInverted } = view;
  const [own, other] = isInverted ? [ending, zoom] : [zoom, ending];
  const left = other.length ? stacks.filter((stack) => follows(stack, other, !isInverted)) : stacks;
  let top = newBox(0, undefined, left);
  for (const label of own)
    top = split(top).find((box) => box.label === label) ?? newBox(label, top);
  return top;
}

/**
 * The boxes from below the root down to this one.
 * @param {Box} box
 */
export function pathTo(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at);
  return path.reverse();
}

/**
 * Words for the part that is shown, each after a space: " in main ending in read".
 * @param {number[]} zoom
 * @param {number[]} ending
 */
export function scopeOf(zoom = view.zoom, ending = view.ending) {
  /** @type {(words: string, label?: number) => string} */
  const put = (words, label) => (label ? ` ${words} ${fitName(label, ROOM_IN_A_SENTENCE)}` : "");
  return put("in", zoom.at(-1) ?? view.container) + put("ending in", ending[0]) +
    put("by way of", ending.slice(1).at(-1));
}

/** @param {Box} box */
export function nameOf(box) {
  if (box.parent) return names[box.label];
  return `all${view.isInverted ? scopeOf(view.zoom, []) : scopeOf([], view.ending)}`;
}

/** @param {Box} box */
export function kindOfBox({ label, stacks, depth }, isInverted = view.isInverted) {
  if (kindOf(label) !== "u" || !stacks.length) return kindOf(label);
  return kindOfPlace(placeAt(stacks[0], depth - 1, isInverted));
}

/**
 * The name of a class.
 * @param {Box} box
 */
export function colourOf(box, isInverted = view.isInverted) {
  if (!data.isDiff) return kindOfBox(box, isInverted);
  if (isNoise(box)) return "same";
  return changeOf(box) > 0 ? "grew" : "shrank";
}

/**
 * By name, so that two graphs look alike; containers and the inverted graph by size.
 * @param {Box} a
 * @param {Box} b
 */
function leftToRight(a, b) {
  if (view.isInverted || kindOf(a.label) === "c") return sizeOf(b) - sizeOf(a);
  return names[a.label] < names[b.label] ? -1 : 1;
}

/**
 * Places the boxes from `top` down that are larger than `least`, and returns the widest.
 * @param {Box} top
 * @param {number} least
 */
export function layOut(top, least) {
  const boxes = [top];
  for (const box of boxes) {
    let { x } = box;
    for (const child of split(box).filter((each) => sizeOf(each) > least).sort(leftToRight)) {
      child.x = x;
      x += sizeOf(child);
      boxes.push(child);
    }
  }
  return boxes.sort((a, b) => sizeOf(b) - sizeOf(a)).slice(0, MOST_BOXES);
}
