// What there is to say of one box. The footer keeps to the box that was clicked or moved to, so
// that its name can be copied. A box under the pointer gets a tip, through which clicks pass.
/** @import { Box } from "./tree.js" */
import { KIND_NAMES, fitName, isFunction, placeAt } from "./data.js";
import { byId, element } from "./dom.js";
import { view } from "./state.js";
import { describe, sumOf } from "./sums.js";
import { kindOfBox, nameOf } from "./tree.js";

const MOST_PLACES = 2;
const ROOM_IN_THE_TIP = 72;
const TIP_DISTANCE = 16;

/** @param {Box} box */
function figuresOf(box) {
  if (view.isInverted && box.parent) return describe(box, box.depth > 1 ? "on this path" : "self");
  if (!isFunction(box.label)) return describe(box);
  const self = sumOf(box.stacks.filter((stack) => stack.length === box.depth));
  return describe(box, "with callees", self);
}

/**
 * The kind of code, and the lines at which most of the box's samples were, with their parts of it.
 * @param {Box} box
 */
function sourceOf(box) {
  if (!box.parent) return "";
  /** @type {Map<string, number>} */
  const shares = new Map();
  for (const stack of box.stacks) {
    const place = placeAt(stack, box.depth - 1, view.isInverted);
    shares.set(place, (shares.get(place) ?? 0) + stack.share);
  }
  const places = [...shares].filter(([place]) => place).sort((a, b) => b[1] - a[1])
    .slice(0, MOST_PLACES).map(([place, share]) =>
      (shares.size > 1 ? `${place} (${Math.round(100 * share / box.share) || 0}%)` : place));
  return [KIND_NAMES[kindOfBox(box)], ...places].join(" · ");
}

/** @param {Box} box */
export function showDetails(box) {
  byId("name").textContent = nameOf(box);
  // Where a name has no room, its end is the part that says which function it is.
  byId("name").scrollTop = byId("name").scrollHeight;
  byId("figures").textContent = figuresOf(box);
  byId("source").textContent = sourceOf(box);
  byId("copy").textContent = "Copy";
}

/** Unlike navigator.clipboard, this also works on a page that is served over plain HTTP. */
export function copyName() {
  getSelection()?.selectAllChildren(byId("name"));
  if (document.execCommand("copy")) byId("copy").textContent = "Copied";
}

/** @param {Box} [box] Without one, the tip goes away. */
export function showTip(box) {
  byId("tip").hidden = !box;
  if (!box) return;
  const name = box.parent ? fitName(box.label, ROOM_IN_THE_TIP) : nameOf(box);
  byId("tip").replaceChildren(element("b", "", name), element("p", "", figuresOf(box)),
    element("p", "", sourceOf(box)));
}

/** @param {PointerEvent} pointer */
export function moveTip({ clientX, clientY }) {
  const { offsetWidth, offsetHeight, style } = byId("tip");
  const below = clientY + TIP_DISTANCE;
  const fitsBelow = below + offsetHeight < byId("details").getBoundingClientRect().top;
  const left = Math.min(clientX, document.body.clientWidth - offsetWidth);
  style.translate = `${left}px ${fitsBelow ? below : clientY - TIP_DISTANCE - offsetHeight}px`;
}
