// The functions that themselves take most of what is zoomed to, or that changed most in it.
/** @import { Box } from "./tree.js" */
import { data, fitName, isFunction, kindOf, labelAt, names } from "./data.js";
import { byId, element } from "./dom.js";
import { searchFor } from "./search.js";
import { change, view } from "./state.js";
import { add, changeOf, figureOf, isNoise } from "./sums.js";
import { colourOf, newBox, scopeOf, split } from "./tree.js";

const HOTTEST_COUNT = 5;
const ROOM_IN_A_CHIP = 26;

// They are filled anew and never replaced, so that one that was pressed keeps the focus.
const chips = Array.from({ length: HOTTEST_COUNT }, () => element("button"));
byId("hottest").append(...chips);

/**
 * Every wait ends in the scheduler, so it counts for its innermost user frame, as in a report.
 * @param {Box} top
 */
function splitByWaiter(top) {
  /** @type {Map<number, Box>} */
  const waiters = new Map();
  for (const stack of top.stacks) {
    let row = 0;
    while (row < stack.length - 1 && kindOf(labelAt(stack, row, true)) === "k") row++;
    if (!isFunction(labelAt(stack, row, true))) row = 0;
    const label = labelAt(stack, row, true);
    const box = waiters.get(label) ?? { ...newBox(label), depth: row + 1, stacks: [stack] };
    add(box, stack);
    waiters.set(label, box);
  }
  return [...waiters.values()];
}

/**
 * In a comparison, what grew comes first, and the largest growth is always there.
 * @param {Box} top
 */
function chooseHottest(top) {
  const ranked = (data.isOffCpu ? splitByWaiter(top) : split({ ...top, depth: 0 }, true))
    .filter((box) => isFunction(box.label) && !isNoise(box))
    .sort((a, b) => Math.abs(changeOf(b)) - Math.abs(changeOf(a)));
  const grown = ranked.find((box) => changeOf(box) > 0);
  return ranked
    .sort((a, b) => +(b === grown) - +(a === grown))
    .slice(0, HOTTEST_COUNT)
    .sort((a, b) => Math.sign(changeOf(b)) - Math.sign(changeOf(a)));
}

/**
 * @param {HTMLElement} chip
 * @param {Box} [box]
 */
function fillChip(chip, box) {
  chip.hidden = !box;
  if (!box) return;
  const text = searchFor(box.label);
  const isPressed = view.search === text;
  chip.replaceChildren(element("b", "", figureOf(box)), ` ${fitName(box.label, ROOM_IN_A_CHIP)}`);
  chip.className = colourOf(box, true);
  chip.title = names[box.label];
  chip.ariaPressed = String(isPressed);
  chip.onclick = () => change({ search: isPressed ? "" : text });
}

/** @param {Box} top */
export function drawHottest(top) {
  const boxes = chooseHottest(top);
  const lead = data.isDiff ? boxes.length ? "Changed most" : "No change beyond noise" : "Hottest";
  const unit = data.isDiff ? `, in ${data.time?.unit ?? "points"}` : "";
  byId("heading").textContent =
    `${lead} (self${data.isOffCpu ? " and kernel" : ""}${unit})${scopeOf()}`;
  chips.forEach((chip, at) => fillChip(chip, boxes[at]));
}
