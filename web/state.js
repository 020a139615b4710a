// All that the user has chosen is one object, the view. Each change of it is an entry in the
// browser's history, so Back undoes a step and a link shows what its sender saw. The address spells
// it in names and clock times, which mean the same on a page that is made anew.
import { data, follows, kindOf, names, slotCount, stacks, timeOf } from "./data.js";

/**
 * @typedef {object} View
 * @property {number} container A label, or 0 for all.
 * @property {number[]} zoom The labels that the stacks shown begin with.
 * @property {number[]} ending Those that they end with, innermost first: the inverted graph's zoom.
 * @property {boolean} isInverted
 * @property {string} search
 * @property {number[]} range The first slot and the one after the last, or nothing for all.
 */

/** @type {View} */
export const WHOLE_VIEW =
  { container: 0, zoom: [], ending: [], isInverted: false, search: "", range: [] };

export let view = WHOLE_VIEW;
/** What the address asked for in vain, as a message. */
export let misfit = "";
let lastGesture = "";
let onChange = () => {};

/** @param {number} label */
const keyOf = (label) => `${kindOf(label)}.${names[label]}`;
/** @param {number} slot */
const instantOf = (slot) => (data.start + timeOf(slot)).toFixed(3);
/** @param {number} slot */
export const isInRange = (slot) => !(slot < view.range[0] || slot >= view.range[1]);

/** @param {View} view */
function addressOf({ container, zoom, ending, isInverted, search, range }) {
  const fields = {
    container: container ? [keyOf(container)] : [],
    time: range.map(instantOf),
    search: search ? [search] : [],
    inverted: isInverted ? ["yes"] : [],
    zoom: zoom.map(keyOf),
    ending: ending.map(keyOf),
  };
  const pairs = Object.entries(fields).flatMap(([name, all]) => all.map((one) => [name, one]));
  return `#${new URLSearchParams(pairs)}`;
}

/**
 * @param {string[]} keys
 * @param {boolean} isInverted
 */
function readPath(keys, isInverted) {
  if (!keys.length) return [];
  const labels = new Map(names.map((_, label) => [keyOf(label), label]));
  const path = keys.map((key) => labels.get(key) ?? -1);
  if (stacks.some((stack) => follows(stack, path, isInverted))) return path;
  misfit = `The link leads to ${keys.at(-1)?.slice(2)}, which this page does not have there.`;
  return [];
}

/** @param {string[]} instants */
function readRange(instants) {
  const edges = Array.from({ length: slotCount + 1 }, (_, slot) => instantOf(slot));
  const [first, end] = instants.map((instant) => edges.indexOf(instant));
  if (first >= 0 && end > first) return [first, end];
  if (instants.length) misfit = "The link has a range of time that this page does not have.";
  return [];
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const known = ["container", "time", "search", "inverted", "zoom", "ending"];
  misfit = [...fields.keys()].every((name) => known.includes(name)) ? "" :
    "The link is not one that this page can read.";
  view = {
    range: readRange(fields.getAll("time")),
    container: readPath(fields.getAll("container"), false)[0] ?? 0,
    zoom: readPath(fields.getAll("zoom"), false),
    ending: readPath(fields.getAll("ending"), true),
    isInverted: fields.has("inverted"),
    search: fields.get("search") ?? "",
  };
  endGesture();
  onChange();
}

/**
 * @param {Partial<View>} changes
 * @param {string} gesture Such as typing or dragging, whose changes make one step together.
 */
export function change(changes, gesture = "") {
  const next = { ...view, ...changes };
  const address = addressOf(next);
  if (address === addressOf(view) && !misfit) return;
  try {
    history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", address);
  } catch {
    // A sandboxed preview has no address to change.
  }
  view = next;
  misfit = "";
  lastGesture = gesture;
  onChange();
}

export function endGesture() {
  lastGesture = "";
}

/** @param {() => void} draw Is called now, and whenever the view has changed. */
export function watchView(draw) {
  onChange = draw;
  addEventListener("popstate", readAddress);
  readAddress();
}
